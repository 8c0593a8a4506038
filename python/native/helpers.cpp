#include "helpers.hpp"

// The statics here are never released, since their destructors would run after the interpreter's.
namespace kiln::python {
namespace {

bool has_torch_compiler() {
  static const nb::handle name = PyUnicode_InternFromString("torch._dynamo");
  return PyDict_GetItem(PyImport_GetModuleDict(), name.ptr()) != nullptr;
}

}  // namespace

nb::object uncompiled(nb::object function) {
  if (!has_torch_compiler()) return function;
  return nb::module_::import_("torch.compiler").attr("disable")(function);
}

nb::object helper(const char* name) {
  static nb::handle module;
  if (!module.is_valid()) module = nb::module_::import_("kiln._arrays").release();
  if (!has_torch_compiler()) return module.attr(name);
  static const nb::handle wrapped = nb::dict().release();
  if (!nb::borrow<nb::dict>(wrapped).contains(name)) wrapped[name] = uncompiled(module.attr(name));
  return wrapped[name];
}

}  // namespace kiln::python
