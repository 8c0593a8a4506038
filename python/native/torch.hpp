#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <kiln/process.hpp>
#include <kiln/view.hpp>
#include <optional>
#include <span>
#include <vector>

#include "dlpack.hpp"

namespace kiln::python {

namespace nb = nanobind;

/// Thrown where Python must prepare a call. It costs a fraction of `kiln._errors.Detour`.
struct Detour {};

/// The quick way in for PyTorch's tensors. It takes only those that are surely plain memory, and
/// leaves all others to the full checks of kiln/_torch, which also provides it.
class Torch {
 public:
  /// Null until a call has met a tensor. It is never freed.
  static const Torch* loaded() { return loaded_; }
  /// `parts` is a `kiln._torch.Parts`.
  static void load(nb::handle parts) { loaded_ = new Torch(parts); }

  [[nodiscard]] bool is_plain_class(nb::handle object) const {
    return table_ != nullptr && (object.type().is(tensor_) || object.type().is(parameter_));
  }
  /// Whether a mode, a tracer or a transform may want to see what is done to tensors.
  [[nodiscard]] bool is_watched() const;
  [[nodiscard]] bool needs_autograd(nb::handle tensor) const;
  /// Nothing unless its memory holds its values as they are, which a negated view's does not. The
  /// shape belongs to the tensor.
  [[nodiscard]] std::optional<nb::dlpack::dltensor> view(nb::handle tensor) const;
  /// Starts to fetch what `view` will read, if the object is a tensor.
  void prefetch(nb::handle object) const;
  [[nodiscard]] const ExchangeTable& table() const { return *table_; }

  /// On the device of `model`, which is a tensor with the layout `like`.
  [[nodiscard]] nb::object new_tensor(const View& layout, nb::handle model, const View& like) const;
  void announce_writes(std::span<const nb::handle> tensors) const;
  /// PyTorch's workers spin between its operations, so kiln's own would compete with them.
  [[nodiscard]] detail::HostThreads threads() const;

 private:
  explicit Torch(nb::handle parts);

  static inline const Torch* loaded_ = nullptr;

  nb::object tensor_, parameter_;
  const ExchangeTable* table_;
  std::vector<nb::object> watchers_;
  nb::object forward_ad_, level_name_;
  nb::object is_grad_enabled_, requires_grad_, is_neg_, is_conj_, storage_offset_;
  nb::object empty_like_, empty_strided_, dtypes_, increment_version_, thread_count_;
  void* parallel_;  ///< OpenMP's `GOMP_parallel`, if PyTorch uses that.
};

}  // namespace kiln::python
