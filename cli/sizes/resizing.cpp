#include "cli/sizes/resizing.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "cli/sizes/extents.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::cli {
namespace {

constexpr double most_elements = 0x1p36;  // More than any device holds.
constexpr std::int64_t trial_factor = 7;
constexpr std::int64_t most_shift = 8;  // As a padding or a window gives.
constexpr std::int64_t most_hop = 4;
constexpr std::size_t most_followers = 3;
constexpr std::size_t most_candidates = 6;

bool covers(const Size& size, const Extent& extent) {
  if (extent.value != size.value) return false;
  // A slice's `1:` is no extent.
  if (extent.rank == 0) return extent.value > 1;
  return !size.axis || *size.axis == extent.axis || *size.axis == extent.axis - extent.rank;
}

std::int64_t new_value(const Extent& extent, std::span<const Size> sizes,
                       std::span<const std::int64_t> values) {
  auto result = static_cast<long double>(extent.value);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Size& size = sizes[i];
    if (values[i] == size.value) continue;
    if (covers(size, extent)) return values[i];
    if (std::ranges::count(size.scaled, extent.value) > 0) result = result * values[i] / size.value;
    if (std::ranges::count(size.shifted, extent.value) > 0) result += values[i] - size.value;
  }
  if (result == static_cast<long double>(extent.value)) return extent.value;
  constexpr long double roundings = 1e-6;
  return static_cast<std::int64_t>(
      std::clamp<long double>(std::ceil(result - roundings), 1, 2 * most_elements));
}

bool is_moderate(const Dims& shape) {
  double elements = 1;
  for (const std::int64_t extent : shape) elements *= static_cast<double>(extent);
  return elements <= most_elements;
}

bool is_valid(const Spec& spec) try {
  return std::ranges::all_of(ops::graph_of(spec).nodes, is_moderate, &graph::Node::shape);
} catch (const SpecError&) {
  return false;
}

// Outputs get the shapes that the op gives them, as after a stride or a padding.
std::optional<Spec> with_inferred_outputs(Spec spec, const graph::Graph& original) try {
  Spec open = spec;
  const std::vector<bool> is_read = graph::tensors_read(original);
  for (std::size_t id = 0; id < is_read.size(); ++id) {
    const auto found = open.tensors.find(original.tensors[id].name);
    if (original.tensors[id].is_output && !is_read[id] && found != open.tensors.end() && found->second)
      found->second = TensorSpec{.dtype = found->second->dtype};
  }
  for (const spec::Tensor& inferred : ops::graph_of(open).tensors) {
    const auto found = spec.tensors.find(inferred.name);
    if (found == spec.tensors.end() || !found->second) continue;
    TensorSpec& tensor = *found->second;
    if (tensor.shape && tensor.shape->size() == inferred.shape.size()) set_shape(tensor, inferred.shape);
  }
  return is_valid(spec) ? std::optional(std::move(spec)) : std::nullopt;
} catch (const SpecError&) {
  return std::nullopt;
}

std::vector<Extent> extents_of(const Spec& spec) {
  std::vector<Extent> extents;
  with_extents(spec, [&](const Extent& extent) { return extents.emplace_back(extent).value; });
  return extents;
}

// With the fewest followers that let it change.
std::optional<Size> tied(const Spec& spec, const Size& alone, const std::set<std::int64_t>& values) {
  std::vector<std::pair<std::int64_t, bool>> candidates;
  for (const std::int64_t other : values) {
    if (other == alone.value || other == 1 || alone.value == 1) continue;
    const bool is_multiple = other % alone.value == 0;
    const bool is_scaled = is_multiple
                               ? values.contains(other / alone.value) || other / alone.value <= most_hop
                               : other < alone.value && alone.value <= most_hop * other + most_hop;
    if (is_scaled) candidates.emplace_back(other, true);
    if (std::abs(other - alone.value) <= most_shift && alone.value > most_shift)
      candidates.emplace_back(other, false);
  }
  // Products are the likeliest, and come last.
  std::ranges::reverse(candidates);
  candidates.resize(std::min(candidates.size(), most_candidates));
  const std::int64_t trial = alone.value * trial_factor;
  for (std::size_t count = 0; count <= most_followers; ++count) {
    for (unsigned chosen = 0; chosen < 1U << candidates.size(); ++chosen) {
      if (std::cmp_not_equal(std::popcount(chosen), count)) continue;
      Size size = alone;
      for (std::size_t i = 0; i < candidates.size(); ++i) {
        if ((chosen >> i & 1) != 0)
          (candidates[i].second ? size.scaled : size.shifted).push_back(candidates[i].first);
      }
      if (resized(spec, {&size, 1}, {&trial, 1})) return size;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Size> sizes_of(const Spec& spec) {
  const std::vector<Extent> extents = extents_of(spec);
  std::set<std::int64_t> values;
  std::map<std::int64_t, std::set<std::optional<int>>> axes;
  for (const auto& [value, axis, rank] : extents) {
    if (value <= static_cast<std::int64_t>(most_elements)) values.insert(value);
    if (rank > 0) axes[value].insert({std::nullopt, axis, axis - rank});
  }
  std::vector<Size> sizes;
  std::set<std::vector<bool>> tried;
  for (const auto& [value, own_axes] : axes) {
    for (const std::optional<int> axis : own_axes) {
      const Size size{value, axis};
      std::vector<bool> covered;
      covered.reserve(extents.size());
      for (const Extent& extent : extents) covered.push_back(covers(size, extent));
      if (!tried.insert(std::move(covered)).second) continue;
      if (std::optional<Size> whole = tied(spec, size, values)) sizes.push_back(std::move(*whole));
    }
  }
  return sizes;
}

std::optional<Spec> resized(const Spec& spec, std::span<const Size> sizes,
                            std::span<const std::int64_t> values) try {
  const auto replacement = [&](const Extent& extent) { return new_value(extent, sizes, values); };
  // Before any stride is worked out, which might overflow.
  double elements = 1;
  for (const Extent& extent : extents_of(spec)) {
    elements =
        (extent.axis == 0 || extent.rank == 0 ? 1 : elements) * static_cast<double>(replacement(extent));
    if (extent.rank > 0 && elements > most_elements) return std::nullopt;
  }
  Spec result = with_extents(spec, replacement);
  return is_valid(result) ? result : with_inferred_outputs(result, ops::graph_of(spec));
} catch (const SpecError&) {
  return std::nullopt;
}

std::string without_sizes(const Spec& spec) {
  Spec bare =
      with_extents(spec, [](const Extent& extent) { return std::min<std::int64_t>(extent.value, 2); });
  bare.name.clear();
  for (auto& [name, value] : bare.attributes) {
    if (auto* scalars = std::get_if<Scalars>(&value)) {
      for (auto& entry : *scalars) entry.second = entry.second.is_integer() ? Scalar(1) : Scalar(0.5);
    }
  }
  return to_json(bare);
}

}  // namespace hipkiln::cli
