// Reverse-mode differentiation. The rules are in the table of functions and in gradient_rules.cpp, and a
// formula whose steps would give a poor gradient brings its own (tape.hpp).
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

// Each order of gradient multiplies a graph's size.
inline constexpr std::size_t max_differentiated_nodes = 2'000'000;

// Adds up what a broadcast spread, and keeps the dimensions.
using Summing = std::function<Value(Value, Axes)>;

// The gradient of sum(y * dy) with respect to each of the floats `xs`. A branch that `select` did not take
// gets exactly 0, whatever is computed in it. Conversions and views leave dy's type as it is, so a gradient
// that only moves it keeps its bits. With a tape, calls for one y and dy share their work.
std::vector<Value> gradients(Value y, const std::vector<Value>& xs, Value dy, const Summing& add_up = sum);

inline Value gradient(Value y, Value x, Value dy, const Summing& add_up = sum) {
  return gradients(y, {x}, dy, add_up).front();
}

}  // namespace hipkiln::graph
