// Holds the planner still. The plan, program and assembly of several hundred kernels are hashed for
// each kind of machine, so a change that means to move no code can show that it has not, and any
// other shows which kernels it moves. `tools/dev golden` rewrites the hashes.

#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <sstream>

#include "tests/planner/traced.hpp"
#include "tests/support/real_programs.hpp"
#ifdef KILN_HAS_X86
#include "backends/x86/x86.hpp"
#endif

namespace kiln::test {
namespace {

struct Named {
  std::string name;
  Traced traced;
};

std::vector<Named> corpus() {
  std::vector<Named> kernels;
  std::ifstream listed(KILN_TEST_FOLDER "/kernels.txt");
  for (std::string line; std::getline(listed, line);) {
    if (line.starts_with('#')) continue;
    const std::size_t name_end = line.find(' ');
    const std::size_t inputs_end = line.find(" | ");
    const std::vector<Input> inputs = inputs_from(line.substr(name_end, inputs_end - name_end));
    kernels.push_back({line.substr(0, name_end), {line.substr(inputs_end + 3), inputs}});
  }
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    RealProgram program(seed, seed % 2 == 0 ? 3000 : 3'000'000);
    const std::string results = program.some_results();
    kernels.push_back(
        {fmt::format("random-{}", seed), {program.text() + results, program.inputs()}});
  }
  return kernels;
}

/// FNV-1a, which unlike `std::hash` is the same everywhere.
std::string hash_of(std::string_view text) {
  std::uint32_t hash = 2166136261U;
  for (const char letter : text) hash = (hash ^ static_cast<std::uint8_t>(letter)) * 16777619U;
  return fmt::format(" {:08x}", hash);
}

std::string hashes_of(const Traced& traced, const ir::Machine& machine) {
  ir::Request request = traced.request(machine);
  request.explain = true;
  const ir::Compiled compiled = ir::compile(request);
  std::string programs;
  for (const ir::Program& program : compiled.programs) programs += ir::to_string(program);
  std::string hashes = hash_of(compiled.plan) + hash_of(programs);
#ifdef KILN_HAS_X86
  const x86::Isa isa = machine.lanes == 16 ? x86::Isa::avx512 : x86::Isa::avx2;
  if (!machine.interpreted) hashes += hash_of(x86::assembly(isa, compiled.programs));
#endif
  return hashes;
}

TEST(Net, NoKernelsCodeHasMoved) {
  std::string found =
      "# plan, program and assembly for avx2; the same for avx512; the interpreter's two\n";
  for (const auto& [name, traced] : corpus()) {
    found += name;
    for (const ir::Machine& machine : {avx2_machine(), avx512_machine(), interpreter_machine()}) {
      found += hashes_of(traced, machine);
    }
    found += '\n';
  }
#if defined(__clang__) || !defined(__x86_64__)
  GTEST_SKIP() << "all compiled, but instructions come in the order in which a compiler evaluates "
                  "arguments, and the hashes are for GCC on x86-64";
#endif
  constexpr const char* kPath = KILN_TEST_FOLDER "/hashes.txt";
  if (setting("KILN_REWRITE_GOLDEN", 0) != 0) std::ofstream(kPath) << found;
  std::ifstream stored(kPath);
  std::istringstream lines(found);
  for (std::string line, expected; std::getline(lines, line);) {
    std::getline(stored, expected);
    EXPECT_EQ(line, expected);
  }
  EXPECT_EQ(stored.peek(), EOF) << "there are hashes of kernels that no longer exist";
}

/// The cores of a hybrid processor have different caches, and must give the same bits.
TEST(Net, CachesChooseOnlyHowMemoryIsTouched) {
  for (const auto& [name, traced] : corpus()) {
    const auto loops_under = [&](std::int64_t l2_bytes, bool fetches_late) {
      ir::Machine machine = avx2_machine();
      machine.l2_bytes = l2_bytes;
      machine.fetches_late = fetches_late;
      ir::Request request = traced.request(machine);
      request.explain = true;
      std::istringstream plan(ir::compile(request).plan);
      std::string loops;
      for (std::string line; std::getline(plan, line);) {
        if (line.find("prefetch") == std::string::npos) loops += line + '\n';
      }
      return loops;
    };
    EXPECT_EQ(loops_under(256 << 10, true), loops_under(4 << 20, false)) << name;
  }
}

}  // namespace
}  // namespace kiln::test
