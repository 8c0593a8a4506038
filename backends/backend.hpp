#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "backends/llvm/llvm.hpp"
#include "backends/x86/x86.hpp"
#include "fallback/fallback.hpp"
#include "ir/error.hpp"
#include "ir/machine.hpp"
#include "ir/program/executable.hpp"
#include "ir/program/program.hpp"

namespace kiln {

/// A way to run programs. Its functions throw `ir::Error`.
struct Backend {
  using Programs = std::span<const ir::Program>;
  enum class Listing : std::uint8_t { none, assembly, llvm_ir };

  std::string_view name;
  /// Whether it may be chosen for a user who names none.
  bool is_automatic = false;
  /// Whether it runs a library with locks of its own, which a `fork` must not catch held.
  bool has_own_locks = false;
  /// A clause in lower case, or empty if this process can run it.
  std::string_view (*why_unusable)() = nullptr;
  /// This and `list` need only that the build can generate the code.
  ir::Machine (*machine)() = nullptr;
  /// Unless `perf_name` is empty, profilers may see the code under that name.
  std::unique_ptr<ir::Executable> (*compile)(Programs, std::string_view perf_name) = nullptr;
  Listing listing = Listing::none;
  std::string (*list)(Programs) = nullptr;
};

template <x86::Isa kIsa>
constexpr Backend x86_backend(std::string_view name) {
  Backend backend = {.name = name, .is_automatic = true, .listing = Backend::Listing::assembly};
#ifdef KILN_HAS_X86
  backend.why_unusable = [] { return x86::why_unusable(kIsa); };
  backend.machine = [] { return x86::machine(kIsa); };
  backend.compile = [](Backend::Programs programs, std::string_view perf_name) {
    return x86::compile(kIsa, programs, perf_name);
  };
  backend.list = [](Backend::Programs programs) { return x86::assembly(kIsa, programs); };
#else
  constexpr const char* kNoX86 = "this build of kiln is not for x86-64";
  backend.why_unusable = [] { return std::string_view(kNoX86); };
  backend.machine = []() -> ir::Machine { throw ir::Error(ir::Error::Kind::target, kNoX86); };
#endif
  return backend;
}

/// Best first.
inline constexpr auto kBackends = std::to_array<Backend>({
    x86_backend<x86::Isa::avx512>("avx512"),
    x86_backend<x86::Isa::avx2>("avx2"),
    {.name = "llvm",
     .has_own_locks = true,
     .why_unusable = llvm_target::why_unusable,
     .machine = llvm_target::machine,
     .compile = [](Backend::Programs programs,
                   std::string_view) { return llvm_target::compile(programs); },
     .listing = Backend::Listing::llvm_ir,
     .list = llvm_target::ir_text},
    {.name = "fallback",
     .is_automatic = true,
     .why_unusable = [] { return std::string_view(); },
     .machine = fallback::machine,
     .compile = [](Backend::Programs programs,
                   std::string_view) { return fallback::compile(programs); }},
});

}  // namespace kiln
