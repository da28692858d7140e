// Stages without a reduction: plain maps, maps that keep values for each column, and tiles.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "generator/ir/queries.hpp"
#include "generator/plan/cpu/borders.hpp"
#include "generator/plan/cpu/kernel.hpp"
#include "generator/plan/cpu/reductions.hpp"
#include "generator/plan/cpu/strategies.hpp"
#include "generator/plan/cpu/tiles.hpp"

namespace hipkiln::plan::cpu {
namespace {

// Shorter stretches of memory are slow to fetch, so their neighbours should follow soon.
constexpr int long_stretch_bytes = 2 * kib;
// An input that is read several times goes by segments of this size, unless it fits in L2 whole.
constexpr int reused_segment_bytes = 16 * kib;
constexpr int cached_input_bytes = 256 * kib;
// Runs shorter than a line are stored in order, if no more of the input's lines than this then wait in L1.
constexpr int most_open_lines = 64;
// A core streams only so many outputs at a time.
constexpr int most_planes = 4;
constexpr int most_written_out_operands = 32;
// Computing a value once for each column pays from this many rows.
constexpr int fewest_column_rows = 8;

// The axis along which operand k is densest, if it varies at all.
std::optional<std::size_t> densest_axis(const Axes& axes, int k) {
  std::optional<std::size_t> best;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    const std::int64_t stride = std::abs(axes[a].strides[k]);
    if (stride != 0 && (!best || stride < std::abs(axes[*best].strides[k]))) best = a;
  }
  return best;
}

// The densest axis of the first large operand for which that is not the innermost.
std::optional<std::size_t> crossing_axis(const Axes& axes, const Nest& nest) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (axes.empty() || !nest.is_large(k) || axes.front().strides[k] == 0) continue;
    if (densest_axis(axes, k) != 0) return densest_axis(axes, k);
  }
  return {};
}

// The program's axes that were merged into `axis`. An output's strides tell them apart.
ir::AxisSet axes_in(const Axis& axis, const Body& body, const Nest& nest) {
  const Dims& strides = body.operands[nest.primary].strides;
  ir::AxisSet set = 0;
  for (std::int64_t covered = 1; covered < axis.extent;) {
    const std::int64_t wanted = covered * axis.strides[nest.primary];
    const auto a = std::ranges::find(strides, wanted, [](std::int64_t stride) { return std::abs(stride); }) -
                   strides.begin();
    set |= ir::axis_bit(static_cast<int>(a));
    covered *= body.program().extents.at(a);
  }
  return set;
}

// The axes of the values that are computed along `run`, but repeat from row to row.
ir::AxisSet repeating_axes(const Body& body, ir::AxisSet run) {
  const ir::Program& program = body.program();
  const std::int64_t most_points = points_in(program, body.stage->kept) / fewest_column_rows;
  ir::AxisSet axes = 0;
  for (const ir::NodeId id : body.steps[1].nodes) {
    const ir::Node& node = program.nodes[id];
    const auto* apply = std::get_if<ir::Apply>(&node.op);
    const bool is_dear = apply && is_floating(node.type) && apply->function != ir::Function::convert &&
                         !ir::as_bound(program.nodes[apply->operands[0]]);
    if (is_dear && (node.axes & run) != 0 && points_in(program, axes | node.axes) <= most_points)
      axes |= node.axes;
  }
  return axes;
}

// Where the output and an input continue along different axes, takes a little of the output's and then the
// input's, so that both are visited in long stretches.
void order_for_locality(Axes& items, const Nest& nest, std::int64_t run_bytes) {
  const std::optional<std::size_t> crossing = crossing_axis(items, nest);
  if (!crossing || run_bytes >= long_stretch_bytes) return;
  if (run_bytes < line_bytes && points_in(std::span(items).first(*crossing)) <= most_open_lines) return;
  const auto across = items.begin() + static_cast<std::ptrdiff_t>(*crossing);
  std::rotate(items.begin(), across, across + 1);
  Axis& own = items[1];
  std::int64_t block = std::min(own.extent, std::min<std::int64_t>(16, long_stretch_bytes / run_bytes));
  while (own.extent % block != 0) --block;
  const Axis inner = split_off(own, block);
  items.insert(items.begin(), inner);
  items = real_axes(items);
}

// Brings forward an axis along which an input that is too large to stay cached is read again.
bool order_for_reuse(Axes& items, const Nest& nest, const Axis& run) {
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    if (nest.operands[k].footprint <= cached_input_bytes || run.strides[k] == 0) continue;
    const auto again = std::ranges::find(items, 0, [&](const Axis& axis) { return axis.strides[k]; });
    if (again == items.end()) continue;
    std::rotate(items.begin(), again, again + 1);
    return true;
  }
  return false;
}

Tiling plain_tiling(const Body& body, const Nest& nest, const Planning& planning) {
  Tiling tiling{.loops = loops_along_rows(body, nest, planning)};
  Loops& loops = tiling.loops;
  const int bytes = nest.operands[nest.primary].bytes();
  std::int64_t task = task_points(body, nest, planning);
  // Such an output is not streamed, so its order is free.
  const bool accumulates =
      body.steps[1].writes.size() == 1 && is_also_read(nest.operands[nest.primary], nest);
  if (accumulates) task = std::max(task, loops.run.extent * points_in(loops.items) / wanted_tasks);
  const bool reuses =
      loops.run.extent * bytes >= long_stretch_bytes && order_for_reuse(loops.items, nest, loops.run);
  order_for_locality(loops.items, nest, loops.run.extent * bytes);
  loops.run_share = even_share(loops.run.extent, reuses ? reused_segment_bytes / bytes : task, line_bytes);
  loops.item_share = even_share(points_in(loops.items), task / std::min(loops.run_share, loops.run.extent));
  if (reuses)
    loops.item_share = std::max(loops.item_share, std::min<std::int64_t>(loops.items.front().extent, 16));
  if (accumulates) tiling.cursors = cursors_over(std::min(loops.run_share, loops.run.extent), nest, planning);
  return tiling;
}

// Interleaved channels that go to planes need no tiles: each is a turn of one sweep, which reads and writes
// all the while. One shift must then bring every plane to the start of a line. Where arithmetic sets the
// speed, tiles are faster: their shuffles don't lengthen its chains.
OrDecline<Tiling> plane_tiling(const Body& body, const Nest& nest, std::ptrdiff_t channel_axis,
                               const Planning& planning) {
  Tiling tiling{.loops = {.run = nest.reduced.front(), .items = nest.kept}};
  Loops& loops = tiling.loops;
  loops.turns = loops.items.at(channel_axis);
  loops.items.erase(loops.items.begin() + channel_axis);
  if (loops.turns.extent > most_planes || !goes_in_turns(loops.turns, loops.run, nest))
    return Decline{
        "its operands share no innermost axis that is long enough, and aren't a few channels going to "
        "planes"};
  if (!is_bound_by_memory(body, nest)) return Decline{"arithmetic sets its speed, and then tiles are faster"};
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    if (operand.written &&
        (loops.run.strides[k] != 1 || loops.turns.strides[k] * operand.bytes() % line_bytes != 0))
      return Decline{"its planes aren't dense, or start at different places in a cache line"};
  }
  loops.lanes = static_cast<int>(
      std::min<std::int64_t>(line_bytes / widest_value(body, false), power_of_two_below(loops.run.extent)));
  const std::int64_t task = divide_up(task_points(body, nest, planning), loops.turns.extent);
  loops.run_share = even_share(loops.run.extent, task, line_bytes);
  loops.item_share = even_share(points_in(loops.items), task / std::min(loops.run_share, loops.run.extent));
  return tiling;
}

// Whether a short innermost axis is better written out, so that its points are zipped as they are stored.
// Tiles do as well where they can stage all that has gaps, unless there are only two points.
bool gains_from_writing_out(const Body& body, const Nest& nest) {
  const Axis& few = nest.reduced[0];
  const Axis& run = nest.reduced[1];
  if (few.extent > most_planes || few.strides[nest.primary] != 1 || run.strides[nest.primary] != few.extent ||
      body.has_conditional_write() || std::ssize(nest.operands) * few.extent > most_written_out_operands)
    return false;
  if (few.extent == 2 && is_bound_by_memory(body, nest)) return true;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    const bool is_staged = few.strides[k] == 1 && operand.bounds.empty() && run.strides[k] == few.extent;
    const bool has_gaps = run.strides[k] != 0 && run.strides[k] != 1;
    if (operand.is_sign ? few.strides[k] != 0 : nest.is_large(k) && has_gaps && !is_staged) return true;
  }
  return false;
}

}  // namespace

MapStage as_map(const Stage& stage) {
  const Body whole_body = make_body(stage);
  const Nest whole = nest_for_interior(whole_body);
  const Axes& axes = whole.reduced;
  if (!whole_body.first_sweep().scatters.empty()) return {.body = whole_body, .nest = make_nest(whole_body)};

  // Lanes go along the output's innermost axis, unless it is too short for them and a better one is near.
  const std::optional<std::size_t> crossing = crossing_axis(axes, whole);
  const std::size_t other = crossing.value_or(1);
  const bool is_short = other < axes.size() && axes.front().extent < 8 && axes[other].extent >= 16;
  const Axis& run = axes[is_short ? other : 0];
  const ir::AxisSet run_axes = axes_in(run, whole_body, whole);
  MapStage map{.body = make_body(stage, stage.kept & ~run_axes), .is_short = is_short};
  map.nest = nest_for_interior(map.body);
  if (is_short && other == 1 && gains_from_writing_out(whole_body, whole))
    map.written_out = axes_in(axes.front(), whole_body, whole);
  if (!crossing && !is_short) {
    map.repeating = repeating_axes(whole_body, run_axes);
    return map;
  }
  const std::int64_t row_stride = axes[is_short ? 0 : other].strides[whole.primary];
  const auto stride_of = [&](const Axis& axis) { return axis.strides[map.nest.primary]; };
  map.row_axis = std::ranges::find(map.nest.kept, row_stride, stride_of) - map.nest.kept.begin();
  return map;
}

Proposal propose_column_map(const MapStage& map, Planning& planning) {
  if (map.row_axis) return Decline{"its operands share no innermost axis that is long enough"};
  if (map.repeating == 0) return Decline{"it computes nothing that repeats in many rows"};
  const Body body = make_body(*map.body.stage, map.repeating);
  const Nest nest = nest_for_interior(body);
  Tiling tiling = column_tiling(body, nest, planning);
  Loops& loops = tiling.loops;
  const std::int64_t rows = task_points(body, nest, planning) / loops.run_share;
  loops.row_share =
      even_share(points_in(loops.rows), std::max<std::int64_t>(rows, 4 * std::int64_t{fewest_column_rows}));
  return Offer(plan_kernel(std::move(tiling), body, nest, planning));
}

Proposal propose_map(const MapStage& map, Planning& planning) {
  OrDecline<Tiling> tiling = map.row_axis ? plane_tiling(map.body, map.nest, *map.row_axis, planning)
                                          : plain_tiling(map.body, map.nest, planning);
  if (!tiling) return tiling.decline();
  return Offer(plan_kernel(std::move(*tiling), map.body, map.nest, planning));
}

Proposal propose_tiles(const MapStage& map, Planning& planning) {
  if (!map.row_axis) return Decline{"its operands share their innermost axis"};
  const Nest& nest = map.nest;
  if (std::optional<Tiling> bands = band_tiling(map.body, nest, *map.row_axis, planning))
    return Offer(plan_kernel(std::move(*bands), map.body, nest, planning));
  Tiling tiling = square_tiling(map.body, nest, *map.row_axis, planning);
  Loops& loops = tiling.loops;
  if (!map.is_short)
    order_for_locality(loops.items, nest, loops.run.extent * nest.operands[nest.primary].bytes());
  return Offer(plan_kernel(std::move(tiling), map.body, nest, planning));
}

}  // namespace hipkiln::plan::cpu
