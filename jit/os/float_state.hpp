#pragma once

#include <cfenv>
#include <cstdint>

namespace kiln::detail {

/// Puts the whole floating-point environment in its default state for a scope. Parsing and constant
/// folding need this much, since the C library also reads the x87 unit's rounding mode.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() noexcept {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

#if defined(__x86_64__) || defined(__aarch64__)

/// The cheap form, for running kernels: it writes the vector unit's control register only if the
/// caller has changed it.
class DefaultFloatControl {
 public:
  DefaultFloatControl() noexcept {
    if (differs()) write(kDefault);
  }
  DefaultFloatControl(const DefaultFloatControl&) = delete;
  DefaultFloatControl& operator=(const DefaultFloatControl&) = delete;
  ~DefaultFloatControl() {
    if (differs()) write(saved_);
  }

 private:
#if defined(__x86_64__)
  using Register = std::uint32_t;
  static constexpr Register kDefault = 0x1f80;
  static constexpr Register kStickyFlags = 0x3f;
  static Register read() {
    Register value = 0;
    asm volatile("stmxcsr %0" : "=m"(value));
    return value;
  }
  static void write(Register value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }
#else
  using Register = std::uint64_t;
  static constexpr Register kDefault = 0;
  static constexpr Register kStickyFlags = 0;
  static Register read() {
    Register value = 0;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) { asm volatile("msr fpcr, %0" : : "r"(value) : "memory"); }
#endif

  [[nodiscard]] bool differs() const { return (saved_ & ~kStickyFlags) != kDefault; }

  Register saved_ = read();
};

#else
using DefaultFloatControl = DefaultFloatEnvironment;
#endif

}  // namespace kiln::detail
