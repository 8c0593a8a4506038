#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <bitset>
#include <cstddef>
#include <kiln/kernel.hpp>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "arguments.hpp"
#include "result_forms.hpp"

namespace kiln::python {

/// A call as Python's vectorcall protocol hands it over.
struct Call {
  std::span<PyObject* const> positional;
  std::span<PyObject* const> keywords;
  PyObject* const* keyword_values;
};

/// Calls a kernel the way Python calls a function. All of it needs the GIL.
class Caller {
 public:
  Caller(std::string_view text, const Options& options);
  /// `trace` takes a list with a `Handle` for each input, or None for one left to its default, and
  /// a list of the call's objects. It gives a list of `Handle`s, and whether they came in a tuple.
  /// `defaults` maps names to what stands in for a missing argument: an array, or else None or
  /// `...`, which leave that input out of the kernel.
  Caller(nb::object trace, const std::vector<std::string>& names, const nb::dict& defaults,
         const Options& options);
  // The traced kernels point back to their caller.
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() = default;

  /// Gives the results, or `out`.
  nb::object call(const Call& call);
  /// Makes `count` calls, none of them unless all pass their checks. `out`, and any input that is a
  /// tuple, has an item for each.
  void call_each(const Call& call, std::size_t count);
  /// The results, and whether they come as a tuple. Each array, here and among the inputs, is only
  /// a type's name and a shape.
  nb::object results(const nb::list& inputs);
  std::string dump(const Call& call, Level level);

  void make_dynamic(std::size_t input, int axis, int symbol);
  [[nodiscard]] nb::list input_names() const;
  [[nodiscard]] const Options& options() const { return options_; }

 private:
  static constexpr std::size_t kMaxInputs = 256;
  using InputSet = std::bitset<kMaxInputs>;

  struct DynamicAxis {
    int axis;
    int symbol;
  };
  struct Input {
    nb::object name;           ///< Interned.
    nb::object default_value;  ///< Not valid if the input is required.
    std::vector<DynamicAxis> dynamic_axes;
  };
  struct Bound {
    std::array<PyObject*, kMaxInputs> inputs;
    InputSet omitted;
    nb::object out;  ///< Not valid if the caller gave none.
  };
  /// The kernel for one choice of omitted inputs.
  struct Variant {
    Kernel kernel;
    ResultForms forms{};
  };
  class Occasion;

  static std::vector<Input> inputs_named(std::span<const std::string> names);
  [[nodiscard]] std::size_t position_of(nb::handle keyword) const;
  [[nodiscard]] Bound bind(const Call& call) const;
  [[nodiscard]] ArgumentList read(const Bound& bound) const;
  Variant& variant_without(const InputSet& omitted);
  [[nodiscard]] Kernel traced_without(const InputSet& omitted, const Options& options) const;
  [[noreturn]] void refuse(const std::string& cause) const;

  nb::object trace_;
  std::vector<Input> inputs_;
  Variant complete_;
  Options options_;
  /// Defaults stay Python constants, so each choice of omitted inputs is a kernel of its own.
  std::unordered_map<InputSet, Variant> partial_;
};

}  // namespace kiln::python
