#include "tests/backends/reference.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <vector>

namespace kiln::backends_test {
namespace {

using ir::Instruction;
using ir::Kind;
using ir::Opcode;
using ir::Type;
using ir::ValueId;

/// A lane's bits, sign-extended.
using Bits = std::int64_t;
using Lanes = std::vector<Bits>;

Bits bits_of(float value) { return std::bit_cast<std::int32_t>(value); }
Bits bits_of(double value) { return std::bit_cast<Bits>(value); }
float single(Bits bits) { return std::bit_cast<float>(static_cast<std::int32_t>(bits)); }
Bits mask(bool set) { return set ? -1 : 0; }

std::uint64_t without_sign(Bits bits, unsigned width) {
  return static_cast<std::uint64_t>(bits) << (64 - width) >> (64 - width);
}
Bits with_sign(Bits bits, unsigned width) { return bits << (64 - width) >> (64 - width); }

/// The nearest integer of so many bits.
Bits nearest(Bits number, unsigned width, bool is_signed) {
  const Bits count = Bits{1} << width;
  return is_signed ? std::clamp(number, -count / 2, count / 2 - 1)
                   : std::clamp<Bits>(number, 0, count - 1);
}

Bits dot_of_parts(Bits a, Bits b, unsigned width, bool a_is_signed) {
  Bits sum = 0;
  for (unsigned at = 0; at < 32; at += width) {
    const Bits x =
        a_is_signed ? with_sign(a >> at, width) : static_cast<Bits>(without_sign(a >> at, width));
    sum += x * with_sign(b >> at, width);
  }
  return sum;
}

template <class Function>
Bits in_each_byte(Bits word, const Function& function) {
  Bits result = 0;
  for (int at = 0; at < 32; at += 8) result |= Bits{function(without_sign(word >> at, 8))} << at;
  return result;
}

/// The nearest number of a 16-bit format, found by bisecting its ordered encodings.
Bits encode(Type type, float value) {
  const Bits infinity = type == Type::f16 ? 0x7C00 : 0x7F80;
  if (std::isnan(value)) return 0x7FFF;
  const double size = std::abs(value);
  Bits below = 0;
  for (Bits step = 0x4000; step > 0; step /= 2) {
    if (below + step < infinity && decode(type, below + step) <= size) below += step;
  }
  const double low = decode(type, below);
  const double gap =
      below + 1 < infinity ? decode(type, below + 1) - low : low - decode(type, below - 1);
  const bool up = size > low + gap / 2 || (size == low + gap / 2 && below % 2 == 1);
  return (below + (up ? 1 : 0)) | (std::signbit(value) ? 0x8000 : 0);
}

Bits read(Type type, std::int64_t address) {
  std::uint64_t raw = 0;
  std::memcpy(&raw, reinterpret_cast<const void*>(address), size_of(type));
  if (type == Type::f16 || type == Type::bf16)
    return bits_of(static_cast<float>(decode(type, raw)));
  const int unused = is_signed(type) || size_of(type) == 4 ? 64 - 8 * size_of(type) : 0;
  return static_cast<Bits>(raw << unused) >> unused;
}

void write(Type type, std::int64_t address, Bits bits) {
  if (type == Type::f16 || type == Type::bf16) bits = encode(type, single(bits));
  std::memcpy(reinterpret_cast<void*>(address), &bits, size_of(type));
}

// clang-format off
template <class T>
Bits on_floats(Opcode opcode, T a, T b, T c) {
  switch (opcode) {
    case Opcode::add:       return bits_of(a + b);
    case Opcode::sub:       return bits_of(a - b);
    case Opcode::mul:       return bits_of(a * b);
    case Opcode::div:       return bits_of(a / b);
    case Opcode::min:       return bits_of(a < b ? a : b);
    case Opcode::max:       return bits_of(a > b ? a : b);
    case Opcode::sqrt:      return bits_of(std::sqrt(a));
    case Opcode::floor:     return bits_of(std::floor(a));
    case Opcode::ceil:      return bits_of(std::ceil(a));
    case Opcode::trunc:     return bits_of(std::trunc(a));
    case Opcode::round:     return bits_of(std::nearbyint(a));
    case Opcode::fma:       return bits_of(std::fma(a, b, c));
    case Opcode::fms:       return bits_of(std::fma(a, b, -c));
    case Opcode::fnma:      return bits_of(std::fma(-a, b, c));
    case Opcode::eq:        return mask(a == b);
    case Opcode::lt:        return mask(a < b);
    case Opcode::le:        return mask(a <= b);
    case Opcode::ne:        return mask(!(a == b));
    case Opcode::nle:       return mask(!(a <= b));
    case Opcode::unordered: return mask(std::isunordered(a, b));
    case Opcode::scale:     return bits_of(std::ldexp(a, static_cast<int>(std::floor(b))));
    case Opcode::exponent:  return bits_of(std::logb(a));
    case Opcode::rsqrt_estimate:      return bits_of(1 / std::sqrt(a));
    case Opcode::round_to_half:
      return bits_of(static_cast<T>(decode(Type::f16, encode(Type::f16, static_cast<float>(a)))));
    case Opcode::mantissa: {
      const T fraction = std::ldexp(a, -std::ilogb(a));
      return bits_of(a < 0 ? std::numeric_limits<T>::quiet_NaN() : fraction < 1.5 ? fraction : fraction / 2);
    }
    default: throw std::logic_error("not an operation on floats");
  }
}

Bits on_integers(Opcode opcode, unsigned width, Bits a, Bits b) {
  const std::uint64_t x = without_sign(a, width);
  const std::uint64_t y = without_sign(b, width);
  switch (opcode) {
    case Opcode::add:       return static_cast<Bits>(x + y);
    case Opcode::sub:       return static_cast<Bits>(x - y);
    case Opcode::mul:       return static_cast<Bits>(x * y);
    case Opcode::div:       return a / b;
    case Opcode::min:       return std::min(a, b);
    case Opcode::max:       return std::max(a, b);
    case Opcode::umin:      return x < y ? a : b;
    case Opcode::umax:      return x > y ? a : b;
    case Opcode::mul_wide:  return static_cast<Bits>((x & 0xFFFFFFFF) * (y & 0xFFFFFFFF));
    case Opcode::umul_high: return static_cast<Bits>(x * y >> width);
    case Opcode::add_sat:   return nearest(a + b, width, true);
    case Opcode::sub_sat:   return nearest(a - b, width, true);
    case Opcode::uadd_sat:  return nearest(static_cast<Bits>(x + y), width, false);
    case Opcode::usub_sat:  return nearest(static_cast<Bits>(x - y), width, false);
    case Opcode::average:   return static_cast<Bits>((x + y + 1) / 2);
    case Opcode::count_bits: return std::popcount(x);
    case Opcode::tally:     return static_cast<Bits>(x);
    case Opcode::dot:       return a * b;
    case Opcode::dot_bytes: return dot_of_parts(a, b, 8, false);
    case Opcode::dot_halves: return dot_of_parts(a, b, 16, true);
    case Opcode::count_nibbles: return in_each_byte(a, [](std::uint64_t byte) { return std::popcount(byte); });
    case Opcode::shl:       return y < width ? static_cast<Bits>(x << y) : 0;
    case Opcode::shr:       return y < width ? static_cast<Bits>(x >> y) : 0;
    case Opcode::sar:       return a >> std::min<std::uint64_t>(y, 63);
    case Opcode::eq:        return mask(a == b);
    case Opcode::lt:        return mask(a < b);
    case Opcode::le:        return mask(a <= b);
    case Opcode::ne:        return mask(a != b);
    case Opcode::nle:       return mask(a > b);
    case Opcode::ult:       return mask(x < y);
    default: throw std::logic_error("not an operation on integers");
  }
}

Bits on_lane(Opcode opcode, Kind kind, Bits a, Bits b, Bits c) {
  switch (opcode) {
    case Opcode::bit_and: return a & b;
    case Opcode::bit_or:  return a | b;
    case Opcode::bit_xor: return a ^ b;
    case Opcode::and_not: return a & ~b;
    case Opcode::select:  return a != 0 ? b : c;
    case Opcode::bitcast: return a;
    default: break;
  }
  if (kind == Kind::f32) return on_floats(opcode, single(a), single(b), single(c));
  if (kind != Kind::f64) return on_integers(opcode, 8 * size_of(kind), a, b);
  return on_floats(opcode, std::bit_cast<double>(a), std::bit_cast<double>(b), std::bit_cast<double>(c));
}
// clang-format on

Bits converted(Kind from, Kind to, bool is_unsigned, Bits bits) {
  const auto as_result = [&](auto number) -> Bits {
    if (to == Kind::f32) return bits_of(static_cast<float>(number));
    if (to == Kind::f64) return bits_of(static_cast<double>(number));
    return is_unsigned ? static_cast<Bits>(static_cast<std::uint64_t>(number))
                       : static_cast<Bits>(number);
  };
  if (from == Kind::f32) return as_result(single(bits));
  if (from == Kind::f64) return as_result(std::bit_cast<double>(bits));
  if (!is_unsigned) return as_result(bits);
  return as_result(without_sign(bits, 8 * size_of(from)));
}

class Reference {
 public:
  Reference(const ir::Program& program, std::span<const std::int64_t> arguments)
      : program_(program), arguments_(arguments), values_(program.instructions.size()) {}

  int run() {
    run_until_end(0);
    return status_;
  }

 private:
  [[nodiscard]] ValueId operand(ValueId id, std::size_t at) const {
    return program_.operands_of(program_[id])[at];
  }
  [[nodiscard]] Bits in(ValueId id, std::size_t at, int lane = 0) const {
    return at < program_[id].operand_count ? values_[operand(id, at)][lane] : 0;
  }
  [[nodiscard]] bool any(ValueId id) const {
    return std::ranges::count(values_[operand(id, 0)], 0) < program_.lanes;
  }
  [[nodiscard]] std::int64_t address(ValueId id) const {
    return in(id, 0) + in(id, 1) * program_[id].scale + program_[id].immediate;
  }

  void run_until_end(ValueId id) {
    for (; id < std::ssize(values_) && program_[id].opcode != Opcode::end; ++id) {
      if (opens_block(program_[id].opcode)) {
        id = run_block(id);
      } else if (program_[id].kind == Kind::none) {
        perform(id);
      } else {
        Lanes& lanes = values_[id];
        const Kind kind = program_[id].kind;
        lanes.resize(kind == Kind::scalar ? 1 : program_.lanes);
        for (int lane = 0; lane < std::ssize(lanes); ++lane) {
          lanes[lane] = with_sign(compute(id, lane), 8 * size_of(kind));
        }
      }
    }
  }

  ValueId run_block(ValueId opener) {
    ValueId end = opener + 1;
    for (int inner = 0; inner > 0 || program_[end].opcode != Opcode::end; ++end) {
      if (opens_block(program_[end].opcode)) ++inner;
      if (program_[end].opcode == Opcode::end) --inner;
    }
    const int carries = program_[end].operand_count;
    for (int at = 1; at <= carries; ++at) values_[opener + at] = values_[operand(opener + at, 0)];
    const auto run_body = [&] {
      run_until_end(opener + 1 + carries);
      std::vector<Lanes> next(carries);
      for (int at = 0; at < carries; ++at) next[at] = values_[operand(end, at)];
      std::ranges::move(next, values_.begin() + opener + 1);
    };
    if (program_[opener].opcode == Opcode::loop) {
      for (Bits at = in(opener, 0); at < in(opener, 1); at += program_[opener].immediate) {
        values_[opener] = {at};
        run_body();
      }
    } else if (program_[operand(opener, 0)].kind == Kind::scalar ? in(opener, 0) > 0
                                                                 : any(opener)) {
      run_body();
    }
    return end;
  }

  void perform(ValueId id) {
    const Instruction& instruction = program_[id];
    const Type element = instruction.element;
    const std::int64_t size = size_of(element);
    if (instruction.opcode == Opcode::fail_if && any(id)) status_ = 1;
    for (int lane = 0; lane < program_.lanes; ++lane) {
      if (instruction.opcode == Opcode::store && lane < in(id, 3)) {
        write(element, address(id) + lane * in(id, 2), in(id, 4, lane));
      } else if (instruction.opcode == Opcode::stream) {
        write(element, address(id) + lane * size, in(id, 2, lane));
      } else if (instruction.opcode == Opcode::store_tile) {
        for (int column = 0; column < instruction.columns; ++column) {
          write(element, address(id) + lane * in(id, 2) + column * size, in(id, 3 + column, lane));
        }
      }
    }
  }

  // clang-format off
  Bits compute(ValueId id, int lane) {
    const Instruction& instruction = program_[id];
    const std::int64_t immediate = instruction.immediate;
    const Type element = instruction.element;
    const Kind from = instruction.operand_count == 0 ? Kind::none : program_[operand(id, 0)].kind;
    switch (instruction.opcode) {
      case Opcode::constant:   return immediate;
      case Opcode::lane_data:  return program_.data.at(immediate + lane);
      case Opcode::argument:   return arguments_[immediate];
      case Opcode::first_task: return kFirstTask;
      case Opcode::end_task:   return kEndTask;
      case Opcode::scratch:    return reinterpret_cast<Bits>(scratch_.data());
      case Opcode::splat:
      case Opcode::first_lane: return in(id, 0);
      case Opcode::result:     return in(id, 0, lane);
      case Opcode::convert:    return converted(from, instruction.kind, false, in(id, 0, lane));
      case Opcode::uconvert:   return converted(from, instruction.kind, true, in(id, 0, lane));
      case Opcode::saturate:   return nearest(in(id, 0, lane), 8 * size_of(instruction.kind), true);
      case Opcode::usaturate:  return nearest(in(id, 0, lane), 8 * size_of(instruction.kind), false);
      case Opcode::load_table: return 0;  // `pick` reads the memory itself.
      case Opcode::pick: {
        const ValueId table = operand(id, 0);
        const Type type = program_[table].element;
        return read(type, address(table) + in(id, 1, lane) * size_of(type));
      }
      case Opcode::gather_blocks:
        return read(Type::i32, in(id, 0) + in(id, 1, lane / 4 * 4 + static_cast<int>(immediate)) + Bits{lane} % 4 * 4);
      case Opcode::shuffle_bytes:
        return in_each_byte(in(id, 1, lane), [&](std::uint64_t byte) {
          const auto from = static_cast<int>(byte % 16);
          return byte >= 128 ? 0 : in(id, 0, lane / 4 * 4 + from / 4) >> (from % 4 * 8) & 0xFF;
        });
      case Opcode::pick_bytes:
        return in_each_byte(in(id, 1, lane), [&](std::uint64_t byte) { return read(Type::u8, in(id, 0) + static_cast<Bits>(byte)); });
      case Opcode::table:      return program_.data.at(immediate + in(id, 0, lane));
      case Opcode::load:       return lane < in(id, 3) ? read(element, address(id) + lane * in(id, 2)) : 0;
      case Opcode::gather:     return read(element, address(id) + in(id, 2, lane) * instruction.columns);
      case Opcode::column: {
        const ValueId tile = operand(id, 0);
        const Type type = program_[tile].element;
        return read(type, address(tile) + lane * in(tile, 2) + immediate * size_of(type));
      }
      case Opcode::fold: {
        if (lane > 0) return values_[id][0];
        Bits total = in(id, 0);
        for (int at = 1; at < program_.lanes; ++at) {
          total = on_lane(static_cast<Opcode>(immediate), from, total, in(id, 0, at), 0);
        }
        return total;
      }
      default: return on_lane(instruction.opcode, from, in(id, 0, lane), in(id, 1, lane), in(id, 2, lane));
    }
  }
  // clang-format on

  const ir::Program& program_;
  std::span<const std::int64_t> arguments_;
  std::vector<Lanes> values_;
  std::array<std::byte, 4096> scratch_;
  int status_ = 0;
};

}  // namespace

double decode(Type type, std::uint64_t bits) {
  if (type == Type::f64) return std::bit_cast<double>(bits);
  if (type != Type::f16) return single(static_cast<Bits>(type == Type::bf16 ? bits << 16U : bits));
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000U) != 0 ? -size : size;
}

int run_reference(const ir::Program& program, std::span<const std::int64_t> arguments) {
  return Reference(program, arguments).run();
}

}  // namespace kiln::backends_test
