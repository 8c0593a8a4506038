#include "tests/support/spellings.hpp"

#include <array>

namespace kiln::test {

std::span<const Spelling> spellings() {
  using enum Spelling::Takes;
  // clang-format off
  static constexpr auto kSpellings = std::to_array<Spelling>({
      {wide,   "{0} @ swapaxes({1}, -1, -2)", "sum({0}[..., None, :] * {1}[..., None, :, :], -1)"},
      {wide,   "{0} @ swapaxes({1}, -1, -2)", "sum({0}[..., None, :] * {1}[..., None, :, :], -1)"},
      {wide,   "swapaxes({0}, -1, -2) @ {1}", "sum({0}[..., None] * {1}[..., None, :], -3)"},
      {wide,   "einsum('...ij,...ij->...j', {0}, {1})", "sum({0} * {1}, -2)"},
      {wide,   "einsum('...k,jk->...j', {0}, (arange(9)[:, None] * arange({0}.shape[-1]) % 5).astype({4}))",
               "sum({0}[..., None, :] * (arange(9)[:, None] * arange({0}.shape[-1]) % 5).astype({4}), -1)"},
      {narrow, "{0} @ swapaxes({1}, -1, -2)",
               "sum({0}.astype(i32)[..., None, :] * {1}[..., None, :, :], -1).astype(i32)"},
      {narrow, "swapaxes({0}, -1, -2) @ {1}",
               "sum({0}.astype(i32)[..., None] * {1}[..., None, :], -3).astype(i32)"},
      {anything, "sum(abs({0}[..., None, :] - {1}[..., None, :, :]), -1)",
                 "sum(abs({0}[..., None, :] - {1}[..., None, :, :]), -1)"},

      {finite_floats, "real(complex({0}, {1}) * complex({1}, 2))", "{0} * {1} - {1} * 2"},
      {finite_floats, "imag(cumsum(complex({0}, {1}) * (2 - 1j), {2}))", "cumsum(2 * {1} - {0}, {2})"},
      {finite_floats, "imag(sum(complex({0}, {1}) ** 2, {2}))", "sum(2 * {0} * {1}, {2})"},
      {finite_floats, "real(complex({0}, 1) @ swapaxes(conj(complex({1}, {1})), -1, -2))",
                      "sum(({0} + 1)[..., None, :] * {1}[..., None, :, :], -1)"},

      {finite_floats, "grad(cumsum({0}, {2}), {0}, {1})",
                      "flip(cumsum(flip({1}, {2}), {2}), {2})"},
      {finite_floats, "grad(roll({0}, {3} - 1, {2}) * {0}, {0})", "roll({0}, {3} - 1, {2}) + roll({0}, 1, {2})"},
      {finite_floats, "grad(take({0}, arange(23) * 5 % {3}, {2}) ** 2, {0})",
                      "scatter_add(0 * {0}, arange(23) * 5 % {3}, 2 * take({0}, arange(23) * 5 % {3}, {2}), {2})"},
      {finite_floats, "grad(scatter({0}, arange(4) * 3 % {3}, 7, {2}), {0}, {1})",
                      "scatter({1}, arange(4) * 3 % {3}, 0, {2})"},
      {finite_floats, "grad({0} @ swapaxes({0}, -1, -2), {0})", "2 * sum({0}, -2, True) + 0 * {0}"},
      {finite_floats, "grad(sliding_window_view({0}, {3}, {2}) ** 2, {0})", "2 * {0}"},
      {finite_floats, "grad(sum(sort({0}, {2}) ** 2), {0})", "2 * {0}"},
      {finite_floats, "searchsorted(arange(9) * 2 - 6, {0})", "sum({0}[..., None] > arange(9) * 2 - 6, -1)"},

      {anything, "{0} + random_bits(5, {0}.shape, u8) % 7", "{0} + philox_bytes(5, {0}.shape) % 7"},
      {anything, "where(random_uniform(9, {0}.shape) < 0.5, {0}, {1})",
                 "where(philox_bytes(9, {0}.shape) < 128, {0}, {1})"},

      {anything, "tile({0}, 2)", "concatenate([{0}, {0}], -1)"},
      {anything, "diff({0} * 1, 1, -1)", "{0}[..., 1:] * 1 - {0}[..., :-1]"},
      {anything, "tril({0}[None], 1)[0]",
                 "where(arange({0}.shape[-1]) <= arange({0}[None].shape[-2])[:, None] + 1, {0}[None], 0).astype({4})[0]"},
      {anything, "count_nonzero({0}, {2})", "sum({0} != 0, {2})"},
      {wide,     "nansum({0}, {2})", "sum(where({0} == {0}, {0}, 0), {2})"},
      {anything, "fmax({0}, {1})", "where(({0} >= {1}) | ({1} != {1}), {0}, {1})"},
      {narrow,   "bitwise_count({0}.astype(u8))",
                 "sum({0}.astype(u8)[..., None] >> arange(8).astype(u8) & 1, -1).astype(u8)"},
      {anything, "stack([{0}, {0} * 3], -1).astype(u8).view(u16)[..., 0]",
                 "({0} * 1).astype(u8) + ({0} * 3).astype(u8).astype(u16) * 256"},
  });
  // clang-format on
  return kSpellings;
}

}  // namespace kiln::test
