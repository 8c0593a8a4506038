#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Views);

TEST_P(Views, OfInputsAndOfExpressions) {
  for (const Layout layout : {Layout::c, Layout::fortran, Layout::reversed}) {
    const std::vector<Input> inputs = {{"x", random_.whole(f32, {12, 40}, -99, 99), layout}};
    for (const char* text : {
             "x[3], x[:, -1], x[-1, 2], x[5:5], x[:, :1000], x[-100:2], x[9:2:-3], x[100::-5]",
             "x[2:-1:3, ::-2] + 1",
             "x[..., None] * x[0, :3], x[None, 1, ..., None]",
             "(x + 1).T, x.T.T, x[::2][::-1, 3:][1:, ::3].T",
             "transpose(x.reshape(3, 4, 40), (2, 0, 1))",
             "(x.T * 2).reshape(-1), x.reshape(15, 32), x.T.reshape(12, 40) + x",
             "x.reshape(1, 12, 1, 40), x.reshape(-1).reshape(12, 40), x[:0].reshape(5, 0)",
             "flip(x, 1) - x, flip(x)",
             "broadcast_to(x[0], (3, 40)), broadcast_to(2, (3, 2))",
             "sum(broadcast_to(x, (7, 12, 40)), 0)",
             "t = x * x; t[1:] - t[:-1]",
             "a = x[1:] - x[:-1]; b = a[1:] - a[:-1]; c = b[2:] - b[:-2]; c[3:] + c[:-3]",
             "concatenate([x[:, 7:], -x[:, :7]], axis=1)",
             "concatenate([x, x[:2] * 2, x[:0], x[5:6] > 0])",
             "sum(concatenate([x, x[:, :3]], 1), 1), concatenate([x, x], 1)[:, 77:3:-3]",
             "stack([x[:, ::2], x[:, 1::2]], axis=-1).reshape(12, 40)",
             "stack([sum(x, 0), max(x, 0), x[0]]), stack([x[0, 0], 1, 2.5])",
             "where(arange(40) <= arange(12)[:, None], x, -inf), x / x.shape[1]",
             "max(x.reshape(6, 2, 20, 2), (1, 3))",
             "d = sum((x[:, None] - x[:7]) ** 2, -1); argmin(d, 1), min(d, 1)",
         }) {
      check_in_family({text, inputs});
    }
  }
}

TEST_P(Views, RangesTakeAStartAndAStep) {
  check({.text = "arange(2, 11, 3), arange(5, 0, -2), arange(3, 3), arange(-4), arange(-2, 2)",
         .same_as = "arange(3) * 3 + 2, 5 - arange(3) * 2, arange(0), arange(0), arange(4) - 2"});
}

TEST_P(Views, LookUpsWithEveryTypeOfIndex) {
  for (const DType type : {i8, i16, i32, i64, u8, u16, u32, u64}) {
    const std::vector<Input> inputs = {{"x", random_.whole(f32, {12, 40}, -99, 99)},
                                       {"q", random_.whole(u8, {12}, 0, 256), Layout::step2},
                                       {"i", random_.whole(type, {5, 7}, -12, 12)},
                                       {"j", random_.whole(type, {12, 3}, -40, 40)},
                                       {"k", filled(type, {}, 4)}};
    for (const char* text :
         {"x[i] * 2, q[i]", "take(x, j, axis=1), take(x, j), take(x, k, 1), x[k]",
          "take_along_axis(x, j, 1), take_along_axis(x, i[:, :1], 0)",
          "sum(x * x, 1)[i], sum(x[i], (0, 2)), x[i[i[0] % 5]]"}) {
      check_in_family({text, inputs});
    }
  }
}

TEST_P(Views, RowsShareTheColumnsThatTheyLookUp) {
  for (const DType type : {u8, i16, f16, f32, f64}) {
    for (const DType index : {i16, i32, i64}) {
      check_in_family({.text = "take(x, i, 1) + take(x, j, 1)",
                       .inputs = {{"x", random_.whole(type, {11, 300}, 0, 120)},
                                  {"i", random_.whole(index, {77}, -300, 300)},
                                  {"j", random_.whole(index, {77}, -300, 300)}}});
    }
  }
  EXPECT_THAT(dump("take(x, i, 1)", {View(u8, {11, 300}), View(i64, {77})}),
              HasSubstr("in 11, 4 at once"));
}

TEST_P(Views, LookUpsAlongAnAxisOfOne) {
  const std::vector<Input> inputs = {{"x", random_.whole(f32, {7, 30}, -99, 99)},
                                     {"i", random_.whole(i32, {1}, -1, 1)}};
  check({"take(argmin(x, 1, True), i, 1)", inputs});
  check({"y = x[:1] * 2; y, take(y, i, 0)", inputs});
}

TEST_P(Views, APlainNumberIndexesAtEachCall) {
  check({.text = "x[n], x[n - 1, ::2], take(x, 7, 1)",
         .inputs = {{"x", random_.whole(f32, {12, 40}, -99, 99)}, {"n", number(-3)}},
         .same_as = "x[-3], x[-4, ::2], x[:, 7]"});
}

TEST_P(Views, AnIndexOutOfRangeFailsTheCallAndIsNotRead) {
  const std::vector<std::pair<DType, Real>> bad = {
      {i8, 12}, {i32, -13}, {i64, 0x1p40L}, {i64, 0x1p32L}, {u32, 0x1p32L - 1}, {u64, 0x1p64L - 1}};
  for (const char* text : {"x[i]", "take(x[:, 0], i)", "sum(take_along_axis(x, i[:, None], 0))"}) {
    const Kernel kernel = compiled(text);
    for (const auto& [type, index] : is_slow() ? std::span(bad).last(1) : bad) {
      Tensor indices = filled(type, {37}, 1);
      indices.values.begin()[random_.between(0, 37)] = index;
      EXPECT_THAT([&] { run(kernel, {{"x", filled(f32, {12, 40}, 1)}, {"i", indices}}); },
                  throws(Error::Kind::index))
          << text << " with " << index;
    }
  }
}

TEST_P(Views, PiecesOfModels) {
  const std::vector<Input> inputs = {{"q", random_.uniform(f32, {4, 64}, -1, 1)},
                                     {"k", random_.uniform(f16, {4, 131, 64}, -1, 1)},
                                     {"labels", random_.whole(i32, {4}, 0, 64)},
                                     {"packed", random_.whole(u8, {4, 16}, 0, 256)}};
  for (const char* text : {
           "p = softmax(sum(q[:, None] * k, -1) * 0.125); sum(p[..., None] * k, axis=1)",
           "-mean(take_along_axis(log_softmax(q), labels[:, None], axis=1))",
           "(concatenate([packed & 15, packed >> 4], axis=-1).astype(f32) - 8) * q[:, :1]",
           "a = q[:, :32]; b = q[:, 32:]; concatenate([a * 0.6 - b * 0.8, a * 0.8 + b * 0.6], -1)",
       }) {
    check({text, inputs, 64, 1});
  }
}

TEST_P(Views, ReshapeOnEitherSideOfADynamicAxis) {
  const Tensor x = random_.whole(f32, {3, 2, 5, 2, 3}, -9, 9);
  const std::vector<Input> inputs = {{"x", x, Layout::c, {-1, -1, 0, -1, -1}}};
  check({"x.reshape(2, 3, x.shape[2], 3, 2), (x + 1).reshape(6, x.shape[2], 6)", inputs});
  check({.text = "grad(x[::2] ** 2, x)",
         .inputs = inputs,
         .same_as = "x * (arange(3) != 1)[:, None, None, None, None] * 2"});
}

}  // namespace
}  // namespace kiln::test
