#include <cpuid.h>

#include <array>
#include <cstdint>

#include "backends/x86/pages.hpp"
#include "backends/x86/x86.hpp"
#include "ir/error.hpp"

namespace kiln::x86 {
namespace {

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

/// All zeros if the CPU has no such leaf.
Leaf cpuid(unsigned number, unsigned part = 0) {
  Leaf leaf;
  __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/// The kinds of register that the operating system saves.
unsigned saved_state() {
  unsigned low = 0;
  unsigned high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

/// What the CPU or the operating system lacks, for each instruction set.
std::array<std::string_view, 2> find_obstacles() {
  constexpr unsigned kYmmState = 0x06;
  constexpr unsigned kZmmState = 0xE6;
  const unsigned basic = cpuid(1).ecx;
  const unsigned extended = cpuid(7).ebx;
  const unsigned state = has_all(basic, bit_OSXSAVE) ? saved_state() : 0;
  const bool avx2 = has_all(basic, bit_AVX | bit_FMA | bit_F16C) && has_all(extended, bit_AVX2);
  const bool avx512 = avx2 && has_all(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ |
                                                    bit_AVX512VL | bit_BMI2);
  return {!avx2                        ? "the CPU lacks AVX2, FMA or F16C"
          : !has_all(state, kYmmState) ? "the operating system has not enabled AVX"
                                       : "",
          !avx512                      ? "the CPU lacks AVX-512 F, BW, DQ or VL"
          : !has_all(state, kZmmState) ? "the operating system has not enabled AVX-512"
                                       : ""};
}

std::string_view obstacle_to(Isa isa) {
  static const std::array<std::string_view, 2> obstacles = find_obstacles();
  return obstacles[static_cast<std::size_t>(isa)];
}

/// Whether the CPU has VNNI in the encoding of `isa`.
bool has_byte_dots(Isa isa) {
  static const std::array found = {has_all(cpuid(7, 1).eax, bit_AVXVNNI),
                                   has_all(cpuid(7).ecx, bit_AVX512VNNI)};
  return obstacle_to(isa).empty() && found[static_cast<std::size_t>(isa)];
}

bool may_generate_code() {
  constexpr std::array<std::uint8_t, 1> kReturn = {0xC3};
  try {
    const Pages trial(kReturn);
    return true;
  } catch (const ir::Error& error) {
    // A shortage may pass, and is reported by the compilation that meets it.
    return error.kind() != ir::Error::Kind::target;
  }
}

bool is_intel() {
  static const bool found = cpuid(0).ebx == signature_INTEL_ebx;
  return found;
}

/// Intel and AMD describe their caches alike, under different numbers.
ir::Machine with_host_caches() {
  constexpr unsigned kIntelCaches = 4;
  constexpr unsigned kAmdCaches = 0x8000001D;
  constexpr unsigned kInstructionCache = 2;
  constexpr unsigned kMostCaches = 8;
  ir::Machine machine;
  const unsigned number = cpuid(kIntelCaches).eax != 0 ? kIntelCaches : kAmdCaches;
  for (unsigned part = 0; part < kMostCaches; ++part) {
    const Leaf cache = cpuid(number, part);
    const unsigned type = cache.eax & 0x1FU;
    if (type == 0) break;
    if (type == kInstructionCache) continue;
    const std::int64_t ways = (cache.ebx >> 22U) + 1;
    const std::int64_t partitions = (cache.ebx >> 12U & 0x3FFU) + 1;
    const std::int64_t line = (cache.ebx & 0xFFFU) + 1;
    const std::int64_t bytes = ways * partitions * line * (std::int64_t{cache.ecx} + 1);
    const unsigned level = cache.eax >> 5U & 7U;
    if (level == 2) machine.l2_bytes = bytes;
    if (level >= 2) machine.last_level_bytes = bytes;
  }
  return machine;
}

}  // namespace

std::string_view why_unusable(Isa isa) {
  if (!obstacle_to(isa).empty()) return obstacle_to(isa);
  static const bool allowed = may_generate_code();
  return allowed ? "" : "the system denies this process executable memory";
}

ir::Machine machine(Isa isa) {
  static const ir::Machine host = with_host_caches();
  ir::Machine machine = obstacle_to(isa).empty() ? host : ir::Machine();
  const bool avx512 = isa == Isa::avx512;
  machine.lanes = avx512 ? 16 : 8;
  machine.registers = avx512 ? 32 : 16;
  machine.estimates = machine.all_widths = true;
  machine.exponent_ops = machine.wide_converts = machine.masked_moves = avx512;
  machine.byte_dots = has_byte_dots(isa);
  if (!obstacle_to(isa).empty() || !is_intel()) return machine;
  machine.fetches_late = true;
  machine.slow_divider = avx512;  // It takes half a vector at a time.
  // The microcode that mends Gather Data Sampling makes each gather take dozens of cycles. The
  // cores without that flaw came with SERIALIZE.
  static const bool is_recent = has_all(cpuid(7).edx, bit_SERIALIZE);
  machine.slow_gathers = !is_recent;
  return machine;
}

}  // namespace kiln::x86
