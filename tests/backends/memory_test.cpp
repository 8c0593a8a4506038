// Loads and stores of every type and layout. Each runs against a guard page at either end, and
// every byte that it should leave alone is checked.

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "tests/backends/harness.hpp"

namespace kiln::backends_test {
namespace {

using Calls = std::vector<std::vector<std::int64_t>>;

constexpr std::array kElements = {Type::i8,  Type::i16, Type::i32,  Type::i64, Type::u8,
                                  Type::u16, Type::f16, Type::bf16, Type::f32, Type::f64};

/// The type that holds a lane of `element` as it is.
Type lane_type(Type element) {
  return size_of(element) >= 4 ? element : is_float(element) ? Type::f32 : Type::i32;
}

/// The type that a `copy` writes.
Type written_type(Type element, bool stores) { return stores ? element : lane_type(element); }

/// Where `count` rows of `size` bytes start if they touch the start of the arena, and its end.
std::array<std::int64_t, 2> at_edges(const Arena& arena, std::int64_t stride, int count, int size) {
  // qemu reads masked lanes, and faults on them.
  const std::int64_t slack = is_emulated("qemu") ? 64 : 0;
  const std::int64_t last = (count - 1) * stride;
  return {arena.begin() - std::min<std::int64_t>(last, 0),
          arena.end() - slack - size - std::max<std::int64_t>(last, 0)};
}

std::vector<std::int64_t> strides_for(std::int64_t size) {
  return {size,      2 * size,  3 * size, 4 * size, 5 * size, -size,
          -2 * size, -3 * size, size + 1, 100,      -67};
}

/// Stands for a stride or a count that comes from an argument.
constexpr std::int64_t kGiven = 1 << 20;

/// Copies packed lanes to a layout if it `stores`, and else the other way.
ir::Program copy(Sketch build, Type element, bool stores, std::int64_t stride, std::int64_t count) {
  const ValueId step = stride == kGiven ? build.argument(2) : build.scalar(stride);
  const ValueId lanes = count == kGiven ? build.argument(3) : build.scalar(count);
  const ValueId packed = build.scalar(size_of(lane_type(element)));
  const ValueId value = build.load(stores ? lane_type(element) : element, {build.argument(0)},
                                   stores ? packed : step, lanes, ir::Memory::fixed);
  build.store(written_type(element, stores), {build.argument(1)}, stores ? step : packed, lanes,
              value);
  return build.done();
}

void add_calls(Calls& calls, const Arena& in, const Arena& out, Type element, bool stores,
               std::int64_t stride, int count) {
  for (const std::int64_t edge : at_edges(stores ? out : in, stride, count, size_of(element))) {
    calls.push_back({stores ? in.begin() : edge, stores ? edge : out.begin(), stride, count});
  }
}

TEST_P(Backend, KnownStridesAndCounts) {
  for (const Type element : kElements) {
    for (const bool stores : {false, true}) {
      std::vector<std::int64_t> strides = strides_for(size_of(element));
      if (!stores) strides.insert(strides.end(), {0, size_of(element) - 1});
      for (const std::int64_t stride : strides) {
        for (int count = 1; count <= lanes(); ++count) {
          const bool sampled = count == 3 || count == lanes() / 2 + 1 || count == lanes();
          if (!sampled && (stride != size_of(element) && is_slow())) continue;
          Calls calls;
          add_calls(calls, in_, out_, element, stores, stride, count);
          ASSERT_TRUE(agrees(copy(sketch(), element, stores, stride, count), calls,
                             written_type(element, stores)));
        }
      }
    }
  }
}

TEST_P(Backend, RunTimeStridesAndCounts) {
  for (const Type element : kElements) {
    const std::int64_t size = size_of(element);
    for (const bool stores : {false, true}) {
      using Case = std::pair<std::int64_t, std::int64_t>;
      for (const auto& [stride, count] :
           {Case{size, kGiven}, Case{-2 * size, kGiven}, Case{kGiven, kGiven},
            Case{kGiven, lanes()}, Case{kGiven, lanes() / 2 + 1}}) {
        Calls calls;
        for (const std::int64_t step : {size, -2 * size, size + 1}) {
          for (int lane = 1; lane <= lanes(); ++lane) {
            if ((stride != kGiven && stride != step) || (count != kGiven && count != lane))
              continue;
            add_calls(calls, in_, out_, element, stores, step, lane);
          }
        }
        ASSERT_TRUE(agrees(copy(sketch(), element, stores, stride, count), calls,
                           written_type(element, stores)));
      }
    }
  }
}

TEST_P(Backend, AdjacentStoresAndStreams) {
  for (const Type element : kElements) {
    const int size = size_of(element);
    for (const int vectors : {1, 2, 3, 4, 7, 11}) {
      for (const bool streams : {false, true}) {
        Sketch build = sketch();
        std::vector<ValueId> values(vectors);
        for (int at = 0; at < vectors; ++at) values[at] = build.input(kind_of(element), at);
        build.prefetch({build.argument(1), -1, 1, -64}, streams);
        for (int at = 0; at < vectors; ++at) {
          const ir::Address address{build.argument(1), build.argument(2), size,
                                    std::int64_t{at} * lanes() * size};
          if (streams) build.stream(element, address, values[at]);
          if (!streams)
            build.store(element, address, build.scalar(size), build.scalar(lanes()), values[at]);
        }
        const std::int64_t last = out_.end() - std::int64_t{vectors} * lanes() * size;
        ASSERT_TRUE(agrees(build.done(),
                           {{in_.begin(), last, 0},
                            {in_.begin(), out_.begin(), 1},
                            {in_.begin(), out_.begin(), 16 / size}},
                           element));
      }
    }
  }
}

TEST_P(Backend, NarrowFloatsRoundTiesToEvenAndKeepNan) {
  constexpr std::array<std::uint32_t, 16> kHard = {0x3F808000, 0x3F818000, 0x3F808001, 0x3F817FFF,
                                                   0x7F7FFFFF, 0x7F800001, 0xFFFFFFFF, 0x7FFF8000,
                                                   0x3F801000, 0x3F803000, 0x477FF000, 0x477FEFFF,
                                                   0x33000000, 0x33000001, 0xFF800000, 0x80000000};
  std::ranges::copy(kHard, in_.as<std::uint32_t>().begin());
  for (const Type element : {Type::f16, Type::bf16}) {
    // Bochs's vcvtps2ph rounds ties away from zero.
    if (element == Type::f16 && is_emulated("bochs")) continue;
    EXPECT_TRUE(agrees(copy(sketch(), element, true, 2, lanes()),
                       {{in_.begin(), out_.begin()}, {in_.begin() + 32, out_.begin()}}, element));
  }
}

TEST_P(Backend, Tiles) {
  for (const Type element : kElements) {
    const int size = size_of(element);
    for (int columns = 2; columns <= ir::kMaxTileColumns; ++columns) {
      if (columns > 5 && columns != 10 && is_slow()) continue;
      const int row = columns * size;
      for (const std::int64_t stride : {row, row + 3, -row}) {
        Sketch loading = sketch();
        Sketch storing = sketch();
        const ValueId first = loading.load_tile(element, {loading.argument(0)}, stride, columns);
        std::vector<ValueId> values(columns);
        for (int at = 0; at < columns; ++at) {
          loading.output(first + at);
          values[at] = storing.input(kind_of(element), at);
        }
        storing.store_tile(element, {storing.argument(1)}, stride, values);
        const auto from = at_edges(in_, stride, lanes(), row);
        const auto to = at_edges(out_, stride, lanes(), row);
        ASSERT_TRUE(agrees(loading.done(), {{from[0], out_.begin()}, {from[1], out_.begin()}}));
        ASSERT_TRUE(agrees(storing.done(), {{in_.begin(), to[0]}, {in_.begin(), to[1]}}, element));
      }
    }
  }
}

TEST_P(Backend, TheSameStridedElementsLoadedTwice) {
  for (const Type element : kElements) {
    Sketch build = sketch();
    const auto load = [&] {
      return build.load(element, {build.argument(0)}, build.scalar(2 * size_of(element)),
                        build.scalar(lanes()), ir::Memory::changing);
    };
    for (const ValueId value : {load(), load()}) build.output(value);
    ASSERT_TRUE(agrees(build.done()));
  }
}

TEST_P(Backend, Gathers) {
  for (const Type element : kElements) {
    Sketch build = sketch();
    for (const Kind kind : {Kind::i32, Kind::i64}) {
      for (const int scale : {1, 2, 4, 8}) {
        const ValueId offsets = build.apply(
            Opcode::sar, {build.input(kind, scale), build.constant(kind, is_wide(kind) ? 55 : 23)});
        const ir::Address middle{build.argument(0), scale == 2 ? build.argument(2) : -1, 4,
                                 Arena::kSize / 2};
        build.output(build.gather(element, middle, offsets, scale));
      }
    }
    ir::Program program = build.done();
    for (const bool slow_gathers : {false, true}) {
      program.slow_gathers = slow_gathers;
      ASSERT_TRUE(agrees(program, {{in_.begin(), out_.begin(), -5}}));
    }
  }
}

TEST_P(Backend, OffsetsAndStepsBeyondFourGigabytes) {
  constexpr std::int64_t kFar = std::int64_t{5} << 30;
  const std::size_t size = kFar * lanes();
  void* const sparse =
      mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (sparse == MAP_FAILED) GTEST_SKIP() << "there is too little address space";
  for (int lane = 0; lane < lanes(); ++lane) {
    std::byte* const row = static_cast<std::byte*>(sparse) + lane * kFar;
    ASSERT_EQ(mprotect(row, 64, PROT_READ | PROT_WRITE), 0);
    std::memcpy(row, in_.data() + std::ptrdiff_t{64} * lane, 64);
  }
  Sketch build = sketch();
  const ValueId base = build.argument(0);
  const auto load = [&](const ir::Address& address, std::int64_t stride) {
    return build.load(Type::i64, address, build.scalar(stride), build.scalar(lanes()),
                      ir::Memory::fixed);
  };
  build.output(load({base}, kFar));
  build.output(load({base, -1, 1, (lanes() - 1) * kFar}, -kFar));
  build.output(build.load_tile(Type::i32, {base}, kFar, 4) + 3);
  std::array sum = {build.constant(Kind::i64, 0)};
  const ValueId row = build.open_loop(build.scalar(0), build.scalar(3 * kFar), kFar, sum);
  sum[0] = build.apply(Opcode::add, {sum[0], load({base, row}, 0)});
  build.close(sum);
  build.output(sum[0]);
  EXPECT_TRUE(agrees(build.done(), {{reinterpret_cast<std::int64_t>(sparse), out_.begin()}}));
  munmap(sparse, size);
}

}  // namespace
}  // namespace kiln::backends_test
