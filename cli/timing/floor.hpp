#pragma once

#include "generator/graph/graph.hpp"

namespace hipkiln::cli {

// Each input read once, and each output written once (and read, where the op reads it). Of a tensor that is
// only taken from, or updated by `put`, no more elements count than there are places.
double floor_bytes(const graph::Graph& graph);

}  // namespace hipkiln::cli
