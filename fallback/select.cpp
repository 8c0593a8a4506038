#include <algorithm>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "fallback/fusion.hpp"
#include "fallback/handlers.hpp"
#include "fallback/routine.hpp"
#include "ir/error.hpp"

namespace kiln::fallback {
namespace {

using ir::Instruction;
using ir::Kind;
using ir::Opcode;
using Form = Value::Form;
using Role = Node::Role;

int lane_bytes(Kind kind) { return kind == Kind::scalar || is_wide(kind) ? 8 : 4; }

class Selector {
 public:
  explicit Selector(const ir::Program& program)
      : program_(program),
        value_of_(program.instructions.size(), kNoValue),
        fusion_(plan_fusion(program)) {
    draft_.lanes = program.lanes;
    draft_.values.reserve(program.instructions.size());
    draft_.nodes.reserve(program.instructions.size());
  }

  Draft run() && {
    for (ir::ValueId id = 0; id < std::ssize(program_.instructions); ++id) {
      if (fusion_[id] != Fusion::absorbed) translate(id);
    }
    emit({.role = Role::read, .run = handlers::finish});
    return std::move(draft_);
  }

 private:
  void translate(ir::ValueId id) {
    const Instruction& instruction = program_[id];
    switch (instruction.opcode) {
      case Opcode::loop:
      case Opcode::branch:
        return open(id);
      case Opcode::end:
        return close(instruction);
      case Opcode::load_tile:
        for (int column = 0; column < instruction.columns; ++column) {
          value_of_[id + 1 + column] = load(instruction, column, whole());
        }
        return;
      case Opcode::store:
        return store(instruction, 0, in(instruction, 2), in(instruction, 3), in(instruction, 4));
      case Opcode::stream:
        return store(instruction, 0, scalar(size_of(instruction.element)), whole(),
                     in(instruction, 2));
      case Opcode::store_tile:
        for (int column = 0; column < instruction.columns; ++column) {
          store(instruction, column, in(instruction, 2), whole(), in(instruction, 3 + column));
        }
        return;
      case Opcode::fail_if:
        return emit({.run = handlers::fail_if(kind_in(instruction, 0)),
                     .in = inputs({in(instruction, 0)})});
      case Opcode::stop_if:
        return emit(
            {.role = Role::read, .run = handlers::stop_if, .in = inputs({in(instruction, 0)})});
      case Opcode::call:
        return emit(
            {.role = Role::call, .run = handlers::call, .immediate = instruction.immediate});
      case Opcode::carry:
      case Opcode::column:
      case Opcode::prefetch:
        return;
      default:
        value_of_[id] = fusion_[id] == Fusion::none ? define(instruction) : define_fused(id);
    }
  }

  ValueId define(const Instruction& instruction) {
    const Kind kind = instruction.kind;
    switch (instruction.opcode) {
      case Opcode::constant:
        return constant(kind, instruction.immediate);
      case Opcode::lane_data:
        return constant(Form::varying, lane_bytes(kind), data(instruction).first(program_.lanes));
      case Opcode::argument:
        return parameter(Word::arguments, static_cast<std::size_t>(instruction.immediate));
      case Opcode::first_task:
        return parameter(Word::frame, static_cast<std::size_t>(Word::first_task));
      case Opcode::end_task:
        return parameter(Word::frame, static_cast<std::size_t>(Word::end_task));
      case Opcode::scratch:
        return parameter(Word::frame, static_cast<std::size_t>(Word::scratch));
      case Opcode::bitcast:
        return in(instruction, 0);
      case Opcode::result:
        return copy(in(instruction, 0), form(in(instruction, 0)));
      case Opcode::load:
        return load(instruction, 0, in(instruction, 3));
      case Opcode::gather:
        return gather(instruction);
      case Opcode::table:
        return table(instruction);
      default:
        break;
    }
    Node node{.run = handler_for(instruction)};
    for (std::size_t at = 0; at < instruction.operand_count; ++at)
      node.in[at] = in(instruction, at);
    if (kind == Kind::scalar) return make(node, Form::scalar, 8);
    return make(node, instruction.opcode == Opcode::fold ? Form::uniform : form_of(node),
                lane_bytes(kind));
  }

  [[nodiscard]] Handler handler_for(const Instruction& instruction) const {
    const Opcode opcode = instruction.opcode;
    const Kind kind = instruction.kind;
    const Kind operand = kind_in(instruction, 0);
    switch (opcode) {
      case Opcode::splat:
        return handlers::splat(kind);
      case Opcode::first_lane:
        return handlers::first_lane(operand);
      case Opcode::convert:
      case Opcode::uconvert:
        return handlers::convert(operand, kind, opcode == Opcode::uconvert);
      case Opcode::round_to_half:
        return handlers::round_to_half();
      case Opcode::library:
        return handlers::library(static_cast<ir::Op>(instruction.immediate), kind);
      case Opcode::fold:
        return handlers::fold(static_cast<Opcode>(instruction.immediate), kind);
      case Opcode::shl:
      case Opcode::shr:
      case Opcode::sar:
        if (form(in(instruction, 1)) == Form::uniform) return handlers::uniform_shift(opcode, kind);
        [[fallthrough]];
      default:
        return kind == Kind::scalar ? handlers::scalar(opcode)
                                    : handlers::arithmetic(opcode, operand);
    }
  }

  ValueId define_fused(ir::ValueId id) {
    const Fused fused = fuse(program_, fusion_, id);
    const int bytes = lane_bytes(program_[id].kind);
    Node node{.run = fused.run};
    for (std::size_t at = 0; at < fused.operands.size(); ++at) {
      node.in[at] = value_of_[fused.operands[at]];
    }
    if (!fused.coefficients.empty()) {
      node.in[fused.operands.size()] = constant(Form::uniform, bytes, fused.coefficients);
    }
    return make(node, form_of(node), bytes);
  }

  // Memory. Elements of 8 and 16 bits move as they are, and convert in a step of their own.

  [[nodiscard]] Node access(Role role, Handler handler, const Instruction& instruction, int column,
                            std::array<ValueId, 3> rest) const {
    return {
        .role = role,
        .run = handler,
        .in = {in(instruction, 0), in(instruction, 1), rest[0], rest[1], rest[2]},
        .immediate = instruction.immediate + std::int64_t{column} * size_of(instruction.element),
        .scale = instruction.scale};
  }

  ValueId load(const Instruction& instruction, int column, ValueId count) {
    const int bytes = size_of(instruction.element);
    const ValueId stride = in(instruction, 2);
    const bool uniform = known(stride) == 0 || known(count) == 1;
    const Role role = !uniform && known(stride).value_or(bytes) == bytes ? Role::load : Role::read;
    const Node node = access(role, uniform ? handlers::broadcast(bytes) : handlers::load(bytes),
                             instruction, column, {stride, count, kNoValue});
    return widen(instruction.element, make(node, uniform ? Form::uniform : Form::varying, bytes));
  }

  ValueId gather(const Instruction& instruction) {
    const int bytes = size_of(instruction.element);
    const ValueId offsets = in(instruction, 2);
    const Node node = access(Role::read, handlers::gather(bytes, kind_in(instruction, 2)),
                             instruction, 0, {offsets, scalar(instruction.columns), kNoValue});
    return widen(instruction.element, make(node, form(offsets), bytes));
  }

  ValueId widen(ir::Type element, ValueId value) {
    if (size_of(element) >= 4) return value;
    return make({.run = handlers::widen(element), .in = inputs({value})}, form(value), 4);
  }

  void store(const Instruction& instruction, int column, ValueId stride, ValueId count,
             ValueId value) {
    const int bytes = size_of(instruction.element);
    ir::ensure(draft_.values[value].lane_bytes == std::max(bytes, 4), "a store of the wrong width");
    const Form needed = known(count) == 1 ? form(value) : Form::varying;
    if (bytes < 4) {
      value = make({.run = handlers::narrow(instruction.element), .in = inputs({value})}, needed,
                   bytes);
    } else if (form(value) != needed) {
      value = copy(value, needed);
    }
    emit(access(Role::store, handlers::store(bytes), instruction, column, {stride, count, value}));
  }

  ValueId table(const Instruction& instruction) {
    const int bytes = lane_bytes(instruction.kind);
    const ValueId index = in(instruction, 0);
    if (data_ == kNoValue) data_ = constant(Form::scalar, 8, program_.data);
    Value entries = draft_.values[data_];
    entries.fixed->offset += static_cast<std::uint32_t>(instruction.immediate * 8);
    return make({.run = handlers::table(bytes),
                 .in = inputs({index, add(entries)}),
                 .immediate = std::ssize(data(instruction)) - 1},
                form(index), bytes);
  }

  // Control. A carried value is written before its block, and again at the end of it.

  void open(ir::ValueId opener) {
    for (ir::ValueId id = opener + 1; program_[id].opcode == Opcode::carry; ++id) {
      const bool is_scalar = program_[id].kind == Kind::scalar;
      value_of_[id] = copy(in(program_[id], 0), is_scalar ? Form::scalar : Form::varying);
      draft_.values[value_of_[id]].carried = true;
    }
    blocks_.push_back({opener, static_cast<std::int32_t>(draft_.nodes.size())});
    const Instruction& instruction = program_[opener];
    if (instruction.opcode == Opcode::branch) {
      return emit({.role = Role::open_branch,
                   .run = handlers::branch(kind_in(instruction, 0)),
                   .in = inputs({in(instruction, 0)})});
    }
    value_of_[opener] = make({.role = Role::open_loop,
                              .run = handlers::enter_loop,
                              .in = inputs({in(instruction, 0), in(instruction, 1)})},
                             Form::scalar, 8);
  }

  void close(const Instruction& end) {
    const Block block = blocks_.back();
    blocks_.pop_back();
    const auto carries = std::span(value_of_).subspan(block.opener + 1, end.operand_count);
    // All are assigned at once, so one that takes another's value needs it set aside first.
    std::vector<ValueId> next(carries.size());
    for (std::size_t at = 0; at < carries.size(); ++at) {
      next[at] = in(end, at);
      if (next[at] != carries[at] && draft_.values[next[at]].carried) {
        next[at] = copy(next[at], form(next[at]));
      }
    }
    for (std::size_t at = 0; at < carries.size(); ++at) {
      emit({.role = Role::assign,
            .run = copier(carries[at]),
            .out = carries[at],
            .in = inputs({next[at]})});
    }
    Node node{.role = Role::close, .partner = block.node};
    if (const Instruction& opener = program_[block.opener]; opener.opcode == Opcode::loop) {
      node.run = handlers::repeat_loop;
      node.in = inputs({value_of_[block.opener], in(opener, 1)});
      node.immediate = opener.immediate;
    }
    draft_.nodes[block.node].partner = static_cast<std::int32_t>(draft_.nodes.size());
    draft_.nodes.push_back(node);
  }

  [[nodiscard]] Handler copier(ValueId value) const {
    return form(value) == Form::scalar ? handlers::copy_scalar
                                       : handlers::copy(draft_.values[value].lane_bytes);
  }

  ValueId copy(ValueId value, Form to) {
    return make({.role = Role::copy, .run = copier(value), .in = inputs({value})}, to,
                draft_.values[value].lane_bytes);
  }

  // Values.

  /// Lays out `entries`, with the first again as padding.
  ValueId constant(Form form, int bytes, std::span<const std::int64_t> entries) {
    const std::size_t block = form == Form::scalar ? 2 : kBlock;  // So that all stay aligned.
    const std::size_t count = (entries.size() + block - 1) / block * block;
    const std::size_t offset = draft_.constants.size();
    draft_.constants.resize(offset + count * bytes);
    std::byte* const start = draft_.constants.data() + offset;
    for (std::size_t at = 0; at < count; ++at) {
      const std::int64_t bits = entries[at < entries.size() ? at : 0];
      bytes == 8 ? write(start, at, bits) : write(start, at, static_cast<std::int32_t>(bits));
    }
    const auto pitch = static_cast<std::uint16_t>(form == Form::varying ? kBlock * bytes : 0);
    return add({.form = form,
                .lane_bytes = static_cast<std::uint8_t>(bytes),
                .fixed = Operand{static_cast<std::uint32_t>(offset), Word::constants, pitch}});
  }

  ValueId constant(Kind kind, std::int64_t bits) {
    return constant(kind == Kind::scalar ? Form::scalar : Form::uniform, lane_bytes(kind),
                    {&bits, 1});
  }
  ValueId scalar(std::int64_t value) { return constant(Kind::scalar, value); }
  ValueId whole() { return scalar(program_.lanes); }

  ValueId parameter(Word base, std::size_t word) {
    return add({.fixed = Operand{static_cast<std::uint32_t>(word * 8), base}});
  }

  [[nodiscard]] std::optional<std::int64_t> known(ValueId scalar) const {
    const std::optional<Operand>& place = draft_.values[scalar].fixed;
    if (!place || place->base != Word::constants) return std::nullopt;
    return read<std::int64_t>(draft_.constants.data() + place->offset);
  }

  ValueId add(const Value& value) {
    draft_.values.push_back(value);
    return static_cast<ValueId>(draft_.values.size() - 1);
  }

  ValueId make(Node node, Form form, int bytes) {
    node.out = add({.form = form,
                    .lane_bytes = static_cast<std::uint8_t>(bytes),
                    .defined = static_cast<std::int32_t>(draft_.nodes.size()),
                    .fixed = std::nullopt});
    emit(node);
    return node.out;
  }

  void emit(const Node& node) {
    ir::ensure(node.run != nullptr, "the fallback has no loop for an instruction");
    draft_.nodes.push_back(node);
  }

  static std::array<ValueId, kMaxInputs> inputs(std::initializer_list<ValueId> values) {
    Node node;
    std::ranges::copy(values, node.in.begin());
    return node.in;
  }

  [[nodiscard]] Form form(ValueId value) const { return draft_.values[value].form; }
  [[nodiscard]] Form form_of(const Node& node) const {
    const auto varies = [&](ValueId in) { return in != kNoValue && form(in) == Form::varying; };
    return std::ranges::any_of(node.in, varies) ? Form::varying : Form::uniform;
  }
  [[nodiscard]] ValueId in(const Instruction& instruction, std::size_t at) const {
    return value_of_[program_.operands_of(instruction)[at]];
  }
  [[nodiscard]] Kind kind_in(const Instruction& instruction, std::size_t at) const {
    return program_[program_.operands_of(instruction)[at]].kind;
  }
  [[nodiscard]] std::span<const std::int64_t> data(const Instruction& instruction) const {
    return std::span(program_.data).subspan(static_cast<std::size_t>(instruction.immediate));
  }

  struct Block {
    ir::ValueId opener;
    std::int32_t node;
  };

  const ir::Program& program_;
  std::vector<ValueId> value_of_;
  std::vector<Fusion> fusion_;
  std::vector<Block> blocks_;  ///< The open ones.
  ValueId data_ = kNoValue;
  Draft draft_;
};

}  // namespace

Draft select(const ir::Program& program) {
  ir::ensure(program.lanes >= 1 && std::cmp_less_equal(program.lanes, kMaxLanes),
             "a program has more lanes than the fallback");
  return Selector(program).run();
}

}  // namespace kiln::fallback
