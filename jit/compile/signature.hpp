#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <kiln/view.hpp>
#include <span>
#include <vector>

#include "ir/lang/lengths.hpp"
#include "ir/shape.hpp"

namespace kiln::detail {

/// All that compiled code assumes about one argument.
struct Form {
  DType type = DType::f32;
  bool is_number = false;
  bool is_output = false;
  bool is_empty = false;
  int device = -1;
  ir::Shape shape;
  ir::Strides strides;  ///< 0 where they cannot matter, and `kDynamicStride` where they may vary.
  int alignment = 0;    ///< As `ir::Request::alignments` has it, or 0 for code that needs none.
};

/// The value of each symbol, or 0 if there is none.
using Extents = std::array<std::int64_t, ir::lang::kSymbolCount>;
static_assert(kMaxSymbols == ir::lang::kFirstDerivedSymbol);

/// A signature is a function of the arguments alone, never of what the cache holds. Otherwise the
/// code that runs, and so a sum's last bit, could depend on earlier calls.
class Signature {
 public:
  /// A dynamic axis of length 0 counts as constant, since no symbol is ever 0.
  void add_input(const Argument& input, bool ignores_marks = false);
  /// They belong to the trace, which must outlive this signature.
  void add_derived_lengths(const ir::lang::DerivedLengths& lengths);
  /// An output's dynamic axes are those of its result.
  void add_output(const View& output, const ir::Shape& result);
  /// Makes the arrays' alignments part of the signature, as code for a GPU needs.
  void add_alignments(std::span<const Argument> arguments);

  [[nodiscard]] std::span<const Form> forms() const { return forms_; }
  [[nodiscard]] std::size_t input_count() const { return input_count_; }
  [[nodiscard]] bool is_dynamic() const { return is_dynamic_; }

  /// Whether code for this signature can run on these arguments.
  [[nodiscard]] bool accepts(std::span<const Argument> arguments) const noexcept;
  /// Whether it also is the very signature that they have.
  [[nodiscard]] bool matches(std::span<const Argument> arguments) const noexcept;
  /// Whether the inputs' lengths meet what the trace assumed of them.
  [[nodiscard]] bool admits(std::span<const Argument> inputs) const noexcept;
  /// The symbols' values, given at least the inputs of a call that the signature accepts.
  [[nodiscard]] Extents extents(std::span<const Argument> arguments) const noexcept;

  /// Words that tell this signature, of this kernel, from all others.
  [[nodiscard]] std::vector<std::int64_t> key(std::int64_t kernel) const;

 private:
  void add(const Argument& argument, const ir::Shape& shape);
  [[nodiscard]] bool derive(Extents& extents) const noexcept {
    return derived_ == nullptr || derived_->evaluate(extents);
  }
  /// Whether the arguments' marks make just the same lengths and strides dynamic, and their
  /// addresses give just the same alignments.
  [[nodiscard]] bool has_same_details(std::span<const Argument> arguments) const noexcept;

  std::vector<Form> forms_;
  const ir::lang::DerivedLengths* derived_ = nullptr;
  std::size_t input_count_ = 0;
  bool is_dynamic_ = false;
  bool has_details_ = false;  ///< Whether it is dynamic, or has alignments.
};

/// `shape`, with each symbol replaced by its value.
Dims lengths_of(const ir::Shape& shape, const Extents& extents);

}  // namespace kiln::detail
