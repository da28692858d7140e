// Plans templates/cpu/scans.hip.
#include <algorithm>

#include "generator/plan/cpu/kernel.hpp"
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/strategies.hpp"

namespace hipkiln::plan::cpu {
namespace {

// A split scan reads its input twice, which pays only while there are fewer tasks than this.
constexpr std::int64_t fewest_whole_tasks = 8;
// And only if it then has this many parts.
constexpr std::int64_t fewest_parts = 4;
// Each part adds up the totals of all those before it.
constexpr std::int64_t most_parts = 128;
constexpr int fewest_part_rows = 256;
constexpr std::int64_t fixed_part = 1 << 20;  // The least, where the order is fixed.
// In columns. The strip's totals should stay in L1.
constexpr int usual_strip = 1024;
// Memory is slow to read in shorter stretches.
constexpr int narrowest_strip_bytes = 2 * kib;
// In a strip this narrow, a row would wait for the totals that the last one stored.
constexpr int most_narrow_packs = 2;
constexpr int scan_batch = 16;  // As in templates/cpu/running.hip.

// Enough for the totals of one lane. A mark of a restart has the size of its total.
std::int64_t total_bytes(const Body& body) {
  constexpr int most_packs = 6;
  constexpr int most_exp_sum_packs = 14;
  std::int64_t bytes = 0;
  for (const Total& total : body.first_sweep().totals)
    bytes += std::int64_t{8} * (total.kind == ir::Reduction::exp_sum ? most_exp_sum_packs : most_packs);
  return bytes;
}

Tiling along_rows(const Body& body, const Nest& nest, const Planning& planning) {
  Tiling tiling{.loops = loops_along_rows(body, nest, planning), .skeleton = ScanRows{}};
  Loops& loops = tiling.loops;
  loops.run_share = loops.run.extent;
  loops.row_share = points_in(loops.rows);
  loops.item_share =
      even_share(points_in(loops.items), task_points(body, nest, planning) / points_in(nest.reduced));
  return tiling;
}

Tiling across_columns(const Body& body, const Nest& nest, const Planning& planning) {
  Loops loops{
      .run = nest.kept.front(), .rows = nest.reduced, .items = real_axes(std::span(nest.kept).subspan(1))};
  const int widest = widest_value(body, true);
  const std::int64_t rows = points_in(loops.rows);
  const std::int64_t task = task_points(body, nest, planning);
  loops.lanes = lanes_along(loops.run, nest, widest, planning);
  const std::int64_t shared_out = loops.run.extent * points_in(loops.items) / wanted_tasks;
  const std::int64_t least =
      std::max<std::int64_t>(narrowest_strip_bytes / nest.operands[nest.primary].bytes(), task / rows);
  const std::int64_t width =
      planning.tuned(key::strip, std::min<std::int64_t>(usual_strip, std::max(least, shared_out)));
  loops.run_share = even_share(loops.run.extent, width, loops.lanes);
  loops.row_share = rows;
  loops.item_share = even_share(points_in(loops.items), task / rows / loops.run_share);

  ScanColumns columns{{.in_strips = true}};
  if (!nest.is_general && loops.run_share <= std::int64_t{most_narrow_packs} * loops.lanes)
    columns.rows_together = scan_batch;
  columns.pack_scratch =
      loops.lanes * (total_bytes(body) + 8 * std::max<std::int64_t>(1, std::ssize(body.carried)));
  const std::int64_t scratch_bytes = (loops.run_share / loops.lanes + 1) * columns.pack_scratch;
  return {.loops = std::move(loops), .skeleton = columns, .scratch_bytes = scratch_bytes};
}

// Returns the bytes that a part saves. Parts follow each other along the order.
std::int64_t split(Tiling& tiling, const Body& body, std::int64_t task) {
  Loops& loops = tiling.loops;
  const std::int64_t rows = points_in(loops.rows);
  loops.item_share = 1;
  if (tiling.is<Columns>()) {
    loops.row_share = even_share(rows, std::max({task / loops.run_share, divide_up(rows, most_parts),
                                                 std::int64_t{fewest_part_rows}}));
    tiling.split.parts = loops.row_groups();
    return points_in(loops.items) * round_up(loops.run.extent, loops.lanes) * total_bytes(body);
  }
  const std::int64_t part = std::max(task, divide_up(rows * loops.run.extent, most_parts));
  loops.run_share = even_share(loops.run.extent, part, line_bytes);
  loops.row_share = loops.segments() > 1 ? 1 : even_share(rows, part / loops.run.extent);
  tiling.split.parts = loops.segments() * loops.row_groups();
  return points_in(loops.items) * loops.lanes * total_bytes(body);
}

}  // namespace

Proposal propose_split_scan(const ScanStage& stage, Planning& planning) {
  if (stage.nest.is_general) return Decline{"a general scan has no parts, which would triple its kernels"};
  const Body& body = stage.body;
  Nest nest = stage.nest;
  Tiling tiling = (kept_is_innermost(nest) ? across_columns : along_rows)(body, nest, planning);
  if (nest.has_fixed_order && (tiling.is<Columns>() || points_in(nest.reduced) < fewest_parts * fixed_part))
    return Decline{"its order is fixed without parts"};
  if (!nest.has_fixed_order && tiling.loops.segments() * points_in(tiling.loops.items) >= fewest_whole_tasks)
    return Decline{"it has rows or columns enough to share out"};
  const std::int64_t part_bytes =
      split(tiling, body, nest.has_fixed_order ? fixed_part : task_points(body, nest, planning));
  if (tiling.split.parts < fewest_parts) return Decline{"the scan is too short to split"};
  add_workspace(tiling.split.parts * part_bytes, tiling.loops, nest, planning);

  Tiling saving = tiling;
  if (auto* rows = std::get_if<ScanRows>(&saving.skeleton)) rows->saves = true;
  if (auto* columns = std::get_if<ScanColumns>(&saving.skeleton)) columns->saves = true;
  Offer offer(plan_kernel(std::move(saving), body, nest, planning));
  offer.kernels.push_back(plan_kernel(std::move(tiling), body, nest, planning));
  return offer;
}

Proposal propose_scan_columns(const ScanStage& stage, Planning& planning) {
  const auto& [body, nest] = stage;
  const int lanes = lanes_along(nest.kept.front(), nest, widest_value(body, true), planning);
  if (!takes_columns(kept_is_innermost(nest), lanes, nest, planning)) return Decline{"it scans along memory"};
  return Offer(
      plan_kernel(across_columns(stage.body, stage.nest, planning), stage.body, stage.nest, planning));
}

Proposal propose_scan_rows(const ScanStage& stage, Planning& planning) {
  return Offer(plan_kernel(along_rows(stage.body, stage.nest, planning), stage.body, stage.nest, planning));
}

}  // namespace hipkiln::plan::cpu
