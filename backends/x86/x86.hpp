#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/machine.hpp"
#include "ir/program/executable.hpp"
#include "ir/program/program.hpp"

namespace kiln::x86 {

/// `avx2` includes FMA and F16C. `avx512` adds AVX-512 F, BW, DQ and VL, and BMI2.
enum class Isa : std::uint8_t { avx2, avx512 };

/// Why this process cannot run `isa`, as a clause in lower case; empty if it can. The CPU and the
/// system are asked once.
std::string_view why_unusable(Isa isa);

/// On a host whose CPU lacks `isa`, the cache sizes are those that `ir::Machine` starts with.
ir::Machine machine(Isa isa);

/// Puts the stages and their constants in one mapping that is never writable once executable.
/// Unless `perf_name` is empty, also lists the stages in /tmp/perf-PID.map. Throws `ir::Error`.
std::unique_ptr<ir::Executable> compile(Isa isa, std::span<const ir::Program> programs,
                                        std::string_view perf_name = {});

/// The same code as text that `clang -c -x assembler` accepts. It works on any x86-64 host.
std::string assembly(Isa isa, std::span<const ir::Program> programs);

}  // namespace kiln::x86
