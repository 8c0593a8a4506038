#include "backends/cuda/ptx/threads.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backends/cuda/ptx/integers.hpp"
#include "backends/cuda/ptx/lanewise.hpp"
#include "ir/index/quantities.hpp"

namespace kiln::cuda {
namespace {

using ir::kWarp;
using ir::Opcode;

/// Of the 48 KiB that every card gives a block. The rest is for folds.
constexpr std::int64_t kTileBytesOfABlock = 32 << 10;
/// The lanes of a thread that go through shared memory together, as teams are folded.
constexpr std::size_t kLanesAtOnce = 4;
/// The threads of a block that holds several small tasks; fewer if a task has folds or tiles.
constexpr int kPlainBlock = 256;
constexpr int kCooperatingBlock = 128;
constexpr int kBankBytes = 4;

}  // namespace

std::int64_t tile_pitch(const ir::Program& program, const ir::Instruction& tile) {
  const std::int64_t row = std::int64_t{tile.columns} * size_of(tile.element);
  const bool is_packed = program[program.operands_of(tile)[2]].immediate == row;
  if (is_packed && row % ir::kWidestAccess != 0) return row;
  // An odd number of words, so that a column lies in all the banks.
  const int word = std::max(kBankBytes, size_of(tile.element));
  return (ir::divide_up(row, word) | 1) * word;
}

Threads::Threads(Writer& out, const ir::Program& program) : out_(out), team_(program.grid.team) {
  bool cooperates = false;
  for (const ir::Instruction& instruction : program.instructions) {
    const bool is_tile = is_one_of(instruction.opcode, {Opcode::load_tile, Opcode::store_tile});
    cooperates = cooperates || is_tile || instruction.opcode == Opcode::fold;
    if (!is_tile) continue;
    const std::int64_t bytes =
        ir::divide_up(tile_pitch(program, instruction) * program.lanes, ir::kWidestAccess) *
        ir::kWidestAccess;
    if (bytes * team_.count <= kTileBytesOfABlock) tile_bytes_ = std::max(tile_bytes_, bytes);
  }
  // A barrier is for a whole block, so a task that may need one has a block to itself.
  if (team_.threads > kWarp || team_.count > 1) return;
  tasks_ = (cooperates ? kCooperatingBlock : kPlainBlock) / team_.threads;
  while (tasks_ * tile_bytes_ > kTileBytesOfABlock) tasks_ /= 2;
}

Operand Threads::index() {
  return within(out_.compute("mov.u32", Bits::b32, "%tid.x"), 0, in_block() - 1);
}

Operand Threads::task_in_block() {
  return quotient(out_, index(), std::int64_t{team_.threads} * team_.count);
}

Operand Threads::team_in_task() {
  return team_.count == 1 ? number(0) : quotient(out_, index(), team_.threads);
}

Operand Threads::thread_in_team() { return remainder(out_, index(), team_.threads); }

Operand Threads::start_of_run(int run) {
  const Operand first =
      calculate(out_, Opcode::sub, times(out_, thread_in_team(), team_.width), skew_);
  return plus(out_, first, number(std::int64_t{run} * team_.threads * team_.width));
}

Operand Threads::lane(int slot) {
  const Operand lane = plus(out_, start_of_run(slot / team_.width), number(slot % team_.width));
  if (lane.low >= 0) return lane;
  const Operand wrapped = plus(out_, lane, number(team_.lanes()));
  return within(select(out_, less(out_, lane, number(0)), wrapped, lane), 0, team_.lanes() - 1);
}

/// The threads of its warp that are in this team.
Operand Threads::team_mask() {
  if (team_.threads >= kWarp) return number(-1);
  const Operand first =
      out_.compute("and.b32", Bits::b32, {index(), number(kWarp - team_.threads)});
  return out_.compute("shl.b32", Bits::b32, {number((1L << team_.threads) - 1), first});
}

void Threads::sync() {
  if (team_.threads == 1) return;
  out_.write(team_.threads > kWarp ? "bar.sync 0" : "bar.warp.sync " + text_of(team_mask()));
}

Pointer Threads::area(Area which, int bytes) {
  area_bytes_[which] = std::max(area_bytes_[which], bytes);
  const Operand start = out_.compute("mov.u32", Bits::b32, fmt::format("shared{}", int{which}));
  return {kShared, within(start, 0, INT32_MAX / 2), 0, ir::kWidestAccess};
}

Pointer Threads::tile_memory() {
  Pointer memory = area(kTiles, static_cast<int>(tile_bytes_) * tasks_ * team_.count);
  memory.base =
      plus(out_, memory.base, times(out_, quotient(out_, index(), team_.threads), tile_bytes_));
  return memory;
}

std::string Threads::declarations() const {
  std::string text;
  for (int which = 0; which < kAreas; ++which) {
    if (area_bytes_[which] > 0)
      text += fmt::format("  .shared .align 16 .b8 shared{}[{}];\n", which, area_bytes_[which]);
  }
  return text;
}

/// As a tree. Two values give the same bits either way round, so all threads end with one result.
Operand Threads::combine(const ir::Instruction& fold, Lanes values) {
  const auto opcode = static_cast<Opcode>(fold.immediate);
  const Bits bits = values[0].bits;
  const std::size_t given = values.size();
  const bool drops_nan = is_float(fold.kind) && is_one_of(opcode, {Opcode::min, Opcode::max});
  Operand has_nan = truth(false);
  for (std::size_t next = 0; next + 1 < values.size(); next += 2) {
    std::array pair{values[next], values[next + 1]};
    if (!drops_nan) {
      values.push_back(compute_lane(out_, opcode, fold.kind, fold.kind, pair));
      continue;
    }
    if (next < given) {
      has_nan = either(out_, has_nan,
                       compute_lane(out_, Opcode::unordered, mask_for(fold.kind), fold.kind, pair));
    }
    pair[0].is_float = pair[1].is_float = true;
    values.push_back(
        out_.compute(fmt::format("{}.f{}", opcode == Opcode::min ? "min" : "max", width_of(bits)),
                     bits, {pair[0], pair[1]}));
  }
  return select(out_, has_nan, constant(bits, bits == Bits::b64 ? 0x7FF8L << 48 : 0x7FC00000),
                values.back());
}

/// Combines each thread's value with those of the threads in its group of `threads` that are a
/// multiple of `nearest` away.
Operand Threads::butterfly(const ir::Instruction& fold, Operand value, int nearest, int threads,
                           const Operand& members) {
  for (int distance = threads / 2; distance >= nearest; distance /= 2) {
    Words theirs;
    for (const Operand& word : split(out_, value)) {
      theirs.push_back(out_.variable(Bits::b32));
      out_.write(fmt::format("shfl.sync.bfly.b32 {}, {}, {}, 31, {}", text_of(theirs.back()),
                             text_of(word), distance, text_of(members)));
    }
    value = combine(fold, {value, join(out_, theirs)});
  }
  return value;
}

/// Combines values over the block's warps. In a warp, threads that are `apart` have the same ones.
void Threads::fold_warps(const ir::Instruction& fold, std::span<Operand> values, int apart,
                         Area which) {
  const int warps = in_block() / kWarp;
  const int size = values[0].bits == Bits::b64 ? 8 : 4;
  const int plane = warps * apart * size;
  Pointer start = area(which, plane * static_cast<int>(values.size()));
  start.alignment = size;
  const auto of_warp = [&](const Operand& warp) {
    const Operand place = plus(out_, times(out_, warp, apart), remainder(out_, index(), apart));
    return Pointer{start.space, plus(out_, start.base, times(out_, place, size)), 0, size};
  };
  const Operand writes = less(out_, remainder(out_, index(), kWarp), number(apart));
  for (int slot = 0; slot < std::ssize(values); ++slot) {
    write(out_, of_warp(quotient(out_, index(), kWarp)) + (std::int64_t{slot} * plane), size,
          split(out_, values[slot]), writes);
  }
  out_.write("bar.sync 0");
  for (int slot = 0; slot < std::ssize(values); ++slot) {
    const auto value_of = [&](const Operand& warp, int later) {
      const std::int64_t offset =
          (std::int64_t{slot} * plane) + (std::int64_t{later} * apart * size);
      return join(out_, read(out_, of_warp(warp) + offset, size));
    };
    if (apart == 1) {
      values[slot] =
          butterfly(fold, value_of(remainder(out_, index(), warps), 0), 1, warps, number(-1));
      continue;
    }
    Lanes all;
    for (int warp = 0; warp < warps; ++warp) all.push_back(value_of(number(0), warp));
    values[slot] = combine(fold, std::move(all));
  }
  if (which == kRepeatedFolds) out_.write("bar.sync 0");
}

Lanes Threads::fold(const ir::Instruction& instruction, Lanes lanes, bool may_repeat) {
  const auto across = static_cast<ir::Across>(instruction.columns);
  ir::ensure(!is_mask(instruction.kind) && across != ir::Across::lanes,
             "the cuda target lacks a fold");
  if (across == ir::Across::own_lanes) {
    lanes.resize(team_.lanes_a_thread(), Operand(lanes[0]));
    return {combine(instruction, std::move(lanes))};
  }
  const int nearest = across == ir::Across::teams ? team_.threads : 1;
  const int threads = team_.threads * (across == ir::Across::threads ? 1 : team_.count);
  const Operand members = across == ir::Across::threads
                              ? team_mask()
                              : number(threads < kWarp ? (1L << threads) - 1 : -1);
  for (Operand& value : lanes)
    value = butterfly(instruction, value, nearest, std::min(threads, kWarp), members);
  if (threads <= kWarp) return lanes;

  // In straight code, the barrier of one fold is enough to free the memory of the one before.
  Area which = kRepeatedFolds;
  if (!may_repeat && lanes.size() * nearest == 1)
    which = folds_++ % 2 == 0 ? kEvenFolds : kOddFolds;
  for (std::size_t first = 0; first < lanes.size(); first += kLanesAtOnce) {
    fold_warps(instruction,
               std::span(lanes).subspan(first, std::min(kLanesAtOnce, lanes.size() - first)),
               nearest, which);
  }
  return lanes;
}

}  // namespace kiln::cuda
