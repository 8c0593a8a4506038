#include "tests/ir/math/runner.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "fallback/fallback.hpp"
#include "ir/program/builder.hpp"

#ifdef KILN_TEST_X86
#include "backends/x86/x86.hpp"
#endif

namespace kiln::ir::math::test {
namespace {

constexpr std::int64_t kLaneBytes = sizeof(std::uint64_t);

std::size_t copies_for(const Machine& machine) { return machine.interpreted ? 1 : 3; }

Type bits_type(Kind kind) { return is_wide(kind) ? Type::i64 : Type::i32; }

Program build(const Machine& machine, const Call& call, const std::vector<Argument>& arguments,
              std::int64_t count) {
  ProgramBuilder builder(machine, machine.lanes);
  const std::size_t copies = copies_for(machine);
  const ValueId stride = builder.scalar(kLaneBytes);
  const ValueId lanes = builder.scalar(machine.lanes);
  const ValueId at = builder.open_loop(builder.scalar(0), builder.scalar(count),
                                       machine.lanes * static_cast<std::int64_t>(copies), {});
  const auto address = [&](std::size_t array, std::size_t copy) {
    return Address{builder.emit(Opcode::argument, Kind::scalar, {}, static_cast<int>(array)), at,
                   kLaneBytes, machine.lanes * kLaneBytes * static_cast<std::int64_t>(copy)};
  };
  const Kind kind = kind_of(call.operand);
  std::vector<Value> operands;
  for (const Argument& argument : arguments) {
    Value value{&builder, {}};
    for (std::size_t copy = 0; !argument.constant && copy < copies; ++copy) {
      // Bools come in alternating widths, as comparisons of different types make them.
      const Type element = is_mask(kind) && operands.size() == 1 ? Type::i64 : bits_type(kind);
      ValueId id =
          builder.load(element, address(operands.size(), copy), stride, lanes, Memory::fixed);
      if (is_float(kind)) id = builder.emit(Opcode::bitcast, kind, {id});
      if (is_mask(kind)) {
        const Kind loaded = kind_of(element);
        id = builder.emit(Opcode::ne, mask_for(loaded), {id, builder.constant(loaded, 0)});
      }
      value.copies.push_back(id);
    }
    if (argument.constant) {
      value.copies = {builder.constant(kind, static_cast<std::int64_t>(argument.lanes[0]))};
    }
    operands.push_back(value);
  }
  const Value result = math::apply(call, operands);
  const Kind bits = integer_for(result.kind());
  for (std::size_t copy = 0; copy < copies; ++copy) {
    ValueId id = result[copy];
    if (result.kind() != bits) id = builder.emit(Opcode::bitcast, bits, {id});
    builder.store(bits_type(bits), address(arguments.size(), copy), stride, lanes, id);
  }
  builder.close({});
  return std::move(builder).finish();
}

void expect_within(const Range& range, const Lanes& lanes, Type type) {
  const auto outside = std::ranges::find_if(lanes, [&](std::uint64_t lane) {
    const auto number = static_cast<double>(to_number(lane, type));
    return std::isnan(number) ? !range.nan : number < range.low || number > range.high;
  });
  if (outside == lanes.end()) return;
  ADD_FAILURE() << to_number(*outside, type) << " is outside its proved range, " << range.low
                << " to " << range.high;
}

}  // namespace

std::vector<Target> targets() {
  Machine fused = fallback::machine();
  fused.fma = fused.exponent_ops = fused.estimates = fused.slow_divider = true;
  Machine plain = fallback::machine();
  plain.fma = plain.interpreted = plain.library = plain.wide_converts = false;
  plain.overlaps_chains = true;
  plain.lanes = 32;
  std::vector<Target> all = {{"fallback", fallback::machine(), fallback::compile, ""},
                             {"every_feature", fused, fallback::compile, ""},
                             {"no_feature", plain, fallback::compile, ""}};
#ifdef KILN_TEST_X86
  using x86::Isa;
  all.push_back({"avx2", x86::machine(Isa::avx2),
                 [](std::span<const Program> p) { return x86::compile(Isa::avx2, p); },
                 std::string(x86::why_unusable(Isa::avx2))});
  all.push_back({"avx512", x86::machine(Isa::avx512),
                 [](std::span<const Program> p) { return x86::compile(Isa::avx512, p); },
                 std::string(x86::why_unusable(Isa::avx512))});
#endif
  return all;
}

Lanes run(const Target& target, const Operation& operation,
          const std::vector<Argument>& arguments) {
  const std::size_t count = arguments[0].lanes.size();
  const std::size_t step = target.machine.lanes * copies_for(target.machine);
  const std::size_t padded = (count + step - 1) / step * step;
  std::vector<Range> ranges;
  std::vector<Lanes> arrays;
  for (const Argument& argument : arguments) {
    const auto number = static_cast<double>(to_number(argument.lanes[0], operation.operand));
    ranges.push_back(argument.constant ? Range{number, number, false}
                                       : argument.range.value_or(range_of(operation.operand)));
    arrays.push_back(argument.lanes);
    arrays.back().resize(padded, argument.lanes[0]);
  }
  arrays.emplace_back(padded);
  std::vector<std::int64_t> addresses;
  for (Lanes& array : arrays) addresses.push_back(std::bit_cast<std::intptr_t>(array.data()));

  Call call{operation.op, operation.result, operation.operand, operation.accuracy, ranges};
  call.last_is_steady = call.is_in_light_stage = arguments.back().constant;
  const Program program = build(target.machine, call, arguments, static_cast<std::int64_t>(padded));
  const std::unique_ptr<Executable> executable = target.compile({&program, 1});
  struct alignas(64) Line {
    std::byte first;
  };
  std::vector<Line> frame(executable->frame_bytes() / sizeof(Line) + 1);
  executable->run(0, addresses.data(), 0, 1, &frame.back().first);

  Lanes results = std::move(arrays.back());
  results.resize(count);
  if (operation.result == Type::boolean) {
    for (std::uint64_t& lane : results) lane = lane != 0 ? 1 : 0;
  }
  expect_within(range_of(call), results, operation.result);
  return results;
}

bool under_bochs() {
  static const char* const kEmulator = std::getenv("KILN_TEST_EMULATOR");
  return kEmulator != nullptr && std::string_view(kEmulator) == "bochs";
}

bool emulator_errs(const Operation& operation, long double a, long double b) {
  if (!under_bochs()) return false;
  int exponent = 0;
  switch (operation.op) {
    case Op::cast:  // It takes an f16's ties away from zero, and 2^63 to be too large for a u64.
      if (operation.result == Type::f16) return (to_lane(a, Type::f32) & 0xfffU) == 0;
      return operation.result == Type::u64 && a >= 0x1p63L;
    case Op::floor_divide:
    case Op::remainder:  // The same, and its fma gives 0 if more than 60 bits cancel.
      return (operation.operand == Type::u64 || operation.operand == Type::f64) &&
             std::abs(a / b) >= 0x1p63L;
    case Op::rsqrt:  // Its estimate is wrong for odd powers of two.
      return std::frexp(a, &exponent) == 0.5L;
    default:
      return false;
  }
}

long double to_number(std::uint64_t lane, Type type) {
  if (type == Type::f64) return std::bit_cast<double>(lane);
  if (is_float(type)) return std::bit_cast<float>(static_cast<std::uint32_t>(lane));
  if (type == Type::i64) return static_cast<std::int64_t>(lane);
  if (is_signed(type)) return static_cast<std::int32_t>(lane);
  return type == Type::u64 ? lane : static_cast<std::uint32_t>(lane);
}

std::uint64_t to_lane(long double number, Type type) {
  if (type == Type::f64) return std::bit_cast<std::uint64_t>(static_cast<double>(number));
  if (is_float(type)) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
  const std::uint64_t bits =
      number < 0 ? 0 - static_cast<std::uint64_t>(-number) : static_cast<std::uint64_t>(number);
  return size_of(type) == 8 ? bits : static_cast<std::uint32_t>(bits);
}

}  // namespace kiln::ir::math::test
