// From a graph to loop programs: what fuses, what is computed again and what is stored.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/graph/graph.hpp"
#include "generator/ir/program.hpp"

namespace hipkiln::lower {

struct Lowered {
  std::vector<ir::Program> programs;  // They run in this order.
  std::int64_t workspace_bytes = 0;   // For what they pass to each other.
  ir::TensorPairs in_place;           // The (output, input) pairs that a caller may give as one view, sorted.
};

// A program gets smaller by the factor `crowding`, for where its operands have many strides to pass at
// launch.
inline constexpr int most_crowding = 8;
Lowered lower(const graph::Graph& graph, int crowding = 1);

}  // namespace hipkiln::lower
