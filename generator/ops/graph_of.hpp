#pragma once

#include <hipkiln/spec.hpp>

#include "generator/graph/graph.hpp"

namespace hipkiln::ops {

// Validates `spec`, infers what it leaves out, and gives its graph. Throws SpecError.
// The graph lists the inputs and then the outputs that exist, each in the op's documented order.
graph::Graph graph_of(const Spec& spec);

}  // namespace hipkiln::ops
