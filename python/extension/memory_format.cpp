#include "memory_format.hpp"

#include <algorithm>
#include <cstdlib>

#include "generator/ops/graph_of.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::python {
namespace {

// With one channel, one pixel or a broadcast axis, an array has either format.
bool has_a_format(Extents shape, Extents strides) {
  if ((shape.size() != 4 && shape.size() != 5) || strides.size() != shape.size()) return false;
  bool has_pixels = false;
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return false;
    has_pixels |= axis > 1 && shape[axis] > 1;
  }
  return shape[1] > 1 && has_pixels;
}

Dims channels_last_strides(Dims shape) {
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  Dims strides = spec::row_major_strides(shape);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

// The first array with this rank, batch and channels decides.
bool follows_channels_last(const Spec& spec, const Dims& shape) {
  for (const auto& [name, tensor] : spec.tensors) {
    if (!tensor || !tensor->strides || !tensor->shape) continue;
    const Dims& own = *tensor->shape;
    if (has_a_format(own, *tensor->strides) && own.size() == shape.size() && own[0] == shape[0] &&
        own[1] == shape[1])
      return is_channels_last(own, *tensor->strides);
  }
  return false;
}

}  // namespace

bool is_channels_last(Extents shape, Extents strides) {
  if (!has_a_format(shape, strides)) return false;
  for (std::size_t axis = 2; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && std::abs(strides[axis]) <= std::abs(strides[1])) return false;
  }
  return true;
}

void keep_memory_format(Spec& spec) {
  // Their axes don't keep their meanings.
  if (spec.op.starts_with("permute") || spec.op.starts_with("reshape")) return;
  const auto is_model = [](const auto& entry) {
    const std::optional<TensorSpec>& tensor = entry.second;
    return tensor && tensor->shape && tensor->strides && is_channels_last(*tensor->shape, *tensor->strides);
  };
  if (std::ranges::none_of(spec.tensors, is_model)) return;
  const auto is_new = [](const auto& entry) { return entry.second && !entry.second->strides; };
  if (spec.op == "fused" && std::ranges::none_of(spec.tensors, is_new)) return;
  const DefaultFloatMode mode;
  const Spec given = spec;
  const graph::Graph graph = ops::graph_of(given);
  for (const spec::Tensor& tensor : graph.tensors) {
    if (!tensor.is_output || !follows_channels_last(given, tensor.shape)) continue;
    spec.tensors.emplace(tensor.name, TensorSpec{});  // A default output needn't be listed.
    std::optional<Dims>& strides = spec.tensors.at(tensor.name)->strides;
    if (!strides) strides = channels_last_strides(tensor.shape);
  }
}

std::shared_ptr<const runtime::CallPlan> plan_keeping_format(runtime::Engine& engine,
                                                             const runtime::Call& call) {
  const DefaultFloatMode mode;
  runtime::Call::Description description = call.describe();
  keep_memory_format(description.spec);
  return engine.make_plan(call, description);
}

}  // namespace hipkiln::python
