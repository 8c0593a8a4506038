#include "ir/lang/tracer.hpp"

#include <algorithm>
#include <utility>

#include "ir/graph/print.hpp"
#include "ir/lang/comparison.hpp"
#include "ir/lang/complex.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

using Sort = Number::Sort;
using Step = HostProgram::Step;

Type promoted(Type a, Type b) {
  if (a == b || a == Type::boolean || b == Type::boolean) return a == Type::boolean ? b : a;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (info(a).family == info(b).family) {
    if (size_of(a) == size_of(b)) return Type::f32;  // Of `f16` and `bf16`.
    return size_of(a) > size_of(b) ? a : b;
  }
  if (is_signed(b)) std::swap(a, b);
  if (b == Type::u64) {
    refuse(Error::Kind::type, "no integer type holds both u64 and {}; convert one with astype",
           name_of(a));
  }
  return integer_type(Family::signed_integer, std::max(size_of(a), 2 * size_of(b)));
}

/// The type that an operation computes in, given the one in which its operands meet.
Type operation_type(Op op, Type type) {
  const Domain domain = info(op).domain;
  if (domain == Domain::floating) return float_type(type);
  if (is_float(type) && (domain == Domain::bits || domain == Domain::integer)) {
    refuse(Error::Kind::type,
           "{} takes integers or bools, not {}; around a comparison it needs brackets, as in "
           "(x > 0) & (x < 1)",
           info(op).name, name_of(type));
  }
  if (type != Type::boolean || domain == Domain::any || domain == Domain::bits) return type;
  if (op == Op::subtract || op == Op::negative || op == Op::sign) {
    refuse(Error::Kind::type, "{} does not take bools; use ^ or ~, or convert with astype",
           info(op).name);
  }
  return op == Op::fma ? type : Type::i8;
}

}  // namespace

Type float_type(Type type) {
  if (is_float(type)) return type;
  return size_of(type) == 8 ? Type::f64 : Type::f32;
}

Type sum_type(Type type) {
  if (is_float(type)) return type;
  return is_unsigned(type) ? Type::u64 : Type::i64;
}

Object Tracer::array(Input input) {
  ++input_count_;
  return tape_.input(std::move(input));
}

Object Tracer::number(std::string name, Sort sort) {
  ++input_count_;
  return {Object::Kind::runtime, host_.add_argument(std::move(name), sort)};
}

Object Tracer::imaginary_number(const std::string& name) {
  return {Object::Kind::runtime, host_.add_argument(name + ".imag", Sort::real)};
}

Object Tracer::sequence(Object::Kind kind, std::span<const Object> items) {
  tape_.spend(items.size());
  Object sequence(kind, static_cast<std::int32_t>(sequences_.size()));
  sequence.count = static_cast<std::uint32_t>(items.size());
  sequences_.emplace_back(items.begin(), items.end());
  return sequence;
}

std::span<const Object> Tracer::items(const Object& sequence) const {
  return sequences_[static_cast<std::size_t>(sequence.position)];
}

Object Tracer::word(std::string_view text) {
  words_.emplace_back(text);
  return {Object::Kind::word, static_cast<std::int32_t>(words_.size() - 1)};
}

std::string_view Tracer::text_of(const Object& word) const {
  return words_[static_cast<std::size_t>(word.position)];
}

Object Tracer::host_step(const Step& step) {
  std::uint64_t hash =
      mix(static_cast<std::uint64_t>(step.op) << 32U, static_cast<std::uint64_t>(step.source));
  hash = mix(hash, static_cast<std::uint64_t>(step.literal.to_immediate(Type::u64)));
  for (const std::int32_t operand : step.operands) {
    hash = mix(hash, static_cast<std::uint64_t>(operand));
  }
  if (host_.size() >= kMaxNodes) {
    refuse(Error::Kind::limit, "the kernel is too large: it has more than {} nodes", kMaxNodes);
  }
  const auto fresh = static_cast<std::int32_t>(host_.size());
  const std::int32_t position =
      steps_.intern(hash, fresh, [&](std::int32_t known) { return host_[known] == step; });
  if (position == fresh) host_.add_step(step);
  return {Object::Kind::runtime, position};
}

Object Tracer::object_of(Extent extent) {
  if (!extent.is_symbolic()) return Number::of_integer(extent.length());
  return host_step({.kind = Step::Kind::extent, .source = extent.symbol()});
}

Object Tracer::element_count(const Shape& shape, AxisSet axes) {
  const Number one = Number::of_integer(1);
  Object count = one;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!contains(axes, axis)) continue;
    const Object extent = object_of(shape[axis]);
    count = count.number == one ? extent : apply(Op::multiply, {count, extent});
  }
  return count;
}

Sort Tracer::sort_of(const Object& weak) const {
  return weak.kind == Object::Kind::literal ? weak.number.sort() : host_[weak.position].sort;
}

Type Tracer::common_type(std::span<const Object> values) {
  Type type = Type::boolean;
  Sort widest = Sort::boolean;
  for (const Object& value : values) {
    if (value.kind == Object::Kind::tensor) {
      type = promoted(type, Tensor{&tape_, value.position}.type());
    } else if (value.is_weak()) {
      widest = wider(widest, sort_of(value));
    } else {
      refuse(Error::Kind::type, "a tensor or a number is needed here, not {}", describe(value));
    }
  }
  if (widest == Sort::real) return float_type(type);
  return widest == Sort::integer && type == Type::boolean ? Type::i32 : type;
}

Tensor Tracer::tensor(const Object& value) { return tensor(value, type_of(value)); }

Tensor Tracer::tensor(const Object& value, Type type) {
  if (value.kind == Object::Kind::tensor) return promote({&tape_, value.position}, type);
  if (value.kind == Object::Kind::runtime) {
    return promote(tape_.slot({value.position, compute_type(type)}), type);
  }
  return tape_.constant(value.number, type);
}

Tensor Tracer::cast(const Object& value, Type type) {
  Type from = type_of(value);
  if (value.is_weak() && (is_float(from) || is_float(type))) from = Type::f64;
  if (value.is_weak() && from == Type::i32) from = type == Type::u64 ? Type::u64 : Type::i64;
  return tape_.convert(Op::cast, tensor(value, from), type);
}

Tensor Tracer::nearest(const Object& number, Type type) {
  if (number.kind == Object::Kind::literal) return tensor(number.number.nearest(type), type);
  return promote(tape_.slot({.step = number.position, .type = type, .nearest = true}), type);
}

Object Tracer::apply(Op op, std::span<const Object> operands) {
  const bool are_numbers = std::ranges::all_of(operands, &Object::is_weak);
  if (is_comparison(op) && !are_numbers) return compare(*this, op, operands[0], operands[1]);
  const Type common = common_type(operands);
  if (are_numbers) {
    if (is_float(common)) operation_type(op, common);  // Refuses the operations on bits.
    return apply_to_numbers(op, operands);
  }
  const Type type = operation_type(op, common);
  InlineVector<Tensor, 3> tensors;
  for (const Object& operand : operands) tensors.push_back(tensor(operand, type));
  if (op == Op::fma && type == Type::boolean) return (tensors[0] * tensors[1]) + tensors[2];
  return tape_.map(op, tensors);
}

Object Tracer::apply_to_numbers(Op op, std::span<const Object> operands) {
  const auto is_literal = [](const Object& object) { return object.kind == Object::Kind::literal; };
  if (std::ranges::all_of(operands, is_literal)) {
    InlineVector<Number, 3> numbers;
    for (const Object& operand : operands) numbers.push_back(operand.number);
    Number result;
    const Fault fault = compute(op, numbers, result);
    if (fault != Fault::none) throw arithmetic_error(fault, op, numbers);
    if (result.is_real() || result.fits(Type::i64) || result.fits(Type::u64)) return result;
    // Literals keep to 64 bits, so the host holds a longer integer.
    return host_step({.literal = result});
  }
  Step step{.kind = Step::Kind::operation, .sort = Sort::boolean, .op = op};
  for (const Object& operand : operands) {
    step.sort = wider(step.sort, sort_of(operand));
    const Object known = is_literal(operand)
                             ? host_step({.sort = operand.number.sort(), .literal = operand.number})
                             : operand;
    step.operands.push_back(known.position);
  }
  step.sort = result_sort(op, step.sort);
  return host_step(step);
}

std::string Tracer::describe(const Object& object) {
  switch (object.kind) {
    case Object::Kind::absent:
    case Object::Kind::none:
      return "None";
    case Object::Kind::ellipsis:
      return "...";
    case Object::Kind::type:
      return fmt::format("the type {}", name_of(object.type));
    case Object::Kind::complex_type:
      return fmt::format("the type {}", complex_name(object.type));
    case Object::Kind::complex: {
      const Tensor re = parts_of(*this, object).re;
      return fmt::format("the complex tensor {} {}", complex_name(re.type()),
                         to_string(re.shape()));
    }
    case Object::Kind::word:
      return fmt::format("the word \"{:.64}\"", text_of(object));
    case Object::Kind::slice:
      return "a slice";
    case Object::Kind::tuple:
      return "a tuple";
    case Object::Kind::list:
      return "a list";
    case Object::Kind::literal:
      return "the number " + to_string(object.number);
    case Object::Kind::runtime: {
      const std::string name = host_.name_of(object.position);
      if (host_[object.position].kind == Step::Kind::extent) return "the dynamic extent " + name;
      return name.empty() ? "a number computed at each call from plain inputs or dynamic extents"
                          : name + ", a number that comes with each call";
    }
    case Object::Kind::tensor:
      break;
  }
  return "the tensor " + lang::describe({&tape_, object.position});
}

Graph Tracer::finish(std::span<const Object> results) {
  if (results.empty()) refuse(Error::Kind::value, "a kernel needs at least one result");
  if (input_count_ + results.size() > kMaxOperands) {
    refuse(Error::Kind::limit, "the kernel has {} inputs and {} outputs; together the limit is {}",
           input_count_, results.size(), kMaxOperands);
  }
  std::vector<Tensor> tensors;
  tensors.reserve(results.size());
  for (const Object& result : results) {
    const bool is_complex = complex_results_.emplace_back(result.kind == Object::Kind::complex);
    if (!is_complex && !result.is_value()) {
      refuse(Error::Kind::type, "a result must be a tensor or a number, not {}", describe(result));
    }
    tensors.push_back(is_complex ? interleaved(parts_of(*this, result)) : tensor(result));
  }
  Graph graph = std::move(tape_).finish(tensors);
  check_on_host(graph);
  return graph;
}

/// Has the host check what the results need, and nothing else.
void Tracer::check_on_host(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  const auto first_slot = std::ssize(graph.inputs) - std::ssize(host_.slots());
  for (NodeId id = 0; id < std::ssize(uses); ++id) {
    const Node& node = graph[id];
    if (node.kind == NodeKind::input && node.immediate >= first_slot && uses[id] == 0) {
      host_.excuse(static_cast<std::size_t>(node.immediate - first_slot));
    } else if (node.kind == NodeKind::iota && node.shape[0].is_symbolic() && uses[id] > 0) {
      host_step({.kind = Step::Kind::count, .source = node.shape[0].symbol()});
    }
  }
}

}  // namespace kiln::ir::lang
