#include "errors.hpp"

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <cstring>
#include <exception>
#include <new>

#include "gil.hpp"

namespace kiln::python {
namespace {

namespace nb = nanobind;

const char* class_name(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::type:
      return "KilnTypeError";
    case Error::Kind::syntax:
    case Error::Kind::value:
    case Error::Kind::limit:
    case Error::Kind::target:
      return "KilnValueError";
    case Error::Kind::index:
      return "KilnIndexError";
    case Error::Kind::memory:
      return "KilnMemoryError";
    default:
      return "Error";
  }
}

void set_error(Error::Kind kind, const char* message) noexcept {
  try {
    const nb::object type = nb::module_::import_("kiln._errors").attr(class_name(kind));
    // A message may quote part of a line, and so part of a character.
    const nb::object text = nb::steal(
        PyUnicode_DecodeUTF8(message, static_cast<Py_ssize_t>(std::strlen(message)), "replace"));
    if (text.is_valid()) PyErr_SetObject(type.ptr(), text.ptr());
  } catch (nb::python_error& failure) {
    failure.restore();
  }
}

}  // namespace

void set_python_error(const Error& error) noexcept { set_error(error.kind(), error.what()); }

void set_python_error_from_current() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    set_python_error(error);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    set_error(Error::Kind::memory, "out of memory");
  } catch (const std::exception& error) {
    set_error(Error::Kind::internal, error.what());
  } catch (const abi::__forced_unwind&) {
    sleep_until_exit();
  }
}

}  // namespace kiln::python
