// Settles how the updates of each scatter that go to one element are kept apart.
#pragma once

#include <optional>

#include "generator/graph/graph.hpp"

namespace hipkiln::lower {

// A GPU can keep the order only of a few rows that replace others.
inline constexpr std::int64_t most_ordered_rows = 1 << 15;

// Each scatter keeps its order, where the device can; or becomes atomic, where no result shows it; or is
// sorted by its index, so that each element gets one update. Nothing if the graph has no scatter.
std::optional<graph::Graph> settle_collisions(const graph::Graph& graph, bool is_for_gpu);

}  // namespace hipkiln::lower
