#include "generator/plan/cpu/borders.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "generator/ir/queries.hpp"

namespace hipkiln::plan::cpu {
namespace {

// A concat has fewer, and no part that is sure to be most of it.
constexpr int fewest_border_signs = 4;
// Each part of a concat has a copy of the code.
constexpr int most_copied_nodes = 128;
// More channels fill a pack by themselves.
constexpr int most_folded_channels = 15;

bool is_constant_sign(const Operand& operand) {
  return operand.is_sign && std::ranges::count(operand.strides, 0) == std::ssize(operand.strides);
}

bool has_interior(const Body& body) {
  const auto signs = std::ranges::count_if(body.operands, &Operand::is_sign);
  return signs >= fewest_border_signs || std::ranges::any_of(body.operands, is_constant_sign) ||
         (signs > 0 && has_sliding_windows(body));
}

// The interior is where each sign is as at the centre of the loops.
bool holds_inside(const Body& body, Bound bound) {
  const Operand& sign = body.operands.at(bound.operand);
  std::int64_t centre = sign.offset;
  for (std::size_t a = 0; a < sign.strides.size(); ++a)
    centre += sign.strides[a] * (body.program().extents[a] / 2);
  return (centre < 0) == bound.is_negative;
}

// For each node, whether the interior needs it. A total is always needed, since it may serve the border,
// and so is what keeps a gather inside its tensor.
std::vector<bool> needed_inside(const Body& body) {
  const std::vector<ir::Node>& nodes = body.program().nodes;
  std::vector<bool> needed(nodes.size());
  for (const Step& step : body.steps) {
    for (const ir::NodeId id : step.nodes) needed[id] = needed[id] || ir::as_gather(nodes[id]);
    for (const Total& total : step.totals)
      needed[total.operand] = needed[total.restart.value_or(total.operand)] = true;
    for (const int store : step.scatters) {
      for (const ir::NodeId operand : body.program().stores[store].operands()) needed[operand] = true;
    }
    for (const Write& write : step.writes)
      needed[write.value] = needed[write.when.value_or(write.value)] = true;
  }
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    std::vector<ir::NodeId> operands = ir::operands_of(nodes[id]);
    if (applies(nodes[id], ir::Function::select) && ir::as_bound(nodes[operands[0]]))
      operands.erase(operands.begin() + (holds_inside(body, body.bound_of(operands[0])) ? 2 : 1));
    for (const ir::NodeId operand : operands) needed[operand] = true;
  }
  return needed;
}

Borders without_regions(const Body& body) {
  return {.roles = std::vector<Role>(body.operands.size()), .positive_from = Dims(body.operands.size(), -1)};
}

Borders interior_of(const Body& body) {
  Borders borders = without_regions(body);
  if (!has_interior(body)) return borders;
  borders.is_all_inside = true;
  const auto test = [&](int sign) {
    borders.regions = 1;
    borders.is_all_inside &= is_constant_sign(body.operands[sign]);
    borders.positive_from[sign] = holds_inside(body, {.operand = sign}) ? 0 : 1;
  };
  const std::vector<bool> needed = needed_inside(body);
  for (std::size_t id = 0; id < needed.size(); ++id) {
    const int k = body.operand_of[id];
    if (k < 0) continue;
    if (needed[id]) {
      if (body.operands[k].is_sign) test(k);
      for (const Bound& bound : body.operands[k].bounds) test(bound.operand);
    } else if (!body.operands[k].is_position) {
      borders.roles[k] = Role::border;
    }
  }
  return borders;
}

// Signs that differ by constants turn one after another, and so cut a map into parts.
Borders parts_of(const Body& body) {
  Borders borders = without_regions(body);
  std::vector<int> signs;
  for (int k = 0; k < std::ssize(body.operands); ++k) {
    if (!body.operands[k].is_sign) continue;
    signs.push_back(k);
    if (body.operands[k].strides != body.operands[signs.front()].strides) return borders;
  }
  const auto regions = std::ssize(signs) + 1;
  if (signs.empty() || body.stage->reduced != 0 ||
      regions * std::ssize(body.steps[1].nodes) > most_copied_nodes)
    return borders;
  std::ranges::sort(signs, std::greater{}, [&](int k) { return body.operands[k].offset; });
  borders.regions = 1;
  for (const int k : signs) borders.positive_from[k] = borders.regions++;
  return borders;
}

// Two of the program's axes.
struct Fold {
  std::size_t channel = 0;
  std::size_t pixel = 0;
  std::int64_t channels = 1;

  [[nodiscard]] bool merges(const Operand& operand) const {
    return operand.strides[pixel] == channels * operand.strides[channel];
  }
};

// The primary operand's two densest axes that lanes may follow, if only the border keeps them apart.
std::optional<Fold> fold_of(const Body& body, const std::vector<Role>& roles, int primary) {
  const ir::AxisSet axes = body.stage->reduced == 0 ? body.reduced : body.kept;
  const Dims& strides = body.operands[primary].strides;
  const auto axis_with = [&](std::int64_t stride) -> std::optional<std::size_t> {
    for (std::size_t a = 0; a < strides.size(); ++a) {
      if (strides[a] == stride && ir::contains(axes, static_cast<int>(a))) return a;
    }
    return {};
  };
  const std::optional<std::size_t> channel = axis_with(1);
  if (!channel || body.program().extents[*channel] > most_folded_channels) return {};
  const std::int64_t channels = body.program().extents[*channel];
  const std::optional<std::size_t> pixel = axis_with(channels);
  if (!pixel) return {};
  const Fold fold{*channel, *pixel, channels};
  bool is_wanted = false;
  for (std::size_t k = 0; k < roles.size(); ++k) {
    if (body.operands[k].is_sign || fold.merges(body.operands[k])) continue;
    if (roles[k] != Role::border) return {};
    is_wanted = true;
  }
  return is_wanted ? std::optional(fold) : std::nullopt;
}

bool is_folded(const Body& body, const Nest& nest, std::size_t k) {
  return k < body.operands.size() && body.operands[k].strides != nest.operands[k].strides;
}

}  // namespace

scalar::Range span_of(const ir::Tensor& tensor) {
  scalar::Range span{tensor.offset, tensor.offset};
  for (std::size_t d = 0; d < tensor.shape.size(); ++d)
    (tensor.strides[d] < 0 ? span.least : span.greatest) += tensor.strides[d] * (tensor.shape[d] - 1);
  return span;
}

bool has_sliding_windows(const Body& body) {
  if (body.stage->work != Work::reduce) return false;
  const Dims& extents = body.program().extents;
  const auto slides = [&](const Operand& operand, int kept, int reduced) {
    const std::int64_t hop = std::abs(operand.strides[kept]);
    const std::int64_t step = std::abs(operand.strides[reduced]);
    return hop != 0 && 2 * hop <= step * (extents[reduced] + 1) && step < hop * extents[kept];
  };
  for (int kept = 0; kept < std::ssize(extents); ++kept) {
    for (int reduced = 0; reduced < std::ssize(extents); ++reduced) {
      if (!ir::contains(body.stage->kept, kept) || !ir::contains(body.stage->reduced, reduced)) continue;
      for (const Operand& operand : body.operands) {
        if (!operand.is_position && slides(operand, kept, reduced)) return true;
      }
    }
  }
  return false;
}

Nest nest_for_interior(const Body& body) {
  const std::vector<Role> roles = interior_of(body).roles;
  if (std::ranges::count(roles, Role::border) == 0) return make_nest(body);
  Body inside = body;
  for (std::size_t k = 0; k < roles.size(); ++k) {
    if (roles[k] == Role::border) inside.operands[k].footprint = 0;
  }
  Nest nest = make_nest(inside);
  const std::optional<Fold> fold = fold_of(body, roles, nest.primary);
  if (!fold) return nest;
  for (Operand& operand : inside.operands) {
    if (!operand.is_sign && !fold->merges(operand))
      operand.strides[fold->channel] = operand.strides[fold->pixel] = 0;
  }
  Operand& column = inside.operands.emplace_back(
      Operand{.dtype = DType::i64, .strides = Dims(body.program().extents.size()), .is_position = true});
  column.strides[fold->channel] = 1;
  column.strides[fold->pixel] = fold->channels;
  return make_nest(inside);
}

Borders borders_of(const Body& body, const Nest& nest) {
  Borders borders = nest.is_general      ? Borders{.roles = std::vector<Role>(body.operands.size())}
                    : has_interior(body) ? interior_of(body)
                                         : parts_of(body);
  borders.has_windows = !nest.is_general && has_sliding_windows(body);
  for (std::size_t k = 0; k < body.operands.size(); ++k) {
    Role& role = borders.roles[k];
    if (is_folded(body, nest, k)) {
      role = Role::folded_border;
      borders.column_operand = static_cast<int>(body.operands.size());
    }
    borders.has_geometry |= role == Role::folded_border || !body.operands[k].bounds.empty();
  }
  borders.roles.resize(nest.operands.size());
  borders.positive_from.resize(nest.operands.size(), -1);
  return borders;
}

Geometry edges_of(const Body& body, const Nest& nest, const Loops& loops) {
  const std::size_t count = nest.operands.size();
  Dims least(count);
  Dims greatest(count);
  Dims channel_stride(count);
  Dims pixel_stride(count);
  std::int64_t channels = 1;
  for (std::size_t id = 0; id < body.operand_of.size(); ++id) {
    const ir::Load* load = ir::as_affine_load(body.program().nodes[id]);
    const int k = body.operand_of[id];
    if (!load || k < 0) continue;
    const Operand& operand = nest.operands[k];
    const scalar::Range span = span_of(body.program().tensors[load->tensor]);
    const std::int64_t to_last_lane = (loops.lanes - 1) * loops.run.strides[k];
    least[k] = (span.least - operand.offset - std::min<std::int64_t>(to_last_lane, 0)) * operand.bytes();
    greatest[k] =
        (span.greatest - operand.offset - std::max<std::int64_t>(to_last_lane, 0)) * operand.bytes();
    if (!is_folded(body, nest, k)) continue;
    const Dims& column = nest.operands[body.operands.size()].strides;
    for (std::size_t a = 0; a < column.size(); ++a) {
      if (column[a] == 0) continue;
      (column[a] == 1 ? channel_stride : pixel_stride)[k] = body.operands[k].strides[a] * operand.bytes();
      channels = std::max(channels, column[a]);
    }
  }
  Geometry edges;
  edges.add_array("least", least);
  edges.add_array("greatest", greatest);
  edges.add_array("channel_stride", channel_stride);
  edges.add_array("pixel_stride", pixel_stride);
  edges.add_divisor("channels", channels);
  return edges;
}

}  // namespace hipkiln::plan::cpu
