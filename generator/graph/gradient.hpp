// Reverse-mode differentiation, by the rules in the table of functions.
#pragma once

#include <functional>
#include <vector>

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

// Adds up what a broadcast spread, and keeps the dimensions.
using Summing = std::function<Value(Value, Axes)>;

// The gradient of sum(y * dy) with respect to each of the floats `xs`. A branch that `select` did not take
// gets exactly 0, whatever is computed in it. Conversions and views leave dy's type as it is, so a gradient
// that only moves it keeps its bits. Throws InternalError where the way from an x to y has a slice, a concat,
// a gather or a reduction other than a sum.
std::vector<Value> gradients(Value y, const std::vector<Value>& xs, Value dy, const Summing& add_up = sum);

inline Value gradient(Value y, Value x, Value dy, const Summing& add_up = sum) {
  return gradients(y, {x}, dy, add_up).front();
}

}  // namespace hipkiln::graph
