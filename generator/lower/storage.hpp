// Chooses the values that pass through memory. All others are computed wherever they are needed.
#pragma once

#include <unordered_map>
#include <vector>

#include "generator/graph/graph.hpp"
#include "generator/lower/cone.hpp"

namespace hipkiln::lower {

inline constexpr double launch_bytes = 4 << 20;  // What could move while a further kernel starts.

struct Storage {
  std::vector<bool> is_stored;
  // Of the nodes that a program may start from: what is stored, the outputs, and the parts of those that are
  // concats.
  std::unordered_map<graph::NodeId, Cone> cones;
};

// A value is stored where that moves fewer bytes than computing it again, with arithmetic counted as the
// bytes that would move meanwhile; and where its users would otherwise be too large for one kernel.
Storage choose_storage(const graph::Graph& graph, const Cone::Size& limit,
                       const std::vector<bool>& must_store);

}  // namespace hipkiln::lower
