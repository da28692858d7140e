// The gradients of the nodes that are no elementwise function.
#pragma once

#include <vector>

#include "generator/graph/gradient.hpp"

namespace hipkiln::graph {

struct OperandGradient {
  NodeId operand = 0;
  Value gradient;  // It has the operand's shape.
};

// `dy` has y's shape. Throws InternalError for a node that only formulas with a gradient of their own may
// use.
std::vector<OperandGradient> operand_gradients(Value y, Value dy, const Summing& add_up);

}  // namespace hipkiln::graph
