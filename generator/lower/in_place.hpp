// When a tensor may be written over one that is read: if that is read only by earlier programs, at the
// position being written, or by reductions. The planner keeps each such pair safe.
#pragma once

#include <span>
#include <vector>

#include "generator/graph/graph.hpp"
#include "generator/ir/program.hpp"

namespace hipkiln::lower {

// The outputs that are read too, and may not be written over themselves.
std::vector<spec::TensorId> unsafe_updates(const graph::Graph& graph, std::span<const ir::Program> programs);

// Fills in each program's `in_place`, and gives the (output, input) pairs that a caller may make one view.
ir::TensorPairs allow_in_place(const graph::Graph& graph, std::span<ir::Program> programs);

}  // namespace hipkiln::lower
