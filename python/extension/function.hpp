// Functions that read their arguments where the interpreter left them. nanobind's would first make a tuple
// and a dictionary, which is a tenth of a cached call.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace hipkiln::python {

namespace nb = nanobind;

// Of a Python string, which must outlive it.
std::string_view text_of(nb::handle string);

struct Arguments {
  [[nodiscard]] std::pair<std::string_view, nb::handle> keyword(std::size_t index) const {
    return {text_of(NB_TUPLE_GET_ITEM(names, index)), named[index]};
  }

  std::span<PyObject* const> positional;
  std::span<PyObject* const> named;
  PyObject* names = nullptr;  // A tuple, if there are any.
};

// A call that PyTorch must see, for a gradient or because it is tracing, is diverted: it writes nothing, and
// its arguments go to hipkiln._torch. It gives a null object, or throws this where tens of microseconds
// don't matter.
struct Diverted {};

struct Function {
  std::string name;
  std::string declaration;  // "def name(...) -> type".
  std::string documentation;
  std::function<nb::object(const Arguments&)> call;
};

nb::object make_callable(Function function);

// Its entry in a file of type stubs.
std::string stub_of(const Function& function);

}  // namespace hipkiln::python
