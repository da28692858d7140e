// hipkiln._core: one function for each op of the table, and what goes with them.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/typing.h>

#include <memory>

#include "arguments.hpp"
#include "generator/language/program_error.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/messages.hpp"
#include "gil.hpp"
#include "reflection.hpp"
#include "region.hpp"
#include "traced.hpp"

namespace hipkiln::python {
namespace {

using namespace nb::literals;

void add_errors(nb::module_& module) {
  const nb::exception<Error> error(module, "Error");
  const nb::exception<SpecError> spec(module, "SpecError",
                                      nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  const nb::exception<IndexError> index(module, "IndexError",
                                        nb::make_tuple(spec, nb::handle(PyExc_IndexError)));
  // A diverted call of hipkiln.jit reads these, to name the user's own operation.
  const auto with_place = [](const std::exception_ptr& thrown, void* type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const language::ProgramError& fault) {
      const auto decoded = [](const std::string& text) {
        return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
      };
      const nb::object raised = nb::handle(static_cast<PyObject*>(type))(decoded(fault.what()));
      raised.attr("_offset") = fault.offset;
      raised.attr("_cause") = decoded(fault.cause);
      PyErr_SetObject(static_cast<PyObject*>(type), raised.ptr());
    }
  };
  nb::register_exception_translator(with_place, spec.ptr());
  const nb::exception<CompileError> compile(module, "CompileError", error);
  const nb::exception<DeviceError> device(module, "DeviceError", error);
}

void add_output(nb::module_& module) {
  const auto make = [](Output* self, nb::handle array, nb::handle dtype, nb::handle shape, nb::handle alpha,
                       nb::handle beta) {
    const InsideCall inside;
    const DefaultFloatMode mode;
    Output output{.alpha = real_from("alpha", alpha), .beta = real_from("beta", beta)};
    if (!array.is_none()) output.array = nb::borrow(array);
    if (!dtype.is_none()) output.dtype = dtype_from(dtype);
    if (!shape.is_none()) output.shape = integers_from("shape", shape);
    std::construct_at(self, std::move(output));
  };
  nb::class_<Output>(module, "Output",
                     "An output, set to alpha * result + beta * array. Without an array, one is allocated.")
      .def("__init__", make, "array"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(),
           "shape"_a = nb::none(), "alpha"_a = 1.0, "beta"_a = 0.0,
           nb::sig("def __init__(self, array: object | None = None, *, dtype: object | None = None, "
                   "shape: object | None = None, alpha: float = 1.0, beta: float = 0.0) -> None"))
      .def("_parts", [](const Output& output) {
        nb::object dtype = nb::none(), shape = nb::none();
        if (output.dtype) dtype = nb::cast(name_of(output.dtype->dtype));
        if (output.shape) shape = tuple_of(*output.shape);
        return nb::make_tuple(output.array ? output.array : nb::none(), dtype, shape, output.alpha,
                              output.beta);
      });
}

void add_ops(nb::module_& module) {
  module.attr("Array") = nb::type_var("Array");
  const nb::dict functions;
  std::string stubs = "import collections.abc\nimport typing\n\nfrom ._core import Array, Output\n";
  const auto add = [&](const Function& function) {
    functions[function.name.c_str()] = make_callable(function);
    stubs += stub_of(function);
  };
  for (const ops::OpInfo& op : ops::op_table()) {
    if (op.any_tensors) continue;
    const Signature signature(op);
    add({std::string(op.name), signature.declaration(), signature.documentation(),
         [signature](const Arguments& arguments) { return call_op(signature, arguments); }});
  }
  add({"fused", "def fused(program: str, /, **names: object) -> typing.Any",
       "Runs a program. The keywords give the arrays and numbers that it reads, and ask for names that "
       "it assigns.\nThe last of those is returned, and `out` and `dtype` speak of it.\n"
       "With deterministic=False, `put` may add floats in any order.\n"
       "Given lists of arrays, it runs on each entry, and shares the other arguments among them.",
       call_fused});
  module.attr("_op_functions") = functions;
  module.attr("_op_stubs") = stubs;
}

void add_devices(nb::module_& module) {
  module.def(
      "set_host_device",
      [](std::string_view device, int threads) {
        const Context context(device, {.threads = threads});
        if (const std::string& name = context.device().name; threads != 0 && name != "cpu")
          spec::refuse("'threads' is for cpu, and has no effect on {}", name);
        set_host_device(context);
      },
      "device"_a = "cpu", nb::kw_only(), "threads"_a = 0,
      "Chooses what runs the ops on host arrays: cpu, sim:TARGET or reference. 0 threads is every core.");
  module.def(
      "counters",
      [](const std::string& device) {
        const Counters counters = counters_of(device);
        nb::dict named;
        named["plans_prepared"] = counters.plans_prepared;
        named["plans_reused"] = counters.plans_reused;
        named["kernels_compiled"] = counters.kernels_compiled;
        named["kernels_from_cache"] = counters.kernels_from_cache;
        named["kernels_reused"] = counters.kernels_reused;
        named["kernels_unloaded"] = counters.kernels_unloaded;
        named["plans_general"] = counters.plans_general;
        return named;
      },
      "device"_a = "cpu", nb::sig("def counters(device: str = 'cpu') -> dict[str, int]"),
      "What the calls on cpu, cuda:N or hip:N have prepared, compiled, reused and unloaded.");
  module.def(
      "synchronize",
      [](const std::string& device) {
        const InsideCall inside;
        const Context context = context_named(device);
        const WithoutGil waiting;
        context.synchronize();
      },
      "device"_a = "cpu",
      "Waits for cuda:N or hip:N, and raises IndexError if a call has met an index out of range.");
  module.def(
      "free_workspaces",
      [](const std::string& device, bool of_graphs) {
        const InsideCall inside;
        const Context context = context_named(device);
        const WithoutGil waiting;
        context.free_workspaces(of_graphs);
      },
      "device"_a = "cpu", nb::kw_only(), "of_graphs"_a = false,
      "Frees the workspaces of the calls on a device. With `of_graphs`, the graphs that captured a call must "
      "never be replayed.");
}

}  // namespace
}  // namespace hipkiln::python

NB_MODULE(_core, module) {
  using namespace hipkiln::python;
  settle_calls_at_exit();
  nanobind::set_leak_warnings(false);  // A daemon thread may hold an Output to the end.
  module.def("version", hipkiln::version, "The version of the library.");
  add_errors(module);
  add_output(module);
  add_tracing(module);
  add_reflection(module);
  add_regions(module);
  add_ops(module);
  add_devices(module);
}
