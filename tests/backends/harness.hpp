#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.hpp"
#include "ir/program/builder.hpp"
#include "ir/program/executable.hpp"

namespace kiln::backends_test {

using ir::Kind;
using ir::Opcode;
using ir::Type;
using ir::ValueId;

/// Something that runs programs.
struct Executor : kiln::Backend {
  [[nodiscard]] std::unique_ptr<ir::Executable> compile(Programs programs) const {
    return Backend::compile(programs, {});
  }
};

inline void PrintTo(const Executor& executor, std::ostream* out) { *out << executor.name; }

/// The type in memory that fills a lane of the kind.
Type element_for(Kind kind);

/// Two pages between two that fault.
class Arena {
 public:
  static constexpr std::int64_t kSize = 8192;

  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::int64_t begin() const { return reinterpret_cast<std::int64_t>(data_); }
  [[nodiscard]] std::int64_t end() const { return begin() + kSize; }
  template <class T>
  [[nodiscard]] std::span<T> as() const {
    return {reinterpret_cast<T*>(data_), kSize / sizeof(T)};
  }

 private:
  std::byte* data_;
};

/// A `ProgramBuilder` with short names for what tests often do.
class Sketch : public ir::ProgramBuilder {
 public:
  explicit Sketch(const ir::Machine& machine);
  Sketch(const ir::Machine& machine, int lanes) : ProgramBuilder(machine, lanes) {}

  ValueId argument(int position) { return emit(Opcode::argument, Kind::scalar, {}, position); }
  /// An operation whose result has the kind of its last operand, or is the mask for that.
  ValueId apply(Opcode opcode, std::initializer_list<ValueId> operands);
  /// The whole vector at `index`, in vectors, of argument 0. A mask is set for negative integers.
  ValueId input(Kind kind, int index);
  /// Stores a value of any kind after the last one, in argument 1. All NaNs are stored alike.
  void output(ValueId value);
  ValueId without_payload(ValueId value);
  ir::Program done() { return std::move(*this).finish(); }

 private:
  std::int64_t written_ = 0;
};

/// Runs each test on every executor. `in_` starts with seeded random bytes.
class Backend : public testing::TestWithParam<Executor> {
 protected:
  void SetUp() override;
  [[nodiscard]] ir::Machine machine() const { return GetParam().machine(); }
  [[nodiscard]] Sketch sketch() const { return Sketch(machine()); }
  [[nodiscard]] int lanes() const { return sketch().lanes(); }
  /// Whether to try only a sample of the cases. LLVM takes milliseconds over each program.
  [[nodiscard]] bool is_slow() const;

  /// Whether the executor leaves `out_`, and the status, as the reference does, with each list of
  /// arguments. Where `out_` is given a floating type, one NaN is as good as another.
  testing::AssertionResult agrees(const ir::Program& program,
                                  const std::vector<std::vector<std::int64_t>>& calls,
                                  Type stored = Type::u8);
  /// With `in_` and `out_` as arguments.
  testing::AssertionResult agrees(const ir::Program& program) {
    return agrees(program, {{in_.begin(), out_.begin()}});
  }

  Arena in_;
  Arena out_;
};

/// Runs a stage on a frame and a scratch of rubbish, and checks that it stays within the frame.
int run(const ir::Executable& executable, std::span<const std::int64_t> arguments,
        std::size_t stage = 0);

/// Whether the tests run under this emulator, or under any if none is named.
bool is_emulated(std::string_view emulator = {});

/// A seeded program of nested loops and branches, which keeps more values live than there are
/// registers. It reads argument 0, writes argument 1, and takes numbers from arguments 2 to 39.
ir::Program random_program(const ir::Machine& machine, unsigned seed);

}  // namespace kiln::backends_test
