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
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "helpers.hpp"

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

constexpr std::array<ElementType, 13> kElementTypes = {{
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
}};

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

nb::list as_list(const Dims& values) {
  nb::list list;
  for (const std::int64_t value : values) list.append(value);
  return list;
}

nb::object new_numpy_array(const View& layout) {
  PyArray_Descr* const type =
      layout.type() == DType::bf16
          ? reinterpret_cast<PyArray_Descr*>(helper("bfloat16")().release().ptr())
          : PyArray_DescrFromType(
                std::ranges::find(kElementTypes, layout.type(), &ElementType::type)->numpy_number);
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

nb::tuple describe_capsule(const nb::capsule& capsule) {
  struct Versioned {  // DLPack's DLManagedTensorVersioned.
    std::uint32_t major, minor;
    void* manager;
    void (*deleter)(Versioned*);
    std::uint64_t flags;
    nb::dlpack::dltensor tensor;
  };
  const auto address = [](const nb::dlpack::dltensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  };
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return nb::make_tuple(address(*static_cast<nb::dlpack::dltensor*>(capsule.data())), nb::none());
  }
  const auto* managed = static_cast<const Versioned*>(capsule.data("dltensor_versioned"));
  if (managed->major != 1) throw nb::buffer_error("its version of DLPack is not 1");
  return nb::make_tuple(address(managed->tensor), managed->flags);
}

void ArgumentList::add_input(nb::handle name, nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyArray_CheckExact(raw)) {
    add_array(name, object);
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
  } else {
    add_foreign(name, object, false);
  }
}

void ArgumentList::add_output(nb::handle object) {
  if (PyArray_CheckExact(object.ptr())) {
    add_array(name_of_outputs(), object);
  } else {
    add_foreign(name_of_outputs(), object, true);
  }
}

nb::object ArgumentList::add_new_output(const View& layout) {
  if (!any_torch_) {
    nb::object array = new_numpy_array(layout);
    add_array(name_of_outputs(), array);
    return array;
  }
  const nb::object made = helper("new_tensor")(name_of(layout.type()), as_list(layout.shape()),
                                               as_list(layout.byte_strides()));
  add_capsule(name_of_outputs(), made[0], made[1]);
  return made[0];
}

void ArgumentList::announce_writes() const {
  for (const nb::handle tensor : torch_outputs_) helper("announce_write")(tensor);
}

void ArgumentList::add_array(nb::handle name, nb::handle array) {
  auto* const raw = reinterpret_cast<PyArrayObject*>(array.ptr());
  const std::optional<DType> type = element_type(PyArray_DESCR(raw));
  if (!type) refuse("unusable_elements", name, array);
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(raw));
  check_rank(name, rank);
  const View view(PyArray_DATA(raw), *type, std::span(PyArray_DIMS(raw), rank),
                  std::span(PyArray_STRIDES(raw), rank));
  arguments_.emplace_back(PyArray_ISWRITEABLE(raw) ? view : view.with_data(view.data()));
}

void ArgumentList::add_foreign(nb::handle name, nb::handle object, bool is_output) {
  const nb::object admitted = helper("admit")(name, object, is_output);
  if (PyArray_Check(object.ptr())) return add_array(name, object);

  if (nb::cast<bool>(admitted[1])) {
    any_torch_ = true;
    if (is_output) torch_outputs_.push_back(object);
  }
  add_capsule(name, object, admitted[0]);
}

void ArgumentList::add_capsule(nb::handle name, nb::handle object, nb::handle capsule) {
  nb::ndarray<nb::ro>& tensor = borrowed_.emplace_back();
  const bool imported = nb::try_cast(capsule, tensor, false);
  const std::optional<DType> type = imported ? element_type(tensor.dtype()) : std::nullopt;
  if (!type) refuse("unusable_elements", name, object);
  check_rank(name, tensor.ndim());
  Dims shape;
  Dims byte_strides;
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    shape.push_back(static_cast<std::int64_t>(tensor.shape(axis)));
    byte_strides.push_back(tensor.stride(axis) * size_of(*type));
  }
  // `admit` lets only tensors that can be written be outputs.
  arguments_.emplace_back(View(const_cast<void*>(tensor.data()), *type, shape, byte_strides));
}

}  // namespace kiln::python
