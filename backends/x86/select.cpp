#include "backends/x86/select.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "backends/x86/access.hpp"
#include "backends/x86/channels.hpp"
#include "backends/x86/code_builder.hpp"
#include "backends/x86/crosswise.hpp"
#include "backends/x86/lanewise.hpp"
#include "backends/x86/scatter.hpp"
#include "backends/x86/tiles.hpp"
#include "ir/program/legalise.hpp"

namespace kiln::x86 {
namespace {

using ir::Instruction;
using ir::Kind;
using ir::Opcode;
using ir::ValueId;
using Operands = std::span<const ValueId>;

constexpr Address kStatusWord{.base = kScratch, .displacement = kStatus};

class Selector {
 public:
  Selector(Isa isa, const ir::Program& program)
      : source_(program),
        program_(ir::legalise(program, vector_bytes(isa))),
        code_(isa, 2 * program_.instructions.size() + 32),
        access_(code_, program.slow_gathers),
        facts_(program_.instructions.size()) {
    ir::ensure(code_.width() % program.lanes == 0 && 8 * program.lanes >= code_.width(),
               "the program was made for another machine");
    for (const Instruction& instruction : program_.instructions) {
      for (const ValueId operand : program_.operands_of(instruction)) ++facts_[operand].uses;
      can_fail_ = can_fail_ || instruction.opcode == Opcode::fail_if;
      streams_ = streams_ || instruction.opcode == Opcode::stream;
    }
  }

  Code run() && {
    if (can_fail_) {
      code_.store(kIdMov, {{kStatusWord, 4}}).with(0);
      code_.return_status();
    }
    for (; at_ < std::ssize(program_.instructions); ++at_) {
      const Instruction& instruction = program_[at_];
      code_.set_note(instruction.note);
      visit(instruction, program_.operands_of(instruction));
    }
    code_.set_note(-1);
    if (streams_) code_.effect(kIdSfence, {});
    Code code = std::move(code_).finish();
    for (const ir::Program& subroutine : source_.subroutines) {
      code.subroutines.push_back(Selector(code.isa, subroutine).run());
    }
    return code;
  }

 private:
  struct Facts {
    Value value = kNone;
    std::int32_t uses = 0;
  };
  static constexpr std::size_t kMostNeighbours = 4;
  using Neighbours = ir::InlineVector<ValueId, kMostNeighbours>;
  /// A lane that is in a general register until the block at that depth closes.
  struct Moved {
    ValueId vector;
    int lane;
    Value scalar;
    std::size_t depth;
  };
  static constexpr std::size_t kMostMoved = 32;
  using Values = ir::InlineVector<Value, ir::kMaxTileColumns>;

  [[nodiscard]] Kind kind(ValueId id) const { return program_[id].kind; }
  [[nodiscard]] std::optional<std::int64_t> known(ValueId id) const { return program_.known(id); }
  [[nodiscard]] Input input(ValueId id) const {
    if (const auto bits = known(id)) return {.bits = *bits};
    return {.value = facts_[id].value, .single_use = facts_[id].uses == 1};
  }
  [[nodiscard]] Amount amount(ValueId id) const {
    const auto number = known(id);
    return number ? Amount{.number = *number} : Amount{.value = facts_[id].value};
  }
  [[nodiscard]] std::span<const std::int64_t> data(const Instruction& user) const {
    return std::span(source_.data).subspan(user.immediate);
  }

  Value value(ValueId id) {
    const auto number = known(id);
    if (!number) return facts_[id].value;
    return kind(id) == Kind::scalar ? code_.integer(*number)
                                    : Lanewise(code_, kind(id)).value_of(input(id));
  }

  Values values(Operands operands) {
    Values all;
    for (const ValueId id : operands) all.push_back(value(id));
    return all;
  }

  Address address(const Instruction& access, Operands operands) {
    Address where{.base = value(operands[0])};
    if (known(operands[1]) != 0) {
      where.index = value(operands[1]);
      where.scale = access.scale;
    }
    return code_.offset(where, access.immediate);
  }

  /// Of an access, by its result, its columns or what it stores.
  [[nodiscard]] Packing packing(ValueId access) const {
    const Instruction& instruction = program_[access];
    ValueId vector = access;
    if (instruction.kind == Kind::none) {
      vector = instruction.opcode == Opcode::load_tile ? access + 1
                                                       : program_.operands_of(instruction).back();
    }
    return {instruction.element, size_of(kind(vector))};
  }

  Span span(const Instruction& access, Operands operands) {
    return {packing(at_), address(access, operands), amount(operands[2]), amount(operands[3])};
  }

  void define(Value value) { facts_[at_].value = value; }

  void visit(const Instruction& instruction, Operands operands) {
    const Kind result = instruction.kind;
    switch (instruction.opcode) {
      case Opcode::lane_data: {
        const int lanes = std::min(program_.lanes, code_.width() / size_of(result));
        return define(lane_data(code_, result, data(instruction).first(lanes)));
      }
      case Opcode::argument:
        return define(code_.argument(instruction.immediate));
      case Opcode::first_task:
        return define(kFirstTask);
      case Opcode::end_task:
        return define(kEndTask);
      case Opcode::scratch:
        return define(kScratch);
      case Opcode::splat:
        return define(splat_scalar(code_, result, value(operands[0])));
      case Opcode::first_lane:
        return define(first_lane(code_, kind(operands[0]), value(operands[0])));
      case Opcode::convert:
      case Opcode::uconvert:
      case Opcode::saturate:
      case Opcode::usaturate:
        return define(
            convert(code_, instruction.opcode, kind(operands[0]), result, values(operands)));
      case Opcode::upper:
        return define(
            upper(code_, result, value(operands[0]), static_cast<int>(instruction.immediate)));
      case Opcode::fold:
        return define(fold(code_, static_cast<Opcode>(instruction.immediate), result,
                           value(operands[0]), instruction.columns));
      case Opcode::dot_bytes:
      case Opcode::dot_halves:
        return define(Lanewise(code_, result)
                          .dot(instruction.opcode, input(operands[0]), input(operands[1]),
                               instruction.immediate != 0));
      case Opcode::gather_blocks:
        return define(gather_blocks(value(operands[0]), operands[1],
                                    static_cast<int>(instruction.immediate)));
      case Opcode::pick_bytes: {
        const Value table = access_.load_table({ir::Type::u8, 1}, {.base = value(operands[0])},
                                               static_cast<int>(instruction.immediate));
        return define(code_.vector(kIdVpshufb, {table, value(operands[1])}));
      }
      case Opcode::add_at: {
        const auto place = [&](int at) {
          const auto offset = static_cast<std::int32_t>(program_[operands[at + 1]].immediate);
          return Address{.base = value(operands[at]), .displacement = offset};
        };
        return add_at(code_, instruction, place(0), place(2), place(4));
      }
      case Opcode::fail_if:
        return fail_if(operands[0]);
      case Opcode::stop_if:
        code_.effect(kIdCmp, {{Address{.base = value(operands[0])}, 1}}).with(0);
        code_.effect(kIdJnz, {}).as(Form::stop);
        return;
      case Opcode::call:
        code_.store(kIdCall, {})
            .with(static_cast<std::int32_t>(instruction.immediate))
            .as(Form::call);
        return;
      case Opcode::loop:
      case Opcode::branch:
        return open(instruction, operands);
      case Opcode::end:
        return close(operands);
      case Opcode::constant:
      case Opcode::column:
      case Opcode::carry:
      case Opcode::result:
        return;
      default:
        if (has_address(instruction.opcode) || instruction.opcode == Opcode::table)
          return access(instruction, operands);
        if (result != Kind::scalar) return lanewise(instruction, operands);
        return define(scalar_arithmetic(instruction.opcode, operands[0], operands[1]));
    }
  }

  void lanewise(const Instruction& instruction, Operands operands) {
    std::array<Input, 3> inputs{};
    for (std::size_t at = 0; at < operands.size(); ++at) inputs[at] = input(operands[at]);
    define(Lanewise(code_, kind(operands.back()))
               .apply(instruction.opcode, inputs[0], inputs[1], inputs[2]));
    // A bitcast is no instruction, so its users are its operand's too.
    if (instruction.opcode == Opcode::bitcast) facts_[at_].uses += facts_[operands[0]].uses - 1;
  }

  Value scalar_arithmetic(Opcode opcode, ValueId left, ValueId right) {
    const Value a = value(left);
    const Value b = value(right);
    const auto number = code_.small(b);
    const bool is_power = number > 0 && std::has_single_bit<unsigned>(*number);
    const auto in_place = [&](Mnemonic mnemonic) {
      return code_.general(mnemonic, {a, b}).as(Form::tied).folding(1);
    };
    const auto shifted = [&](Mnemonic mnemonic) {
      return code_.general(mnemonic, {a}).with(std::countr_zero<unsigned>(*number)).as(Form::tied);
    };
    switch (opcode) {
      case Opcode::add:
        return code_.add(a, b);
      case Opcode::sub:
        return number ? code_.add(a, code_.integer(-std::int64_t{*number})) : in_place(kIdSub);
      case Opcode::mul:
        if (is_power) return shifted(kIdShl);
        return number ? code_.general(kIdImul, {a}).with(*number).folding(0) : in_place(kIdImul);
      case Opcode::div:
        return is_power ? shifted(kIdShr) : code_.general(kIdDiv, {a, b}).as(Form::divide);
      default:
        // The allocator's moves leave the flags alone.
        if (!number) {
          code_.effect(kIdCmp, {a, b}).folding(1);
          return in_place(opcode == Opcode::min ? kIdCmovg : kIdCmovl);
        }
        code_.effect(kIdCmp, {a}).with(*number);
        return code_.general(opcode == Opcode::min ? kIdCmovl : kIdCmovg, {b, a}).as(Form::tied);
    }
  }

  void access(const Instruction& instruction, Operands operands) {
    switch (instruction.opcode) {
      case Opcode::load:
        return define(access_.load(span(instruction, operands)));
      case Opcode::load_table:
        return define(access_.load_table(packing(at_), address(instruction, operands),
                                         static_cast<int>(amount(operands[2]).number)));
      case Opcode::gather:
        return gather(instruction, operands);
      case Opcode::table: {
        const int size = size_of(instruction.kind);
        const Address table{.base = code_.table(data(instruction), size)};
        return define(access_.gather({size == 4 ? ir::Type::u32 : ir::Type::u64, size}, table,
                                     values(operands), size, size));
      }
      case Opcode::load_tile:
      case Opcode::store_tile:
        return tile(instruction, operands);
      case Opcode::prefetch:
        code_.effect(instruction.columns == 1 ? kIdPrefetchw : kIdPrefetcht0,
                     {{address(instruction, operands), 1}});
        return;
      default:
        if (is_whole_store(at_)) return store_run(instruction, operands);
        const Value stored = value(operands[4]);
        return access_.store(span(instruction, operands), stored);
    }
  }

  Value gather_blocks(Value base, ValueId offsets, int lane) {
    return join_blocks(code_, [&](int block) {
      return load_bytes(code_, {base, move_out(offsets, 4 * block + lane)}, kBlock);
    });
  }

  /// A 32-bit lane in a general register. Rows share their offsets, so each is moved only once.
  Value move_out(ValueId vector, int lane) {
    for (const Moved& moved : moved_) {
      if (moved.vector == vector && moved.lane == lane) return moved.scalar;
    }
    const Source block{part(code_, value(vector), lane / 4 * kBlock, kBlock), kBlock};
    const Value scalar = lane % 4 == 0 ? code_.general(kIdVmovd, {block}, 4)
                                       : code_.general(kIdVpextrd, {block}, 4).with(lane % 4);
    if (moved_.size() == kMostMoved) moved_.erase(moved_.begin());
    moved_.push_back({vector, lane, scalar, open_.size()});
    return scalar;
  }

  void gather(const Instruction& instruction, Operands operands) {
    if (facts_[at_].value != kNone) return;  // It came with a neighbour.
    Address where = address(instruction, operands);
    if (where.index != kNone) where = {.base = code_.pointer(where)};
    if (const Neighbours words = gathers_beside(); words.size() > 1) {
      Values columns(words.size());
      access_.gather_rows(where, value(operands[2]), instruction.columns, columns);
      for (std::size_t at = 0; at < words.size(); ++at) facts_[words[at]].value = columns[at];
      return;
    }
    define(access_.gather(packing(at_), where, values(operands.subspan(2)),
                          size_of(kind(operands[2])), instruction.columns));
  }

  /// This gather, and those soon after it in its block that read the words which follow its own.
  [[nodiscard]] Neighbours gathers_beside() const {
    constexpr ValueId kNear = 64;
    const Instruction& first = program_[at_];
    const Operands operands = program_.operands_of(first);
    Neighbours words{at_};
    if (size_of(first.element) != 4 || size_of(first.kind) != 4 || operands.size() != 3 ||
        kind(operands[2]) != Kind::i32 || 4 * program_.lanes < code_.width()) {
      return words;
    }
    const ValueId end = std::min<ValueId>(at_ + kNear, static_cast<ValueId>(facts_.size()));
    for (ValueId id = at_ + 1; id < end && words.size() < kMostNeighbours; ++id) {
      const Instruction& next = program_[id];
      if (next.kind == Kind::none || marks_block(next.opcode)) break;
      if (next.opcode == Opcode::gather && next.element == first.element &&
          next.scale == first.scale && next.columns == first.columns &&
          next.immediate == first.immediate + 4 * std::ssize(words) &&
          std::ranges::equal(program_.operands_of(next), operands)) {
        words.push_back(id);
      }
    }
    return words;
  }

  Tile tile_at(ValueId id) {
    const Operands operands = program_.operands_of(program_[id]);
    return {packing(id), address(program_[id], operands), amount(operands[2]).number};
  }

  /// If the columns are those of one tile that was just loaded, copies them from memory to memory.
  bool reorder(const Tile& to, Operands columns) {
    ir::InlineVector<int, ir::kMaxTileColumns> order;
    ValueId source = -1;
    for (const ValueId id : columns) {
      const Instruction& column = program_[id];
      if (column.opcode != Opcode::column || !code_.is_fresh(facts_[id].value)) return false;
      const ValueId own = program_.operands_of(column)[0];
      if ((source >= 0 && own != source) || program_[own].columns != columns.size()) return false;
      source = own;
      order.push_back(static_cast<int>(column.immediate));
    }
    const Tile from = tile_at(source);
    if (!can_reorder_channels(from, to, static_cast<int>(order.size()))) return false;
    reorder_channels(code_, from, to, order);
    return true;
  }

  void tile(const Instruction& instruction, Operands operands) {
    const Tile tile = tile_at(at_);
    if (instruction.opcode == Opcode::store_tile) {
      if (!reorder(tile, operands.subspan(3))) store_tile(code_, tile, values(operands.subspan(3)));
      return;
    }
    Values columns(instruction.columns);
    load_tile(code_, tile, columns);
    distribute(Opcode::column, [&](int at) { return columns[at]; });
  }

  [[nodiscard]] bool is_whole_store(ValueId id) const {
    const Instruction& store = program_[id];
    if (store.opcode != Opcode::store) return store.opcode == Opcode::stream;
    const Operands operands = program_.operands_of(store);
    return known(operands[2]) == size_of(store.element) &&
           known(operands[3]) == code_.width() / packing(id).lane;
  }

  /// Takes with `first` the stores that carry on from it in memory.
  void store_run(const Instruction& first, Operands operands) {
    const Address start = address(first, operands);
    const Packing shared = packing(at_);
    const int size = code_.width() / shared.lane * shared.size();
    Values run{value(operands.back())};
    for (ValueId id = at_ + 1; run.size() < Access::kLongestRun && id < std::ssize(facts_); ++id) {
      const Instruction& next = program_[id];
      if (next.opcode == Opcode::constant) continue;
      if (next.opcode != first.opcode || next.element != first.element || !is_whole_store(id) ||
          packing(id).lane != shared.lane || next.scale != first.scale ||
          next.immediate != program_[at_].immediate + size ||
          !std::ranges::equal(program_.operands_of(next).first(2), operands.first(2))) {
        break;
      }
      run.push_back(value(program_.operands_of(next).back()));
      at_ = id;
    }
    access_.store_run(shared, start, run, first.opcode == Opcode::stream);
  }

  void fail_if(ValueId mask) {
    test_any(code_, kind(mask), value(mask));
    const Value branch = code_.open(Form::rare_branch, kIdJnz);
    code_.store(kIdMov, {{kStatusWord, 4}}).with(ir::kBadIndex);
    code_.close(branch);
  }

  void add_carried(ValueId id) { carried_.push_back(value(id)); }

  /// Hands out registers to the carries, results or columns that follow this instruction.
  template <class RegisterAt>
  void distribute(Opcode opcode, const RegisterAt& register_at) {
    for (ValueId id = at_ + 1; id < std::ssize(facts_) && program_[id].opcode == opcode; ++id) {
      facts_[id].value = register_at(id - at_ - 1);
    }
  }

  void open(const Instruction& instruction, Operands operands) {
    carried_.clear();
    const bool is_loop = instruction.opcode == Opcode::loop;
    if (is_loop) add_carried(operands[0]);
    for (ValueId id = at_ + 1; program_[id].opcode == Opcode::carry; ++id) {
      add_carried(program_.operands_of(program_[id])[0]);
    }
    Value opener = kNone;
    if (is_loop) {
      opener = code_.open_loop(carried_, value(operands[1]));
      const Value counter = opener - static_cast<Value>(carried_.size());
      define(counter);
      distribute(Opcode::carry, [&](int at) { return counter + 1 + at; });
    } else {
      const bool is_rare = kind(operands[0]) != Kind::scalar;
      const Value condition = value(operands[0]);
      if (is_rare) {
        test_any(code_, kind(operands[0]), condition);
      } else {
        code_.effect(kIdTest, {condition, condition});
      }
      opener = is_rare ? code_.open(Form::rare_branch, kIdJnz, carried_)
                       : code_.open(Form::branch, kIdJle, carried_);
      distribute(Opcode::carry, [&](int at) { return carried_[at]; });
    }
    open_.emplace_back(at_, opener);
  }

  void close(Operands operands) {
    const auto [id, opener] = open_.back();
    open_.pop_back();
    std::erase_if(moved_, [&](const Moved& each) { return each.depth > open_.size(); });
    carried_.clear();
    const int counters = program_[id].opcode == Opcode::loop ? 1 : 0;
    if (counters != 0) add_carried(id);
    for (const ValueId next : operands) add_carried(next);
    const Value first = code_.close(opener, carried_, program_[id].immediate) + counters;
    distribute(Opcode::result, [&](int at) { return first + at; });
  }

  const ir::Program& source_;  ///< It has the data and the subroutines.
  ir::Program program_;
  CodeBuilder code_;
  Access access_;
  std::vector<Facts> facts_;
  std::vector<std::pair<ValueId, Value>> open_;  ///< Each open block, in the program and the code.
  std::vector<Value> carried_;
  std::vector<Moved> moved_;
  ValueId at_ = 0;
  bool can_fail_ = false;
  bool streams_ = false;
};

}  // namespace

Code select(Isa isa, const ir::Program& program) { return Selector(isa, program).run(); }

}  // namespace kiln::x86
