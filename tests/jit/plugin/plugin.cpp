#include <kiln/kiln.hpp>
#include <vector>

/// Sums a million ones on three threads.
extern "C" KILN_API float kiln_plugin_sum() {
  static const kiln::Kernel kernel = kiln::compile("sum(exp(x))", {.threads = 3});
  const std::vector<float> x(1'000'000);
  float sum = 0;
  kernel(kiln::View(x.data(), {x.size()}), kiln::View(&sum, {}));
  return sum;
}
