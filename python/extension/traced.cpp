#include "traced.hpp"

#include <fmt/ranges.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "function.hpp"
#include "generator/language/functions.hpp"
#include "invocation.hpp"
#include "runtime/api/traced_program.hpp"

namespace hipkiln::python {
namespace {

using runtime::Trace;
using runtime::TracedProgram;

using Steps = std::vector<std::tuple<std::string, std::vector<int>, std::string>>;
using Updates = std::vector<std::pair<int, int>>;  // A parameter, and its new value.
// A step, and the dtype of its new array if it has one of its own.
using Returned = std::vector<std::pair<int, std::optional<std::string>>>;

// A function, traced for one kind of arguments. It has a parameter for each of them, even a constant.
class Program {
 public:
  Program(std::size_t parameters, const Steps& steps, const Updates& updates, const Returned& returned,
          bool deterministic)
      : traced_(trace_of(parameters, steps, updates, returned), {.deterministic = deterministic}) {
    for (const auto& [step, dtype] : returned)
      outputs_.push_back(
          {.dtype = dtype ? std::optional(dtype_from(nb::str(dtype->c_str()))) : std::nullopt});
  }

  // Gives None, the one new array, or a tuple of them.
  [[nodiscard]] nb::object run(std::span<PyObject* const> arguments) const {
    using enum TracedProgram::Use;
    Invocation invocation("fused");
    traced_.add_to(invocation.call());
    for (std::size_t place = 0; const auto& [name, use] : traced_.slots()) {
      const nb::handle argument = use == result ? nullptr : arguments[place];
      if (use == result) {
        invocation.output(name, outputs_[place - arguments.size()], true);
      } else if (use == updated) {
        invocation.output(name, {.array = nb::borrow(argument)}, false);
      } else if (use == read && (library_of(argument) || is_list(argument))) {
        invocation.input(name, argument);
      } else if (use == read) {
        invocation.scalar(name, scalar_from(argument).value(), argument);
      }
      ++place;
    }
    return traced_.explaining([&] { return invocation.run(); });
  }

  // For a diverted call: the text, each parameter's name (None if it is unused), and each result's name and
  // Output.
  [[nodiscard]] nb::object spelled() const {
    nb::list parameters, results;
    for (const auto& [name, use] : traced_.slots()) {
      if (use == TracedProgram::Use::result) {
        results.append(nb::make_tuple(name, outputs_[results.size()]));
      } else {
        parameters.append(use == TracedProgram::Use::none ? nb::none() : nb::cast(name));
      }
    }
    return nb::make_tuple(traced_.program()->text, parameters, results);
  }

  // Throws the SpecError that `run` would for a fault in that text.
  void explain(std::size_t offset, const std::string& cause) const {
    traced_.explaining([&] { throw language::ProgramError(cause, offset, cause); });
  }

 private:
  static Trace trace_of(std::size_t parameters, const Steps& steps, const Updates& updates,
                        const Returned& returned) {
    Trace trace{.parameters = parameters, .reads_parameters_in_order = true};
    for (const auto& [pattern, operands, place] : steps) trace.steps.push_back({pattern, operands, place});
    for (const auto& [target, value] : updates) trace.results.push_back({value, target});
    for (const auto& [value, dtype] : returned) trace.results.push_back({value});
    return trace;
  }

  TracedProgram traced_;
  std::vector<Output> outputs_;
};

// What a trace may depend on: for an array ~rank, for a number Ellipsis, for a list of arrays the type list,
// and else the constant. Null for an argument that is none of these.
nb::object kind_of(nb::handle argument) {
  PyObject* const object = argument.ptr();
  if (PyFloat_CheckExact(object) || PyLong_CheckExact(object)) return nb::ellipsis();
  if (argument.is_none() || PyBool_Check(object) || PyUnicode_Check(object)) return nb::borrow(argument);
  if (library_of(argument)) {
    static PyObject* const ndim = PyUnicode_InternFromString("ndim");
    return ~nb::getattr(argument, nb::handle(ndim));
  }
  if (const std::optional<bool> truth = truth_from(argument)) return nb::bool_(*truth);
  if (!PyTuple_Check(object) && !PyList_Check(object))
    return is_symbol(argument) || scalar_from(argument) ? nb::ellipsis() : nb::object();
  if (nb::len(argument) == 0 ? PyList_Check(object) : library_of(argument[0]) != nullptr)
    return nb::borrow(reinterpret_cast<PyObject*>(&PyList_Type));
  for (const nb::handle entry : argument) {
    if (!PyLong_CheckExact(entry.ptr())) return {};
  }
  return nb::tuple(argument);
}

// Takes a hipkiln._jit.Tracer, its dictionary of programs, and then the function's arguments.
nb::object call_traced(const Arguments& given) {
  const nb::handle tracer = given.positional[0], programs = given.positional[1];
  const std::span<PyObject* const> arguments = given.positional.subspan(2);
  const auto as_tuple = [&] {
    nb::list all;
    for (const nb::handle argument : arguments) all.append(argument);
    return nb::tuple(all);
  };
  const nb::object kinds = nb::steal(PyTuple_New(std::ssize(arguments)));
  if (!kinds) nb::raise_python_error();
  for (Py_ssize_t place = 0; const nb::handle argument : arguments) {
    nb::object kind = kind_of(argument);
    if (!kind) return tracer.attr("call_inside_another")(as_tuple(), place);
    NB_TUPLE_SET_ITEM(kinds.ptr(), place++, kind.release().ptr());
  }
  nb::object entry = nb::borrow(PyDict_GetItem(programs.ptr(), kinds.ptr()));
  if (!entry) entry = tracer.attr("trace")(kinds);
  const nb::handle program = NB_TUPLE_GET_ITEM(entry.ptr(), 0), arrange = NB_TUPLE_GET_ITEM(entry.ptr(), 1);
  nb::object made = nb::cast<const Program&>(program).run(arguments);
  return !made || arrange.is_none() ? made : arrange(made, as_tuple());
}

// hipkiln.expr makes a function of each, so that it follows the library's table.
void add_elementwise(nb::module_& module) {
  constexpr std::array<std::string_view, 3> parameters = {"a: Operand", "b: Operand", "c: Operand"};
  const nb::dict arities;
  std::string stubs = "from ._values import Operand, Value\n\n";
  for (const language::Elementwise& function : language::elementwise_functions()) {
    arities[std::string(function.name).c_str()] = function.arity;
    stubs += fmt::format("def {}({}, /) -> Value: ...\n", function.name,
                         fmt::join(std::span(parameters).first(function.arity), ", "));
  }
  module.attr("_elementwise_arities") = arities;
  module.attr("_elementwise_stubs") = stubs;
}

}  // namespace

void add_tracing(nb::module_& module) {
  nb::class_<Program>(module, "_Program")
      .def(nb::init<std::size_t, const Steps&, const Updates&, const Returned&, bool>())
      .def("spelled", &Program::spelled)
      .def("explain", &Program::explain);
  module.def("_kind_of", kind_of, nb::arg().none());
  module.attr("_call_traced") =
      make_callable({"_call_traced", "def _call_traced(*arguments: object) -> object", "", call_traced});
  add_elementwise(module);
}

}  // namespace hipkiln::python
