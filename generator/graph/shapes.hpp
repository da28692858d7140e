// Arithmetic on shapes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "generator/graph/graph.hpp"

namespace hipkiln::graph {

Axes all_axes(const Dims& shape);
std::vector<int> dimensions_in(Axes axes);
std::int64_t points_in(const Dims& shape, Axes axes);

// The dimensions in `axes` are dropped, or kept at size 1.
Dims without(const Dims& shape, Axes axes);
Dims collapsed(const Dims& shape, Axes axes);

// Dimensions from 0 up, in the order listed. Refuses one out of range or listed twice, under the name `key`.
std::vector<int> checked_dimensions(std::string_view key, const Dims& listed, const Dims& shape);
// As in PyTorch, rank 0 may be given axis 0 or -1, which stands for none.
Axes checked_axes(std::string_view key, const Dims& listed, const Dims& shape);

std::vector<int> checked_permutation(std::string_view key, const Dims& listed, const Dims& shape);

// Of a reshape. It may list one extent as -1.
Dims checked_new_shape(const Dims& listed, const Dims& old_shape);

// Of a view that changes nothing.
std::vector<Affine> index_in_order(const Dims& shape);

// The dimension of `shape` along which `index` passes all `extent` places, in either direction.
std::optional<int> whole_walk(const Affine& index, const Dims& shape, std::int64_t extent);

// As in NumPy. Nothing if they don't broadcast.
std::optional<Dims> broadcast_shape(const Dims& a, const Dims& b);

}  // namespace hipkiln::graph
