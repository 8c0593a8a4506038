// What the x86 back end promises beyond right results: its listing, its pages, the calling
// convention and the shape of its loops.

#ifdef KILN_HAS_X86

#include "backends/x86/x86.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "backends/x86/allocate.hpp"
#include "backends/x86/encode.hpp"
#include "backends/x86/select.hpp"
#include "tests/backends/harness.hpp"

namespace kiln::backends_test {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using x86::Isa;

constexpr int kCopies = 4;

/// Sums a polynomial of each of four vectors, with a rare branch on the way if one is asked for.
ir::Program polynomial_sum(Isa isa, int degree, bool with_branch = false) {
  Sketch build(x86::machine(isa));
  const int lanes = build.lanes();
  std::vector<ValueId> sums(kCopies, build.number(Kind::f32, 0));
  build.annotate("the sum");
  const ValueId at = build.open_loop(build.scalar(0), build.scalar(1024), kCopies * lanes, sums);
  std::vector<ValueId> x(kCopies);
  for (int copy = 0; copy < kCopies; ++copy) {
    x[copy] = build.load(Type::f32, {build.argument(0), at, 4, std::int64_t{4} * copy * lanes},
                         build.scalar(4), build.scalar(lanes), ir::Memory::fixed);
  }
  std::vector<ValueId> terms = x;
  for (int step = 1; step <= degree; ++step) {
    for (int copy = 0; copy < kCopies; ++copy) {
      terms[copy] = build.apply(Opcode::fma, {terms[copy], x[copy], build.number(Kind::f32, step)});
    }
  }
  if (with_branch) {
    build.open_branch(build.apply(Opcode::unordered, {terms[0], terms[1]}), terms);
    std::vector<ValueId> crowd(40);
    for (int one = 0; one < 40; ++one) {
      crowd[one] = build.apply(Opcode::add, {terms[0], build.number(Kind::f32, one)});
    }
    for (const ValueId one : crowd) terms[1] = build.apply(Opcode::mul, {terms[1], one});
    build.close(terms);
  }
  for (int copy = 0; copy < kCopies; ++copy)
    sums[copy] = build.apply(Opcode::add, {sums[copy], terms[copy]});
  build.close(sums);
  for (const ValueId sum : sums) build.output(sum);
  return build.done();
}

/// The instructions of the first loop.
std::vector<std::string> loop_of(Isa isa, const ir::Program& program) {
  const std::string text = x86::assembly(isa, {&program, 1});
  std::istringstream lines(text.substr(text.find("\n.L0_loop") + 1));
  std::vector<std::string> loop;
  for (std::string line;
       (loop.empty() || !loop.back().starts_with("jl ")) && getline(lines, line);) {
    if (line.starts_with("  ") && line[2] != '#') loop.push_back(line.substr(2));
  }
  return loop;
}

TEST(X86Loops, ASumIsOneInstructionForEachVector) {
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    const auto add = StartsWith("vaddps");
    EXPECT_THAT(loop_of(isa, polynomial_sum(isa, 0)),
                testing::ElementsAre(add, add, add, add, StartsWith("add"), StartsWith("cmp"),
                                     StartsWith("jl")));
  }
}

TEST(X86Loops, ConstantsStayInRegistersWhileThereIsRoom) {
  EXPECT_THAT(loop_of(Isa::avx2, polynomial_sum(Isa::avx2, 3)), Each(Not(HasSubstr("rip"))));
  EXPECT_THAT(loop_of(Isa::avx512, polynomial_sum(Isa::avx512, 18)), Each(Not(HasSubstr("rip"))));
}

TEST(X86Loops, NeitherConstantsNorARareBranchCauseSpills) {
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    const std::vector<std::string> plain = loop_of(isa, polynomial_sum(isa, 40));
    const std::vector<std::string> branching = loop_of(isa, polynomial_sum(isa, 40, true));
    EXPECT_THAT(plain, Contains(HasSubstr("rip")));
    EXPECT_THAT(branching, Each(Not(HasSubstr("[rcx"))));
    EXPECT_EQ(branching.size(), plain.size() + 3) << "a comparison, a test and a jump";
  }
}

/// No emulator has AVX-VNNI, so its encoding is compared with the manual's.
TEST(X86Loops, VnniAddsToItsAccumulatorInTheEncodingOfEachIsa) {
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    Sketch build(x86::machine(isa));
    ValueId sum = build.constant(Kind::i32, 0);
    const ValueId weights = build.input(Kind::i32, 0);
    const ValueId at =
        build.open_loop(build.scalar(0), build.scalar(1024), build.lanes(), {&sum, 1});
    const ValueId codes = build.load(Type::i32, {build.argument(0), at, 4}, build.scalar(4),
                                     build.scalar(build.lanes()), ir::Memory::fixed);
    sum = build.apply(Opcode::add,
                      {sum, build.emit(Opcode::dot_bytes, Kind::i32, {weights, codes}, 1)});
    build.close({&sum, 1});
    build.output(sum);
    const ir::Program program = build.done();
    EXPECT_THAT(
        loop_of(isa, program),
        testing::ElementsAre(StartsWith(isa == Isa::avx2 ? "{vex} vpdpbusd ymm" : "vpdpbusd zmm"),
                             StartsWith("add"), StartsWith("cmp"), StartsWith("jl")));
    if (isa == Isa::avx512) continue;
    // VEX.256.66.0F38.W0 50, whatever the registers.
    const x86::Routine routine = x86::allocate(x86::select(isa, program));
    const std::vector<std::uint8_t> bytes = x86::encode({&routine, 1}).bytes;
    using Masked = std::pair<int, int>;
    constexpr std::array<Masked, 4> kBits = {
        {{0xFF, 0xC4}, {0x1F, 0x02}, {0x87, 0x05}, {0xFF, 0x50}}};
    const auto matches = [](int byte, Masked bits) { return (byte & bits.first) == bits.second; };
    EXPECT_FALSE(std::ranges::search(bytes, kBits, matches).empty());
  }
}

TEST(X86Listing, HasNotesAndLabels) {
  const ir::Program program = polynomial_sum(Isa::avx2, 1, true);
  EXPECT_THAT(x86::assembly(Isa::avx2, {&program, 1}),
              testing::AllOf(HasSubstr("  # the sum\n"), HasSubstr("kiln_stage_0:"),
                             HasSubstr(".L0_rare")));
}

TEST(X86Listing, Assembles) {
  if (is_emulated()) GTEST_SKIP() << "the assembler is not emulated";
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    std::vector<ir::Program> programs;
    for (unsigned seed = 0; seed < 60; ++seed)
      programs.push_back(random_program(x86::machine(isa), seed));
    const std::string text = x86::assembly(isa, programs);
    std::FILE* const assembler = popen(KILN_ASSEMBLER " -c -x assembler -o /dev/null -", "w");
    ASSERT_NE(assembler, nullptr);
    EXPECT_EQ(std::fwrite(text.data(), 1, text.size(), assembler), text.size());
    EXPECT_EQ(pclose(assembler), 0);
  }
}

class X86Host : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto why = x86::why_unusable(Isa::avx2); !why.empty()) GTEST_SKIP() << why;
    std::ranges::fill(in_.as<float>(), 1);
  }

  static std::unique_ptr<ir::Executable> compile(int degree, std::string_view name = {}) {
    const std::array stages = {polynomial_sum(Isa::avx2, 0), polynomial_sum(Isa::avx2, degree)};
    return x86::compile(Isa::avx2, stages, name);
  }

  /// Each lane of a sum has 32 terms, and each term is 1 + 1 + 2 + ... + degree.
  bool computes(const ir::Executable& code, int degree) {
    run(code, std::array{in_.begin(), out_.begin()}, 1);
    return out_.as<float>()[0] == static_cast<float>(32 + 16 * degree * (degree + 1));
  }

  /// The exit status of a forked child.
  template <class Body>
  static int in_child(const Body& body) {
    const pid_t child = fork();
    if (child == 0) std::_Exit(body());
    int status = -1;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  Arena in_;
  Arena out_;
};

std::vector<std::string> lines_of(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; getline(file, line);) lines.push_back(line);
  return lines;
}

TEST_F(X86Host, PerfFindsTheStagesInPagesThatCannotBeWritten) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  std::remove(path.c_str());
  compile(1);
  EXPECT_THAT(lines_of(path), testing::IsEmpty());
  const auto code = compile(1, "two\nlines");
  const std::vector<std::string> symbols = lines_of(path);
  std::remove(path.c_str());
  ASSERT_THAT(symbols, testing::ElementsAre(testing::EndsWith(" two lines [stage 0]"),
                                            testing::EndsWith(" two lines [stage 1]")));
  const auto address = std::stoull(symbols[1], nullptr, 16);
  std::string protection;
  for (const std::string& mapping : lines_of("/proc/self/maps")) {
    if (std::stoull(mapping, nullptr, 16) <= address)
      protection = mapping.substr(mapping.find(' ') + 1, 4);
  }
  if (!is_emulated("qemu")) {
    EXPECT_EQ(protection, "r-xp");
  }
}

TEST_F(X86Host, AForkedChildLeavesItsParentsCodeAlone) {
  auto code = compile(2);
  EXPECT_EQ(in_child([&] {
              const bool inherited = computes(*code, 2);
              code.reset();
              return inherited && computes(*compile(3), 3) ? 0 : 1;
            }),
            0);
  EXPECT_TRUE(computes(*code, 2));
}

TEST_F(X86Host, RunsWhereNoPageMayBecomeExecutable) {
  constexpr int kSetMdwe = 65;
  constexpr int kUnsupported = 77;
  const int status = in_child([&] {
    if (prctl(kSetMdwe, 1UL, 0UL, 0UL, 0UL) != 0) return kUnsupported;
    return computes(*compile(3), 3) ? 0 : 1;
  });
  if (status == kUnsupported) GTEST_SKIP() << "the system has no PR_SET_MDWE";
  EXPECT_EQ(status, 0);
}

TEST(X86Listing, SavesEveryCalleeSavedRegisterThatItNames) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const ir::Program program = random_program(x86::machine(Isa::avx2), seed);
    const std::string text = x86::assembly(Isa::avx2, {&program, 1});
    for (const std::string name : {"rbx", "rbp", "r12", "r13", "r14", "r15"}) {
      const auto names = [&](const std::string& part) { return text.find(part) != text.npos; };
      if (!names(name) && !names(" e" + name.substr(1))) continue;
      EXPECT_THAT(text, testing::AllOf(HasSubstr("push " + name), HasSubstr("pop " + name)));
    }
    EXPECT_THAT(text, HasSubstr("vzeroupper\n  ret\n"));
  }
}

}  // namespace
}  // namespace kiln::backends_test

#endif
