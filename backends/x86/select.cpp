#include "backends/x86/select.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "backends/x86/access.hpp"
#include "backends/x86/code_builder.hpp"
#include "backends/x86/crosswise.hpp"
#include "backends/x86/lanewise.hpp"
#include "backends/x86/tiles.hpp"

namespace kiln::x86 {
namespace {

using ir::Instruction;
using ir::Kind;
using ir::Opcode;
using ir::ValueId;
using Operands = std::span<const ValueId>;

constexpr Address kStatusWord{.base = kScratch, .displacement = kStatus};

int registers_of(Kind kind) { return is_wide(kind) ? 2 : 1; }

class Selector {
 public:
  Selector(Isa isa, const ir::Program& program)
      : program_(program),
        code_(isa, 2 * program.instructions.size() + 32),
        access_(code_),
        facts_(program.instructions.size()) {
    ir::ensure(program.lanes == code_.lanes(), "the program was made for another machine");
    for (const Instruction& instruction : program.instructions) {
      for (const ValueId operand : program.operands_of(instruction)) ++facts_[operand].uses;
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
    for (const ir::Program& subroutine : program_.subroutines) {
      code.subroutines.push_back(Selector(code.isa, subroutine).run());
    }
    return code;
  }

 private:
  struct Facts {
    Halves value{kNone, kNone};
    std::int32_t uses = 0;
    bool uniform = false;  ///< All lanes are equal, so both halves are one register.
  };

  [[nodiscard]] Kind kind(ValueId id) const { return program_[id].kind; }
  [[nodiscard]] std::optional<std::int64_t> known(ValueId id) const {
    if (program_[id].opcode != Opcode::constant) return std::nullopt;
    return program_[id].immediate;
  }
  [[nodiscard]] Input input(ValueId id, int half) const {
    if (const auto bits = known(id)) return {.bits = *bits};
    return {.value = facts_[id].value[half], .single_use = facts_[id].uses == 1};
  }
  [[nodiscard]] Amount amount(ValueId id) const {
    const auto number = known(id);
    return number ? Amount{.number = *number} : Amount{.value = facts_[id].value[0]};
  }
  [[nodiscard]] std::span<const std::int64_t> data(const Instruction& user, int count) const {
    return std::span(program_.data).subspan(user.immediate, count);
  }

  Value scalar(ValueId id) {
    const auto number = known(id);
    return number ? code_.integer(*number) : facts_[id].value[0];
  }

  Halves halves(ValueId id) {
    if (!known(id)) return facts_[id].value;
    const Value constant =
        kind(id) == Kind::scalar ? scalar(id) : Lanewise(code_, kind(id)).value_of(input(id, 0));
    return {constant, constant};
  }

  Address address(const Instruction& access, Operands operands) {
    Address where{.base = scalar(operands[0])};
    if (known(operands[1]) != 0) {
      where.index = scalar(operands[1]);
      where.scale = access.scale;
    }
    return code_.offset(where, access.immediate);
  }

  Span span(const Instruction& access, Operands operands) {
    return {access.element, address(access, operands), amount(operands[2]), amount(operands[3])};
  }

  void define(const Halves& value, bool uniform = false) {
    facts_[at_].value = value;
    facts_[at_].uniform = uniform;
  }
  void define_uniform(Value value) { define({value, value}, true); }

  void visit(const Instruction& instruction, Operands operands) {
    const Kind result = instruction.kind;
    switch (instruction.opcode) {
      case Opcode::constant:
        return define_uniform(kNone);
      case Opcode::lane_data:
        return define(lane_data(code_, result, data(instruction, program_.lanes)));
      case Opcode::argument:
        return define_uniform(code_.argument(instruction.immediate));
      case Opcode::first_task:
        return define_uniform(kFirstTask);
      case Opcode::end_task:
        return define_uniform(kEndTask);
      case Opcode::scratch:
        return define_uniform(kScratch);
      case Opcode::splat:
        return define_uniform(splat_scalar(code_, result, scalar(operands[0])));
      case Opcode::first_lane:
        return define_uniform(first_lane(code_, kind(operands[0]), halves(operands[0])[0]));
      case Opcode::convert:
      case Opcode::uconvert: {
        const bool uniform = facts_[operands[0]].uniform;
        return define(convert(code_, kind(operands[0]), result,
                              instruction.opcode == Opcode::uconvert, halves(operands[0]), uniform),
                      uniform);
      }
      case Opcode::fold:
        return define_uniform(
            fold(code_, static_cast<Opcode>(instruction.immediate), result, halves(operands[0])));
      case Opcode::fail_if:
        return fail_if(operands[0]);
      case Opcode::stop_if:
        code_.effect(kIdCmp, {{Address{.base = scalar(operands[0])}, 1}}).with(0);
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
      case Opcode::column:
      case Opcode::carry:
      case Opcode::result:
        return;
      default:
        if (has_address(instruction.opcode) || instruction.opcode == Opcode::table)
          return access(instruction, operands);
        if (result != Kind::scalar) return lanewise(instruction, operands);
        return define_uniform(scalar_arithmetic(instruction.opcode, operands[0], operands[1]));
    }
  }

  void lanewise(const Instruction& instruction, Operands operands) {
    const Kind operand_kind = kind(operands.back());
    const bool uniform =
        std::ranges::all_of(operands, [&](ValueId id) { return facts_[id].uniform; });
    Halves value{};
    for (int half = 0; half < (uniform ? 1 : registers_of(operand_kind)); ++half) {
      std::array<Input, 3> inputs{};
      for (std::size_t at = 0; at < operands.size(); ++at) inputs[at] = input(operands[at], half);
      value[1] = value[half] =
          Lanewise(code_, operand_kind).apply(instruction.opcode, inputs[0], inputs[1], inputs[2]);
    }
    define(value, uniform);
    // A bitcast is no instruction, so its users are its operand's too.
    if (instruction.opcode == Opcode::bitcast) facts_[at_].uses += facts_[operands[0]].uses - 1;
  }

  Value scalar_arithmetic(Opcode opcode, ValueId left, ValueId right) {
    const Value a = scalar(left);
    const Value b = scalar(right);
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
    const ir::Type element = instruction.element;
    switch (instruction.opcode) {
      case Opcode::load:
        return define(access_.load(span(instruction, operands)), known(operands[2]) == 0);
      case Opcode::gather: {
        Address where = address(instruction, operands);
        if (where.index != kNone) where = {.base = code_.pointer(where)};
        return define(access_.gather(element, where, halves(operands[2]),
                                     is_wide(kind(operands[2])), instruction.columns));
      }
      case Opcode::table: {
        const bool wide = is_wide(instruction.kind);
        const int size = wide ? 8 : 4;
        const Value table =
            code_.table(std::span(program_.data).subspan(instruction.immediate), size);
        return define(access_.gather(wide ? ir::Type::i64 : ir::Type::i32, {.base = table},
                                     halves(operands[0]), wide, size));
      }
      case Opcode::load_tile:
      case Opcode::store_tile:
        return tile(instruction, operands);
      case Opcode::prefetch:
        code_.effect(instruction.columns == 1 ? kIdPrefetchw : kIdPrefetcht0,
                     {{address(instruction, operands), 1}});
        return;
      default:
        if (is_whole_store(instruction)) return store_run(instruction, operands);
        const Halves value = halves(operands[4]);
        return access_.store(span(instruction, operands), value);
    }
  }

  void tile(const Instruction& instruction, Operands operands) {
    const Tile tile{instruction.element, address(instruction, operands), *known(operands[2])};
    ir::InlineVector<Halves, ir::kMaxTileColumns> columns(instruction.columns);
    if (instruction.opcode == Opcode::store_tile) {
      for (std::size_t at = 0; at < columns.size(); ++at) columns[at] = halves(operands[3 + at]);
      return store_tile(code_, tile, columns);
    }
    load_tile(code_, tile, columns);
    for (ValueId id = at_ + 1; program_[id].opcode == Opcode::column; ++id) {
      facts_[id].value = columns[program_[id].immediate];
    }
  }

  [[nodiscard]] bool is_whole_store(const Instruction& store) const {
    if (store.opcode != Opcode::store) return store.opcode == Opcode::stream;
    const Operands operands = program_.operands_of(store);
    return known(operands[2]) == size_of(store.element) && known(operands[3]) == program_.lanes;
  }

  /// Takes with `first` the stores that carry on from it in memory.
  void store_run(const Instruction& first, Operands operands) {
    const Address start = address(first, operands);
    const std::int64_t size = std::int64_t{program_.lanes} * size_of(first.element);
    ir::InlineVector<Halves, Access::kLongestRun> values{halves(operands.back())};
    while (values.size() < Access::kLongestRun && at_ + 1 < std::ssize(program_.instructions)) {
      const Instruction& next = program_[at_ + 1];
      if (next.opcode != first.opcode || next.element != first.element || !is_whole_store(next) ||
          next.scale != first.scale || next.immediate != program_[at_].immediate + size ||
          !std::ranges::equal(program_.operands_of(next).first(2), operands.first(2))) {
        break;
      }
      values.push_back(halves(program_.operands_of(next).back()));
      ++at_;
    }
    access_.store_run(first.element, start, values, first.opcode == Opcode::stream);
  }

  void fail_if(ValueId mask) {
    test_any(code_, kind(mask), halves(mask));
    const Value branch = code_.open(Form::rare_branch, kIdJnz);
    code_.store(kIdMov, {{kStatusWord, 4}}).with(ir::kBadIndex);
    code_.close(branch);
  }

  void add_carried(ValueId id) {
    const Halves value = halves(id);
    carried_.insert(carried_.end(), value.begin(), value.begin() + registers_of(kind(id)));
  }

  /// Hands out consecutive registers to the carries, or the results, that follow this instruction.
  template <class RegisterAt>
  void distribute(Opcode opcode, const RegisterAt& register_at) {
    int next = 0;
    for (ValueId id = at_ + 1; id < std::ssize(facts_) && program_[id].opcode == opcode; ++id) {
      for (int half = 0; half < registers_of(kind(id)); ++half) {
        facts_[id].value[half] = register_at(next++);
      }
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
      opener = code_.open_loop(carried_, scalar(operands[1]));
      const Value counter = opener - static_cast<Value>(carried_.size());
      define_uniform(counter);
      distribute(Opcode::carry, [&](int at) { return counter + 1 + at; });
    } else {
      const bool is_rare = kind(operands[0]) != Kind::scalar;
      const Halves condition = halves(operands[0]);
      if (is_rare) {
        test_any(code_, kind(operands[0]), condition);
      } else {
        code_.effect(kIdTest, {condition[0], condition[0]});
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
    carried_.clear();
    const int counters = program_[id].opcode == Opcode::loop ? 1 : 0;
    if (counters != 0) add_carried(id);
    for (const ValueId next : operands) add_carried(next);
    const Value first = code_.close(opener, carried_, program_[id].immediate) + counters;
    distribute(Opcode::result, [&](int at) { return first + at; });
  }

  const ir::Program& program_;
  CodeBuilder code_;
  Access access_;
  std::vector<Facts> facts_;
  std::vector<std::pair<ValueId, Value>> open_;  ///< Each open block, in the program and the code.
  std::vector<Value> carried_;
  ValueId at_ = 0;
  bool can_fail_ = false;
  bool streams_ = false;
};

}  // namespace

Code select(Isa isa, const ir::Program& program) { return Selector(isa, program).run(); }

}  // namespace kiln::x86
