#pragma once

#include <cstdint>
#include <span>

#include "generator/graph/graph.hpp"
#include "generator/ir/program.hpp"

namespace hipkiln::lower {

// Gives each temporary its offset in the workspace, where one that is no longer needed makes room for others.
// Returns the workspace's bytes.
std::int64_t place_temporaries(const graph::Graph& graph, std::span<ir::Program> programs);

}  // namespace hipkiln::lower
