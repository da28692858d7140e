// What a builder keeps while a program may ask for gradients.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

// A gradient for each source, from the result and its own gradient.
using Rule = std::function<std::vector<Value>(Value y, Value dy)>;

// An `Unknown` node that becomes `value` when the graph is finished. Until then it merges with no other, and
// its gradient goes to the sources in place of the value's operands.
struct StandIn {
  NodeId value = 0;
  std::vector<Value> sources;
  Rule rule = {};  // Without one, each source gets the gradient as it is.
  bool is_elementwise = true;
};

// What one user adds to a node's gradient. The mask is applied as late as it can be, so that the 0 of a
// branch that was not taken is never multiplied by an infinity.
struct Flow {
  Value value;
  std::optional<Value> condition = {};
  bool when = true;  // The value of `condition` where it flows.
};

// A backward pass, which goes only as far as it has been asked to.
struct Flows {
  std::map<NodeId, Flow> waiting;
  std::unordered_map<NodeId, Flow> passed_on;
};

struct Tape {
  std::unordered_map<NodeId, StandIn> stand_ins;
  std::map<std::pair<NodeId, NodeId>, Flows> passes;  // By y and dy.
};

// These give `y` itself where the builder has no tape.

// The same values, with the gradient of `model`.
Value with_gradient_of(Value y, Value model);
Value without_gradient(Value y);
// For an elementwise function of x.
Value with_slope(Value y, Value x, const std::function<Value(Value y)>& slope);
Value with_gradients(Value y, std::vector<Value> sources, Rule rule);

}  // namespace hipkiln::graph
