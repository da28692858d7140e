// Which tensors a program uses as indices, so that their random values can be in range.
#pragma once

#include <cstdint>
#include <optional>

#include "generator/graph/graph.hpp"

namespace hipkiln::cli {

struct IndexUse {
  std::int64_t end = 1;   // Values from 0 up to this one, which is left out, give indices in range.
  bool is_direct = true;  // They are the indices, into axes of just that length, so negative ones serve too.
  bool is_checked = false;  // An index out of range is an error.
};

// It follows an index back through moves, choices, and sums, products and quotients with numbers. Through
// other arithmetic it can only guess that small values serve.
std::optional<IndexUse> index_use(const graph::Graph& graph, spec::TensorId tensor);

// Whether a launch may throw IndexError.
bool checks_indices(const graph::Graph& graph);

}  // namespace hipkiln::cli
