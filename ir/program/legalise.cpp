#include "ir/program/legalise.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "ir/inline_vector.hpp"
#include "ir/program/reading.hpp"

namespace kiln::ir {
namespace {

constexpr std::size_t kMostRegisters = 8;

using Operands = std::span<const ValueId>;
/// The registers of a vector, from its first lanes on.
using Parts = InlineVector<ValueId, kMostRegisters>;

class Legaliser {
 public:
  Legaliser(const Program& program, int register_bytes)
      : from_(program),
        register_bytes_(register_bytes),
        readings_(plan_readings(program)),
        splits_(program.instructions.size()) {
    to_.lanes = program.lanes;
    to_.instructions.reserve(2 * program.instructions.size());
    to_.operands.reserve(2 * program.operands.size());
    parts_.reserve(2 * program.instructions.size());
  }

  Program run() && {
    for (; at_ < std::ssize(splits_); ++at_) visit(from_[at_], from_.operands_of(from_[at_]));
    return std::move(to_);
  }

 private:
  /// What became of a value.
  struct Split {
    std::int32_t first = 0;  ///< In `parts_`. For a tile, its first column's.
    bool uniform = false;    ///< All lanes are equal, so one register stands for all.
  };
  /// A scalar that was made since the last edge of a block.
  struct Scalar {
    Opcode opcode;
    ValueId a;
    std::int64_t b;
    ValueId value;
  };

  [[nodiscard]] int lanes_of(Kind kind) const {
    return std::min(from_.lanes, register_bytes_ / size_of(kind));
  }
  [[nodiscard]] int registers_of(Kind kind) const {
    if (kind == Kind::scalar || is_total(kind)) return 1;
    return std::max(from_.lanes * size_of(kind) / register_bytes_, 1);
  }
  [[nodiscard]] bool is_half(Kind kind) const {
    return from_.lanes * size_of(kind) < register_bytes_;
  }
  [[nodiscard]] ValueId part(ValueId id, int at = 0) const {
    return parts_[splits_[id].first + (splits_[id].uniform ? 0 : at)];
  }
  [[nodiscard]] Parts parts(ValueId id) const {
    Parts all;
    for (int at = 0; at < registers_of(from_[id].kind); ++at) all.push_back(part(id, at));
    return all;
  }

  void define(Operands registers, bool uniform = false) {
    splits_[at_] = {static_cast<std::int32_t>(parts_.size()), uniform};
    parts_.insert(parts_.end(), registers.begin(), registers.end());
  }
  void define_uniform(ValueId made) { define({&made, 1}, true); }

  ValueId append(Instruction instruction, Operands operands) {
    if (is_total(instruction.kind)) instruction.kind = integer_for(instruction.kind);
    instruction.note = from_[at_].note;
    return to_.append(instruction, operands);
  }
  ValueId append(Opcode opcode, Kind kind, std::initializer_list<ValueId> operands,
                 std::int64_t immediate = 0) {
    return append({.opcode = opcode, .kind = kind, .immediate = immediate},
                  {operands.begin(), operands.size()});
  }
  ValueId number(std::int64_t value) { return append(Opcode::constant, Kind::scalar, {}, value); }

  ValueId scalar(Opcode opcode, ValueId a, std::int64_t b) {
    for (const Scalar& made : scalars_) {
      if (made.opcode == opcode && made.a == a && made.b == b) return made.value;
    }
    scalars_.push_back({opcode, a, b, append(opcode, Kind::scalar, {a, number(b)})});
    return scalars_.back().value;
  }

  void visit(const Instruction& instruction, Operands operands) {
    switch (instruction.opcode) {
      using enum Opcode;
      case convert:
      case uconvert:
      case saturate:
      case usaturate:
        return change_kind(instruction, operands[0]);
      case fold:
      case tally:
      case dot:
        return combine(instruction, operands);
      case load:
      case load_tile:
        return read(instruction, operands);
      case column:
        return take_column(operands[0], instruction.immediate);
      case store:
      case stream:
      case store_tile:
        return write(instruction, operands);
      case gather:
        return look_up(instruction, operands);
      case fail_if:
      case branch:
        append(instruction, std::array{any_of(operands[0])});
        return scalars_.clear();
      case end:
        return close(instruction, operands);
      case loop:
        scalars_.clear();
        [[fallthrough]];
      default:
        return lane_by_lane(instruction, operands);
    }
  }

  void lane_by_lane(Instruction instruction, Operands operands) {
    const Opcode opcode = instruction.opcode;
    const bool varies = opcode == Opcode::lane_data || opcode == Opcode::carry;
    const bool uniform =
        !varies && std::ranges::all_of(operands, [&](ValueId id) { return splits_[id].uniform; });
    const bool is_scalar = instruction.kind == Kind::scalar || instruction.kind == Kind::none;
    const int count = uniform || is_scalar ? 1 : registers_of(instruction.kind);
    splits_[at_] = {static_cast<std::int32_t>(parts_.size()), uniform || is_scalar};
    for (int at = 0; at < count; ++at) {
      InlineVector<ValueId, 6> inputs;
      for (const ValueId operand : operands) inputs.push_back(part(operand, at));
      parts_.push_back(append(instruction, inputs));
      if (opcode == Opcode::lane_data) instruction.immediate += lanes_of(instruction.kind);
    }
  }

  void close(const Instruction& end, Operands operands) {
    std::vector<ValueId> next;
    for (const ValueId operand : operands) {
      for (const ValueId made : parts(operand)) next.push_back(made);
    }
    append(end, next);
    scalars_.clear();
  }

  // Across lanes

  ValueId reduce(Opcode opcode, Parts registers) {
    for (std::size_t count = registers.size() / 2; count > 0; count /= 2) {
      for (std::size_t at = 0; at < count; ++at) {
        registers[at] =
            append(opcode, to_[registers[at]].kind, {registers[at], registers[at + count]});
      }
    }
    return registers[0];
  }

  /// A scalar as it is, or a mask that has a lane set if this one has.
  ValueId any_of(ValueId id) {
    const Kind kind = from_[id].kind;
    if (kind != Kind::scalar && is_half(kind))
      return append(Opcode::convert, Kind::m64, {part(id)});
    return splits_[id].uniform ? part(id) : reduce(Opcode::bit_or, parts(id));
  }

  void combine(Instruction instruction, Operands operands) {
    const Kind kind = from_[operands[0]].kind;
    if (instruction.opcode == Opcode::fold) {
      const ValueId all = reduce(static_cast<Opcode>(instruction.immediate), parts(operands[0]));
      instruction.columns = static_cast<std::uint8_t>(lanes_of(kind));
      return define_uniform(append(instruction, std::array{all}));
    }
    Parts totals;
    for (int at = 0; at < registers_of(kind); ++at) {
      Parts inputs;
      for (const ValueId operand : operands) inputs.push_back(part(operand, at));
      totals.push_back(append(instruction, inputs));
    }
    define(std::array{reduce(Opcode::add, totals)});
  }

  /// Cuts a register of `lanes` lanes into pieces, each of which starts with `wanted` of them.
  void cut(ValueId made, int lanes, int wanted, Parts& pieces) {
    if (lanes <= wanted) return pieces.push_back(made);
    cut(made, lanes / 2, wanted, pieces);
    cut(append(Opcode::upper, to_[made].kind, {made}, lanes / 2), lanes / 2, wanted, pieces);
  }

  Parts pieces_for(ValueId id, Kind wider) {
    if (splits_[id].uniform) return {part(id)};
    Parts pieces;
    for (const ValueId made : parts(id))
      cut(made, lanes_of(from_[id].kind), lanes_of(wider), pieces);
    return pieces;
  }

  /// Narrows the lanes. If there are too few registers to fill a result, they are repeated.
  Parts pack(Instruction instruction, const Parts& registers) {
    const Kind kind = to_[registers[0]].kind;
    if (is_wide(kind) && size_of(instruction.kind) < 4) {
      const Kind halfway = is_mask(kind) ? Kind::m32 : Kind::i32;
      return pack(instruction, pack({.opcode = Opcode::convert, .kind = halfway}, registers));
    }
    const auto ratio = static_cast<std::size_t>(size_of(kind) / size_of(instruction.kind));
    Parts packed;
    for (std::size_t first = 0; first < registers.size(); first += ratio) {
      Parts group;
      for (std::size_t at = 0; at < ratio; ++at)
        group.push_back(registers[(first + at) % registers.size()]);
      packed.push_back(append(instruction, group));
    }
    return packed;
  }

  void change_kind(const Instruction& instruction, ValueId operand) {
    const bool uniform = splits_[operand].uniform;
    if (to_[part(operand)].kind == instruction.kind) {
      splits_[at_] = splits_[operand];  // It was widened as it was read.
    } else if (size_of(instruction.kind) < size_of(from_[operand].kind)) {
      define(pack(instruction, uniform ? Parts{part(operand)} : parts(operand)), uniform);
    } else {
      Parts pieces = pieces_for(operand, instruction.kind);
      for (ValueId& piece : pieces) piece = append(instruction, {&piece, 1});
      define(pieces, uniform);
    }
  }

  // Memory

  /// One register's share of an access, before its count or its values are added.
  struct Place {
    Instruction instruction;
    InlineVector<ValueId, 3 + kMaxTileColumns> operands;
  };

  /// For the register that starts at lane `first`.
  Place place_of(Instruction access, Operands operands, ValueId stride, int first) {
    ValueId base = part(operands[0]);
    if (const auto step = to_.known(stride)) {
      access.immediate += first * *step;
    } else if (first > 0) {
      base = append(Opcode::add, Kind::scalar, {base, scalar(Opcode::mul, stride, first)});
    }
    return {access, {base, part(operands[1]), stride}};
  }

  /// How many of `count` lanes fall to the register that starts at lane `first`, or -1 for none.
  ValueId share_of(ValueId count, int first, int lanes) {
    if (lanes == from_.lanes) return count;
    if (const auto all = to_.known(count)) {
      return *all <= first ? -1 : number(std::min<std::int64_t>(*all - first, lanes));
    }
    if (first > 0) count = scalar(Opcode::max, scalar(Opcode::sub, count, first), 0);
    return first + lanes == from_.lanes ? count : scalar(Opcode::min, count, lanes);
  }

  void load_registers(const Instruction& load, Operands operands, ValueId count) {
    const ValueId stride = part(operands[2]);
    const bool uniform = to_.known(stride) == 0;
    const int lanes = lanes_of(load.kind);
    for (int first = 0; first < (uniform ? 1 : from_.lanes); first += lanes) {
      const ValueId share = share_of(count, first, lanes);
      if (share < 0) {
        parts_.push_back(ValueId{parts_.back()});
        continue;
      }
      Place place = place_of(load, operands, stride, first);
      place.operands.push_back(share);
      parts_.push_back(append(place.instruction, place.operands));
    }
    splits_[at_].uniform = uniform;
  }

  /// Leaves the registers of one column after those of another.
  void load_columns(Instruction tile, Operands operands, Kind kind) {
    if (is_half(kind)) {
      const int columns = std::exchange(tile.columns, 0);
      tile.opcode = Opcode::load;
      tile.kind = kind;
      for (int column = 0; column < columns; ++column, tile.immediate += size_of(tile.element)) {
        load_registers(tile, operands, number(from_.lanes));
      }
      return;
    }
    const std::size_t start = parts_.size();
    const int registers = registers_of(kind);
    parts_.resize(start + static_cast<std::size_t>(registers) * tile.columns);
    for (int at = 0; at < registers; ++at) {
      const Place place = place_of(tile, operands, part(operands[2]), at * lanes_of(kind));
      const ValueId made = append(place.instruction, place.operands);
      for (int column = 0; column < tile.columns; ++column) {
        parts_[start + static_cast<std::size_t>(column) * registers + at] =
            append(Opcode::column, kind, {made}, column);
      }
    }
  }

  /// The first access of a tile reads all its columns, and the others only take theirs. A lone load
  /// is a tile of one column, which another load of the same elements may share.
  void read(Instruction access, Operands operands) {
    const Reading& reading = readings_[at_];
    const bool is_load = access.opcode == Opcode::load;
    if (reading.tile == at_) {
      Kind kind = from_[is_load ? at_ : at_ + 1].kind;
      if (reading.widened != Kind::none) kind = reading.widened;
      splits_[at_].first = static_cast<std::int32_t>(parts_.size());
      access.element = reading.element;
      access.immediate = reading.displacement;
      if (reading.columns == 1) {
        access.kind = kind;
        load_registers(access, operands, part(operands[3]));
      } else {
        access.opcode = Opcode::load_tile;
        access.kind = Kind::none;
        access.columns = static_cast<std::uint8_t>(reading.columns);
        load_columns(access, operands, kind);
      }
      tiles_.emplace_back(at_, splits_[at_]);
    }
    if (is_load) take_column(at_, 0);
  }

  void take_column(ValueId access, std::int64_t column) {
    const ValueId leader = readings_[access].tile;
    const Split tile =
        std::ranges::lower_bound(tiles_, leader, {}, &std::pair<ValueId, Split>::first)->second;
    column +=
        (from_[access].immediate - readings_[leader].displacement) / size_of(from_[access].element);
    const int registers = tile.uniform ? 1 : registers_of(to_[parts_[tile.first]].kind);
    splits_[at_] = {static_cast<std::int32_t>(tile.first + column * registers), tile.uniform};
  }

  void store_registers(Instruction store, Operands operands, ValueId stride, ValueId count,
                       ValueId value) {
    const int lanes = lanes_of(from_[value].kind);
    store.opcode = Opcode::store;
    for (int first = 0; first < from_.lanes; first += lanes) {
      const ValueId share = share_of(count, first, lanes);
      if (share < 0) return;
      Place place = place_of(store, operands, stride, first);
      place.operands.push_back(share);
      place.operands.push_back(part(value, first / lanes));
      append(place.instruction, place.operands);
    }
  }

  void write(Instruction access, Operands operands) {
    if (access.opcode == Opcode::store) {
      return store_registers(access, operands, part(operands[2]), part(operands[3]), operands[4]);
    }
    const bool streams = access.opcode == Opcode::stream;
    const ValueId stride = streams ? number(size_of(access.element)) : part(operands[2]);
    const Operands values = operands.subspan(streams ? 2 : 3);
    const Kind kind = from_[values[0]].kind;
    if (is_half(kind)) {
      for (const ValueId value : values) {
        store_registers(access, operands, stride, number(from_.lanes), value);
        access.immediate += size_of(access.element);
      }
      return;
    }
    for (int at = 0; at < registers_of(kind); ++at) {
      Place place = place_of(access, operands, stride, at * lanes_of(kind));
      if (streams) place.operands.pop_back();
      for (const ValueId value : values) place.operands.push_back(part(value, at));
      append(place.instruction, place.operands);
    }
  }

  void look_up(const Instruction& gather, Operands operands) {
    const ValueId id = operands[2];
    const Kind kind = from_[id].kind;
    Parts offsets = pieces_for(id, gather.kind);
    // The idle half of a register must not be taken for offsets.
    if (is_half(kind) && is_half(gather.kind))
      offsets[0] = append(Opcode::convert, Kind::i64, {offsets[0]});
    const int each = std::max(lanes_of(gather.kind) / lanes_of(kind), 1);
    Parts results;
    for (int at = 0; at < (splits_[id].uniform ? 1 : registers_of(gather.kind)); ++at) {
      InlineVector<ValueId, 2 + kMostRegisters> inputs{part(operands[0]), part(operands[1])};
      for (int piece = at * each; piece < (at + 1) * each; ++piece)
        inputs.push_back(offsets[piece % offsets.size()]);
      results.push_back(append(gather, inputs));
    }
    define(results, splits_[id].uniform);
  }

  const Program& from_;
  Program to_;
  int register_bytes_;
  std::vector<Reading> readings_;
  std::vector<Split> splits_;
  std::vector<ValueId> parts_;
  std::vector<std::pair<ValueId, Split>> tiles_;  ///< Where the columns of each tile start.
  std::vector<Scalar> scalars_;
  ValueId at_ = 0;
};

}  // namespace

Program legalise(const Program& program, int register_bytes) {
  return Legaliser(program, register_bytes).run();
}

}  // namespace kiln::ir
