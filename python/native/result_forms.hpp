#pragma once

#include <kiln/view.hpp>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>

namespace kiln::python {

/// Whether a traced function gave its lone result in a tuple, which may depend on its inputs.
class ResultForms {
 public:
  void note(std::span<const Argument> inputs, bool is_tuple) {
    if (!usual_) usual_ = is_tuple;
    if (is_tuple != usual_) exceptions_.insert(as_traced(inputs));
  }

  [[nodiscard]] bool is_tuple(std::span<const Argument> inputs) const {
    const bool is_exception = !exceptions_.empty() && exceptions_.contains(as_traced(inputs));
    return usual_.value_or(false) != is_exception;
  }

 private:
  /// All that the function can see of its inputs.
  static std::string as_traced(std::span<const Argument> inputs) {
    std::string text;
    for (const Argument& input : inputs) {
      const View& view = input.view();
      text.append(input.is_number() ? "weak " : "").append(name_of(view.type()));
      for (std::size_t axis = 0; axis < view.rank(); ++axis) {
        const bool varies = view.symbol(axis) >= 0 && view.shape()[axis] > 0;
        text.append(" ").append(varies ? "?" : std::to_string(view.shape()[axis]));
      }
      text += ',';
    }
    return text;
  }

  std::optional<bool> usual_;  ///< What the first trace did.
  std::unordered_set<std::string> exceptions_;
};

}  // namespace kiln::python
