#include "function.hpp"

#include <fmt/format.h>

#include <exception>
#include <optional>

#include "generator/spec/float_mode.hpp"
#include "gil.hpp"

namespace hipkiln::python {
namespace {

struct Callable {
  Function function;
  PyMethodDef definition = {};
};

// nanobind turns an exception into Python's only on the way out of a function of its own.
void raise_in_python(const std::exception_ptr& error) {
  const nb::object thrower = nb::cpp_function([&error] { std::rethrow_exception(error); });
  PyObject_CallNoArgs(thrower.ptr());
}

// Null with an exception set, or nothing if the call is diverted.
std::optional<PyObject*> call_directly(const Function& function, const Arguments& arguments) {
  const InsideCall inside;
  const DefaultFloatMode mode;  // Converting a scalar is arithmetic too.
  try {
    nb::object result = function.call(arguments);
    return result ? std::optional(result.release().ptr()) : std::nullopt;
  } catch (const Diverted&) {
    return std::nullopt;
  } catch (const std::exception&) {
    raise_in_python(std::current_exception());
    return nullptr;
  }
}

// Borrowed, and null with an exception set.
PyObject* diverted_function(const Function& function) {
  static PyObject* functions = nullptr;  // Never released. The GIL guards it.
  if (!functions) {
    const nb::object module = nb::steal(PyImport_ImportModule("hipkiln._torch.diverted"));
    if (module) functions = PyObject_GetAttrString(module.ptr(), "FUNCTIONS");
  }
  return functions ? PyDict_GetItemString(functions, function.name.c_str()) : nullptr;
}

PyObject* dispatch(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  const auto* callable = static_cast<const Callable*>(PyCapsule_GetPointer(self, nullptr));
  const Arguments arguments{
      .positional = {values, static_cast<std::size_t>(count)},
      .named = {values + count, static_cast<std::size_t>(names ? NB_TUPLE_GET_SIZE(names) : 0)},
      .names = names};
  if (const std::optional<PyObject*> result = call_directly(callable->function, arguments)) return *result;
  // Nothing of this frame needs unwinding now, should the interpreter end the thread.
  PyObject* const diverted = diverted_function(callable->function);
  return diverted ? nb::detail::vectorcall(diverted, values, count, names) : nullptr;
}

}  // namespace

std::string_view text_of(nb::handle string) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
  if (!bytes) nb::raise_python_error();
  return {bytes, static_cast<std::size_t>(size)};
}

nb::object make_callable(Function function) {
  function.documentation =
      fmt::format("{}\n\n{}", function.declaration.substr(std::size("def")), function.documentation);
  // Never destroyed: the interpreter reads the definition to its very end.
  auto* callable = new Callable{std::move(function)};
  callable->definition = {.ml_name = callable->function.name.c_str(),
                          .ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(dispatch)),
                          .ml_flags = METH_FASTCALL | METH_KEYWORDS,
                          .ml_doc = callable->function.documentation.c_str()};
  const nb::capsule self(callable);
  nb::object made = nb::steal(PyCFunction_NewEx(&callable->definition, self.ptr(), nb::str("hipkiln").ptr()));
  if (!made) nb::raise_python_error();
  return made;
}

std::string stub_of(const Function& function) {
  return fmt::format("\n{}:\n    r\"\"\"{}\n    \"\"\"\n", function.declaration, function.documentation);
}

}  // namespace hipkiln::python
