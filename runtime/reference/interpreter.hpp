// The definition of what a graph computes. It shares no code with lower/, nor with what follows that.
//
// Floating point is evaluated in f64 and rounded only at a store, integers are exact, and moves copy bits.
#pragma once

#include <span>
#include <vector>

#include "generator/graph/graph.hpp"

namespace hipkiln::reference {

// `buffers` holds each buffer's start (before the tensor's offset), in the order of Graph::tensors.
// Loads see the buffers as they were before the call, so an output may be an input.
void run(const graph::Graph& graph, std::span<void* const> buffers);

// For each of Graph::tensors, and each of its elements in logical row-major order: how far what a correct
// implementation stores may lie from what the interpreter stored. Empty for an input, and for an output that
// must match exactly. Infinite where rounding errors leave the result open.
using ErrorBounds = std::vector<std::vector<double>>;

ErrorBounds run_with_bounds(const graph::Graph& graph, std::span<void* const> buffers);

// Whether `got` is within `bound` of the interpreter's `want`, both read from a tensor of `dtype`.
// NaN and each infinity match only themselves, unless the bound is infinite.
bool agrees(DType dtype, scalar::Number got, scalar::Number want, double bound);

}  // namespace hipkiln::reference
