// The nodes whose elements go where data sends them, or follow from a whole row. Each works on held operands.
#pragma once

#include <optional>
#include <span>

#include "runtime/reference/array.hpp"

namespace hipkiln::reference {

struct Held {
  const graph::Graph& graph;
  std::span<const std::optional<Array>> arrays;
  bool wants_bounds = false;
};

// Nothing for a node of another kind.
std::optional<Array> rearranged(const graph::Node& node, const Held& held);

}  // namespace hipkiln::reference
