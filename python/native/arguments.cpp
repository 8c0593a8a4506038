// NumPy arrays and plain numbers are read here, directly: nb::ndarray would cost more than the rest
// of a small call, and it knows neither bfloat16 nor packed fields. What is rare or refused goes to
// kiln/_arrays.py.

#include "arguments.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <nanobind/stl/string_view.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "helpers.hpp"
#include "torch.hpp"

namespace kiln::python {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>, "NumPy reads shapes from kiln::Dims");

using Code = nb::dlpack::dtype_code;

struct ElementType {
  DType type;
  char numpy_kind;
  int numpy_number;
  Code dlpack_code;
};

constexpr std::array<ElementType, 15> kElementTypes = {{
    {DType::boolean, 'b', NPY_BOOL, Code::Bool},
    {DType::i8, 'i', NPY_INT8, Code::Int},
    {DType::i16, 'i', NPY_INT16, Code::Int},
    {DType::i32, 'i', NPY_INT32, Code::Int},
    {DType::i64, 'i', NPY_INT64, Code::Int},
    {DType::u8, 'u', NPY_UINT8, Code::UInt},
    {DType::u16, 'u', NPY_UINT16, Code::UInt},
    {DType::u32, 'u', NPY_UINT32, Code::UInt},
    {DType::u64, 'u', NPY_UINT64, Code::UInt},
    {DType::f16, 'f', NPY_FLOAT16, Code::Float},
    {DType::bf16, '\0', NPY_NOTYPE, Code::Bfloat},
    {DType::f32, 'f', NPY_FLOAT32, Code::Float},
    {DType::f64, 'f', NPY_FLOAT64, Code::Float},
    {DType::c64, 'c', NPY_COMPLEX64, Code::Complex},
    {DType::c128, 'c', NPY_COMPLEX128, Code::Complex},
}};

const ElementType& row_of(DType type) {
  return *std::ranges::find(kElementTypes, type, &ElementType::type);
}

/// `explain` is the helper that gives the exception.
[[noreturn]] void refuse(const char* explain, nb::handle name, nb::handle object) {
  const nb::object error = helper(explain)(name, object);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

nb::handle name_of_outputs() {
  static const nb::handle name = PyUnicode_InternFromString("out");
  return name;
}

std::optional<DType> element_type(const PyArray_Descr* numpy) {
  if (!PyArray_ISNBO(numpy->byteorder)) return {};
  if (numpy->type_num < 0 || numpy->type_num > NPY_FLOAT16) {
    if (std::string_view(numpy->typeobj->tp_name).ends_with("bfloat16")) return DType::bf16;
    return {};
  }
  // By kind and size, since `long` and `long long` have different numbers.
  for (const ElementType& known : kElementTypes) {
    if (known.numpy_kind == numpy->kind && size_of(known.type) == PyDataType_ELSIZE(numpy)) {
      return known.type;
    }
  }
  return {};
}

std::optional<DType> element_type(nb::dlpack::dtype dlpack) {
  for (const ElementType& known : kElementTypes) {
    if (known.dlpack_code == static_cast<Code>(dlpack.code) &&
        8 * size_of(known.type) == dlpack.bits && dlpack.lanes == 1) {
      return known.type;
    }
  }
  return {};
}

void check_rank(nb::handle name, std::size_t rank) {
  if (rank <= kMaxRank) return;
  throw Error(Error::Kind::limit, std::string(nb::str(name).c_str()) + " has " +
                                      std::to_string(rank) + " axes, and the limit on rank is " +
                                      std::to_string(kMaxRank));
}

Argument integer(nb::handle name, nb::handle object) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return value;
  if (std::uint64_t large = 0; nb::try_cast(object, large)) return large;
  refuse("integer_too_large", name, object);
}

/// Unrolled, so that the values stay in registers until they reach the list of arguments.
[[gnu::always_inline]] inline Dims dims_of(const std::int64_t* values, std::size_t rank) {
  Dims dims;
#pragma GCC unroll 8
  for (std::size_t axis = 0; axis < kMaxRank; ++axis) {
    if (axis == rank) break;
    dims.push_back(values[axis]);
  }
  return dims;
}

nb::list as_list(const Dims& values) {
  nb::list list;
  for (const std::int64_t value : values) list.append(value);
  return list;
}

nb::object new_numpy_array(const View& layout) {
  PyArray_Descr* const type =
      layout.type() == DType::bf16
          ? reinterpret_cast<PyArray_Descr*>(helper("bfloat16")().release().ptr())
          : PyArray_DescrFromType(row_of(layout.type()).numpy_number);
  PyObject* const array = PyArray_NewFromDescr(&PyArray_Type, type, static_cast<int>(layout.rank()),
                                               layout.shape().data(), layout.byte_strides().data(),
                                               nullptr, 0, nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

void ArgumentList::add_input(nb::handle name, nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyArray_CheckExact(raw)) {
    add_array(name, object);
  } else if (add_plain_tensor(name, object, false)) {
    return;
  } else if (PyArray_IsScalar(raw, Generic)) {  // First, because numpy.float64 is also a float.
    if (!PyArray_CheckAnyScalarExact(raw)) helper("check_subclass")(name, object);
    PyObject* const boxed = PyArray_FromScalar(raw, nullptr);
    if (boxed == nullptr) throw nb::python_error();
    add_array(name, boxed_scalars_.emplace_back(nb::steal(boxed)));
  } else if (PyFloat_Check(raw)) {
    if (!PyFloat_CheckExact(raw)) helper("check_subclass")(name, object);
    arguments_.emplace_back(PyFloat_AS_DOUBLE(raw));
  } else if (PyBool_Check(raw)) {
    arguments_.emplace_back(raw == Py_True);
  } else if (PyLong_Check(raw)) {
    if (!PyLong_CheckExact(raw)) helper("check_subclass")(name, object);
    arguments_.push_back(integer(name, object));
  } else if (PyComplex_Check(raw)) {
    if (!PyComplex_CheckExact(raw)) helper("check_subclass")(name, object);
    arguments_.emplace_back(std::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw)));
  } else {
    add_foreign(name, object, false);
  }
}

void ArgumentList::add_output(nb::handle object) {
  if (PyArray_CheckExact(object.ptr())) {
    add_array(name_of_outputs(), object);
  } else if (!add_plain_tensor(name_of_outputs(), object, true)) {
    add_foreign(name_of_outputs(), object, true);
  }
}

bool ArgumentList::add_tensor_again(nb::handle object, std::size_t position) {
  if (!has_tensors() || !Torch::loaded()->is_plain_class(object)) return false;
  note_library(Library::torch, object, true);
  arguments_.push_back(arguments_[position]);
  return true;
}

nb::object ArgumentList::add_new_output(const View& layout) {
  if (library_ == Library::numpy) {
    nb::object array = new_numpy_array(layout);
    add_array(name_of_outputs(), array);
    return array;
  }
  if (library_ == Library::other) return add_device_buffer(layout);
  if (has_tensors() && is_watched_ == false && Torch::loaded()->is_plain_class(model_)) {
    const Torch& torch = *Torch::loaded();
    nb::object tensor = torch.new_tensor(layout, model_, arguments_[model_position_].view());
    nb::dlpack::dltensor view;
    if (torch.table().view(tensor.ptr(), &view) != 0) throw nb::python_error();
    add_exchanged(name_of_outputs(), tensor, view, torch.table());
    return tensor;
  }
  nb::object array = helper(library_ == Library::torch ? "new_tensor" : "new_cupy_array")(
      name_of(layout.type()), as_list(layout.shape()), as_list(layout.byte_strides()),
      layout.device());
  add_shared(name_of_outputs(), array,
             library_ == Library::torch ? nb::none() : helper("share")(name_of_outputs(), array));
  return array;
}

nb::object ArgumentList::delivered(nb::object results) const {
  return library_ == Library::other ? helper("adopt")(model_, results) : std::move(results);
}

nb::object ArgumentList::add_device_buffer(const View& layout) {
  using Memory = std::shared_ptr<void>;
  const auto bytes = static_cast<std::size_t>(layout.size() * size_of(layout.type()));
  auto memory = std::make_unique<Memory>(kiln::detail::allocate_on_device(layout.device(), bytes));
  void* const data = memory->get();
  const nb::capsule owner(memory.get(),
                          [](void* held) noexcept { delete static_cast<Memory*>(held); });
  std::ignore = memory.release();

  // In C order, which is the only one that every library takes.
  const View packed(data, layout.type(), layout.shape());
  arguments_.emplace_back(streams_.place(packed, layout.device(), std::nullopt));
  const std::vector<std::size_t> shape(layout.shape().begin(), layout.shape().end());
  const nb::dlpack::dtype type = {static_cast<std::uint8_t>(row_of(layout.type()).dlpack_code),
                                  static_cast<std::uint8_t>(8 * size_of(layout.type())), 1};
  return nb::ndarray<nb::array_api>(data, shape.size(), shape.data(), owner, nullptr, type,
                                    nb::device::cuda::value, layout.device())
      .cast();
}

void ArgumentList::add_array(nb::handle name, nb::handle array) {
  auto* const raw = reinterpret_cast<PyArrayObject*>(array.ptr());
  const std::optional<DType> type = element_type(PyArray_DESCR(raw));
  if (!type) refuse("unusable_elements", name, array);
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(raw));
  check_rank(name, rank);
  const View view(PyArray_DATA(raw), *type, dims_of(PyArray_DIMS(raw), rank),
                  dims_of(PyArray_STRIDES(raw), rank));
  arguments_.emplace_back(PyArray_ISWRITEABLE(raw) ? view : view.with_data(view.data()));
}

void ArgumentList::add_foreign(nb::handle name, nb::handle object, bool is_output) {
  const nb::object admitted = helper("admit")(name, object, is_output);
  if (PyArray_Check(object.ptr())) return add_array(name, object);

  const auto library = static_cast<Library>(nb::cast<int>(admitted[0]));
  if (library == Library::torch && Torch::loaded() == nullptr) Torch::load(helper("torch_parts")());
  note_library(library, object, is_output);
  add_shared(name, object, admitted[1]);
}

bool ArgumentList::add_plain_tensor(nb::handle name, nb::handle tensor, bool is_output) {
  const Torch* const torch = Torch::loaded();
  if (torch == nullptr || !torch->is_plain_class(tensor)) return false;
  if (!is_watched_) is_watched_ = torch->is_watched();
  if (*is_watched_) return false;
  const std::optional<nb::dlpack::dltensor> view = torch->view(tensor);
  if (!view) return false;
  if (torch->needs_autograd(tensor)) throw Detour();
  note_library(Library::torch, tensor, is_output);
  add_exchanged(name, tensor, *view, torch->table());
  return true;
}

void ArgumentList::note_library(Library library, nb::handle object, bool is_output) {
  if (library == Library::torch && is_output) {
    torch_outputs_.reserve(arguments_.capacity());
    torch_outputs_.push_back(object);
  }
  if (library <= library_) return;
  library_ = library;
  model_ = object;
  model_position_ = arguments_.size();
}

void ArgumentList::add_shared(nb::handle name, nb::handle object, nb::handle shared) {
  if (!shared.is_none()) return add_capsule(name, object, shared);
  const ExchangeTable* const table = exchange_table_of(object.type());
  ManagedTensor* managed = nullptr;
  if (table == nullptr || table->share(object.ptr(), &managed) != 0) {
    PyErr_Clear();  // The slow way fails too, and says why.
    return add_capsule(name, object, helper("share")(name, object));
  }
  add_exchanged(name, object, exchanged_.emplace_back(OwnedTensor(managed))->tensor, *table);
}

void ArgumentList::add_exchanged(nb::handle name, nb::handle object,
                                 const nb::dlpack::dltensor& tensor, const ExchangeTable& table) {
  void* stream = nullptr;
  if (is_on_card(tensor) &&
      table.current_stream(tensor.device.device_type, tensor.device.device_id, &stream) != 0) {
    throw nb::python_error();
  }
  add_tensor(name, object, tensor, stream);
}

void ArgumentList::add_capsule(nb::handle name, nb::handle object, nb::handle shared) {
  nb::ndarray<nb::ro>& array = borrowed_.emplace_back();
  if (!nb::try_cast(shared[0], array, false)) refuse("unusable_elements", name, object);
  const nb::dlpack::dltensor tensor = {.data = const_cast<void*>(array.data()),
                                       .device = {array.device_type(), array.device_id()},
                                       .ndim = static_cast<std::int32_t>(array.ndim()),
                                       .dtype = array.dtype(),
                                       .shape = const_cast<std::int64_t*>(array.shape_ptr()),
                                       .strides = const_cast<std::int64_t*>(array.stride_ptr())};
  std::optional<void*> stream;
  if (!shared[1].is_none()) stream = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(shared[1]));
  add_tensor(name, object, tensor, stream);
}

void ArgumentList::add_tensor(nb::handle name, nb::handle object,
                              const nb::dlpack::dltensor& tensor, std::optional<void*> stream) {
  const std::optional<DType> type = element_type(tensor.dtype);
  if (!type) refuse("unusable_elements", name, object);
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  check_rank(name, rank);
  Dims byte_strides;
  for (const std::int64_t stride : std::span(tensor.strides, rank)) {
    // As unsigned numbers, since that is how CuPy divides a negative stride by the element's size.
    byte_strides.push_back(static_cast<std::int64_t>(static_cast<std::uint64_t>(stride) *
                                                     static_cast<std::uint64_t>(size_of(*type))));
  }
  // `admit` lets only tensors that can be written be outputs.
  const View view(static_cast<std::byte*>(tensor.data) + tensor.byte_offset, *type,
                  std::span(tensor.shape, rank), byte_strides);
  arguments_.emplace_back(is_on_card(tensor) ? streams_.place(view, tensor.device.device_id, stream)
                                             : view);
}

}  // namespace kiln::python
