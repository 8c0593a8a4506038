#include "callable.hpp"

#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "caller.hpp"
#include "errors.hpp"
#include "torch.hpp"

namespace kiln::python {
namespace {

struct Callable {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* owner;  ///< Of `caller`.
  Caller* caller;
  PyTypeObject* traced_type;  ///< `kiln.Expr`, which is never freed.
  bool is_indirect;           ///< Every call goes through Python.
};

Callable& callable(PyObject* self) { return *reinterpret_cast<Callable*>(self); }

/// Null if Python must prepare the arguments first.
PyObject* call_directly(Caller& caller, const Call& call) {
  try {
    return caller.call(call).release().ptr();
  } catch (const Detour&) {
    return nullptr;
  } catch (const nb::python_error& error) {
    if (!error.matches(nb::module_::import_("kiln._errors").attr("Detour"))) throw;
    return nullptr;
  }
}

PyObject* vectorcall(PyObject* self, PyObject* const* arguments, std::size_t count_and_flag,
                     PyObject* keywords) noexcept {
  try {
    const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(count_and_flag));
    Call call{{arguments, count}, {}, arguments + count};
    if (keywords != nullptr) {
      call.keywords = {PySequence_Fast_ITEMS(keywords),
                       static_cast<std::size_t>(PyTuple_GET_SIZE(keywords))};
    }
    const auto is_traced = [type = callable(self).traced_type](PyObject* argument) {
      return Py_IS_TYPE(argument, type) != 0;
    };
    const bool is_inlined =
        std::ranges::any_of(std::span(arguments, count + call.keywords.size()), is_traced);
    if (!is_inlined && !callable(self).is_indirect) {
      if (PyObject* const result = call_directly(*callable(self).caller, call)) return result;
    }
    const nb::object method = nb::handle(self).attr(is_inlined ? "_inline" : "_call_indirectly");
    return PyObject_Vectorcall(method.ptr(), arguments, count, keywords);
  } catch (...) {
    set_python_error_from_current();
    return nullptr;
  }
}

int initialise(PyObject* self, PyObject* arguments, PyObject* /*keywords*/) noexcept {
  PyObject* owner = nullptr;
  PyTypeObject* traced_type = nullptr;
  if (PyArg_ParseTuple(arguments, "O!O!", nb::type<Caller>().ptr(), &owner, &PyType_Type,
                       &traced_type) == 0) {
    return -1;
  }
  Callable& object = callable(self);
  if (object.owner != nullptr) {  // Another thread may be running it.
    PyErr_SetString(PyExc_TypeError, "a kernel cannot be initialised twice");
    return -1;
  }
  object.owner = Py_NewRef(owner);
  object.caller = nb::inst_ptr<Caller>(owner);
  object.traced_type = traced_type;
  object.vectorcall = vectorcall;
  // `kiln.Kernel` has a `__call__` for `torch.compile` to read, which real calls need not enter.
  Py_TYPE(self)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  return 0;
}

void deallocate(PyObject* self) noexcept {
  PyTypeObject* const type = Py_TYPE(self);
  Py_XDECREF(callable(self).owner);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

nb::object make_callable_type() {
  static std::array<PyMemberDef, 4> members = {{
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Callable, vectorcall), READONLY, nullptr},
      {"_caller", T_OBJECT_EX, offsetof(Callable, owner), READONLY, nullptr},
      {"_is_indirect", T_BOOL, offsetof(Callable, is_indirect), 0, nullptr},
  }};
  static std::array<PyType_Slot, 5> slots = {{
      {Py_tp_init, reinterpret_cast<void*>(initialise)},
      {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_members, members.data()},
  }};
  static PyType_Spec spec = {"kiln._native.Callable", sizeof(Callable), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
                             slots.data()};
  PyObject* const type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return nb::steal(type);
}

}  // namespace kiln::python
