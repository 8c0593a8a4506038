#include "tests/support/narrow_programs.hpp"

#include <fmt/core.h>

#include <array>
#include <string>

namespace kiln::test {
namespace {

using enum DType;

/// Half of them are the least or the greatest of the type, and some rows are nothing else.
Tensor with_extremes(DType type, const Ints& shape, Random& random) {
  const auto low = static_cast<std::int64_t>(lowest(type));
  const auto high = static_cast<std::int64_t>(highest(type));
  Tensor x = random.whole(type, shape, low - (high - low) / 2, high + 1 + (high - low) / 2);
  const auto row = static_cast<std::ptrdiff_t>(shape.back());
  for (auto start = x.values.begin(); start != x.values.end(); start += row) {
    if (random.one_in(4)) std::fill_n(start, row, random.one_in(2) ? lowest(type) : highest(type));
  }
  return x;
}

/// A random elementwise function of `name`, if that holds bytes. It may use the table `t` and the
/// zero point `z`.
std::string factor(const std::string& name, DType type, Random& random) {
  constexpr std::array kAny = {"{0}",
                               "{0}",
                               "{0}",
                               "{0}",
                               "{0}",
                               "({0} >> 3)",
                               "({0} & 15)",
                               "({0} // 4 + 70)",
                               "({0} ^ 85)",
                               "({0}.astype(i16) - z)",
                               "({0}.astype(i16) + 300)",
                               "{0}.astype(i8)",
                               "{0}.astype(u8)",
                               "maximum({0}, 3)",
                               "({0}.astype(i16) * 3)",
                               "{0}[..., ::-1]",
                               "({0} > 0).astype(u8)"};
  constexpr std::array kUnsigned = {"(({0} & 15).astype(i8) - 8)",
                                    "take(t, {0} >> 4, 0)",
                                    "take(t, {0} & 7, 0)",
                                    "take(t, {0} % 11, 0)",
                                    "({0} & 3 | ({0} >> 7) << 2)",
                                    "({0} << 3)",
                                    "(({0} & 7) + ({0} >> 2))",
                                    "(({0} & 15) - 8)",
                                    "({0} >> (arange({0}.shape[-1]) & 7).astype(u8) & 1)"};
  const char* form = type == u8 && random.one_in(2) ? random.pick(kUnsigned) : random.pick(kAny);
  return fmt::format(fmt::runtime(size_of(type) == 1 ? form : "{0}"), name);
}

}  // namespace

Case narrow_product(Random& random) {
  const std::int64_t rows = random.pick(std::array{1, 1, 2, 5, 7, 25});
  const std::int64_t columns = random.pick(std::array{8, 16, 17, 21, 40, 70});
  const bool in_blocks = random.one_in(3);
  const std::int64_t blocks = in_blocks ? random.between(1, 4) : 1;
  const std::int64_t length = in_blocks ? random.pick(std::array{8, 16, 32})
                                        : random.pick(std::array{8, 13, 32, 47, 72, 132});
  const bool counts_bits = !in_blocks && rows * length < 1200 && random.one_in(6);
  const auto any_type = [&] {
    return counts_bits                      ? u8
           : in_blocks || !random.one_in(6) ? random.pick(std::array{u8, i8})
                                            : i16;
  };
  const DType first = any_type();
  const DType second = any_type();
  const bool unpacks = second == u8 && !counts_bits && length % 2 == 0 && random.one_in(3);
  const std::array layouts = {Layout::c, Layout::c, Layout::c, Layout::padded, Layout::fortran};
  Case test{
      .text = {},
      .inputs = {{"a", with_extremes(first, {rows, 1, blocks, length}, random),
                  random.pick(layouts)},
                 {"b",
                  with_extremes(second, {columns, blocks, unpacks ? length / 2 : length}, random),
                  random.pick(layouts)},
                 {"t", with_extremes(random.pick(std::array{i8, i8, u8}), {16}, random)},
                 {"z", with_extremes(u8, {1}, random)},
                 {"s", random.whole(f32, {columns, blocks}, -1, 2)}},
      .output_layout = random.pick(layouts)};
  if (counts_bits) {
    const char* differ = random.pick(std::array{"a ^ b", "a & b", "a | b >> 1"});
    test.text = fmt::format("sum(bitwise_count({}), (2, 3))", differ);
    test.same_as =
        fmt::format("sum(({})[..., None] >> arange(8).astype(u8) & 1, (2, 3, 4))", differ);
    return test;
  }

  const std::string x = factor("a", first, random);
  const std::string y = factor("c", second, random);
  const std::string ending =
      in_blocks ? "sum(p.astype(f64) * s, -1)"
                : random.pick(std::array{"p", "p", "p * s", "argmax(p, 1)", "max(p, 0)"});
  const std::string start = unpacks ? "c = concatenate([b & 15, b >> 4], -1)" : "c = b";
  test.same_as =
      fmt::format("{}; p = sum({}.astype(i32) * {}, -1).astype(i32); {}", start, x, y, ending);
  test.text = random.one_in(3) ? test.same_as
                               : fmt::format("{}; p = vecdot({}, {}); {}", start, x, y, ending);
  return test;
}

Case resampling(Random& random) {
  const std::int64_t height = random.between(2, 6);
  const std::int64_t width = random.pick(std::array{4, 9, 10, 23, 60});
  const std::int64_t count = random.pick(std::array{3, 16, 37, 70});
  const DType type = random.pick(std::array{u8, u8, u8, i8, u16, i16, f32, i32});
  const std::int64_t channels = random.between(1, size_of(type) == 1 ? 6 : 3);
  const int taps = random.pick(std::array{1, 2, 2, 3, 4});
  const bool clamps = random.one_in(2);
  const bool warps = random.one_in(3);
  const std::int64_t least = clamps ? -4 : random.one_in(2) ? -3 : 0;
  Case test{.text = {},
            .inputs = {{"x", random.whole(type, {height, width, channels}, -200, 400),
                        random.pick(std::array{Layout::c, Layout::c, Layout::c, Layout::padded,
                                               Layout::permuted, Layout::reversed})},
                       {"i", random.whole(i32, {3, warps ? count : 1}, 0, height - 1)},
                       {"j", random.whole(random.pick(std::array{i32, i32, i64, i16}),
                                          {warps ? 3 : 1, count}, least,
                                          clamps ? width + 3 : width + 1 - taps)}},
            .output_layout = random.pick(std::array{Layout::c, Layout::c, Layout::fortran})};
  const std::string channel = random.pick(std::array{"", "", "", "[..., -1]", "[..., ::-1]"});
  const bool parts_channels = random.one_in(5);
  // An even sweep, which may start before the row or run the wrong way.
  const std::int64_t span = clamps ? width + 2 : width + 1 - taps - least;
  const std::string sweep = fmt::format("j = (arange({0}){1} * {2} // {0} + {3})[None]; ", count,
                                        random.one_in(5) ? "[::-1]" : "", span, least);
  const bool sweeps = !warps && !random.one_in(4);
  if (sweeps) test.inputs.pop_back();  // The kernel computes `j` itself.
  test.text = test.same_as = sweeps ? sweep + "0" : "0";
  for (const std::int64_t place : random.permutation(2 * static_cast<std::size_t>(taps))) {
    const std::int64_t row = place % 2;
    std::string column = fmt::format("j + {}", place / 2);
    if (clamps) column = fmt::format("clip({}, 0, {})", column, width - 1);
    const std::string own = parts_channels ? fmt::format("[..., {}]", place % channels) : channel;
    test.text +=
        fmt::format(" + x[i + {}, {}]{}.astype(f32) * {}", row, column, own, 3 * place + 1);
    test.same_as +=
        fmt::format(" + take(x.reshape(-1, {}), (i + {}) * {} + ({}) % {}, 0){}.astype(f32) * {}",
                    channels, row, width, column, width, own, 3 * place + 1);
  }
  return test;
}

}  // namespace kiln::test
