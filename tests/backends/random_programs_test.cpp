// What no single opcode shows: spills, carries, folded loads and the edges of blocks.

#include <algorithm>
#include <array>
#include <random>

#include "tests/backends/harness.hpp"

namespace kiln::backends_test {
namespace {

using enum Opcode;

constexpr int kArguments = 40;
constexpr std::array kKinds = {Kind::scalar, Kind::scalar, Kind::f32, Kind::f32, Kind::f32,
                               Kind::i32,    Kind::f64,    Kind::i64, Kind::m32, Kind::m64};

/// Operands are chosen in braces or in separate statements, so that a seed gives the same program
/// with every compiler.
class Generator {
 public:
  Generator(const ir::Machine& machine, unsigned seed)
      : random_(seed + 1), build_(machine), length_(4 << below(4)), favourite_(any_kind()) {}

  ir::Program run() && {
    values_ = {build_.emit(first_task, Kind::scalar, {}), build_.emit(end_task, Kind::scalar, {})};
    block(0, 3 * length_);
    for (int left = below(40); left >= 0; --left) build_.output(values_[below(values_.size())]);
    return build_.done();
  }

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }
  Kind any_kind() { return kKinds[below(kKinds.size())]; }
  Kind some_kind() { return below(2) == 0 ? favourite_ : any_kind(); }

  ValueId source(Kind kind) {
    if (kind == Kind::scalar) {
      return below(3) == 0 ? build_.scalar(below(9) - 2)
                           : build_.argument(2 + below(kArguments - 2));
    }
    if (below(3) == 0) return build_.number(kind, is_mask(kind) ? -below(2) : below(40) - 8);
    return is_mask(kind) ? build_.input(kind, below(32)) : load(kind, 0);
  }

  ValueId value(Kind kind) {
    const bool recent = below(2) == 0;
    const int start = recent ? static_cast<int>(values_.size()) - 1 : below(values_.size());
    for (int at = start; at >= 0; --at) {
      if (build_.kind(values_[at]) == kind && below(6) != 0) return values_[at];
    }
    return values_.emplace_back(source(kind));
  }

  /// A scalar in [low, high].
  ValueId bounded(int low, int high) {
    const ValueId floored = build_.apply(max, {value(Kind::scalar), build_.scalar(low)});
    return build_.apply(min, {floored, build_.scalar(high)});
  }

  ir::Address address(int argument) {
    ir::Address where{build_.argument(argument), -1, 8, std::int64_t{8} * below(32)};
    if (below(2) == 0) where.index = bounded(0, 20);
    if (below(3) == 0) {
      where.base =
          build_.apply(add, {where.base, build_.apply(mul, {bounded(0, 9), build_.scalar(8)})});
    }
    return where;
  }

  ValueId load(Kind kind, int argument) {
    const Type element = element_for(kind);
    const ir::Address where = address(argument);
    const int stride = size_of(element) * one_of({1, 1, 1, 1, 0, 2});
    return build_.load(element, where, build_.scalar(stride), build_.scalar(build_.lanes()),
                       argument == 0 && below(2) == 0 ? ir::Memory::fixed : ir::Memory::changing);
  }

  void store(Kind kind) {
    const ValueId stored = build_.without_payload(value(kind));
    const ir::Address where = address(1);
    const int stride = size_of(element_for(kind)) * one_of({1, 1, 1, 3});
    const ValueId count =
        below(4) == 0 ? bounded(1, build_.lanes()) : build_.scalar(build_.lanes());
    build_.store(element_for(kind), where, build_.scalar(stride), count, stored);
  }

  ValueId binary(Kind kind, std::initializer_list<Opcode> opcodes) {
    const Opcode opcode = one_of(opcodes);
    return build_.apply(opcode, {value(kind), value(kind)});
  }

  ValueId scalar_operation() {
    const int choice = below(8);
    if (choice == 0) return build_.apply(Opcode::div, {bounded(0, 1000), bounded(1, 7)});
    if (choice == 1) return build_.emit(first_lane, Kind::scalar, {value(Kind::i32)});
    return binary(Kind::scalar, {add, add, sub, mul, min, max});
  }

  ValueId mask_operation(Kind kind) {
    const int choice = below(5);
    if (choice == 0)
      return build_.emit(convert, kind, {value(is_wide(kind) ? Kind::m32 : Kind::m64)});
    if (choice == 1) return binary(is_wide(kind) ? Kind::f64 : Kind::f32, {lt, le, eq, nle});
    if (choice == 2) return binary(integer_for(kind), {lt, le, ne, ult});
    return binary(kind, {bit_and, bit_or, bit_xor, and_not});
  }

  ValueId operation(Kind kind) {
    if (kind == Kind::scalar) return scalar_operation();
    if (is_mask(kind)) return mask_operation(kind);
    const int choice = below(12);
    if (choice < 2) return load(kind, choice);
    if (choice == 2)
      return build_.apply(Opcode::select, {value(mask_for(kind)), value(kind), value(kind)});
    if (is_float(kind)) {
      if (choice == 3)
        return build_.emit(convert, kind, {value(is_wide(kind) ? Kind::f32 : Kind::i32)});
      if (choice > 7) return binary(kind, {add, add, sub, mul, min, max});
      const Opcode fused = one_of({Opcode::fma, fms, fnma});
      return build_.apply(fused, {value(kind), value(kind), value(kind)});
    }
    if (choice == 3)
      return build_.emit(convert, kind, {value(is_wide(kind) ? Kind::i32 : Kind::i64)});
    if (choice == 4) return build_.emit(splat, kind, {value(Kind::scalar)});
    if (choice == 5) return build_.emit(fold, kind, {value(kind)}, static_cast<int>(add));
    if (choice != 6) return binary(kind, {add, sub, mul, min, bit_and, bit_xor, bit_or, umax});
    const ValueId offsets = build_.apply(bit_and, {value(kind), build_.constant(kind, 255)});
    return build_.gather(element_for(kind), address(0), offsets, 8);
  }

  void nested_block(int depth) {
    std::vector<ValueId> carried(below(6) == 0 ? below(45) : below(5));
    for (ValueId& initial : carried) initial = value(some_kind());
    const int form = below(5);
    const ValueId limit = below(2) == 0 ? bounded(-1, 3) : build_.scalar(below(4));
    const ValueId mask = value(one_of({Kind::m32, Kind::m64}));
    const std::size_t outside = values_.size();
    if (form < 2) {
      values_.push_back(build_.open_loop(build_.scalar(0), limit, 1 + form, carried));
    } else {
      build_.open_branch(form == 2 ? limit : mask, carried);
    }
    values_.insert(values_.end(), carried.begin(), carried.end());
    block(depth + 1, below(length_));
    for (ValueId& next : carried) {
      const int choice = below(8);
      const Kind kind = build_.kind(next);
      if (choice < 4) next = build_.apply(is_mask(kind) ? bit_xor : add, {next, value(kind)});
      if (choice > 4) next = value(kind);
    }
    build_.close(carried);
    values_.resize(outside);
    values_.insert(values_.end(), carried.begin(), carried.end());
    if (below(2) == 0) std::ranges::for_each(carried, [&](ValueId id) { build_.output(id); });
  }

  void block(int depth, int length) {
    for (; length > 0; --length) {
      const int choice = below(40);
      if (choice < 3 && depth < 3) {
        nested_block(depth);
      } else if (choice == 3) {
        store(one_of({Kind::f32, Kind::i32, Kind::f64}));
      } else if (choice == 4) {
        build_.output(value(some_kind()));
      } else if (choice == 5 && below(4) == 0) {
        build_.fail_if(binary(Kind::i32, {eq}));
      } else {
        const ValueId made = operation(some_kind());
        values_.push_back(made);
      }
    }
  }

  std::mt19937 random_;
  Sketch build_;
  int length_;
  Kind favourite_;  ///< So that one register file at a time runs short.
  std::vector<ValueId> values_;
};

}  // namespace

ir::Program random_program(const ir::Machine& machine, unsigned seed) {
  return Generator(machine, seed).run();
}

namespace {

TEST_P(Backend, RandomPrograms) {
  // As floats of either width these are of moderate size, and have random signs and fractions.
  for (std::uint32_t& word : in_.as<std::uint32_t>()) word = (word & 0x807FFFFFU) | 0x3F800000U;
  std::vector<std::int64_t> arguments = {in_.begin(), out_.begin()};
  for (int at = 2; at < kArguments; ++at) arguments.push_back(at * 7 % 13 - 2);
  const unsigned count = is_slow() ? 150 : 2500;
  // With --gtest_shuffle and --gtest_repeat, each repetition tries new programs.
  const unsigned first =
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * count : 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    ASSERT_TRUE(agrees(random_program(machine(), seed), {arguments})) << "seed " << seed;
  }
}

TEST_P(Backend, ScratchIsApartFromTheFrame) {
  Sketch build = sketch();
  const ir::Address start{build.emit(scratch, Kind::scalar, {})};
  const ValueId stride = build.scalar(4);
  const ValueId count = build.scalar(lanes());
  build.store(Type::i32, start, stride, count, build.input(Kind::i32, 0));
  std::vector<ValueId> live(50);
  for (int at = 0; at < 50; ++at) live[at] = build.input(Kind::i32, at);
  for (const ValueId value : live) build.output(value);
  build.output(build.load(Type::i32, start, stride, count, ir::Memory::changing));
  EXPECT_TRUE(agrees(build.done()));
}

TEST_P(Backend, HundredsOfPointersInOneLoop) {
  constexpr int kArrays = 256;
  Sketch build = sketch();
  std::vector<std::int64_t> arguments = {in_.begin(), out_.begin()};
  std::vector<ValueId> carried = {build.constant(Kind::i32, 0)};
  for (int at = 0; at < kArrays; ++at) {
    arguments.push_back(in_.begin() + std::int64_t{12} * at);
    carried.push_back(build.argument(2 + at));
  }
  const ValueId index = build.open_loop(build.scalar(0), build.scalar(3), 1, carried);
  for (int at = 0; at < kArrays; ++at) {
    // Half of them are carried, and half are indexed.
    const ValueId base = at % 2 == 0 ? carried[1 + at] : build.argument(2 + at);
    carried[0] =
        build.apply(add, {carried[0], build.load(Type::i32, {base, index, 4}, build.scalar(4),
                                                 build.scalar(lanes()), ir::Memory::fixed)});
    carried[1 + at] = build.apply(add, {carried[1 + at], build.scalar(64)});
  }
  build.close(carried);
  build.output(carried[0]);
  EXPECT_TRUE(agrees(build.done(), {arguments}));
}

}  // namespace
}  // namespace kiln::backends_test
