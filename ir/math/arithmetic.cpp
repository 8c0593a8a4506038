#include "ir/math/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>

#include "ir/error.hpp"

namespace kiln::ir::math {
namespace {

/// The last operand that is a value: that of a `select` is not its mask.
const Value& last_value(std::initializer_list<Operand> operands) {
  for (const auto* at = operands.end(); at != operands.begin();) {
    if (const Value* value = (--at)->value()) return *value;
  }
  internal_error("an operation on plain numbers alone");
}

bool fuses(Operand a, Operand b) { return machine_of(last_value({a, b})).fma; }

Value reinterpret(const Value& x, Kind kind) {
  if (x.kind() == kind) return x;
  if (const auto bits = known_bits(x)) return {x.builder, {x.builder->constant(kind, *bits)}};
  return emit(Opcode::bitcast, {x}, kind);
}

Value horner(const Value& x, std::span<const double> coefficients, std::size_t step) {
  std::size_t at = (coefficients.size() - 1) / step * step;
  Value sum = constant(x, x.kind(), coefficients[at]);
  while (at != 0) {
    at -= step;
    sum = mul_add(sum, x, coefficients[at]);
  }
  return sum;
}

}  // namespace

Value emit(Opcode opcode, std::initializer_list<Operand> operands, Kind kind,
           std::int64_t immediate, int columns) {
  const Value& model = last_value(operands);
  ProgramBuilder& builder = *model.builder;
  const Kind operand_kind = model.kind();
  InlineVector<ValueId, 3> ids;
  std::size_t copies = 1;
  for (const Operand& operand : operands) {
    const Value* value = operand.value();
    ids.push_back(value != nullptr ? -1 : operand.constant(builder, operand_kind));
    if (value != nullptr) copies = std::max(copies, value->copies.size());
  }
  Value result{&builder, {}};
  for (std::size_t copy = 0; copy < copies; ++copy) {
    for (std::size_t at = 0; at < ids.size(); ++at) {
      if (const Value* value = operands.begin()[at].value()) ids[at] = (*value)[copy];
    }
    result.copies.push_back(builder.emit(opcode, kind == Kind::none ? operand_kind : kind,
                                         std::span<const ValueId>(ids), immediate, columns));
  }
  return result;
}

Value constant(const Value& beside, Kind kind, Operand number) {
  return {beside.builder, {number.constant(*beside.builder, kind)}};
}

std::optional<std::int64_t> known_bits(const Value& x) {
  if (std::ranges::any_of(x.copies, [&](ValueId copy) { return copy != x[0]; })) return {};
  return x.builder->known(x[0]);
}

std::optional<double> known_number(const Value& x) {
  const auto bits = known_bits(x);
  if (!bits) return {};
  if (x.kind() == Kind::f64) return std::bit_cast<double>(*bits);
  return std::bit_cast<float>(static_cast<std::int32_t>(*bits));
}

Value compare(Opcode opcode, Operand a, Operand b) {
  return emit(opcode, {a, b}, mask_for(last_value({a, b}).kind()));
}

Value mul_add(Operand a, Operand b, Operand c) { return fuses(a, b) ? fma(a, b, c) : a * b + c; }
Value mul_sub(Operand a, Operand b, Operand c) { return fuses(a, b) ? fms(a, b, c) : a * b - c; }
Value neg_mul_add(Operand a, Operand b, Operand c) {
  return fuses(a, b) ? fnma(a, b, c) : c - a * b;
}

Value convert(const Value& x, Kind kind) {
  if (x.kind() == kind) return x;
  if (!is_float(x.kind()) && !is_float(kind)) {
    if (const auto bits = known_bits(x)) return constant(x, kind, *bits);
  }
  return emit(Opcode::convert, {x}, kind);
}

Value as_integer(const Value& x) { return reinterpret(x, integer_for(x.kind())); }
Value as_float(const Value& x) { return reinterpret(x, by_width(x, Kind::f32, Kind::f64)); }

Value select(const Value& mask, Operand a, Operand b) {
  const Kind kind = last_value({a, b}).kind();
  const Value fitted = convert(mask, mask_for(kind));
  // Without mask registers, clearing lanes is cheaper than blending them.
  const auto is_zero = [&](Operand side) {
    const Value* value = side.value();
    return known_bits(value != nullptr ? *value : constant(mask, kind, side)) == 0;
  };
  if (!is_mask(kind) && !machine_of(mask).masked_moves && (is_zero(a) || is_zero(b))) {
    const Value ones = reinterpret(as_integer(fitted), kind);
    return is_zero(a) ? and_not(b, ones) : a & ones;
  }
  return emit(Opcode::select, {fitted, a, b});
}

Value abs(const Value& x) {
  const auto all_but_sign = static_cast<std::int64_t>(~std::uint64_t{0} >> (65 - width_of(x)));
  return x & Value{x.builder, {x.builder->constant(x.kind(), all_but_sign)}};
}

Value polynomial(const Value& x, std::span<const double> coefficients) {
  // One long chain would wait on its own latency, so the higher terms run as two. The lowest,
  // which decide the rounding error, stay in Horner's order.
  constexpr std::size_t kLongChain = 11;
  constexpr std::size_t kLowTerms = 2;
  if (coefficients.size() < kLongChain || !machine_of(x).overlaps_chains) {
    return horner(x, coefficients, 1);
  }
  const Value square = x * x;
  const Value odd = horner(square, coefficients.subspan(kLowTerms + 1), 2);
  const Value even = horner(square, coefficients.subspan(kLowTerms), 2);
  Value sum = mul_add(odd, x, even);
  for (std::size_t at = kLowTerms; at-- > 0;) sum = mul_add(sum, x, coefficients[at]);
  return sum;
}

std::int64_t Format::bits_of(double number) const {
  if (fraction_bits == std::numeric_limits<double>::digits - 1) {
    return std::bit_cast<std::int64_t>(number);
  }
  return std::bit_cast<std::int32_t>(static_cast<float>(number));
}

const Format& format_of(Type type) {
  static constexpr Format kSingle{23, 127, 0x1.8p23, 0x1p-126, std::numeric_limits<float>::max()};
  static constexpr Format kDouble{52, 1023, 0x1.8p52, 0x1p-1022,
                                  std::numeric_limits<double>::max()};
  return type == Type::f64 ? kDouble : kSingle;
}

const Format& format_of(const Value& x) { return format_of(by_width(x, Type::f32, Type::f64)); }

}  // namespace kiln::ir::math
