// What hipkiln._torch asks about ops and programs without running them.
#pragma once

#include <nanobind/nanobind.h>

namespace hipkiln::python {

void add_reflection(nanobind::module_& module);

}  // namespace hipkiln::python
