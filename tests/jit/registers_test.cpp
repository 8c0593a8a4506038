#include <array>
#include <cfenv>

#include "jit/compile/driver.hpp"
#include "jit/run/arena.hpp"
#include "jit/run/binding.hpp"
#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

KILN_TEST_ON_EVERY_TARGET(Registers);

#if defined(__x86_64__)
constexpr std::uint64_t kFlushToZero = 0x8040;  // Of results, and of operands.
std::uint64_t float_control() { return __builtin_ia32_stmxcsr() & ~0x3fU; }
void set_float_control(std::uint64_t bits) { __builtin_ia32_ldmxcsr(bits); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushToZero = 1U << 24U;
std::uint64_t float_control() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void set_float_control(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
constexpr std::uint64_t kFlushToZero = 0;
std::uint64_t float_control() { return 0; }
void set_float_control(std::uint64_t /*bits*/) {}
#endif

TEST_P(Registers, TheCallersFloatingPointModeChangesNothingAndIsKept) {
  constexpr std::int64_t kLength = 200'000;
  const std::vector<float> x = random_floats(kLength);
  // Rounding and subnormals matter to the parser, to folding, to the host's arithmetic and to code.
  const auto run = [&] {
    const Kernel tiny = kernel("exp(x) * (1e-40 / 3) + x * (s * 1e-39) * 0.7", 3);
    std::vector<float> y(2 * kLength);
    const std::array<Argument, 3> arguments = {View(x.data(), {kLength}), 0.3,
                                               View(&y[kLength], {kLength})};
    tiny(arguments[0], arguments[1], View(y.data(), {kLength}));
    const Prepared prepared = tiny.prepare(arguments);
    std::vector<std::byte> workspace(prepared.workspace_bytes());
    EXPECT_EQ(prepared.run(arguments, workspace), Status::ok);
    EXPECT_THROW(tiny(arguments[0]), Error);
    return y;
  };

  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_UPWARD);
  set_float_control(float_control() | kFlushToZero);
  const std::uint64_t control = float_control();
  const std::vector<float> y = run();
  EXPECT_EQ(float_control(), control);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetenv(&original);

  const std::vector<float> want = run();
  EXPECT_NE(want[0], 0);
  EXPECT_TRUE(y == want);
}

#ifdef __x86_64__

/// Calls `function(arguments[0], … arguments[5])` with a known value in each register that the ABI
/// says a callee must keep, and returns 0 if they all still have it.
extern "C" std::uint64_t call_with_marked_registers(const void* function,
                                                    const std::uintptr_t* arguments);
asm(R"(
  .pushsection .text
call_with_marked_registers:
  .irp register, rbx, rbp, r12, r13, r14, r15
  push %\register
  mov $0x5a5a5a5a, %\register
  .endr
  sub $8, %rsp
  mov %rdi, %rax
  mov %rsi, %r10
  mov (%r10), %rdi
  mov 8(%r10), %rsi
  mov 16(%r10), %rdx
  mov 24(%r10), %rcx
  mov 32(%r10), %r8
  mov 40(%r10), %r9
  call *%rax
  add $8, %rsp
  xor %eax, %eax
  .irp register, r15, r14, r13, r12, rbp, rbx
  xor $0x5a5a5a5a, %\register
  or %\register, %rax
  pop %\register
  .endr
  ret
  .popsection
)");

/// So thin that it saves no register itself, which would hide a fault.
int run_stage(const ir::Executable* executable, std::size_t stage, const std::int64_t* arguments,
              std::int64_t first, std::int64_t end, std::byte* scratch) {
  return executable->run(stage, arguments, first, end, scratch);
}

TEST_P(Registers, ThoseThatACalleeMustKeepAreKept) {
  constexpr int kInputs = 24;  // More pointers than there are registers.
  std::string text = "x0";
  for (int input = 1; input < kInputs; ++input) text += " + x" + std::to_string(input);
  const ir::text::Source source = ir::text::parse(text);
  const detail::KernelState state = {-1 - static_cast<int>(GetParam()),
                                     {.target = GetParam(), .threads = 1},
                                     source.inputs,
                                     source};
  const std::vector<float> x(5 * 64, 1);
  std::vector<float> y(5 * 50);
  std::vector<Argument> arguments(kInputs, View(x.data(), {5, 50}, {64, 1}));
  arguments.emplace_back(View(y.data(), {5, 50}));

  const auto code = detail::code_for(state, arguments);
  detail::cache::forget(state.id);
  std::array<detail::Arena, 2> arenas;
  detail::Binding binding(*code, arguments, arenas[0].reserve(detail::Binding::bytes_for(*code)));
  ASSERT_EQ(binding.bind(), Status::ok);
  std::byte* memory = arenas[1].reserve(binding.needs().bytes(1));
  binding.attach(memory, detail::kNeverStop);
  const auto word = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  for (std::size_t stage = 0; stage < code->launch.stages.size(); ++stage) {
    const std::array<std::uintptr_t, 6> words = {
        word(code->executable.get()),
        stage,
        word(binding.stage_arguments()),
        0,
        static_cast<std::uintptr_t>(binding.value(code->launch.stages[stage].tasks)),
        word(memory) + binding.needs().workspace_bytes + code->frame_bytes};
    EXPECT_EQ(call_with_marked_registers(reinterpret_cast<const void*>(run_stage), words.data()),
              0U);
  }
  EXPECT_EQ(y, std::vector<float>(y.size(), kInputs));
}

#endif

}  // namespace
}  // namespace kiln::jit_test
