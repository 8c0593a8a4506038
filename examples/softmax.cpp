// A softmax over each row, traced from a lambda and parsed from text.

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <vector>

int main() try {
  constexpr std::size_t kRows = 4;
  constexpr std::size_t kColumns = 100;
  std::vector<float> scores(kRows * kColumns);
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = std::sin(static_cast<float>(i));

  const kiln::Kernel traced = kiln::jit([](kiln::Expr x, kiln::Expr scale) {
    const kiln::Expr scaled = x * scale;
    const kiln::Expr e = kiln::exp(scaled - kiln::max(scaled, -1, /*keepdims=*/true));
    return e / kiln::sum(e, -1, /*keepdims=*/true);
  });
  const kiln::Kernel parsed = kiln::compile("softmax(x * scale)");

  for (const kiln::Kernel& kernel : {traced, parsed}) {
    std::vector<float> shares(scores.size());
    // The inputs, then the outputs. The first call with these types and shapes compiles.
    kernel(kiln::View(scores.data(), {kRows, kColumns}), 0.5,
           kiln::View(shares.data(), {kRows, kColumns}));

    double total = 0;
    for (std::size_t i = 0; i < kColumns; ++i) total += std::exp(scores[i] * 0.5);
    const double expected = std::exp(scores[0] * 0.5) / total;
    std::printf("the first share is %.7f, and should be %.7f\n", shares[0], expected);
    if (!(std::abs(shares[0] - expected) < 1e-7)) return 1;
  }
} catch (const kiln::Error& error) {
  std::fprintf(stderr, "kiln: %s\n", error.what());
  return 1;
}
