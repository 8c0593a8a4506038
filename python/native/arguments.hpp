#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <kiln/view.hpp>
#include <optional>
#include <span>
#include <vector>

#include "dlpack.hpp"
#include "streams.hpp"

namespace kiln::python {

namespace nb = nanobind;

/// Loads NumPy's C API, which `ArgumentList` needs.
void import_numpy();

/// One call's Python objects as kiln's arguments: the inputs, then the outputs. It copies no data,
/// and keeps alive whatever it made on the way. The caller keeps the objects themselves alive.
class ArgumentList {
 public:
  explicit ArgumentList(std::size_t expected) { arguments_.reserve(expected); }

  void add_input(nb::handle name, nb::handle object);
  void add_output(nb::handle object);
  /// If it is a tensor, adds it as an output that is the input at `position`.
  bool add_tensor_again(nb::handle object, std::size_t position);
  void add_layout(const View& layout) { arguments_.emplace_back(layout); }
  /// Adds an unwritten output, of the kind that the inputs call for.
  nb::object add_new_output(const View& layout);
  /// What the user gets for one of those, or a tuple of them, once the call has written them.
  [[nodiscard]] nb::object delivered(nb::object results) const;

  [[nodiscard]] std::span<Argument> list() { return arguments_; }
  [[nodiscard]] const Streams& streams() const { return streams_; }

  /// Autograd may have saved the old contents of these outputs.
  [[nodiscard]] std::span<const nb::handle> written_tensors() const { return torch_outputs_; }
  [[nodiscard]] bool has_tensors() const { return library_ == Library::torch; }

 private:
  /// Whose arrays the results are: the last of these that any input has. They are numbered as in
  /// kiln/_arrays.py, where `other` is any other library's array on a device.
  enum class Library : std::uint8_t { numpy, other, cupy, torch };

  void add_array(nb::handle name, nb::handle array);
  void add_foreign(nb::handle name, nb::handle object, bool is_output);
  /// False if the tensor needs the checks of `add_foreign`.
  bool add_plain_tensor(nb::handle name, nb::handle tensor, bool is_output);
  void note_library(Library library, nb::handle object, bool is_output);
  void add_exchanged(nb::handle name, nb::handle object, const nb::dlpack::dltensor& tensor,
                     const ExchangeTable& table);
  /// `shared` is a DLPack capsule and a stream, or else None to try the class's exchange table.
  void add_shared(nb::handle name, nb::handle object, nb::handle shared);
  void add_capsule(nb::handle name, nb::handle object, nb::handle shared);
  void add_tensor(nb::handle name, nb::handle object, const nb::dlpack::dltensor& tensor,
                  std::optional<void*> stream);
  nb::object add_device_buffer(const View& layout);

  std::vector<Argument> arguments_;
  std::vector<nb::object> boxed_scalars_;
  std::vector<nb::ndarray<nb::ro>> borrowed_;
  std::vector<OwnedTensor> exchanged_;
  std::vector<nb::handle> torch_outputs_;
  Streams streams_;
  Library library_ = Library::numpy;
  nb::handle model_;  ///< The first array of `library_`.
  std::size_t model_position_ = 0;
  std::optional<bool> is_watched_;  ///< `Torch::is_watched`, asked at most once a call.
};

}  // namespace kiln::python
