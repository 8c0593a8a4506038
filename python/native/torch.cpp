#include "torch.hpp"

#include <nanobind/stl/string_view.h>
#include <pthread.h>

#include <algorithm>
#include <cstdint>

namespace kiln::python {
namespace {

/// OpenMP hangs in the child of a process that has used it. PyTorch may have, before any call of a
/// kernel, so forks are watched from the import on.
bool is_forked = false;
[[maybe_unused]] const int watching_forks =
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

bool is_true(const nb::object& answer) { return PyObject_IsTrue(answer.ptr()) != 0; }

nb::object as_tuple(const Dims& values, std::int64_t unit) {
  nb::list list;
  for (const std::int64_t value : values) list.append(value / unit);
  return nb::tuple(list);
}

}  // namespace

Torch::Torch(nb::handle parts)
    : tensor_(parts.attr("tensor")),
      parameter_(parts.attr("parameter")),
      table_(exchange_table_of(tensor_)),
      forward_ad_(parts.attr("forward_ad")),
      level_name_(nb::steal(PyUnicode_InternFromString("_current_level"))),
      is_grad_enabled_(parts.attr("is_grad_enabled")),
      requires_grad_(nb::steal(PyUnicode_InternFromString("requires_grad"))),
      is_neg_(tensor_.attr("is_neg")),
      is_conj_(tensor_.attr("is_conj")),
      storage_offset_(tensor_.attr("storage_offset")),
      empty_like_(parts.attr("empty_like")),
      empty_strided_(parts.attr("empty_strided")),
      dtypes_(parts.attr("dtypes")),
      increment_version_(parts.attr("increment_version")),
      thread_count_(parts.attr("thread_count")),
      parallel_(reinterpret_cast<void*>(nb::cast<std::uintptr_t>(parts.attr("parallel")))) {
  if (table_ != nullptr && table_->view == nullptr) table_ = nullptr;
  for (const nb::handle watcher : parts.attr("watchers")) watchers_.push_back(nb::borrow(watcher));
}

bool Torch::is_watched() const {
  return nb::cast<int>(nb::getattr(forward_ad_, level_name_)) >= 0 ||
         std::ranges::any_of(watchers_, [](const nb::object& asks) { return is_true(asks()); });
}

bool Torch::needs_autograd(nb::handle tensor) const {
  return is_true(nb::getattr(tensor, requires_grad_)) && is_true(is_grad_enabled_());
}

std::optional<nb::dlpack::dltensor> Torch::view(nb::handle tensor) const {
  nb::dlpack::dltensor view;
  // It fails for a tensor that is sparse, nested, quantized or wrapped.
  if (table_->view(tensor.ptr(), &view) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const bool is_complex =
      view.dtype.code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);
  if ((view.device.device_type != nb::device::cpu::value && !is_on_card(view)) ||
      is_true(is_neg_(tensor)) || (is_complex && is_true(is_conj_(tensor)))) {
    return std::nullopt;
  }
  // A tensor without storage has its offset for an address. Only a low address is worth asking
  // PyTorch about.
  constexpr std::uintptr_t kLowAddress = std::uintptr_t{1} << 44;
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(view.data) + view.byte_offset;
  if (address < kLowAddress &&
      address <= nb::cast<std::uintptr_t>(storage_offset_(tensor)) * view.dtype.bits / 8) {
    return std::nullopt;
  }
  return view;
}

void Torch::prefetch(nb::handle object) const {
  if (!is_plain_class(object)) return;
  // A tensor starts with the address of its description. A wrong guess would only be no help.
  const char* const description = *reinterpret_cast<char**>(object.ptr() + 1);
  for (const int offset : {0, 64, 128, 192}) __builtin_prefetch(description + offset);
}

nb::object Torch::new_tensor(const View& layout, nb::handle model, const View& like) const {
  if (layout.type() == like.type() && layout.shape() == like.shape() &&
      layout.byte_strides() == like.byte_strides()) {
    return empty_like_(model);
  }
  return empty_strided_(as_tuple(layout.shape(), 1),
                        as_tuple(layout.byte_strides(), size_of(layout.type())),
                        nb::arg("dtype") = dtypes_[nb::cast(name_of(layout.type()))],
                        nb::arg("device") = model.attr("device"));
}

void Torch::announce_writes(std::span<const nb::handle> tensors) const {
  const nb::object all = nb::steal(PyTuple_New(std::ssize(tensors)));
  if (!all.is_valid()) throw nb::python_error();
  for (Py_ssize_t at = 0; const nb::handle tensor : tensors)
    PyTuple_SET_ITEM(all.ptr(), at++, tensor.inc_ref().ptr());
  increment_version_(all);
}

detail::HostThreads Torch::threads() const {
  detail::HostThreads threads{.count = nb::cast<int>(thread_count_())};
  if (parallel_ == nullptr || is_forked) return threads;
  threads.run = [](void (*job)(void*), void* data, int count) {
    using Parallel = void(void (*)(void*), void*, unsigned, unsigned);
    reinterpret_cast<Parallel*>(loaded_->parallel_)(job, data, static_cast<unsigned>(count), 0);
  };
  return threads;
}

}  // namespace kiln::python
