#include "generator/graph/shapes.hpp"

#include <algorithm>
#include <bit>

#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::graph {

using spec::element_count;
using spec::refuse;
using spec::show;

Axes all_axes(const Dims& shape) { return axis(static_cast<int>(shape.size())) - 1; }

std::vector<int> dimensions_in(Axes axes) {
  std::vector<int> dimensions;
  for (; axes != 0; axes &= axes - 1) dimensions.push_back(std::countr_zero(axes));
  return dimensions;
}

std::int64_t points_in(const Dims& shape, Axes axes) {
  std::int64_t points = 1;
  for (int d = 0; d < std::ssize(shape); ++d) points *= contains(axes, d) ? shape[d] : 1;
  return points;
}

Dims without(const Dims& shape, Axes axes) {
  Dims rest;
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (!contains(axes, d)) rest.push_back(shape[d]);
  }
  return rest;
}

Dims collapsed(const Dims& shape, Axes axes) {
  Dims rest = shape;
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (contains(axes, d)) rest[d] = 1;
  }
  return rest;
}

std::vector<int> checked_dimensions(std::string_view key, const Dims& listed, const Dims& shape) {
  const auto rank = std::ssize(shape);
  std::vector<int> dimensions;
  for (const std::int64_t entry : listed) {
    if (entry < -rank || entry >= rank) {
      refuse("'{}' {} is out of range for shape {}, of rank {}", key,
             key == "axis" ? std::to_string(entry) : show(listed), show(shape), rank);
    }
    const auto d = static_cast<int>(entry < 0 ? entry + rank : entry);
    if (std::ranges::count(dimensions, d) != 0) refuse("'{}' {} lists axis {} twice", key, show(listed), d);
    dimensions.push_back(d);
  }
  return dimensions;
}

Axes checked_axes(std::string_view key, const Dims& listed, const Dims& shape) {
  if (shape.empty() && (listed == Dims{0} || listed == Dims{-1})) return 0;
  Axes axes = 0;
  for (const int d : checked_dimensions(key, listed, shape)) axes |= axis(d);
  return axes;
}

std::vector<int> checked_permutation(std::string_view key, const Dims& listed, const Dims& shape) {
  if (listed.size() != shape.size())
    refuse("'{}' {} needs one entry for each dimension of shape {}", key, show(listed), show(shape));
  return checked_dimensions(key, listed, shape);
}

Dims checked_new_shape(const Dims& listed, const Dims& old_shape) {
  if (std::ranges::count(listed, -1) > 1) refuse("'shape' {} has more than one -1", show(listed));
  Dims shape = listed;
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  spec::check_shape("reshape", shape);
  const std::int64_t count = element_count(old_shape);
  const std::int64_t known = element_count(shape);
  if (unknown == shape.end()) {
    if (known != count)
      refuse("shape {} has {} elements, but shape {} has {}", show(shape), known, show(old_shape), count);
    return shape;
  }
  if (known == 0 || count % known != 0)
    refuse("'shape' {}: no single extent for -1 gives the {} elements of shape {}", show(listed), count,
           show(old_shape));
  *unknown = count / known;
  return shape;
}

std::vector<Affine> index_in_order(const Dims& shape) {
  std::vector<Affine> index(shape.size());
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (shape[d] != 1) index[d] = Affine::along(d);
  }
  return index;
}

std::optional<int> whole_walk(const Affine& index, const Dims& shape, std::int64_t extent) {
  if (index.terms.size() != 1) return std::nullopt;
  const auto [dimension, step] = index.terms.front();
  return (step == 1 || step == -1) && shape[dimension] == extent ? std::optional(dimension) : std::nullopt;
}

std::optional<Dims> broadcast_shape(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  auto extent = shape.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) return std::nullopt;
    ++extent;
  }
  return shape;
}

}  // namespace hipkiln::graph
