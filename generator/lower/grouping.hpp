// Puts the stores of a graph's outputs and stored values into programs, in an order that can run.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "generator/graph/graph.hpp"
#include "generator/lower/storage.hpp"

namespace hipkiln::lower {

// Where values are in memory.
struct Places {
  // The graph's tensors, and then the temporaries. One without strides gets them from the program that writes
  // it.
  std::vector<spec::Tensor> tensors;
  std::vector<spec::TensorId> of_node;  // For each stored node, and -1 for the others.
  // Temporaries that are in truth the outputs which scatters have written. What reads them doesn't read the
  // old elements.
  std::map<spec::TensorId, spec::TensorId> aliases = {};
  // The reductions that a program turned out to repeat, and the scans and sorts that it doesn't need whole
  // and in order.
  std::vector<graph::NodeId> repeated = {};
  std::vector<graph::NodeId> sorts = {};  // That the latest program computes.
};

// One store.
struct Root {
  // Where a part of a concat lies in the whole.
  struct Slab {
    graph::NodeId whole = 0;
    int dimension = 0;
    std::int64_t start = 0;
  };

  graph::NodeId value = 0;
  std::optional<graph::NodeId> when = {};
  spec::TensorId tensor = 0;
  std::optional<Slab> slab = {};
  bool is_copy = false;                        // The value is stored, and comes from there.
  std::optional<graph::Scatter> scatter = {};  // Whose updates the value is.

  [[nodiscard]] std::vector<graph::NodeId> operands() const {
    return {value, when.value_or(value), scatter ? scatter->index : value};
  }
};

struct Copy {
  spec::TensorId from = 0;
  spec::TensorId to = 0;
};

struct Grouping {
  Places places;
  std::vector<std::vector<Root>> groups;
  std::vector<Copy> copies;  // After all groups.
};

// A staged output is written to a temporary, and copied at the end.
Grouping group(const graph::Graph& graph, const Storage& storage, const std::vector<bool>& is_staged,
               const Cone::Size& limit);

}  // namespace hipkiln::lower
