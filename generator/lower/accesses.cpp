#include "generator/lower/accesses.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "generator/ir/queries.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::lower {
namespace {

std::optional<std::vector<Affine>> affine_entries(const Index& index) {
  std::vector<Affine> entries;
  for (const Coordinate& coordinate : index) {
    if (!coordinate.is_affine()) return std::nullopt;
    entries.push_back(coordinate.index);
  }
  return entries;
}

}  // namespace

Runs runs_of(const spec::Tensor& tensor) {
  Runs runs;
  for (int d = 0; d < std::ssize(tensor.shape); ++d) {
    const std::int64_t extent = tensor.shape[d];
    if (extent == 1) continue;
    if (runs.strides.empty() || runs.strides.back() != scalar::Wide{tensor.strides[d]} * extent) {
      runs.extents.push_back(1);
      runs.strides.emplace_back();
      runs.index.emplace_back();
    }
    runs.extents.back() *= extent;
    runs.strides.back() = tensor.strides[d];
    runs.index.back() = Affine::along(d).add(runs.index.back(), extent);
  }
  return runs;
}

ir::TensorId Accesses::listed(spec::TensorId tensor) {
  const auto found = std::ranges::find(program_.buffers, tensor);
  if (found != program_.buffers.end()) return static_cast<ir::TensorId>(found - program_.buffers.begin());
  program_.buffers.push_back(tensor);
  program_.tensors.push_back(tensors_[tensor]);
  return static_cast<ir::TensorId>(program_.tensors.size()) - 1;
}

std::optional<ir::Access> Accesses::affine(spec::TensorId tensor, const Index& index) {
  const auto bounded = [&](const std::vector<Affine>& entries, const Dims& shape,
                           std::optional<Dims> strides) {
    return ir::Access{.tensor = listed(tensor),
                      .index = entries,
                      .view_strides = std::move(strides),
                      .bounds = ir::bounds_inside(entries, shape, program_.extents)};
  };
  if (const auto entries = affine_entries(index))
    return bounded(*entries, tensors_[tensor].shape, std::nullopt);
  // What a reshape has divided, the strides may put together again.
  const Runs runs = runs_of(tensors_[tensor]);
  Index along_runs;
  for (const Affine& run : runs.index) along_runs.push_back(coordinates_.at(run, index));
  if (const auto entries = affine_entries(along_runs)) return bounded(*entries, runs.extents, runs.strides);
  return std::nullopt;
}

ir::Access Accesses::computed(spec::TensorId tensor, const Index& index, const Dims& shape) {
  const Dims steps =
      shape == tensors_[tensor].shape ? tensors_[tensor].strides : spec::row_major_strides(shape);
  ir::Access access{.tensor = listed(tensor)};
  Dims strides;
  Affine offset;
  for (std::size_t d = 0; d < index.size(); ++d) {
    if (index[d].is_affine()) {
      offset.add(index[d].index, steps[d]);
    } else {
      access.computed.push_back(coordinates_.value_of(index[d]).id);
      strides.push_back(steps[d]);
    }
  }
  if (offset != Affine{}) {
    access.computed.push_back(coordinates_.value_of(coordinates_.of(offset)).id);
    strides.push_back(1);
  }
  access.view_strides = std::move(strides);
  if (const std::optional<ir::Value> when = coordinates_.is_inside(index, shape)) access.when = when->id;
  return access;
}

ir::Value Accesses::load(spec::TensorId tensor, const Index& index) {
  std::optional<ir::Access> access = affine(tensor, index);
  return builder_.load(access ? std::move(*access) : computed(tensor, index, tensors_[tensor].shape));
}

Dims Accesses::strides_like_loads(const Dims& shape, const Index& index) const {
  const ir::AxisSet axes = coordinates_.axes_of(index);
  spec::Tensor model{.shape = shape, .strides = spec::row_major_strides(shape)};
  std::int64_t most_points = 0;
  for (const ir::Node& node : program_.nodes) {
    const ir::Load* load = ir::as_affine_load(node);
    if (!load || (node.axes & axes) != axes || points_in(program_, node.axes) <= most_points) continue;
    most_points = points_in(program_, node.axes);
    const Dims steps = address_of(program_, *load).coefficients;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      model.strides[d] = std::numeric_limits<std::int64_t>::max();
      for (const Affine::Term& term : index[d].index.terms)
        model.strides[d] = std::min(model.strides[d], std::abs(steps[term.axis]));
    }
  }
  return spec::dense_strides_like(model);
}

}  // namespace hipkiln::lower
