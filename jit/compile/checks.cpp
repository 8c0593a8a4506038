#include "jit/compile/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "jit/api/enums.hpp"

namespace kiln::detail {
namespace {

template <class... Values>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<const Values&...> text,
                       const Values&... values) {
  throw Error(kind, fmt::format(text, values...));
}

template <class Items>
std::string joined(const Items& items, const char* separator) {
  std::string text;
  for (const auto& item : items) text += fmt::format("{}{}", text.empty() ? "" : separator, item);
  return text;
}

std::string shape_text(const Dims& shape) {
  return shape.size() == 0 ? "scalar" : joined(shape, "x");
}

std::string layout_text(const View& view) {
  return fmt::format("{} {}, byte strides {}", name_of(view.type()), shape_text(view.shape()),
                     joined(view.byte_strides(), ","));
}

std::string counted(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string inputs_text(const KernelState& kernel) {
  if (kernel.input_names.empty()) return "no inputs";
  return fmt::format("{} ({})", counted(kernel.input_names.size(), "input"),
                     joined(kernel.input_names, ", "));
}

Reach checked_reach(const KernelState& kernel, std::size_t at, const View& view) {
  if (!is_known(view.type())) {
    fail(Error::Kind::type, "{} has an unknown element type", name_of_argument(kernel, at));
  }
  if (const std::optional<Reach> reach = reach_of(view)) return *reach;
  if (std::any_of(view.shape().begin(), view.shape().end(), [](auto n) { return n < 0; })) {
    fail(Error::Kind::value, "{} has a negative length in its shape, {}",
         name_of_argument(kernel, at), shape_text(view.shape()));
  }
  fail(Error::Kind::limit, "{} ({}) is too large: its size or its addresses overflow",
       name_of_argument(kernel, at), layout_text(view));
}

std::string place_text(const View& view) {
  return view.device() < 0 ? "in the host's memory" : fmt::format("on device {}", view.device());
}

void check_places(const KernelState& kernel, std::span<const Argument> arguments) {
  const auto first = std::ranges::find(arguments, false, &Argument::is_number);
  for (auto other = first; other != arguments.end(); ++other) {
    if (other->is_number() || other->view().device() == first->view().device()) continue;
    fail(Error::Kind::value,
         "{} is {}, but {} is {}: all the arrays of a call must be in one place, so copy one",
         name_of_argument(kernel, first - arguments.begin()), place_text(first->view()),
         name_of_argument(kernel, other - arguments.begin()), place_text(other->view()));
  }
}

void check_output(const KernelState& kernel, std::size_t at, const Argument& output, DType type,
                  const Dims& shape) {
  const View& view = output.view();
  const auto name = [&] { return name_of_argument(kernel, at); };
  if (output.is_number()) fail(Error::Kind::type, "{} is a number, not an array", name());
  const Reach reach = checked_reach(kernel, at, view);
  if (view.type() != type) {
    fail(Error::Kind::type,
         "{0} is {1}, but the result is {2}: pass an array of {2}, or end the kernel with "
         ".astype({1})",
         name(), name_of(view.type()), name_of(type));
  }
  if (view.shape() != shape) {
    fail(Error::Kind::value, "{} has shape {}, but the result has shape {}", name(),
         shape_text(view.shape()), shape_text(shape));
  }
  if (!view.writable()) fail(Error::Kind::value, "{} is read-only", name());
  if (!reach.empty() && may_overlap_itself(view)) {
    fail(Error::Kind::value, "{} ({}) may overlap itself: each element needs a place of its own",
         name(), layout_text(view));
  }
}

}  // namespace

std::string name_of_argument(const KernelState& kernel, std::size_t at) {
  const std::size_t inputs = kernel.input_names.size();
  return at < inputs ? "input " + kernel.input_names[at] : fmt::format("output {}", at - inputs);
}

void check_inputs(const KernelState& kernel, std::span<const Argument> inputs) {
  if (inputs.size() != kernel.input_names.size()) {
    fail(Error::Kind::type, "the kernel takes {}, but was given {}", inputs_text(kernel),
         inputs.size());
  }
  check_places(kernel, inputs);
  struct Use {
    std::int64_t length = -1;
    std::size_t input = 0;
    std::size_t axis = 0;
  };
  std::array<Use, kMaxSymbols> first_uses;
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    const View& view = inputs[at].view();
    checked_reach(kernel, at, view);
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      if (view.symbol(axis) < 0) continue;
      Use& first = first_uses[view.symbol(axis)];
      if (first.length < 0) first = {view.shape()[axis], at, axis};
      if (first.length == view.shape()[axis]) continue;
      fail(Error::Kind::value,
           "axis {} of {} and axis {} of {} share a dynamic length, but are {} and {} long",
           first.axis, kernel.input_names[first.input], axis, kernel.input_names[at], first.length,
           view.shape()[axis]);
    }
  }
}

void check_outputs(const KernelState& kernel, const Trace& trace,
                   std::span<const Argument> arguments) {
  std::size_t at = kernel.input_names.size();
  if (arguments.size() != at + trace.results.size()) {
    fail(Error::Kind::type, "the kernel takes {} and has {}, but was given {} after the inputs",
         inputs_text(kernel), counted(trace.results.size(), "result"),
         counted(arguments.size() - at, "output"));
  }
  check_places(kernel, arguments);
  const Extents extents = trace.signature.extents(arguments);
  for (const Trace::Result& result : trace.results) {
    check_output(kernel, at, arguments[at], result.type, lengths_of(result.shape, extents));
    ++at;
  }
}

}  // namespace kiln::detail
