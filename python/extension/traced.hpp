// The native half of hipkiln.jit: it keeps a traced function's programs, and calls them.
#pragma once

#include <nanobind/nanobind.h>

namespace hipkiln::python {

void add_tracing(nanobind::module_& module);

}  // namespace hipkiln::python
