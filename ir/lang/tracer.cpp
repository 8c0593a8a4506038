#include "ir/lang/tracer.hpp"

#include <algorithm>
#include <utility>

#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang {
namespace {

using Sort = Number::Sort;
using Step = HostProgram::Step;

Type promoted(Type a, Type b) {
  if (a > b) std::swap(a, b);  // Bool, then signed, unsigned and float types, each by size.
  if (a == Type::f16 && b == Type::bf16) return Type::f32;
  if (!is_signed(a) || !is_unsigned(b)) return b;
  if (b == Type::u64) {
    refuse(Error::Kind::type, "no integer type holds both u64 and {}; convert one with astype",
           name_of(a));
  }
  constexpr std::array kHoldsUnsigned = {Type::i16, Type::i32, Type::i64};
  return std::max(a,
                  kHoldsUnsigned[static_cast<std::size_t>(b) - static_cast<std::size_t>(Type::u8)]);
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

Term Tracer::array(Input input) {
  ++input_count_;
  return tape_.input(std::move(input));
}

Term Tracer::number(std::string name, Sort sort) {
  ++input_count_;
  return {Term::Kind::runtime, host_.add_argument(std::move(name), sort)};
}

Term Tracer::sequence(Term::Kind kind, std::span<const Term> items) {
  tape_.spend(items.size());
  Term sequence(kind, static_cast<std::int32_t>(items_.size()));
  sequence.count = static_cast<std::uint32_t>(items.size());
  items_.insert(items_.end(), items.begin(), items.end());
  return sequence;
}

std::span<const Term> Tracer::items(const Term& sequence) const {
  return std::span(items_).subspan(static_cast<std::size_t>(sequence.position), sequence.count);
}

Term Tracer::host_step(const Step& step) {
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
  return {Term::Kind::runtime, position};
}

Term Tracer::term_of(Extent extent) {
  if (!extent.is_symbolic()) return Number::of_integer(extent.length());
  return host_step({.kind = Step::Kind::extent, .source = extent.symbol()});
}

std::optional<Extent> Tracer::symbol_of(const Term& term) const {
  if (term.kind != Term::Kind::runtime || host_[term.position].kind != Step::Kind::extent)
    return {};
  return Extent::symbolic(host_[term.position].source);
}

Term Tracer::element_count(const Shape& shape, AxisSet axes) {
  const Number one = Number::of_integer(1);
  Term count = one;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!contains(axes, axis)) continue;
    const Term extent = term_of(shape[axis]);
    count = count.number == one ? extent : apply(Op::multiply, {count, extent});
  }
  return count;
}

Sort Tracer::sort_of(const Term& weak) const {
  return weak.kind == Term::Kind::literal ? weak.number.sort() : host_[weak.position].sort;
}

Type Tracer::common_type(std::span<const Term> values) {
  Type type = Type::boolean;
  Sort widest = Sort::boolean;
  for (const Term& value : values) {
    if (value.kind == Term::Kind::tensor) {
      type = promoted(type, Tensor{&tape_, value.position}.type());
    } else if (value.is_weak()) {
      widest = std::max(widest, sort_of(value));
    } else {
      refuse(Error::Kind::type, "a tensor or a number is needed here, not {}", describe(value));
    }
  }
  if (widest == Sort::real) return float_type(type);
  return widest == Sort::integer && type == Type::boolean ? Type::i32 : type;
}

Tensor Tracer::tensor(const Term& value) { return tensor(value, common_type({&value, 1})); }

Tensor Tracer::tensor(const Term& value, Type type) {
  if (value.kind == Term::Kind::tensor) return promote({&tape_, value.position}, type);
  if (value.kind == Term::Kind::runtime) {
    return promote(slot(value.position, compute_type(type)), type);
  }
  if (!value.number.fits(type)) throw misfit_error("", value.number, type);
  return tape_.constant(value.number, type);
}

Tensor Tracer::slot(std::int32_t step, Type type) {
  const HostProgram::Slot slot{step, type};
  const auto fresh = static_cast<std::int32_t>(host_.slot_count());
  const std::uint64_t hash =
      mix(static_cast<std::uint64_t>(type) << 32U, static_cast<std::uint64_t>(step));
  const std::int32_t position = slots_.intern(hash, fresh, [&](std::int32_t known) {
    return host_.slots()[static_cast<std::size_t>(known)] == slot;
  });
  if (position == fresh) {
    host_.add_slot(slot);
    slot_tensors_.emplace_back();
    std::string name = host_.name_of(step);
    if (name.empty()) name = fmt::format("number{}", fresh);
    slot_tensors_.back() = tape_.input({std::move(name), type, {}});
  }
  return slot_tensors_[static_cast<std::size_t>(position)];
}

Term Tracer::apply(Op op, std::span<const Term> operands) {
  const Type common = common_type(operands);
  if (std::ranges::all_of(operands, &Term::is_weak)) {
    if (is_float(common)) operation_type(op, common);  // Refuses the operations on bits.
    return apply_to_numbers(op, operands);
  }
  const Type type = operation_type(op, common);
  InlineVector<Tensor, 3> tensors;
  for (const Term& operand : operands) tensors.push_back(tensor(operand, type));
  if (op == Op::fma && type == Type::boolean) return (tensors[0] * tensors[1]) + tensors[2];
  return tape_.map(op, tensors);
}

Term Tracer::apply_to_numbers(Op op, std::span<const Term> operands) {
  const auto is_literal = [](const Term& term) { return term.kind == Term::Kind::literal; };
  if (std::ranges::all_of(operands, is_literal)) {
    InlineVector<Number, 3> numbers;
    for (const Term& operand : operands) numbers.push_back(operand.number);
    Number result;
    const Fault fault = compute(op, numbers, result);
    if (fault != Fault::none) throw arithmetic_error(fault, op, numbers);
    return result;
  }
  Step step{.kind = Step::Kind::operation, .sort = Sort::boolean, .op = op};
  for (const Term& operand : operands) {
    step.sort = std::max(step.sort, sort_of(operand));
    const Term known = is_literal(operand)
                           ? host_step({.sort = operand.number.sort(), .literal = operand.number})
                           : operand;
    step.operands.push_back(known.position);
  }
  step.sort = result_sort(op, step.sort);
  return host_step(step);
}

std::string Tracer::describe(const Term& term) {
  switch (term.kind) {
    case Term::Kind::absent:
    case Term::Kind::none:
      return "None";
    case Term::Kind::ellipsis:
      return "...";
    case Term::Kind::type:
      return fmt::format("the type {}", name_of(term.type));
    case Term::Kind::slice:
      return "a slice";
    case Term::Kind::tuple:
      return "a tuple";
    case Term::Kind::list:
      return "a list";
    case Term::Kind::literal:
      return "the number " + to_string(term.number);
    case Term::Kind::runtime: {
      const std::string name = host_.name_of(term.position);
      if (symbol_of(term)) return "the dynamic extent " + name;
      return name.empty() ? "a number computed at each call from plain inputs or dynamic extents"
                          : name + ", a number that comes with each call";
    }
    case Term::Kind::tensor:
      break;
  }
  return "the tensor " + lang::describe({&tape_, term.position});
}

Graph Tracer::finish(std::span<const Term> results) {
  if (results.empty()) refuse(Error::Kind::value, "a kernel needs at least one result");
  if (input_count_ + results.size() > kMaxOperands) {
    refuse(Error::Kind::limit, "the kernel has {} inputs and {} outputs; together the limit is {}",
           input_count_, results.size(), kMaxOperands);
  }
  std::vector<Tensor> tensors;
  tensors.reserve(results.size());
  for (const Term& result : results) {
    if (!result.is_value()) {
      refuse(Error::Kind::type, "a result must be a tensor or a number, not {}", describe(result));
    }
    tensors.push_back(tensor(result));
  }
  return std::move(tape_).finish(tensors);
}

}  // namespace kiln::ir::lang
