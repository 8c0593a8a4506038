#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/check.hpp"

namespace kiln::test {

/// A random program on real-valued floats, with functions, statistics, views, gradients and dynamic
/// axes. Its values stay finite. No oracle gives their bits, so tests check their properties.
class RealProgram {
 public:
  struct Variable {
    std::string name;
    Ints shape;
  };

  /// No input has more than `most` elements, and no variable more than a few times that.
  RealProgram(std::uint64_t seed, std::int64_t most);

  /// The assignments, which the results must follow.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// Their tensors have types and shapes, but no values.
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  /// Each but the inputs.
  [[nodiscard]] std::span<const Variable> variables() const {
    return std::span(variables_).subspan(inputs_.size());
  }
  /// The last variable and a few others, with commas between them.
  std::string some_results();

 private:
  void make_inputs();
  const Variable& operand();
  std::string map(const Variable& x);
  std::string reduction(const Variable& x);
  std::string view(const Variable& x);
  void propose();

  Random random_;
  std::int64_t most_;
  std::string text_;
  std::vector<Input> inputs_;
  std::vector<Variable> variables_;
};

}  // namespace kiln::test
