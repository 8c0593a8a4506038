#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/error.hpp"
#include "ir/graph/arithmetic.hpp"
#include "ir/inline_vector.hpp"
#include "ir/lang/lengths.hpp"

namespace kiln::ir::lang {

/// `arange` counts in `i32`.
inline constexpr std::int64_t kMaxCount = std::int64_t{1} << 31;

/// Arithmetic on the weak numbers that are known only at each call: the plain numbers that the
/// caller passes, and the extents of dynamic axes. The host does it before the launch.
class HostProgram {
 public:
  /// The number of rank-0 arrays at the end of `Graph::inputs` that this program fills.
  [[nodiscard]] std::size_t slot_count() const { return slots_.size(); }
  /// The memory that `evaluate` needs. If it is 0 there is nothing to evaluate.
  [[nodiscard]] std::size_t word_count() const {
    return slots_.size() + kNumberWords * steps_.size();
  }

  /// Leaves the element of the i-th of those arrays at the address of `words[i]`; the other words
  /// are scratch. `numbers` are the call's plain numbers, in order and of the sorts that were
  /// traced; `extents` has each symbol's value. False if a number is out of range or divides by 0.
  [[nodiscard]] bool evaluate(std::span<const Number> numbers,
                              std::span<const std::int64_t> extents,
                              std::span<std::uint64_t> words) const noexcept;
  /// Why `evaluate` fails for this call.
  [[nodiscard]] Error explain_failure(std::span<const Number> numbers,
                                      std::span<const std::int64_t> extents) const;

  struct Step {
    enum class Kind : std::uint8_t {
      argument,
      extent,
      count,  ///< An extent up to which `arange` counts. It fails past `kMaxCount`.
      literal,
      operation,
    };
    Kind kind = Kind::literal;
    Number::Sort sort = Number::Sort::integer;
    Op op = Op::add;
    int source = 0;  ///< Which of the call's numbers, or which symbol.
    InlineVector<std::int32_t, 3> operands = {};
    Number literal = {};

    friend bool operator==(const Step&, const Step&) = default;
  };

  /// A step's number in an element type, as the kernel reads it. A 16-bit float is held as `f32`.
  struct Slot {
    std::int32_t step;
    Type type;
    bool nearest = false;  ///< A number that the type does not hold is rounded, and does not fail.

    friend bool operator==(const Slot&, const Slot&) = default;
  };

  /// Each returns the position of what it added.
  std::int32_t add_argument(std::string name, Number::Sort sort);
  std::int32_t add_step(const Step& step);
  std::int32_t add_slot(const Slot& slot);
  /// Keeps a slot that nothing reads from failing a call.
  void excuse(std::size_t slot) { slots_[slot].nearest = true; }

  const Step& operator[](std::int32_t step) const { return steps_[static_cast<std::size_t>(step)]; }
  [[nodiscard]] std::size_t size() const { return steps_.size(); }
  [[nodiscard]] std::span<const Slot> slots() const { return slots_; }
  [[nodiscard]] const DerivedLengths& lengths() const { return lengths_; }
  DerivedLengths& lengths() { return lengths_; }
  /// The name of an argument or a symbol; else empty.
  [[nodiscard]] std::string name_of(std::int32_t step) const;

 private:
  static constexpr std::size_t kNumberWords = sizeof(Number) / sizeof(std::uint64_t);
  struct Failure;

  bool run(std::span<const Number> numbers, std::span<const std::int64_t> extents,
           std::span<std::uint64_t> words, Failure& failure) const noexcept;

  std::vector<Step> steps_;
  std::vector<Slot> slots_;
  std::vector<std::string> argument_names_;
  DerivedLengths lengths_;
};

/// The errors of arithmetic on weak numbers, whether they are literals or come with a call.
Error arithmetic_error(Fault fault, Op op, std::span<const Number> operands);
Error misfit_error(const std::string& name, Number number, Type type);
Error count_error(std::int64_t count);

}  // namespace kiln::ir::lang
