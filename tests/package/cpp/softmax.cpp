// A user's code. It is built both as a program and as a shared object.

#include <array>
#include <cmath>
#include <kiln/kiln.hpp>

/// 0 if a softmax ran on the best target and was right, and errors cross the library's boundary.
extern "C" [[gnu::visibility("default")]] int check_softmax() {
  const std::array<float, 2> x = {0, std::log(3.0F)};
  std::array<float, 2> y{};
  const kiln::Kernel softmax = kiln::jit([](const kiln::Expr& row) { return kiln::softmax(row); });
  softmax(kiln::View(x.data(), {2}), kiln::View(y.data(), {2}));
  if (!(std::abs(y[0] - 0.25F) < 1e-6F && std::abs(y[1] - 0.75F) < 1e-6F)) return 1;

#ifdef __x86_64__
  const bool generates_code = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (generates_code && softmax.options().target == kiln::Target::fallback) return 2;
#endif

  try {
    kiln::compile("1 +");
  } catch (const kiln::Error&) {
    return 0;
  }
  return 3;
}
