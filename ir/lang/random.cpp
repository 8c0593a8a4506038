// Random numbers from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), which scrambles a
// counter into a block of four words. Stored kernels rely on every bit: docs/language.md states the
// stream.

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "ir/lang/definitions.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

using Block = std::array<Tensor, 4>;
/// The elements that one block makes, in their order.
using Draws = std::vector<Tensor>;

/// A word of the counter, so that one seed gives unrelated uniform and normal numbers.
enum class Stream : std::uint8_t { bits, normal };

Tensor operator^(Tensor a, Tensor b) { return map(Op::bitwise_xor, a, b); }
Tensor operator>>(Tensor a, int count) { return count == 0 ? a : map(Op::right_shift, a, count); }

Block philox(Block x, Tensor key) {
  constexpr std::array<double, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
  constexpr std::array<double, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};
  std::array keys = {cast(key, Type::u32), cast(key >> 32, Type::u32)};
  for (int round = 0; round < 10; ++round) {
    x = {map(Op::multiply_high, x[2], kMultipliers[1]) ^ (x[1] ^ keys[0]), x[2] * kMultipliers[1],
         map(Op::multiply_high, x[0], kMultipliers[0]) ^ (x[3] ^ keys[1]), x[0] * kMultipliers[0]};
    keys = {keys[0] + kKeySteps[0], keys[1] + kKeySteps[1]};
  }
  return x;
}

/// The seed, modulo 2^64.
Tensor key_of(const Call& call) {
  Tracer& tracer = call.tracer;
  const Object& seed = call[0];
  if (!seed.is_value() || !is_integer(tracer.type_of(seed)) ||
      (!seed.is_weak() && call.tensor(0).rank() != 0)) {
    call.refuse_argument(0, "an integer, or an integer tensor of rank 0");
  }
  if (!seed.is_weak()) return cast(call.tensor(0), Type::u64);
  return tracer.tensor(tracer.apply(Op::bitwise_and, {seed, Number::highest(Type::u64)}),
                       Type::u64);
}

/// Each element's position in C order, in 32 bits if those are sure to hold it.
Tensor positions(Tracer& tracer, const Shape& shape) {
  const Object count = tracer.element_count(shape, all_axes(shape.size()));
  const bool is_short = count.is_integer_literal() && count.number.fits(Type::u32);
  const Type type = is_short ? Type::u32 : Type::u64;
  Tensor position = tracer.tape().constant({}, type, shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Object stride = tracer.element_count(shape, all_axes(shape.size()) & ~all_axes(axis + 1));
    const Tensor index = cast(counting(tracer.tape(), shape[axis], axis, shape.size()), type);
    position = position + (index * tracer.tensor(stride, type));
  }
  return position;
}

/// Each element chooses its part of a block. As many of a block's elements as always share a row
/// are a group, and lie along an axis of their own, on which the block does not depend.
Tensor generate(const Call& call, Stream stream, Type type, Draws (*convert)(const Block&, Type)) {
  Tape& tape = call.tracer.tape();
  const Tensor key = key_of(call);
  const Shape shape = call.shape(1);
  if (is_empty(shape)) return cast(tape.constant({}, type, shape), type);

  const std::int64_t per_block = size_of(type) == 8 ? 2 : 4;
  const bool can_group = !shape.empty() && shape.size() < kMaxRank && !shape.back().is_symbolic();
  const std::int64_t members = can_group ? std::gcd(shape.back().length(), per_block) : 1;
  Shape groups = shape;
  if (members > 1) {
    groups.back() = shape.back().length() / members;
    groups.push_back(1);
  }
  const Tensor group = positions(call.tracer, groups);
  const Tensor counter = group >> std::countr_zero(static_cast<unsigned>(per_block / members));
  const auto word = [&](int value) { return tape.constant(Number::of_integer(value), Type::u32); };
  const Tensor high = counter.type() == Type::u64 ? cast(counter >> 32, Type::u32) : word(0);
  const Block block =
      philox({cast(counter, Type::u32), high, word(static_cast<int>(stream)), word(0)}, key);

  Draws draws = convert(block, type);
  for (std::int64_t bit = 1; bit < per_block; bit *= 2) {
    const bool is_within = bit < members;
    const Tensor index = is_within ? counting(tape, members, shape.size(), groups.size()) : group;
    const auto mask = static_cast<double>(is_within ? bit : bit / members);
    const Tensor is_first = equal(map(Op::bitwise_and, index, mask), 0.0);
    for (std::size_t at = 0; at < draws.size(); at += 2) {
      draws[at / 2] = lang::where(is_first, draws[at], draws[at + 1]);
    }
    draws.resize(draws.size() / 2);
  }
  return tape.reshape(draws[0], shape);
}

/// The leading `bits` of each word of a block, or for a type of 64 bits of each pair of words.
Draws leading_bits(const Block& block, Type type, int bits) {
  if (size_of(type) < 8) {
    return {block[0] >> (32 - bits), block[1] >> (32 - bits), block[2] >> (32 - bits),
            block[3] >> (32 - bits)};
  }
  const auto pair = [&](Tensor low, Tensor high) {
    const Tensor upper = map(Op::left_shift, cast(high, Type::u64), 32);
    return map(Op::bitwise_or, cast(low, Type::u64), upper) >> (64 - bits);
  };
  return {pair(block[0], block[1]), pair(block[2], block[3])};
}

/// Multiples of 2^-`bits` in [0, 1), exactly.
Draws fractions(const Block& block, Type type, int bits) {
  Draws draws = leading_bits(block, type, bits);
  for (Tensor& draw : draws) draw = cast(draw, compute_type(type)) * std::ldexp(1.0, -bits);
  return draws;
}

Type float_argument(const Call& call) {
  const Type type = call.optional_type(2).value_or(Type::f32);
  if (!is_float(type)) call.refuse_argument(2, "a float type");
  return type;
}

int digits_of(Type type) {
  if (type == Type::f64) return 53;
  if (type == Type::f32) return 24;
  return type == Type::f16 ? 11 : 8;
}

Draws whole_numbers(const Block& block, Type type) {
  Draws draws = leading_bits(block, type, 8 * size_of(type));
  for (Tensor& draw : draws) draw = cast(draw, type);
  return draws;
}

Draws uniforms(const Block& block, Type type) {
  Draws draws = fractions(block, type, digits_of(type));
  for (Tensor& draw : draws) draw = promote(draw, type);
  return draws;
}

/// Box and Muller's: a radius and an angle give two numbers.
Draws normals(const Block& block, Type type) {
  const int bits = type == Type::f64 ? 53 : 31;
  Draws draws = fractions(block, type, bits);
  for (std::size_t at = 0; at < draws.size(); at += 2) {
    const Tensor chance = draws[at] + std::ldexp(0.5, -bits);
    const Tensor radius = map(Op::sqrt, map(Op::log, chance) * -2);
    const Tensor angle = (draws[at + 1] - 0.5) * (2 * std::numbers::pi);
    draws[at] = cast(radius * map(Op::cos, angle), type);
    draws[at + 1] = cast(radius * map(Op::sin, angle), type);
  }
  return draws;
}

}  // namespace

Object random_bits(const Call& call) {
  const Type type = call.optional_type(2).value_or(Type::u32);
  if (!is_integer(type)) call.refuse_argument(2, "an integer type");
  return generate(call, Stream::bits, type, whole_numbers);
}

Object random_uniform(const Call& call) {
  return generate(call, Stream::bits, float_argument(call), uniforms);
}

Object random_normal(const Call& call) {
  return generate(call, Stream::normal, float_argument(call), normals);
}

}  // namespace kiln::ir::lang::define
