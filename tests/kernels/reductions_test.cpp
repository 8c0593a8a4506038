#include <fmt/core.h>

#include "tests/kernels/common.hpp"
#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET_AND_CUDA(Reductions);

/// Every set of axes but the empty one.
std::vector<std::string> axis_sets(std::size_t rank) {
  std::vector<std::string> sets;
  for (unsigned bits = 1; bits < 1U << rank; ++bits) {
    Ints axes;
    for (unsigned axis = 0; axis < rank; ++axis) {
      if ((bits >> axis & 1U) != 0) axes.push_back(axis);
    }
    sets.push_back(to_string(axes));
  }
  return sets;
}

TEST_P(Reductions, EveryLengthStaysBetweenItsGuardPages) {
  for (std::int64_t length = 1; length <= 130; ++length) {
    const std::vector<Input> inputs = {{"x", random_.whole(f32, {length}, -20, 20)},
                                       {"rows", random_.whole(f32, {5, length}, -9, 9)}};
    check_in_family({"sum(x), max(x - 30), min(x + 30), argmax(x), argmin(x)", inputs});
    check_in_family({"sum(rows, 0), sum(rows + 1, 1), argmin(rows, 1)", inputs});
    check_in_family({"softmax(rows)", inputs, 16});
  }
}

TEST_P(Reductions, OverEverySetOfAxesInEveryLayout) {
  for (const Ints& shape : {Ints{33, 70}, {200, 3}, {3, 200}, {5, 1, 19}, {3, 4, 5, 17}}) {
    const Tensor x = random_.whole(f32, shape, -9, 9);
    for (const Layout layout : kLayouts) {
      for (const std::string& axes : axis_sets(shape.size())) {
        check_in_family({fmt::format("sum(x + 1, {0}), max(x, axis={0}, keepdims=True)", axes),
                         {{"x", x, layout}}});
      }
      check_in_family({"argmax(x, 0), argmin(x, -1), argmax(x)", {{"x", x, layout}}});
    }
  }
}

TEST_P(Reductions, OfEveryType) {
  for (const DType type : kTypes) {
    const std::vector<Input> inputs = {{"x", random_.whole(type, {37, 45}, -2, 3)},
                                       {"edges", edge_values(type)}};
    for (const char* axis : {"0", "1", "None"}) {
      check_in_family(
          {fmt::format("sum(x, {0}), max(x, {0}), min(x, {0}), argmax(x, {0}), "
                       "any(x > 1, {0}), all(x, {0}), prod(x[:5, :4] + x[5:10, :4], {0})",
                       axis),
           inputs});
      check_in_family(
          {fmt::format("x.mean({0}), x.var({0}), std(x, {0}, ddof=1), logsumexp(x, {0})", axis),
           inputs, 32, 1});
    }
    check_in_family({"max(edges), min(edges[1:]), argmax(edges[1:]), argmin(edges)", inputs});
    if (!is_float(type)) check_in_family({"sum(edges), prod(edges | (edges == 0))", inputs});
  }
}

TEST_P(Reductions, OverNothingOrOneElement) {
  const std::vector<Input> inputs = {{"x", filled(f32, {0, 7}, 0)},
                                     {"one", random_.whole(i64, {1, 19}, 0, 99)}};
  check(
      {"sum(x, 0), prod(x, 0), mean(x, 0), any(x, 0), all(x, 0), logsumexp(x, 0), max(x, 1), "
       "softmax(x)",
       inputs});
  check({"sum(one, 0), argmax(one, 0), softmax(one, 0), var(one, 0), sum(one, ())", inputs});
}

TEST_P(Reductions, NormalisationsOnAnyAxis) {
  for (const Ints& shape : {Ints{1}, {130, 3}, {70, 10}, {9, 128}, {2, 5003}, {2, 21, 3, 19}}) {
    const Tensor x = random_.uniform(f32, shape, -4, 4);
    for (const Layout layout : {Layout::c, Layout::fortran, Layout::step2}) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::vector<Input> inputs = {{"x", x, layout}};
        check_in_family({fmt::format("softmax(x, {})", axis), inputs, 32});
        check_in_family(
            {fmt::format("log_softmax(x, {0}), rms_norm(x, {0})", axis), inputs, 32, 1});
      }
    }
  }
}

TEST_P(Reductions, FuseWithWhatComesBeforeAndAfter) {
  for (const DType type : kFloatTypes) {
    const std::vector<Input> inputs = {
        {"x", random_.uniform(type, {13, 170}, 1, 5)},
        {"y", random_.uniform(type, {13, 170}, 0, 1), Layout::fortran},
        {"w", random_.uniform(type, {170}, 0, 1)}};
    for (const char* text : {
             "e = exp(x - max(x, -1, True)); e, sum(e, -1)",
             "h = x + y; h, layer_norm(h) * w + w",
             "layer_norm(x, 0, eps=1e-3), softmax(x, (0, 1))",
             "sum(x * w, -1) / sqrt(sum(x * x, -1) * sum(w * w))",
             "r = x / sum(x, 1, True); r / sum(r, 0, True)",
             "sum(x, 0), sum(x, 1), x / sum(x)",
             "max(mean(x, 1)) - min(y)",
             "g = y * w; g - mean(g, -1, True) - x * mean(g * x, -1, True), sum(y * x, 0)",
         }) {
      check_in_family({text, inputs, 64, 1});
    }
  }
}

TEST_P(Reductions, LongSumsStayAccurateWithTheSameBitsOnAnyThreads) {
  const std::int64_t count = emulator().empty() ? 300'000 : 30'000;
  const Tensor x = random_.uniform(f32, {count}, 0, 1);
  check({"sum(x), sum(x.reshape(-1, 4), 0), sum(x.reshape(3, -1), 1), sum(x.reshape(-1, 75), 0)",
         {{"x", x}},
         16});
  check({"argmax(x), argmin(x.reshape(-1, 3), 0), max(x.reshape(-1, 100), 0)", {{"x", x}}});
  check({"x / sum(x)", {{"x", x}}, 17});
}

/// Each small term is lost when it is added to a 1, so this finds the longest chain of additions.
Tensor ones_then_crumbs(DType type, const Ints& shape, std::size_t ones) {
  Tensor x = cast(filled(f64, shape, ulp(1.5, type) * 0.49L), type);
  std::fill_n(x.values.begin(), std::min(ones, x.values.size()), 1);
  return x;
}

TEST_P(Reductions, SumsKeepTheirBoundOnTheWorstInputs) {
  struct Sum {
    const char* text;
    Ints shape;
    Layout layout = Layout::c;
    Ints symbols = {};
  };
  const std::int64_t many = emulator().empty() ? 140'000 : 9000;
  for (const auto& [text, shape, layout, symbols] : std::vector<Sum>{
           {"sum(x)", {2048}},
           {"sum(x)", {1000}},
           {"sum(x)", {many}},
           {"sum(x)", {5000}, Layout::c, {0}},
           {"sum(x, 1)", {1, 2047}, Layout::c, {0, 1}},
           {"sum(x * abs(sign(x)))", {3000}},
           {"sum(sqrt(x * x))", {3000}},
           {"sum(x, 0)", {31, 9}},
           {"sum(x, 0)", {500, 9}, Layout::c, {0, -1}},
           {"sum(x, 0)", {many / 66, 66}},
           {"sum(x, (0, 2))", {31, 3, 250}},
           {"sum(x, (0, 1, 2))", {15, 15, 15, 3}, Layout::padded},
           {"sum(x[:, :3, :3, :3, :3, :3])", {4, 4, 4, 4, 4, 4}},
           {"sum(concatenate([x, x[900:], x[800:], x[700:], x[600:], x[500:]]))", {1024}},
       }) {
    for (const DType type : {f32, f64}) {
      for (const std::size_t ones : {1, 9, 31, 63, 255}) {
        check_in_family({text, {{"x", ones_then_crumbs(type, shape, ones), layout, symbols}}, 16});
      }
    }
  }
}

}  // namespace
}  // namespace kiln::test
