// How often each value of a graph would be computed, if none were stored.
#pragma once

#include <vector>

#include "generator/graph/graph.hpp"

namespace hipkiln::lower {

struct Demand {
  int kernels = 0;         // That need it, each of which reads its inputs from memory.
  double repeats = 0;      // How often one of them computes an element, as under windows or shifted slices.
  bool is_shared = false;  // Its users between them need it more than each does.
  // The first node that every use of it passes through, or -1. If that node is stored, this one isn't needed
  // again.
  graph::NodeId owner = -1;
};

std::vector<Demand> demand_for(const graph::Graph& graph);

}  // namespace hipkiln::lower
