#include "tests/backends/harness.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <new>
#include <random>

#include "tests/backends/reference.hpp"
#include "tests/support/array.hpp"

namespace kiln::backends_test {
namespace {

constexpr std::size_t kGuard = 65536;
constexpr int kRubbish = 0xA5;

std::vector<Executor> executors() {
  std::vector<Executor> all;
  for (const kiln::Backend& backend : kBackends) all.push_back({backend});
  return all;
}

/// Whether an element of the type that covers `at` is NaN in both, at any alignment.
bool both_nan(Type type, const std::byte* a, const std::byte* b, std::int64_t at) {
  const std::int64_t size = size_of(type);
  for (std::int64_t start = std::max<std::int64_t>(at - size + 1, 0);
       start <= std::min(at, Arena::kSize - size); ++start) {
    std::uint64_t x = 0;
    std::uint64_t y = 0;
    std::memcpy(&x, a + start, size);
    std::memcpy(&y, b + start, size);
    if (is_float(type) && std::isnan(decode(type, x)) && std::isnan(decode(type, y))) return true;
  }
  return false;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(Executors, Backend, testing::ValuesIn(executors()),
                         testing::PrintToStringParamName());

Type element_for(Kind kind) {
  if (is_float(kind)) return is_wide(kind) ? Type::f64 : Type::f32;
  return integer_type(ir::Family::signed_integer, size_of(kind));
}

Arena::Arena() {
  void* start = mmap(nullptr, kSize + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<std::byte*>(start) + kGuard;
  if (mprotect(data_, kSize, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
}

Arena::~Arena() { munmap(data_ - kGuard, kSize + 2 * kGuard); }

Sketch::Sketch(const ir::Machine& machine) : ProgramBuilder(machine, std::min(machine.lanes, 16)) {}

ValueId Sketch::apply(Opcode opcode, std::initializer_list<ValueId> operands) {
  const Kind last = kind(std::data(operands)[operands.size() - 1]);
  return emit(opcode, is_comparison(opcode) ? mask_for(last) : last, operands);
}

ValueId Sketch::input(Kind kind, int index) {
  if (is_mask(kind)) {
    return apply(Opcode::lt, {input(integer_for(kind), index), constant(integer_for(kind), 0)});
  }
  const Type element = element_for(kind);
  return load(element, {argument(0), -1, 1, std::int64_t{index} * lanes() * size_of(element)},
              scalar(size_of(element)), scalar(lanes()), ir::Memory::fixed);
}

ValueId Sketch::without_payload(ValueId value) {
  if (!is_float(kind(value))) return value;
  return apply(Opcode::select,
               {apply(Opcode::unordered, {value, value}), number(kind(value), NAN), value});
}

void Sketch::output(ValueId value) {
  if (kind(value) == Kind::scalar) value = emit(Opcode::splat, Kind::i64, {value});
  if (is_mask(kind(value))) value = emit(Opcode::bitcast, integer_for(kind(value)), {value});
  const Type element = element_for(kind(value));
  const std::int64_t size = std::int64_t{lanes()} * size_of(element);
  if (written_ + size > Arena::kSize) written_ = 0;
  store(element, {argument(1), -1, 1, written_}, scalar(size_of(element)), scalar(lanes()),
        without_payload(value));
  written_ += size;
}

void Backend::SetUp() {
  if (const std::string_view why = GetParam().why_unusable(); !why.empty()) GTEST_SKIP() << why;
  std::ranges::generate(in_.as<std::uint64_t>(), std::mt19937_64(1));
}

bool Backend::is_slow() const {
  return test::setting("KILN_TEST_FULL", 0) == 0 && (is_emulated() || GetParam().name == "llvm");
}

testing::AssertionResult Backend::agrees(const ir::Program& program,
                                         const std::vector<std::vector<std::int64_t>>& calls,
                                         Type stored) {
  const auto executable = GetParam().compile({&program, 1});
  for (const std::vector<std::int64_t>& arguments : calls) {
    std::memset(out_.data(), kRubbish, Arena::kSize);
    const int status = run_reference(program, arguments);
    std::array<std::byte, Arena::kSize> expected;
    std::memcpy(expected.data(), out_.data(), Arena::kSize);
    std::memset(out_.data(), kRubbish, Arena::kSize);
    if (run(*executable, arguments) != status) {
      return testing::AssertionFailure() << "the status is not " << status << '\n'
                                         << to_string(program);
    }
    if (std::memcmp(expected.data(), out_.data(), Arena::kSize) == 0) continue;
    for (std::int64_t at = 0; at < Arena::kSize; ++at) {
      if (expected[at] == out_.data()[at] || both_nan(stored, expected.data(), out_.data(), at))
        continue;
      return testing::AssertionFailure()
             << "byte " << at << " is " << static_cast<int>(out_.data()[at]) << ", not "
             << static_cast<int>(expected[at]) << '\n'
             << to_string(program);
    }
  }
  return testing::AssertionSuccess();
}

int run(const ir::Executable& executable, std::span<const std::int64_t> arguments,
        std::size_t stage) {
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  constexpr std::size_t kScratchLines = 8;
  Line rubbish{};
  rubbish.bytes.fill(std::byte{kRubbish});
  const std::size_t below = 1 + executable.frame_bytes() / sizeof(Line);
  std::vector<Line> memory(below + kScratchLines, rubbish);
  const int status =
      executable.run(stage, arguments.data(), kFirstTask, kEndTask, memory[below].bytes.data());
  EXPECT_TRUE(memory[0].bytes == rubbish.bytes) << "the stage wrote below its frame";
  return status;
}

bool is_emulated(std::string_view emulator) {
  const char* current = std::getenv("KILN_TEST_EMULATOR");
  return current != nullptr && (emulator.empty() || emulator == current);
}

}  // namespace kiln::backends_test
