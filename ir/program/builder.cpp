#include "ir/program/builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/error.hpp"
#include "ir/inline_vector.hpp"
#include "ir/program/prune.hpp"

namespace kiln::ir {
namespace {

std::uint64_t hash_of(const Instruction& instruction, std::span<const ValueId> operands) {
  std::uint64_t hash = mix(static_cast<std::uint64_t>(instruction.opcode) << 8U |
                               static_cast<std::uint64_t>(instruction.kind),
                           0);
  hash = mix(hash, static_cast<std::uint64_t>(instruction.immediate));
  for (const ValueId operand : operands) hash = mix(hash, static_cast<std::uint64_t>(operand));
  return hash;
}

bool same_work(const Instruction& a, const Instruction& b) {
  return a.opcode == b.opcode && a.kind == b.kind && a.element == b.element && a.scale == b.scale &&
         a.columns == b.columns && a.immediate == b.immediate;
}

std::int64_t evaluate(Opcode opcode, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (opcode) {
    case Opcode::add:
      return static_cast<std::int64_t>(x + y);
    case Opcode::sub:
      return static_cast<std::int64_t>(x - y);
    case Opcode::mul:
      return static_cast<std::int64_t>(x * y);
    case Opcode::div:
      return a / b;
    case Opcode::min:
      return std::min(a, b);
    case Opcode::max:
      return std::max(a, b);
    default:
      internal_error("not a scalar operation");
  }
}

/// Makes `a < b ? a : b` on floats a `min`, its mirror a `max`, and `isnan(a) | isnan(b)` one test.
std::optional<ValueId> as_one_instruction(ProgramBuilder& builder, const Program& program,
                                          Opcode opcode, Kind kind, std::span<const ValueId> in) {
  if (builder.machine().gpu || (opcode != Opcode::select && opcode != Opcode::bit_or))
    return std::nullopt;
  const Instruction& first = program[in[0]];
  const std::span<const ValueId> compared = program.operands_of(first);
  if (opcode == Opcode::select && is_float(kind) && first.opcode == Opcode::lt) {
    const bool is_min = compared[0] == in[1] && compared[1] == in[2];
    if (is_min || (compared[0] == in[2] && compared[1] == in[1]))
      return builder.emit(is_min ? Opcode::min : Opcode::max, kind, {in[1], in[2]});
  }
  const auto nan_tested = [&](ValueId mask) {
    const std::span<const ValueId> own = program.operands_of(program[mask]);
    return program[mask].opcode == Opcode::unordered && own[0] == own[1] ? own[0] : -1;
  };
  if (opcode == Opcode::bit_or && nan_tested(in[0]) >= 0 && nan_tested(in[1]) >= 0)
    return builder.emit(Opcode::unordered, kind, {nan_tested(in[0]), nan_tested(in[1])});
  return std::nullopt;
}

}  // namespace

ProgramBuilder::ProgramBuilder(const Machine& machine, int lanes)
    : machine_(machine), lane_bytes_(machine.lane_bytes(lanes)), blocks_(1), open_{0} {
  constexpr std::size_t kTypicalSize = 256;
  program_.lanes = lanes;
  program_.slow_gathers = machine.slow_gathers;
  program_.instructions.reserve(kTypicalSize);
  program_.operands.reserve(2 * kTypicalSize);
  block_of_.reserve(kTypicalSize);
}

ValueId ProgramBuilder::constant(Kind kind, std::int64_t bits) {
  return share({.opcode = Opcode::constant, .kind = kind, .immediate = in_lane(bits, kind)}, {});
}

ValueId ProgramBuilder::number(Kind kind, double value) {
  if (kind == Kind::f32)
    return constant(kind, std::bit_cast<std::int32_t>(static_cast<float>(value)));
  if (kind == Kind::f64) return constant(kind, std::bit_cast<std::int64_t>(value));
  return constant(kind, static_cast<std::int64_t>(value));
}

std::int64_t ProgramBuilder::add_data(std::span<const std::int64_t> entries) {
  std::vector<std::int64_t>& data = program_.data;
  const auto start = std::ranges::search(data, entries).begin() - data.begin();
  if (start == std::ssize(data)) data.insert(data.end(), entries.begin(), entries.end());
  return start;
}

ValueId ProgramBuilder::emit(Opcode opcode, Kind kind, std::span<const ValueId> operands,
                             std::int64_t immediate, int columns) {
  if (kind == Kind::scalar && operands.size() == 2) {
    if (const auto folded = fold_scalar(opcode, operands[0], operands[1])) return *folded;
  }
  if (opcode == Opcode::first_lane) {
    const Instruction& source = program_[operands[0]];
    if (source.opcode == Opcode::splat && is_wide(source.kind))
      return program_.operands_of(source)[0];
  }
  if (const auto shorter = as_one_instruction(*this, program_, opcode, kind, operands))
    return *shorter;
  if (opcode == Opcode::splat) {
    if (const auto bits = known(operands[0])) return constant(kind, *bits);
  }
  return share({.opcode = opcode,
                .kind = kind,
                .columns = static_cast<std::uint8_t>(columns),
                .immediate = immediate},
               operands);
}

std::optional<ValueId> ProgramBuilder::fold_scalar(Opcode opcode, ValueId a, ValueId b) {
  const std::optional<std::int64_t> x = known(a);
  const std::optional<std::int64_t> y = known(b);
  if (x && y) return scalar(evaluate(opcode, *x, *y));
  const bool commutes = opcode != Opcode::sub && opcode != Opcode::div;
  if (x && commutes) return emit(opcode, Kind::scalar, {b, a});
  if (y == 0 && (opcode == Opcode::add || opcode == Opcode::sub)) return a;
  if (y == 1 && (opcode == Opcode::mul || opcode == Opcode::div)) return a;
  if (y == 0 && opcode == Opcode::mul) return b;
  if (x == 0 && opcode == Opcode::div) return a;
  return std::nullopt;
}

ValueId ProgramBuilder::load(Type element, const Address& address, ValueId stride, ValueId count,
                             Memory memory) {
  return access({.opcode = Opcode::load, .kind = kind_for(element), .element = element}, address,
                std::array{stride, count}, memory);
}

ValueId ProgramBuilder::gather(Type element, const Address& address, ValueId offsets,
                               int offset_scale) {
  return access({.opcode = Opcode::gather,
                 .kind = kind_for(element),
                 .element = element,
                 .columns = static_cast<std::uint8_t>(offset_scale)},
                address, std::array{offsets}, Memory::fixed);
}

ValueId ProgramBuilder::load_table(Type element, const Address& address, int count) {
  return access({.opcode = Opcode::load_table, .kind = kind_for(element), .element = element},
                address, std::array{scalar(count)}, Memory::fixed);
}

ValueId ProgramBuilder::load_tile(Type element, const Address& address, std::int64_t stride,
                                  int columns) {
  const ValueId tile = access({.opcode = Opcode::load_tile,
                               .element = element,
                               .columns = static_cast<std::uint8_t>(columns)},
                              address, std::array{scalar(stride)}, Memory::fixed);
  const bool is_new = tile + 1 == std::ssize(program_.instructions);
  for (int column = 0; is_new && column < columns; ++column) {
    record({.opcode = Opcode::column, .kind = kind_for(element), .immediate = column},
           std::array{tile}, block_of_[tile]);
  }
  return tile + 1;
}

void ProgramBuilder::store(Type element, const Address& address, ValueId stride, ValueId count,
                           ValueId value) {
  access({.opcode = Opcode::store, .element = element}, address, std::array{stride, count, value},
         Memory::changing);
}

void ProgramBuilder::stream(Type element, const Address& address, ValueId value) {
  access({.opcode = Opcode::stream, .element = element}, address, std::array{value},
         Memory::changing);
}

void ProgramBuilder::store_tile(Type element, const Address& address, std::int64_t stride,
                                std::span<const ValueId> columns) {
  std::vector<ValueId> operands{scalar(stride)};
  operands.insert(operands.end(), columns.begin(), columns.end());
  access({.opcode = Opcode::store_tile,
          .element = element,
          .columns = static_cast<std::uint8_t>(columns.size())},
         address, operands, Memory::changing);
}

void ProgramBuilder::add_at(Type element, const Address& table, Type index_type,
                            const Address& index, const Address& update, bool is_given) {
  place({.opcode = Opcode::add_at,
         .element = element,
         .columns = static_cast<std::uint8_t>(size_of(index_type)),
         .immediate = is_given ? 1 : 0},
        std::array{table.base, scalar(table.displacement), index.base, scalar(index.displacement),
                   update.base, scalar(update.displacement)});
}

void ProgramBuilder::prefetch(const Address& address, bool for_writing) {
  access({.opcode = Opcode::prefetch, .columns = static_cast<std::uint8_t>(for_writing)}, address,
         {}, Memory::changing);
}

void ProgramBuilder::fail_if(ValueId mask) { place({.opcode = Opcode::fail_if}, std::array{mask}); }

void ProgramBuilder::stop_if(ValueId flag_address) {
  place({.opcode = Opcode::stop_if}, std::array{flag_address});
}

void ProgramBuilder::sync() { place({.opcode = Opcode::sync}, {}); }

int ProgramBuilder::add_subroutine(Program subroutine) {
  program_.subroutines.push_back(std::move(subroutine));
  return static_cast<int>(program_.subroutines.size()) - 1;
}

void ProgramBuilder::call(int subroutine) {
  place({.opcode = Opcode::call, .immediate = subroutine}, {});
}

ValueId ProgramBuilder::access(Instruction instruction, const Address& address,
                               std::span<const ValueId> rest, Memory memory) {
  constexpr std::size_t kMostOperands = 3 + kMaxGpuTileColumns;
  InlineVector<ValueId, kMostOperands> operands{address.base,
                                                address.index < 0 ? scalar(0) : address.index};
  for (const ValueId operand : rest) operands.push_back(operand);
  instruction.scale = static_cast<std::uint8_t>(address.scale);
  instruction.immediate = address.displacement;
  if (const auto index = known(operands[1]); index && *index != 0) {
    instruction.immediate += *index * address.scale;
    operands[1] = scalar(0);
  }
  return memory == Memory::fixed ? share(instruction, operands) : place(instruction, operands);
}

ValueId ProgramBuilder::open_loop(ValueId first, ValueId limit, std::int64_t step,
                                  std::span<ValueId> carried) {
  return open({.opcode = Opcode::loop, .kind = Kind::scalar, .immediate = step},
              std::array{first, limit}, carried);
}

void ProgramBuilder::open_branch(ValueId condition, std::span<ValueId> carried) {
  open({.opcode = Opcode::branch}, std::array{condition}, carried);
}

ValueId ProgramBuilder::open(const Instruction& opener, std::span<const ValueId> operands,
                             std::span<ValueId> carried) {
  const int depth = static_cast<int>(open_.size());
  const int floor = opener.opcode == Opcode::branch ? depth : blocks_[open_.back()].floor;
  open_.push_back(static_cast<int>(blocks_.size()));
  blocks_.push_back({.body = {}, .depth = depth, .floor = floor});
  const ValueId id = place(opener, operands);
  blocks_.back().opener = id;
  for (ValueId& value : carried) {
    value = place({.opcode = Opcode::carry, .kind = kind(value)}, std::array{value});
  }
  return id;
}

void ProgramBuilder::close(std::span<ValueId> carried) {
  place({.opcode = Opcode::end}, carried);
  Block& block = blocks_[open_.back()];
  open_.pop_back();
  block.open = false;
  std::vector<ValueId>& outer = blocks_[open_.back()].body;
  outer.insert(outer.end(), block.body.begin(), block.body.end());
  block.body = {};
  ValueId carry = block.opener;
  for (ValueId& value : carried) {
    ++carry;
    ensure(kind(value) == kind(carry), "a carried value changes its kind");
    value = place({.opcode = Opcode::result, .kind = kind(carry)}, std::array{carry});
  }
}

void ProgramBuilder::annotate(std::string note) { program_.notes.push_back(std::move(note)); }

ValueId ProgramBuilder::record(Instruction instruction, std::span<const ValueId> operands,
                               int block) {
  instruction.note = static_cast<std::int32_t>(program_.notes.size()) - 1;
  const ValueId id = program_.append(instruction, operands);
  block_of_.push_back(block);
  blocks_[block].body.push_back(id);
  return id;
}

ValueId ProgramBuilder::place(const Instruction& instruction, std::span<const ValueId> operands) {
  return record(instruction, operands, open_.back());
}

ValueId ProgramBuilder::share(const Instruction& instruction, std::span<const ValueId> operands) {
  const auto fresh = static_cast<ValueId>(program_.instructions.size());
  const ValueId id = shared_.intern(hash_of(instruction, operands), fresh, [&](ValueId other) {
    return blocks_[block_of_[other]].open && same_work(program_[other], instruction) &&
           std::ranges::equal(program_.operands_of(program_[other]), operands);
  });
  if (id != fresh) return id;
  int depth = is_source(instruction.opcode) ? 0 : blocks_[open_.back()].floor;
  for (const ValueId operand : operands) {
    const Block& home = blocks_[block_of_[operand]];
    ensure(home.open, "a value is used outside its block");
    depth = std::max(depth, home.depth);
  }
  return record(instruction, operands, open_[depth]);
}

Program ProgramBuilder::finish() && {
  ensure(open_.size() == 1, "a block was left open");
  return prune(std::move(program_), blocks_[0].body);
}

}  // namespace kiln::ir
