#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <kiln/view.hpp>
#include <span>
#include <vector>

namespace kiln::python {

namespace nb = nanobind;

/// Loads NumPy's C API, which `ArgumentList` needs.
void import_numpy();

/// The address of a DLPack capsule's array, and its flags, or None if it is too old to have any.
nb::tuple describe_capsule(const nb::capsule& capsule);

/// One call's Python objects as kiln's arguments: the inputs, then the outputs. It copies no data,
/// and keeps alive whatever it made on the way. The caller keeps the objects themselves alive.
class ArgumentList {
 public:
  explicit ArgumentList(std::size_t expected) { arguments_.reserve(expected); }

  void add_input(nb::handle name, nb::handle object);
  void add_output(nb::handle object);
  /// Adds an unwritten output: a PyTorch tensor if any input was one, else a NumPy array.
  nb::object add_new_output(const View& layout);

  [[nodiscard]] std::span<Argument> list() { return arguments_; }

  /// Whether autograd may have saved the old contents of an output, and how to tell it otherwise.
  [[nodiscard]] bool must_announce_writes() const { return !torch_outputs_.empty(); }
  void announce_writes() const;

 private:
  void add_array(nb::handle name, nb::handle array);
  void add_foreign(nb::handle name, nb::handle object, bool is_output);
  void add_capsule(nb::handle name, nb::handle object, nb::handle capsule);

  std::vector<Argument> arguments_;
  std::vector<nb::object> boxed_scalars_;
  std::vector<nb::ndarray<nb::ro>> borrowed_;
  std::vector<nb::handle> torch_outputs_;
  bool any_torch_ = false;
};

}  // namespace kiln::python
