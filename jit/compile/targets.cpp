#include "jit/compile/targets.hpp"

#include "backends/llvm/llvm.hpp"
#include "fallback/fallback.hpp"
#include "ir/error.hpp"
#include "jit/os/locks.hpp"
#ifdef KILN_HAS_X86
#include "backends/x86/x86.hpp"
#endif

namespace kiln::detail {
namespace {

constexpr const char* kNoX86 = "this build of kiln is not for x86-64";

#ifdef KILN_HAS_X86
bool is_x86(Target target) { return target == Target::avx2 || target == Target::avx512; }
x86::Isa isa_of(Target target) {
  return target == Target::avx512 ? x86::Isa::avx512 : x86::Isa::avx2;
}
#endif

}  // namespace

std::string_view obstacle_to(Target target) {
  if (target == Target::fallback) return {};
  const auto lock = hold(target == Target::llvm ? Lock::llvm : Lock::setup);
#ifdef KILN_HAS_X86
  if (is_x86(target)) return x86::why_unusable(isa_of(target));
#endif
  return target == Target::llvm ? llvm_target::why_unusable() : kNoX86;
}

ir::Machine machine_of(Target target) {
  if (target == Target::fallback) return fallback::machine();
  const auto lock = hold(target == Target::llvm ? Lock::llvm : Lock::setup);
#ifdef KILN_HAS_X86
  if (is_x86(target)) return x86::machine(isa_of(target));
#endif
  if (target != Target::llvm) throw Error(Error::Kind::target, kNoX86);
  return llvm_target::machine();
}

std::unique_ptr<ir::Executable> generate(Target target, std::span<const ir::Program> programs,
                                         [[maybe_unused]] std::string_view perf_name) {
#ifdef KILN_HAS_X86
  if (is_x86(target)) return x86::compile(isa_of(target), programs, perf_name);
#endif
  if (target == Target::fallback) return fallback::compile(programs);
  const auto lock = hold(Lock::llvm);
  return llvm_target::compile(programs);
}

std::string listing(Target target, std::span<const ir::Program> programs) {
#ifdef KILN_HAS_X86
  if (is_x86(target)) return x86::assembly(isa_of(target), programs);
#endif
  ir::ensure(target == Target::llvm, "a listing was asked of a target that has none");
  const auto lock = hold(Lock::llvm);
  return llvm_target::ir_text(programs);
}

}  // namespace kiln::detail
