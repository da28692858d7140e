#include "generator/plan/cpu/tiling.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/variations.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::plan::cpu {
namespace {

// Several microseconds of one core, which is about what waking another costs.
constexpr std::int64_t usual_task_bytes = std::int64_t{128} * kib;
// A call of the maths library takes as long as moving this many bytes.
constexpr int function_bytes = 12;
// Four stretches of memory at a time measured a fifth faster than one, and eight no faster.
constexpr int usual_cursors = 4;
// Each cursor starts without prefetches.
constexpr int least_cursor_bytes = 16 * kib;
// The share of a run's lanes that its last, overlapping pack may repeat.
constexpr double most_wasted_lanes = 0.1;

std::int64_t shares_of(std::int64_t length, std::int64_t share, std::int64_t least) {
  return std::max<std::int64_t>(1, length / share + (length % share >= least ? 1 : 0));
}

bool is_library_call(const ir::Node& node) {
  if (const auto* reduce = std::get_if<ir::Reduce>(&node.op))
    return reduce->reduction == ir::Reduction::exp_sum;
  const auto* apply = std::get_if<ir::Apply>(&node.op);
  return apply && info_of(apply->function).is_transcendental;
}

std::int64_t library_calls_in(const Body& body) {
  std::int64_t calls = 0;
  for (const Step& step : body.steps) {
    for (const ir::NodeId id : step.nodes) calls += is_library_call(body.program().nodes[id]) ? 1 : 0;
  }
  return calls;
}

std::int64_t bytes_a_point(const Nest& nest) {
  std::int64_t bytes = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (nest.is_large(k)) bytes += std::int64_t{nest.operands[k].bytes()} * nest.operands[k].sweeps;
  }
  return bytes;
}

int widest_of(const Body& body, bool with_even_steps, std::span<const Variation> variations) {
  int widest = 1;
  for (std::size_t s = with_even_steps ? 0 : 1; s < body.steps.size(); s += with_even_steps ? 1 : 2) {
    const Step& step = body.steps[s];
    for (const ir::NodeId id : step.nodes) {
      if (!variations.empty() && variations[id] == Variation::none) continue;
      const ir::Node& node = body.program().nodes[id];
      // A condition's lanes are as wide as an f32's.
      const bool is_condition = node.type == DType::boolean && std::holds_alternative<ir::Apply>(node.op);
      widest = std::max(widest, is_condition ? 4 : size_of(node.type));
    }
    for (const Write& write : step.writes) widest = std::max(widest, body.operands[write.operand].bytes());
    for (const Total& total : step.totals) {
      widest = std::max(widest, size_of(total.finds_position() ? total.position_type : total.type));
    }
  }
  return widest;
}

}  // namespace

std::int64_t Loops::segments() const {
  return shares_of(run.extent, run_share, std::max<std::int64_t>(least_run, lanes));
}

std::int64_t Loops::row_groups() const { return shares_of(points_in(rows), row_share, least_rows); }

bool Loops::segments_divide_by(std::int64_t elements) const {
  return !has_any_length && run.extent % elements == 0 && (segments() == 1 || run_share % elements == 0);
}

std::span<const Staging> Tiling::staging() const {
  if (const auto* tiles = std::get_if<Tiles>(&skeleton)) return tiles->staging;
  if (const auto* bands = std::get_if<Bands>(&skeleton)) return bands->staging;
  return {};
}

Axes real_axes(std::span<const Axis> axes) {
  Axes real;
  std::ranges::copy_if(axes, std::back_inserter(real), [](const Axis& axis) { return axis.extent > 1; });
  return real;
}

int widest_value(const Body& body, bool with_even_steps) { return widest_of(body, with_even_steps, {}); }

int widest_along(const Axis& run, const Body& body) {
  return widest_of(body, true, variations_along(run, body));
}

std::int64_t spacing(const Axis& axis, const Nest& nest) {
  const std::int64_t stride = std::abs(axis.strides[nest.primary]);
  return axis.extent == 1 || stride == 0 ? std::numeric_limits<std::int64_t>::max() : stride;
}

bool kept_is_innermost(const Nest& nest) {
  return spacing(nest.kept.front(), nest) < spacing(nest.reduced.front(), nest);
}

void add_workspace(std::int64_t bytes, Loops& loops, Nest& nest, Planning& planning) {
  nest.operands.push_back(
      {.buffer = workspace_buffer, .dtype = DType::u8, .offset = planning.take_scratch(bytes)});
  loops.run.strides.push_back(0);
  loops.turns.strides.push_back(0);
  for (Axes* axes : {&loops.rows, &loops.items, &loops.columns}) {
    for (Axis& axis : *axes) axis.strides.push_back(0);
  }
}

int general_lanes(int widest) { return line_bytes / std::max(widest, 4); }

int lanes_along(const Axis& run, const Nest& nest, int widest, const Planning& planning) {
  if (nest.is_general)
    return run.extent >= general_lanes(widest) && planning.is_on(key::packs, true) ? general_lanes(widest)
                                                                                   : 1;
  int lanes = line_bytes / widest;
  bool has_narrower = false;
  bool is_dense = true;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    has_narrower |= nest.has_fixed_order ? nest.narrowest_tensor_bytes < widest
                                         : nest.is_large(k) && nest.operands[k].bytes() < widest;
    is_dense &= std::abs(run.strides[k]) <= 1;
  }
  // Twice the lanes halve the loop's cost for each line of a narrow operand, and a ragged end wastes more.
  const bool fills_double = waste(run.extent, 2 * std::int64_t{lanes}) < most_wasted_lanes;
  if (is_dense && fills_double && planning.is_on(key::double_packs, has_narrower)) lanes *= 2;
  // Lanes that are moved one by one only make the code longer.
  if (!is_dense) lanes = std::min(lanes, 16);
  return static_cast<int>(std::min<std::int64_t>(lanes, power_of_two_below(run.extent)));
}

Loops loops_along_rows(const Body& body, const Nest& nest, const Planning& planning) {
  return {.run = nest.reduced.front(),
          .rows = real_axes(std::span(nest.reduced).subspan(1)),
          .items = real_axes(nest.kept),
          .lanes = lanes_along(nest.reduced.front(), nest, widest_value(body, false), planning)};
}

bool only_adds_up(const Body& body) { return body.first_sweep().writes.empty() && body.position_operand < 0; }

bool is_bound_by_memory(const Body& body, const Nest& nest) {
  return library_calls_in(body) == 0 && bytes_a_point(nest) >= widest_value(body, false);
}

std::int64_t task_points(const Body& body, const Nest& nest, const Planning& planning) {
  const std::int64_t gathered = nest.gathered_bytes / points_in(nest.kept) / points_in(nest.reduced);
  const std::int64_t point_bytes = bytes_a_point(nest) + gathered + library_calls_in(body) * function_bytes;
  const std::int64_t bytes = planning.tuned(key::task_bytes, usual_task_bytes, line_bytes, 1024 * mib);
  return std::max<std::int64_t>(1, bytes / std::max<std::int64_t>(1, point_bytes));
}

int cursors_over(std::int64_t points, const Nest& nest, const Planning& planning) {
  if (nest.has_fixed_order) return 1;
  const Operand& primary = nest.operands[nest.primary];
  const bool pays = primary.footprint >= least_uncached_bytes &&
                    points * primary.bytes() >= std::int64_t{usual_cursors} * least_cursor_bytes;
  return static_cast<int>(planning.tuned(key::cursors, pays ? usual_cursors : 1));
}

bool goes_in_turns(const Axis& axis, const Axis& run, const Nest& nest) {
  bool any = false;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    if (operand.sweeps == 0 || operand.written || operand.is_position || run.strides[k] <= 1) continue;
    if (run.strides[k] != axis.extent || axis.strides[k] != 1) return false;
    any = true;
  }
  return any;
}

bool is_also_read(const Operand& output, const Nest& nest) {
  return std::ranges::any_of(nest.operands, [&](const Operand& other) {
    return !other.written && !other.is_position && other.buffer == output.buffer;
  });
}

std::int64_t even_share(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  return round_up(divide_up(extent, divide_up(extent, std::max(most, unit))), unit);
}

}  // namespace hipkiln::plan::cpu
