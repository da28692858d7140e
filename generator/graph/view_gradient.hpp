// The gradient of a view, built from views, pads and sums. It needs no scatter, so it fuses like them.
#pragma once

#include "generator/graph/gradient.hpp"

namespace hipkiln::graph {

// `shape` is that of the view's operand.
Value view_gradient(const View& view, const Dims& shape, Value dy, const Summing& add_up);

}  // namespace hipkiln::graph
