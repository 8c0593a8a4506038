#include "caller.hpp"

#include <cxxabi.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <iterator>
#include <kiln/jit.hpp>
#include <tuple>
#include <utility>

#include "gil.hpp"
#include "helpers.hpp"
#include "run.hpp"
#include "torch.hpp"

namespace kiln::python {
namespace {

std::string text_of(nb::handle object) { return nb::str(object).c_str(); }

bool is_out(PyObject* keyword) { return PyUnicode_CompareWithASCIIString(keyword, "out") == 0; }

/// Throws whatever a call would be refused with.
void check(const Kernel& kernel, std::span<const Argument> arguments) {
  const GilReleased released;
  std::ignore = kernel.estimate(arguments);
}

void run_in_order(const Kernel& kernel, ArgumentList& arguments) {
  arguments.streams().before_call();
  run(kernel, arguments.list(),
      arguments.has_tensors() ? Torch::loaded()->threads() : detail::HostThreads());
  arguments.streams().after_call();
}

constexpr std::size_t kCacheLine = 64;

void prefetch_arguments(std::span<const Argument> arguments) {
  const std::span bytes = std::as_bytes(arguments);
  for (std::size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at]);
}

void prefetch_data(std::span<const Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (argument.is_number()) continue;
    for (std::size_t line = 0; line < 4; ++line)
      __builtin_prefetch(static_cast<const char*>(argument.view().data()) + (line * kCacheLine));
  }
}

}  // namespace

/// The call that this thread is making, for the traced function to learn from and to report to.
class Caller::Occasion {
 public:
  Occasion(const Bound& bound, std::span<const Argument> arguments, Variant& variant)
      : bound(bound),
        inputs(arguments.first(variant.kernel.input_names().size())),
        forms(variant.forms) {}
  Occasion(const Occasion&) = delete;
  Occasion& operator=(const Occasion&) = delete;
  ~Occasion() { innermost_ = outer_; }

  static const Occasion& current() { return *innermost_; }

  const Bound& bound;
  std::span<const Argument> inputs;
  ResultForms& forms;

 private:
  static inline thread_local const Occasion* innermost_ = nullptr;
  const Occasion* outer_ = std::exchange(innermost_, this);
};

Caller::Caller(std::string_view text, const Options& options)
    : complete_{compile(text, options)}, options_(complete_.kernel.options()) {
  inputs_ = inputs_named(complete_.kernel.input_names());
}

Caller::Caller(nb::object trace, const std::vector<std::string>& names, const nb::dict& defaults,
               const Options& options)
    : trace_(std::move(trace)),
      inputs_(inputs_named(names)),
      complete_{traced_without({}, options)},
      options_(complete_.kernel.options()) {
  for (Input& input : inputs_) {
    if (defaults.contains(input.name)) input.default_value = defaults[input.name];
  }
}

nb::object Caller::call(const Call& call) {
  const Bound bound = bind(call);
  Variant& variant = variant_without(bound.omitted);
  const Kernel& kernel = variant.kernel;
  ArgumentList arguments = read(bound);
  const Occasion occasion(bound, arguments.list(), variant);
  if (bound.out.is_valid()) {
    if (!arguments.written_tensors().empty()) {
      check(kernel, arguments.list());
      Torch::loaded()->announce_writes(arguments.written_tensors());
    }
    run_in_order(kernel, arguments);
    return bound.out;
  }

  const std::vector<View> layouts = kernel.results(arguments.list());
  nb::object results;
  if (layouts.size() == 1 && !variant.forms.is_tuple(arguments.list())) {
    results = arguments.add_new_output(layouts.front());
  } else {
    nb::list each;
    for (const View& layout : layouts) each.append(arguments.add_new_output(layout));
    results = nb::tuple(each);
  }
  run_in_order(kernel, arguments);
  return arguments.delivered(std::move(results));
}

void Caller::call_each(const Call& call, std::size_t count) {
  const Bound lists = bind(call);
  Variant& variant = variant_without(lists.omitted);
  const auto item = [](PyObject* given, std::size_t at) {
    return PyTuple_CheckExact(given) ? PyTuple_GET_ITEM(given, at) : given;
  };
  std::vector<ArgumentList> calls;
  std::vector<nb::handle> written;
  calls.reserve(count);
  for (Bound bound = lists; calls.size() < count;) {
    const auto ahead = [&](std::size_t by) { return std::min(calls.size() + by, count - 1); };
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      bound.inputs[input] = item(lists.inputs[input], calls.size());
      // Many small tensors wait for memory far longer than they compute.
      __builtin_prefetch(item(lists.inputs[input], ahead(2)));
      if (const Torch* torch = Torch::loaded())
        torch->prefetch(item(lists.inputs[input], ahead(1)));
    }
    bound.out = nb::borrow(item(lists.out.ptr(), calls.size()));
    ArgumentList& arguments = calls.emplace_back(read(bound));
    const Occasion occasion(bound, arguments.list(), variant);
    check(variant.kernel, arguments.list());
    std::ranges::copy(arguments.written_tensors(), std::back_inserter(written));
  }
  if (!written.empty()) Torch::loaded()->announce_writes(written);
  for (std::size_t at = 0; at < count; ++at) {
    if (at + 2 < count) prefetch_arguments(calls[at + 2].list());
    if (at + 1 < count) prefetch_data(calls[at + 1].list());
    run_in_order(variant.kernel, calls[at]);
  }
}

nb::object Caller::results(const nb::list& inputs) {
  Bound bound;  // NOLINT(*-member-init)
  ArgumentList arguments(inputs_.size());
  for (std::size_t at = 0; at < inputs_.size(); ++at) {
    const nb::handle input = bound.inputs[at] = inputs[at].ptr();
    if (PyTuple_Check(input.ptr())) {
      const auto shape = nb::cast<std::vector<std::int64_t>>(input[1]);
      arguments.add_layout(View(parse_dtype(nb::cast<std::string_view>(input[0])), shape));
    } else {
      arguments.add_input(inputs_[at].name, input);
    }
  }
  const Occasion occasion(bound, arguments.list(), complete_);
  nb::list results;
  for (const View& result : complete_.kernel.results(arguments.list())) {
    results.append(nb::make_tuple(name_of(result.type()),
                                  std::vector(result.shape().begin(), result.shape().end())));
  }
  return nb::make_tuple(results, results.size() > 1 || complete_.forms.is_tuple(arguments.list()));
}

std::string Caller::dump(const Call& call, Level level) {
  const Bound bound = bind(call);
  Variant& variant = variant_without(bound.omitted);
  ArgumentList arguments = read(bound);
  const Occasion occasion(bound, arguments.list(), variant);
  const GilReleased released;
  return variant.kernel.dump(arguments.list(), level);
}

void Caller::make_dynamic(std::size_t input, int axis, int symbol) {
  inputs_.at(input).dynamic_axes.push_back({axis, symbol});
}

nb::list Caller::input_names() const {
  nb::list names;
  for (const Input& input : inputs_) names.append(input.name);
  return names;
}

std::vector<Caller::Input> Caller::inputs_named(std::span<const std::string> names) {
  if (names.size() > kMaxInputs) {
    throw Error(Error::Kind::limit, "a kernel may have at most 256 inputs and outputs together");
  }
  std::vector<Input> inputs;
  for (const std::string& name : names) {
    PyObject* const interned = PyUnicode_InternFromString(name.c_str());
    if (interned == nullptr) throw nb::python_error();
    inputs.emplace_back().name = nb::steal(interned);
  }
  return inputs;
}

/// The input's position, or for `out` the number of inputs.
std::size_t Caller::position_of(nb::handle keyword) const {
  // Keywords in source code are interned, so the first loop nearly always finds them.
  for (std::size_t at = 0; at < inputs_.size(); ++at) {
    if (inputs_[at].name.is(keyword)) return at;
  }
  if (is_out(keyword.ptr())) return inputs_.size();
  for (std::size_t at = 0; at < inputs_.size(); ++at) {
    if (inputs_[at].name.equal(keyword)) return at;
  }
  refuse("there is no input named " + text_of(keyword));
}

Caller::Bound Caller::bind(const Call& call) const {
  const std::size_t count = inputs_.size();
  if (call.positional.size() > count) {
    refuse("too many arguments (" + std::to_string(call.positional.size()) +
           "); outputs are passed as out=");
  }
  Bound bound;  // NOLINT(*-member-init): only `count` inputs are used, and they are filled here.
  std::fill_n(bound.inputs.begin(), count, nullptr);
  std::ranges::copy(call.positional, bound.inputs.begin());

  for (std::size_t k = 0; k < call.keywords.size(); ++k) {
    const std::size_t at = position_of(call.keywords[k]);
    PyObject* const value = call.keyword_values[k];
    if (at == count) {
      if (value != Py_None) bound.out = nb::borrow(value);
    } else if (std::exchange(bound.inputs[at], value) != nullptr) {
      refuse(text_of(inputs_[at].name) + " was given twice, by position and by name");
    }
  }

  for (std::size_t at = 0; at < count; ++at) {
    const Input& input = inputs_[at];
    PyObject*& value = bound.inputs[at];
    if (value == nullptr) value = input.default_value.ptr();
    if (value == nullptr) refuse("no value was given for " + text_of(input.name));
    if (input.default_value.is(value) && (value == Py_None || value == Py_Ellipsis)) {
      bound.omitted.set(at);
    }
  }
  return bound;
}

ArgumentList Caller::read(const Bound& bound) const {
  const bool has_many = bound.out.is_valid() && PyTuple_Check(bound.out.ptr());
  const std::size_t outputs = has_many ? nb::len(bound.out) : 0;
  ArgumentList arguments(inputs_.size() + std::max<std::size_t>(outputs, 1));
  for (std::size_t at = 0; at < inputs_.size(); ++at) {
    if (bound.omitted[at]) continue;
    const Input& input = inputs_[at];
    arguments.add_input(input.name, bound.inputs[at]);
    Argument& argument = arguments.list().back();
    for (const auto [axis, symbol] : input.dynamic_axes) {
      const auto rank = static_cast<int>(argument.view().rank());
      if (axis < -rank || axis >= rank) {
        throw Error(Error::Kind::index,
                    "axis " + std::to_string(axis) + " of " + text_of(input.name) +
                        " is marked dynamic, but it has " + std::to_string(rank) + " axes");
      }
      argument = argument.view().dynamic(axis, symbol);
    }
  }

  if (!bound.out.is_valid()) return arguments;
  const auto add_output = [&](nb::handle output) {
    // An update in place need not ask PyTorch about the same tensor twice.
    const std::span given = std::span(bound.inputs).first(inputs_.size());
    const std::size_t at = std::ranges::find(given, output.ptr()) - given.begin();
    const bool is_input =
        at < given.size() && bound.omitted.none() && inputs_[at].dynamic_axes.empty();
    if (!is_input || !arguments.add_tensor_again(output, at)) arguments.add_output(output);
  };
  if (outputs == 0) add_output(bound.out);
  for (std::size_t at = 0; at < outputs; ++at) add_output(PyTuple_GET_ITEM(bound.out.ptr(), at));
  return arguments;
}

Caller::Variant& Caller::variant_without(const InputSet& omitted) {
  if (omitted.none()) return complete_;
  const auto known = partial_.find(omitted);
  if (known != partial_.end()) return known->second;
  return partial_.emplace(omitted, Variant{traced_without(omitted, options_)}).first->second;
}

Kernel Caller::traced_without(const InputSet& omitted, const Options& options) const {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < inputs_.size(); ++at) {
    if (!omitted[at]) names.push_back(text_of(inputs_[at].name));
  }
  // kiln traces under no lock of its own, so waiting for the GIL here cannot deadlock.
  TracedFunction trace = [this, omitted](std::span<const Expr> values) {
    const GilHeld held;
    const Occasion& occasion = Occasion::current();
    nb::list inputs;
    nb::list objects;
    auto next = values.begin();
    for (std::size_t at = 0; at < inputs_.size(); ++at) {
      inputs.append(omitted[at] ? nb::none() : nb::cast(*next++, nb::rv_policy::copy));
      objects.append(nb::handle(occasion.bound.inputs[at]));
    }
    try {
      auto [results, is_tuple] =
          nb::cast<std::pair<std::vector<Expr>, bool>>(uncompiled(trace_)(inputs, objects));
      if (results.size() == 1) occasion.forms.note(occasion.inputs, is_tuple);
      return std::move(results);
    } catch (const abi::__forced_unwind&) {
      sleep_until_exit();
    }
  };
  return jit(std::move(names), std::move(trace), options);
}

void Caller::refuse(const std::string& cause) const {
  std::string names;
  for (const Input& input : inputs_) names += (names.empty() ? "" : ", ") + text_of(input.name);
  throw Error(Error::Kind::type, cause + "; the kernel takes (" + names + ")");
}

}  // namespace kiln::python
