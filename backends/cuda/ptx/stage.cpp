#include "backends/cuda/ptx/stage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/cuda/ptx/access.hpp"
#include "backends/cuda/ptx/integers.hpp"
#include "backends/cuda/ptx/lanewise.hpp"
#include "backends/cuda/ptx/uniformity.hpp"
#include "ir/error.hpp"
#include "ir/plan/launch.hpp"
#include "ir/program/executable.hpp"

namespace kiln::cuda {
namespace {

using ir::Instruction;
using ir::Kind;
using ir::Opcode;
using ir::ValueId;

enum Parameter : std::uint8_t { kFirstTask, kEndTask, kScratch, kScratchBytes };

/// Translates a program into what one thread does. The loop over the tasks becomes the grid.
class Translator {
 public:
  Translator(const ir::Program& program, std::string name)
      : program_(program),
        threads_(out_, program),
        accessor_(out_, threads_),
        residues_(program),
        varies_(find_varying(program)),
        values_(program.instructions.size()),
        entry_{std::move(name), threads_.in_block(), threads_.tasks_in_block()} {}

  Entry write_to(std::string& text) && {
    find_own_task();
    translate_task_scalars();
    if (threads_.team().is_skewed) choose_skew();
    std::int32_t note = -1;
    for (ValueId id = 0; id < std::ssize(values_); ++id) {
      if (!values_[id].empty()) continue;
      const Instruction& instruction = program_[id];
      if (instruction.note >= 0 && instruction.note != note &&
          instruction.opcode != Opcode::constant) {
        note = instruction.note;
        out_.comment(program_.notes[note]);
      }
      values_[id] = translate(id);
    }
    out_.write("ret");
    text += data_text();
    text += fmt::format("\n.visible .entry {}({})\n.maxntid {}, 1, 1\n{{\n{}{}}}\n", entry_.name,
                        parameters_text(), entry_.threads, threads_.declarations(),
                        std::move(out_).finish());
    return std::move(entry_);
  }

 private:
  struct Block {
    ValueId opener;
    int start, end;  ///< Labels.
  };

  [[nodiscard]] const Lanes& operand(const Instruction& user, std::size_t at) const {
    return values_[program_.operands_of(user)[at]];
  }
  [[nodiscard]] const Operand& scalar(const Instruction& user, std::size_t at) const {
    return operand(user, at)[0];
  }
  [[nodiscard]] int slots(ValueId id) const {
    return varies_[id] ? threads_.team().lanes_a_thread() : 1;
  }

  // Parameters

  Operand parameter(std::size_t place) {
    return out_.compute("ld.param.u64", Bits::b64, fmt::format("[{}_p{}]", entry_.name, place));
  }

  Operand argument(int place) {
    auto found = std::ranges::find(entry_.arguments, place);
    if (found == entry_.arguments.end()) found = entry_.arguments.insert(found, place);
    if (Entry::kFixedParameters + entry_.arguments.size() > Entry::kMostParameters) {
      throw ir::Error(ir::Error::Kind::limit,
                      fmt::format("on the cuda target, one fused loop may use at most {} arrays, "
                                  "numbers and dynamic sizes",
                                  Entry::kMostParameters - Entry::kFixedParameters));
    }
    return parameter(Entry::kFixedParameters + (found - entry_.arguments.begin()));
  }

  [[nodiscard]] std::string parameters_text() const {
    std::string list;
    for (std::size_t place = 0; place < Entry::kFixedParameters + entry_.arguments.size(); ++place)
      list += fmt::format("{}\n    .param .u64 {}_p{}", place == 0 ? "" : ",", entry_.name, place);
    return list;
  }

  [[nodiscard]] std::string data_text() const {
    std::string list;
    for (const std::int64_t entry : program_.data)
      list += fmt::format("{}{:#x}", list.empty() ? "" : ", ", static_cast<std::uint64_t>(entry));
    if (list.empty()) return list;
    return fmt::format("\n.global .align 8 .b64 {}_data[{}] = {{{}}};\n", entry_.name,
                       program_.data.size(), list);
  }

  // The start of a task

  void find_own_task() {
    const std::int64_t most = program_.grid.most_tasks;
    const auto bounded = [&](Parameter which) { return within(parameter(which), 0, most); };
    const Operand block = within(out_.compute("mov.u32", Bits::b32, "%ctaid.x"), 0,
                                 (most - 1) / entry_.tasks_a_block);
    in_launch_ = plus(out_, times(out_, block, entry_.tasks_a_block), threads_.task_in_block());
    const Operand task = plus(out_, bounded(kFirstTask), in_launch_);
    // The last block may have teams to spare. It then has no barrier for them to miss.
    if (entry_.tasks_a_block > 1)
      out_.write("ret", negation(out_, less(out_, task, bounded(kEndTask))));
    task_ = within(task, 0, most - 1);
  }

  [[nodiscard]] bool is_task_loop(const Instruction& instruction) const {
    return instruction.opcode == Opcode::loop &&
           program_[program_.operands_of(instruction)[0]].opcode == Opcode::first_task;
  }

  /// The scalars that are fixed for the task come first, since the skew depends on them.
  void translate_task_scalars() {
    for (ValueId id = 0; id < std::ssize(values_); ++id) {
      const Instruction& instruction = program_[id];
      const auto is_ready = [&](ValueId in) { return !values_[in].empty(); };
      if (is_task_loop(instruction)) {
        values_[id] = {task_};
      } else if (instruction.kind == Kind::scalar && !marks_block(instruction.opcode) &&
                 std::ranges::all_of(program_.operands_of(instruction), is_ready)) {
        values_[id] = {translate_scalar(instruction)};
      }
    }
  }

  /// Skews the lanes to suit the narrowest of the contiguous accesses that are misaligned by an
  /// amount that is fixed for the task. Wider ones with the same indices then follow.
  void choose_skew() {
    const Instruction* chosen = nullptr;
    const auto is_fixed = [&](const Instruction& access, int place) {
      return !operand(access, place).empty();
    };
    for (const Instruction& access : program_.instructions) {
      if (access.opcode != Opcode::load && access.opcode != Opcode::store) continue;
      const int size = size_of(access.element);
      const int run = threads_.team().width * size;
      if (!is_fixed(access, 0) || !is_fixed(access, 2) || !scalar(access, 2).is(size)) continue;
      if (is_fixed(access, 3) && scalar(access, 3).is(1)) continue;
      // An index that changes must move the address by whole runs.
      const int step = residues_.of(program_.operands_of(access)[1]).alignment() * access.scale;
      if (!is_fixed(access, 1) && step < run) continue;
      const int alignment = residues_.of_address(access).alignment();
      if (alignment < size || alignment >= run || run > ir::kWidestAccess) continue;
      if (chosen == nullptr || size < size_of(chosen->element)) chosen = &access;
    }
    if (chosen == nullptr) return;
    Operand address = plus(out_, scalar(*chosen, 0), number(chosen->immediate));
    if (is_fixed(*chosen, 1))
      address = plus(out_, address, times(out_, scalar(*chosen, 1), chosen->scale));
    accessor_.skew_to(address, residues_.of_address(*chosen), size_of(chosen->element));
  }

  // Instructions

  Operand translate_scalar(const Instruction& instruction) {
    switch (instruction.opcode) {
      case Opcode::constant:
        return number(instruction.immediate);
      case Opcode::argument:
        return argument(static_cast<int>(instruction.immediate));
      case Opcode::first_task:
      case Opcode::end_task:
        return task_;  // Only the loop over the tasks has them.
      case Opcode::scratch:
        entry_.uses_scratch = true;
        return plus(out_, parameter(kScratch),
                    calculate(out_, Opcode::mul, in_launch_, parameter(kScratchBytes)));
      case Opcode::team:
        return threads_.team_in_task();
      case Opcode::first_lane:
        return scalar(instruction, 0);
      default:
        return calculate(out_, instruction.opcode, scalar(instruction, 0), scalar(instruction, 1));
    }
  }

  Lanes translate(ValueId id) {
    const Instruction& instruction = program_[id];
    if (marks_block(instruction.opcode)) return translate_control(id);
    if (has_address(instruction.opcode)) return translate_access(id);
    if (instruction.kind == Kind::scalar) return {translate_scalar(instruction)};
    switch (instruction.opcode) {
      case Opcode::constant:
        return {constant_of(instruction.kind, instruction.immediate)};
      case Opcode::splat:
        return {resize(out_, scalar(instruction, 0), bits_for(instruction.kind))};
      case Opcode::fold:
        return threads_.fold(instruction, operand(instruction, 0), !blocks_.empty());
      case Opcode::sync:
        threads_.sync();
        return {};
      case Opcode::fail_if:
        entry_.can_fail = true;
        write(out_, {kGlobal, argument(program_.grid.failure_argument), 0, 4}, 4,
              {number(ir::kBadIndex)}, any(operand(instruction, 0)));
        return {};
      default:
        break;
    }
    Lanes lanes;
    for (int slot = 0; slot < slots(id); ++slot) lanes.push_back(translate_lane(instruction, slot));
    return lanes;
  }

  Operand translate_lane(const Instruction& instruction, int slot) {
    if (instruction.opcode == Opcode::lane) return threads_.lane(slot);
    if (instruction.opcode == Opcode::lane_data) return look_up(instruction, threads_.lane(slot));
    if (instruction.opcode == Opcode::table)
      return look_up(instruction, at(operand(instruction, 0), slot));
    const std::span<const ValueId> operands = program_.operands_of(instruction);
    ir::ensure(!operands.empty() && operands.size() <= 3, "the cuda target lacks an opcode");
    ir::InlineVector<Operand, 3> lane;
    for (const ValueId in : operands) lane.push_back(at(values_[in], slot));
    return compute_lane(out_, instruction.opcode, instruction.kind, program_[operands.back()].kind,
                        lane);
  }

  Operand look_up(const Instruction& instruction, const Operand& index) {
    const Operand data = out_.compute("mov.u64", Bits::b64, entry_.name + "_data");
    const Pointer entry{kGlobal, plus(out_, data, times(out_, index, 8)), 8 * instruction.immediate,
                        8};
    return join(out_, read(out_, entry, is_wide(instruction.kind) ? 8 : 4));
  }

  Operand any(const Lanes& mask) {
    Operand found = truth(false);
    for (const Operand& lane : mask) found = either(out_, found, lane);
    return found;
  }

  // Memory

  Place place_of(const Instruction& access) {
    const std::span<const ValueId> operands = program_.operands_of(access);
    const bool has_stride = access.opcode != Opcode::gather && access.opcode != Opcode::stream;
    const bool has_count = access.opcode == Opcode::load || access.opcode == Opcode::store;
    const int size = size_of(access.element);
    return {
        .element = access.element,
        .base = plus(out_, scalar(access, 0), times(out_, scalar(access, 1), access.scale)),
        .offset = access.immediate,
        .residue = residues_.of_address(access),
        .stride = has_stride ? scalar(access, 2) : number(size),
        .stride_alignment = has_stride ? residues_.of(operands[2]).alignment() : size,
        .count = has_count ? scalar(access, 3) : number(program_.lanes),
        .count_alignment = has_count ? residues_.of(operands[3]).alignment() : ir::kWidestAccess};
  }

  Lanes translate_access(ValueId id) {
    const Instruction& access = program_[id];
    const std::span<const ValueId> operands = program_.operands_of(access);
    const Instruction& base = program_[operands[0]];
    if (base.opcode == Opcode::argument && program_.grid.alignments[base.immediate] == ir::kByValue)
      return {unpack(out_, access.element, split(out_, scalar(access, 0)))};
    Place place = place_of(access);
    switch (access.opcode) {
      case Opcode::load:
        return accessor_.load(place);
      case Opcode::gather:
        place.stride_alignment = residues_.of(operands[2]).alignment() * access.columns;
        return accessor_.gather(place, operand(access, 2), access.columns);
      case Opcode::load_tile:
        std::ranges::move(accessor_.load_tile(place, access.columns, tile_pitch(program_, access)),
                          values_.begin() + id + 1);
        return {};
      case Opcode::store_tile: {
        std::vector<const Lanes*> columns;
        for (const ValueId column : operands.subspan(3)) columns.push_back(&values_[column]);
        accessor_.store_tile(place, columns, tile_pitch(program_, access));
        return {};
      }
      case Opcode::prefetch:
        return {};
      default:
        accessor_.store(place, values_[operands.back()]);
        return {};
    }
  }

  // Control. A carry is a register that the end of its block assigns to.

  Lanes translate_control(ValueId id) {
    const Instruction& instruction = program_[id];
    if (instruction.opcode == Opcode::result) return operand(instruction, 0);
    if (instruction.opcode != Opcode::end) return open(id);
    if (!blocks_.empty()) close(instruction);
    return {};
  }

  Lanes open(ValueId id) {
    const Instruction& opener = program_[id];
    for (ValueId carry = id + 1; program_[carry].opcode == Opcode::carry; ++carry) {
      for (int slot = 0; slot < slots(carry); ++slot)
        values_[carry].push_back(out_.variable(at(operand(program_[carry], 0), slot)));
    }
    const Block& block = blocks_.emplace_back(Block{id, out_.new_label(), out_.new_label()});
    Lanes counter;
    Operand enters;
    if (opener.opcode == Opcode::loop) {
      const Operand& first = scalar(opener, 0);
      const Operand& limit = scalar(opener, 1);
      const bool stays_narrow = is_narrow(first) && limit.high <= INT32_MAX - opener.immediate;
      counter = {out_.variable(resize(out_, first, stays_narrow ? Bits::b32 : Bits::b64))};
      counter[0].low = first.low;
      counter[0].high = std::max(first.low, limit.high - 1);
      enters = less(out_, first, limit);
    } else {
      const bool is_scalar = program_[program_.operands_of(opener)[0]].kind == Kind::scalar;
      enters = is_scalar ? less(out_, number(0), scalar(opener, 0)) : any(operand(opener, 0));
    }
    out_.jump(block.end, negation(out_, enters));
    if (opener.opcode == Opcode::loop) out_.place(block.start);
    out_.open_scope();
    return counter;
  }

  void close(const Instruction& end) {
    const Block block = blocks_.back();
    blocks_.pop_back();
    const Instruction& opener = program_[block.opener];
    // One carry's next value may be another's present one.
    std::vector<std::pair<Operand, Operand>> moves;
    for (std::size_t place = 0; place < end.operand_count; ++place) {
      const Lanes& carry = values_[block.opener + 1 + place];
      for (int slot = 0; slot < std::ssize(carry); ++slot)
        moves.emplace_back(carry[slot], at(operand(end, place), slot));
    }
    const Operand next_count = opener.opcode == Opcode::loop
                                   ? plus(out_, values_[block.opener][0], number(opener.immediate))
                                   : Operand{};
    for (auto move = moves.begin(); move != moves.end(); ++move) {
      const auto is_source = [&](const auto& earlier) {
        return earlier.first.bits == move->second.bits && earlier.first.id == move->second.id;
      };
      if (std::any_of(moves.begin(), move, is_source)) move->second = out_.variable(move->second);
    }
    for (const auto& [variable, value] : moves) out_.assign(variable, value);
    if (opener.opcode == Opcode::loop) {
      const Operand& counter = values_[block.opener][0];
      const Operand again = less(out_, next_count, scalar(opener, 1));
      out_.assign(counter, resize(out_, next_count, counter.bits));
      out_.jump(block.start, again);
    }
    out_.close_scope();
    out_.place(block.end);
  }

  const ir::Program& program_;
  Writer out_;
  Threads threads_;
  Accessor accessor_;
  Residues residues_;
  std::vector<bool> varies_;
  std::vector<Lanes> values_;
  Entry entry_;
  Operand in_launch_;  ///< The task, counted from the launch's first.
  Operand task_;
  std::vector<Block> blocks_;
};

}  // namespace

Entry write_stage(const ir::Program& program, std::string name, std::string& text) {
  return Translator(program, std::move(name)).write_to(text);
}

}  // namespace kiln::cuda
