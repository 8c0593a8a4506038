#include <kiln/kiln.hpp>
#include <thread>

#include "tests/kernels/common.hpp"

namespace kiln::test {
namespace {

std::string graph_of(const Kernel& kernel) {
  const std::array<Argument, 3> inputs = {View(f32, {4, 6}), View(i32, {4, 6}), 0.5};
  return kernel.dump(inputs, Level::graph, Target::fallback);
}

template <class Function>
void expect_same_graph(const std::string& text, const Function& function) {
  const Kernel traced = jit({"x", "i", "s"}, [&](std::span<const Expr> inputs) {
    return std::vector<Expr>{function(inputs[0], inputs[1], inputs[2])};
  });
  EXPECT_EQ(graph_of(traced), graph_of(compile("t = x, i, s; " + text))) << text;
}

// C++ evaluates operands in any order, so no operation here has two that build nodes.
#define EXPECT_TRACES_AS(text, ...)                                            \
  expect_same_graph(text, []([[maybe_unused]] Expr x, [[maybe_unused]] Expr i, \
                             [[maybe_unused]] Expr s) { return __VA_ARGS__; })
#define EXPECT_SPELLED_ALIKE(...) EXPECT_TRACES_AS(#__VA_ARGS__, __VA_ARGS__)

TEST(Tracing, BuildsTheSameGraphAsText) {
  EXPECT_SPELLED_ALIKE(-gelu(2 - x * (1 - s)) / 3 + i >= 0.5);
  EXPECT_SPELLED_ALIKE(((~(i << 2) >> 1 & 7) ^ i) % 5 | 8);
  EXPECT_SPELLED_ALIKE(where(x != i, x, 1));
  EXPECT_SPELLED_ALIKE(fma(x, x, s));
  EXPECT_SPELLED_ALIKE(elu(leaky_relu(clip(power(x, 3), 0, s))));
  EXPECT_SPELLED_ALIKE(logsumexp(rms_norm(layer_norm(log_softmax(softmax(x), 0))), 1));
  EXPECT_SPELLED_ALIKE(grad(take_along_axis(flip(x), i), x));
  EXPECT_SPELLED_ALIKE(var(take(transpose(x), i, 1)[i][2]));
  EXPECT_SPELLED_ALIKE(sliding_window_view(pad(roll(tile(x, 2), 1), 2, "reflect"), 3, 1));
  EXPECT_SPELLED_ALIKE(take(diagonal(tril(matmul(x, transpose(x)))), i, 0, "wrap"));
  EXPECT_SPELLED_ALIKE(bitwise_count(diff(repeat(ravel(i), 2)).view(u8)));
  EXPECT_TRACES_AS("pad(x, ((1, 2), (0, 3)), constant_values=s)",
                   pad(x, {{1, 2}, {0, 3}}, "constant", s));
  EXPECT_TRACES_AS("einsum('ij,kj', x, i)[:, i, None]",
                   einsum("ij,kj", {x, i})[{Slice{}, i, none}]);
  EXPECT_TRACES_AS("tensordot(x, eye(6), (1, 0))", tensordot(x, eye(6), {1, 0}));
  EXPECT_TRACES_AS("sum(x, (0, 1), True)", sum(x, {0, 1}, true));
  EXPECT_TRACES_AS("std(x, None, ddof=1)", stddev(x, none, false, 1));
  EXPECT_TRACES_AS("bitcast(x.astype(f16), u16) // 3",
                   floor_divide(bitcast(x.astype(f16), u16), 3));
  EXPECT_TRACES_AS("x[1:-1, None, ..., ::2]", x[{Slice{1, -1}, none, ellipsis, Slice{.step = 2}}]);
  EXPECT_TRACES_AS("stack([concatenate([x, i], 1)]).reshape(-1, 4)",
                   reshape(stack({concatenate({x, i}, 1)}), {-1, x.shape(0)}));
  EXPECT_TRACES_AS("broadcast_to(arange(6), x.shape)",
                   broadcast_to(arange(x.shape(-1)), x.shape()));
  EXPECT_TRACES_AS("x.max(axis=0)",
                   call("max", std::array<Arg, 1>{x}, std::array{Keyword{"axis", 0}}));
}

TEST(Tracing, AFunctionSeesTypesAndShapes) {
  const Kernel kernel = jit([](const Expr& x, const Expr& s) {
    EXPECT_EQ(x.dtype(), bf16);
    EXPECT_EQ(x.rank(), 2U);
    EXPECT_EQ(x.shape(0).as_integer(), 4);
    EXPECT_EQ(x.shape(1).as_integer(), std::nullopt);
    EXPECT_EQ(s.dtype(), i32);
    EXPECT_EQ(s.rank(), 0U);
    return x * s;
  });
  EXPECT_EQ(kernel.results(std::array<Argument, 2>{View(bf16, {4, 6}).dynamic(1), 3})[0].type(),
            bf16);
}

TEST(Tracing, AnExpressionOutsideItsTraceIsAnError) {
  const std::array<Argument, 1> inputs = {View(f32, {4})};
  Expr kept;
  const Kernel keeper = jit([&](const Expr& x) {
    EXPECT_THAT([&] { return x + kept; }, ThrowsMessage<Error>(HasSubstr("never assigned")));
    kept = x;
    std::thread([&] { EXPECT_THROW(x + 1, Error); }).join();
    const Kernel inner = jit([&](const Expr& y) { return x + y; });
    EXPECT_THAT([&] { return inner.results(inputs); },
                ThrowsMessage<Error>(HasSubstr("another trace")));
    return x + 1;
  });
  EXPECT_EQ(keeper.results(inputs).size(), 1U);
  EXPECT_THAT([&] { return kept + 1; }, ThrowsMessage<Error>(HasSubstr("only inside")));
  EXPECT_THAT([&] { return jit([&](const Expr&) { return kept; }).results(inputs); },
              ThrowsMessage<Error>(HasSubstr("another trace")));
}

}  // namespace
}  // namespace kiln::test
