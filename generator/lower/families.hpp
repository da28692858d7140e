// Finds the dimensions of a program's values that should share their loop axes.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "generator/graph/graph.hpp"

namespace hipkiln::lower {

// The dimensions that elementwise functions, reductions and whole views tie together.
class Families {
 public:
  // `nodes` ascend. The operands of those that are computed are among them.
  Families(const graph::Graph& graph, std::span<const graph::NodeId> nodes,
           const std::vector<bool>& is_computed);

  [[nodiscard]] int of(graph::NodeId node, int dimension) const {
    return parents_[firsts_.at(node) + dimension];
  }

 private:
  int root_of(int member);
  void tie_to_operands(const graph::Graph& graph, graph::NodeId id);

  std::unordered_map<graph::NodeId, int> firsts_;
  std::vector<int> parents_;
};

// The runs of dimensions, as (first, end) in each shape, that a reshape makes into each other. Neither is
// empty.
struct Regrouping {
  int from_first, from_end, to_first, to_end;
};
std::vector<Regrouping> regroupings(const Dims& from, const Dims& to);

}  // namespace hipkiln::lower
