#include "backends/llvm/module.hpp"

#include <gnu/lib-names.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "backends/llvm/translate.hpp"
#include "backends/llvm/writer.hpp"

namespace kiln::llvm_target {
namespace {

/// Programs come vectorised, unrolled and hoisted, so the optimiser has only to tidy them.
constexpr const char* kPasses =
    "lower-expect,sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";

std::string take(char* message) {
  const Owned<char*, LLVMDisposeMessage> owned(message);
  return message != nullptr ? message : "";
}

void check(LLVMErrorRef error) {
  if (error == nullptr) return;
  const Owned<char*, LLVMDisposeErrorMessage> message(LLVMGetErrorMessage(error));
  throw std::runtime_error(message.get());
}

/// For the functions that return true, and a message, when they fail.
template <class Call>
void check_message(Call call) {
  char* message = nullptr;
  const bool failed = call(&message) != 0;
  const std::string text = take(message);
  if (failed) throw std::runtime_error(text);
}

struct Host {
  Host() {
    if (LLVMInitializeNativeTarget() != 0 || LLVMInitializeNativeAsmPrinter() != 0) {
      throw std::runtime_error("LLVM has no code generator for this CPU");
    }
    check_message(
        [&](char** message) { return LLVMGetTargetFromTriple(triple.c_str(), &target, message); });
  }

  [[nodiscard]] bool has(const std::string& feature) const {
    return (features + ',').find('+' + feature + ',') != std::string::npos;
  }

  std::string triple = take(LLVMGetDefaultTargetTriple());
  std::string cpu = take(LLVMGetHostCPUName());
  std::string features = take(LLVMGetHostCPUFeatures());
  LLVMTargetRef target = nullptr;
};

const Host& host() {
  static const Host instance;
  return instance;
}

std::string name_of_stage(std::size_t stage) { return "stage" + std::to_string(stage); }

/// The optimised IR of one kernel. It shares nothing with another, so threads need no lock.
class Unit {
 public:
  explicit Unit(std::span<const ir::Program> programs) {
    LLVMSetTarget(module_.get(), host().triple.c_str());
    const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(
        LLVMCreateTargetDataLayout(machine_.get()));
    LLVMSetModuleDataLayout(module_.get(), layout.get());
    for (std::size_t stage = 0; stage < programs.size(); ++stage) {
      translate(programs[stage], module_.get(), name_of_stage(stage).c_str());
    }
    // LLVM ends the process on invalid IR, so it must be caught here.
    check_message([&](char** message) {
      return LLVMVerifyModule(module_.get(), LLVMReturnStatusAction, message);
    });
    const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
        LLVMCreatePassBuilderOptions());
    check(LLVMRunPasses(module_.get(), kPasses, machine_.get(), options.get()));
  }

  [[nodiscard]] std::string text() const { return take(LLVMPrintModuleToString(module_.get())); }

  [[nodiscard]] Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> object() const {
    LLVMMemoryBufferRef buffer = nullptr;
    check_message([&](char** message) {
      return LLVMTargetMachineEmitToMemoryBuffer(machine_.get(), module_.get(), LLVMObjectFile,
                                                 message, &buffer);
    });
    return Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer>(buffer);
  }

 private:
  Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine> machine_{LLVMCreateTargetMachine(
      host().target, host().triple.c_str(), host().cpu.c_str(), host().features.c_str(),
      LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall)};
  Owned<LLVMContextRef, LLVMContextDispose> context_{LLVMContextCreate()};
  Owned<LLVMModuleRef, LLVMDisposeModule> module_{
      LLVMModuleCreateWithNameInContext("kernel", context_.get())};
};

void dispose(LLVMOrcLLJITRef jit) { LLVMConsumeError(LLVMOrcDisposeLLJIT(jit)); }

/// Each kernel has an Orc session of its own, which takes the code with it when it goes.
class Linked final : public ir::Executable {
 public:
  explicit Linked(std::span<const ir::Program> programs) {
    auto object = Unit(programs).object();
    object_bytes_ = LLVMGetBufferSize(object.get());
    LLVMOrcLLJITRef jit = nullptr;
    check(LLVMOrcCreateLLJIT(&jit, nullptr));
    jit_.reset(jit);
    // A lookup returns its failure too, and the default is to print it.
    LLVMOrcExecutionSessionSetErrorReporter(
        LLVMOrcLLJITGetExecutionSession(jit),
        [](void*, LLVMErrorRef error) { LLVMConsumeError(error); }, nullptr);
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit);
    // What LLVM calls on a CPU without instructions for rounding, `fma` or `f16`.
    for (const char* name : {LIBM_SO, LIBGCC_S_SO}) {
      LLVMOrcDefinitionGeneratorRef symbols = nullptr;
      check(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&symbols, name, 0, nullptr, nullptr));
      LLVMOrcJITDylibAddGenerator(library, symbols);
    }
    check(LLVMOrcLLJITAddObjectFile(jit, library, object.release()));
    for (std::size_t stage = 0; stage < programs.size(); ++stage) {
      LLVMOrcExecutorAddress address = 0;
      check(LLVMOrcLLJITLookup(jit, &address, name_of_stage(stage).c_str()));
      stages_.push_back(reinterpret_cast<ir::StageFunction>(address));  // NOLINT(*-int-to-ptr)
    }
  }

  int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
          std::int64_t end_task, std::byte* scratch) const noexcept override {
    return stages_[stage](arguments, first_task, end_task, scratch);
  }
  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return 0; }
  [[nodiscard]] std::size_t footprint_bytes() const noexcept override {
    constexpr std::size_t kSessionBytes = std::size_t{32} << 10;
    return kSessionBytes + object_bytes_;
  }

 private:
  Owned<LLVMOrcLLJITRef, dispose> jit_;
  std::vector<ir::StageFunction> stages_;
  std::size_t object_bytes_ = 0;
};

ir::Machine describe_host() {
  const bool is_x86 = host().triple.starts_with("x86");
  if (host().has("avx512f")) return {.lanes = 16, .registers = 32, .wide_converts = true};
  // Where registers have 128 bits, a vector takes two.
  return {.lanes = 8,
          .registers = is_x86 && !host().has("avx") ? 8 : 16,
          .fma = !is_x86 || host().has("fma"),
          .wide_converts = !is_x86};
}

std::unique_ptr<ir::Executable> link(std::span<const ir::Program> programs) {
  return std::make_unique<Linked>(programs);
}

std::string print(std::span<const ir::Program> programs) { return Unit(programs).text(); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C"
    [[gnu::visibility("default")]] const Module kiln_llvm_module = {describe_host, link, print};

}  // namespace kiln::llvm_target
