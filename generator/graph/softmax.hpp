// Both are right at any offset. As in PyTorch, an infinite maximum makes the whole row NaN.
#pragma once

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

Value softmax(Value x, Axes row);
Value softmax_gradient(Value y, Value dy, Axes row);
Value log_softmax(Value x, Axes row);
Value logsumexp(Value x, Axes row);
Value logcumsumexp(Value x, int dimension);

}  // namespace hipkiln::graph
