// Compares two schedules' outputs at sizes that are too large for the interpreter.
#pragma once

#include "cli/runner/compare.hpp"

namespace hipkiln::cli {

// A program with no floating-point reduction must give the same values within a rounding, and the same
// integers. One with such a reduction may also differ by what another order of summing explains.
Fault compare_schedules(const graph::Graph& graph, const HostTensor& got, const HostTensor& want);

}  // namespace hipkiln::cli
