#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <kiln/kiln.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.hpp"
#include "callable.hpp"
#include "caller.hpp"
#include "errors.hpp"
#include "gil.hpp"
#include "torch.hpp"
#include "tracing.hpp"

namespace kiln::python {
namespace {

/// A method that takes a `Call` and one more argument, as one that takes a tuple and a dict.
template <class Result, class Extra>
auto with_call(Result (Caller::*method)(const Call&, Extra)) {
  return [method](Caller& caller, Extra extra, const nb::tuple& positional, const nb::dict& named) {
    std::vector<PyObject*> keywords;
    std::vector<PyObject*> values;
    for (const auto [keyword, value] : named) {
      keywords.push_back(keyword.ptr());
      values.push_back(value.ptr());
    }
    const Call call{
        {PySequence_Fast_ITEMS(positional.ptr()), positional.size()}, keywords, values.data()};
    return (caller.*method)(call, extra);
  };
}

void bind_kernels(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(
          "__init__",
          [](Options* self, std::optional<std::string_view> target, int threads,
             std::string_view accuracy, bool offload) {
            new (self) Options{.target = target ? parse_target(*target) : Target::automatic,
                               .threads = threads,
                               .accuracy = parse_accuracy(accuracy),
                               .offload = offload};
          },
          nb::arg("target").none(), nb::arg("threads"), nb::arg("accuracy"), nb::arg("offload"))
      .def_prop_ro("target", [](const Options& self) { return name_of(self.target); });

  nb::enum_<Level>(module, "Level")
      .value("graph", Level::graph)
      .value("plan", Level::plan)
      .value("program", Level::program)
      .value("asm", Level::assembly)
      .value("llvm", Level::llvm)
      .value("ptx", Level::ptx);

  nb::class_<Caller>(module, "Caller")
      .def(nb::init<std::string_view, const Options&>())
      .def(nb::init<nb::object, const std::vector<std::string>&, const nb::dict&, const Options&>())
      .def("dump", with_call(&Caller::dump))
      .def("call_each", with_call(&Caller::call_each))
      .def("results", &Caller::results)
      .def("make_dynamic", &Caller::make_dynamic)
      .def_prop_ro("input_names", &Caller::input_names)
      .def_prop_ro("options", &Caller::options);

  module.def("describe_capsule", describe_capsule);
  module.attr("Callable") = make_callable_type();
}

void bind_process(nb::module_& module) {
  module.def("version", version);
  module.def("targets", [] {
    std::vector<std::string_view> names;
    for (const Target target : targets()) names.push_back(name_of(target));
    return names;
  });
  module.def("devices", [] {
    const GilReleased released;
    std::vector<std::string> names;
    for (const Device& device : devices()) names.push_back(device.name);
    return names;
  });
  module.def("default_target", [] { return name_of(default_target()); });
  module.def("cache_statistics", [] {
    const CacheStatistics now = cache_statistics();
    return nb::make_tuple(now.budget_bytes, now.bytes, now.kernels, now.compiles, now.evictions);
  });
  module.def("set_cache_budget", set_cache_budget);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  } catch (const Detour&) {
    PyErr_SetNone(nb::module_::import_("kiln._errors").attr("Detour").ptr());
  }
}

}  // namespace
}  // namespace kiln::python

NB_MODULE(_native, module) {
  // Kernels that live in module globals until the interpreter ends are not leaks.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(kiln::python::translate);
  kiln::python::import_numpy();
  kiln::python::bind_tracing(module);
  kiln::python::bind_kernels(module);
  kiln::python::bind_process(module);
}
