#include "generator/plan/cpu/reductions.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "generator/plan/cpu/borders.hpp"
#include "generator/plan/cpu/kernel.hpp"
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/strategies.hpp"

namespace hipkiln::plan::cpu {
namespace {

// With fewer tasks than this, idle cores cost more than reading the input again.
constexpr std::int64_t fewest_chained_tasks = 32;
// What the later sweeps of a strip can hope to find in L2.
constexpr int cached_bytes = 512 * kib;
constexpr int narrowest_strip_bytes = 256;
// In columns. Memory is fastest when read in order, even if the strip's totals then overflow L1.
constexpr int usual_strip = 4096;
// In a strip this narrow, a row would wait for the totals that the last one stored.
constexpr int most_narrow_packs = 2;
constexpr int narrow_rows_together = 8;
// A core's prefetchers follow about this many rows at once.
constexpr int most_register_rows = 16;
constexpr int most_window_terms = 1024;
// Windows that start further apart are faster one at a time.
constexpr int most_window_hop = 4;
// Each turn is a copy of the sweep's code.
constexpr int most_turns = 8;
constexpr int batch_length = 32;  // As in templates/cpu/accumulators.hip.
// From memory, runs shorter than this are slower to read far apart than in order.
constexpr int long_run_bytes = 64 * kib;
// Reading this much in order gains what folding and merging one more pack of totals costs.
constexpr int run_bytes_a_pack = 512;
// Shorter rows spend their time on folding the lanes, and not on waiting for memory.
constexpr std::int64_t least_abreast_packs = 8;
// This fraction of a task fits in L1 beside what is prefetched.
constexpr int parts_in_l1 = 8;
// A part of a column must outweigh saving and merging its totals.
constexpr int fewest_part_rows = 64;

constexpr Decline has_enough_results{"it has results enough to share out"};
constexpr Decline is_too_short{"the reduction is too short to split"};

// Lanes follow memory, unless that axis is too short to fill them and the other is not.
bool wants_columns(const Body& body, const Nest& nest) {
  const std::int64_t kept = nest.kept.front().extent;
  const std::int64_t reduced = nest.reduced.front().extent;
  if (has_sliding_windows(body) && spacing(nest.kept.front(), nest) <= most_window_hop &&
      reduced < std::min<std::int64_t>(batch_length, kept))
    return true;
  if (kept_is_innermost(nest)) return kept > 4 || reduced < 16;
  return (reduced < 8 || points_in(nest.reduced) < 16) &&
         (nest.has_fixed_order || kept >= std::min<std::int64_t>(16, 2 * reduced));
}

std::int64_t bytes_read_again(const Nest& nest) {
  std::int64_t bytes = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (nest.is_large(k) && nest.operands[k].sweeps > 1) bytes += nest.operands[k].bytes();
  }
  return std::max<std::int64_t>(1, bytes);
}

std::int64_t cached_columns(const Nest& nest) {
  return cached_bytes / bytes_read_again(nest) / points_in(nest.reduced);
}

std::int64_t workspace_limit(const Nest& nest) {
  return std::max(mib, nest.operands[nest.primary].footprint / 50);
}

// Streamed stores and the search for a first position both need the elements in order.
bool may_read_in_any_order(const Body& body) { return body.sweeps() == 1 && only_adds_up(body); }

// Whether the items' runs lie end to end, and a part for each row would have memory read in that order.
bool splits_by_row(const Loops& loops, const Body& body, const Nest& nest) {
  if (loops.rows.empty() || loops.items.empty()) return false;
  const Operand& primary = nest.operands[nest.primary];
  const std::int64_t run_bytes = loops.run.extent * primary.bytes();
  const std::int64_t saved_bytes =
      points_in(loops.rows) * points_in(nest.kept) * total_packs(body) * widest_value(body, true);
  return loops.items.front().strides[nest.primary] == loops.run.extent &&
         (loops.turns.extent == 1 || loops.turns_lie_apart) && primary.footprint >= least_uncached_bytes &&
         run_bytes >= run_bytes_a_pack * total_packs(body) && run_bytes < long_run_bytes &&
         saved_bytes <= workspace_limit(nest);
}

// Rounding to bf16 takes the registers that totals of two lines would need.
bool rounds_beside_totals(const Body& body) {
  const Step& sweep = body.first_sweep();
  return !sweep.totals.empty() && std::ranges::any_of(sweep.writes, [&](const Write& write) {
    return body.operands[write.operand].dtype == DType::bf16;
  });
}

bool sweeps_in_turns(const Axis& axis, const Loops& loops, const Body& body, const Nest& nest) {
  return body.sweeps() == 1 && axis.extent <= most_turns && loops.lanes > 1 &&
         goes_in_turns(axis, loops.run, nest);
}

// Rows that are too short to share among cursors are read abreast instead, one from each part of an axis of
// the items. Totals larger than a sum's would not fit in the registers.
void take_items_abreast(Loops& loops, const Body& body, const Nest& nest, const Planning& planning) {
  const std::int64_t points = loops.run.extent * points_in(loops.items) * points_in(loops.rows);
  const bool is_dense = std::ranges::all_of(loops.run.strides, [](auto step) { return std::abs(step) <= 1; });
  if (!may_read_in_any_order(body) || total_packs(body) > 3 || !is_dense || loops.turns.extent > 1 ||
      loops.run.extent < least_abreast_packs * loops.lanes ||
      cursors_over(loops.run.extent, nest, planning) > 1) {
    return;
  }
  for (int count = cursors_over(points, nest, planning); count > 1; --count) {
    for (Axis& axis : loops.items | std::views::reverse) {
      if (axis.extent % count != 0 || axis.extent == count) continue;
      loops.turns = axis;
      axis = split_off(loops.turns, axis.extent / count);
      loops.turns_lie_apart = true;
      loops.lanes = std::min(loops.lanes, line_bytes / widest_value(body, false));
      return;
    }
  }
}

// Items that share cache lines are swept one after another, in parts that stay in L1.
std::int64_t items_sharing_lines(const Loops& loops, const Nest& nest) {
  return kept_is_innermost(nest) && loops.turns.extent == 1 ? nest.kept.front().extent : 1;
}

Tiling row_tiling(const Body& body, const Nest& nest, const Planning& planning) {
  Tiling tiling{.loops = loops_along_rows(body, nest, planning)};
  Loops& loops = tiling.loops;
  if (rounds_beside_totals(body)) loops.lanes = std::min(loops.lanes, line_bytes / widest_value(body, false));
  if (!loops.items.empty() && sweeps_in_turns(loops.items.front(), loops, body, nest)) {
    loops.turns = loops.items.front();
    loops.items.erase(loops.items.begin());
  }
  take_items_abreast(loops, body, nest, planning);
  const std::int64_t batch_packs = divide_up(loops.run.extent, loops.lanes) * points_in(loops.rows);
  tiling.skeleton = Rows{.one_batch = batch_packs <= batch_length};
  loops.run_share = loops.run.extent;
  loops.row_share = points_in(loops.rows);
  const std::int64_t task = divide_up(task_points(body, nest, planning), loops.turns.extent);
  loops.item_share =
      even_share(points_in(loops.items), task / points_in(nest.reduced), items_sharing_lines(loops, nest));
  return tiling;
}

std::optional<Decline> split_rows(Tiling& tiling, const Body& body, const Nest& nest,
                                  const Planning& planning) {
  Loops& loops = tiling.loops;
  const std::int64_t task = divide_up(task_points(body, nest, planning), loops.turns.extent);
  const std::int64_t length = points_in(nest.reduced);
  const std::int64_t items = points_in(loops.items);
  if (splits_by_row(loops, body, nest)) {
    loops.row_share = 1;
    loops.item_share = even_share(items, std::max(task, items * length / wanted_tasks) / loops.run.extent);
    tiling.split.parts = loops.row_groups();
    return std::nullopt;
  }
  const std::int64_t sharing = items_sharing_lines(loops, nest);
  const std::int64_t part = sharing > 1 ? std::max<std::int64_t>(task / parts_in_l1 / sharing, 1)
                                        : std::max(task, length / divide_up(wanted_tasks, items));
  if (sharing == 1 && items >= wanted_tasks / 2) return has_enough_results;
  if (length < 2 * part) return is_too_short;

  if (loops.run.extent >= 2 * part) loops.run_share = even_share(loops.run.extent, part, loops.lanes);
  loops.row_share = even_share(points_in(loops.rows), part / loops.run_share);
  tiling.split.parts = loops.segments() * loops.row_groups();
  if (sharing > 1) tiling.grain = parts_in_l1;
  return tiling.split.parts > 1 ? std::nullopt : std::optional(is_too_short);
}

// Of the partial results that one part saves.
std::int64_t part_bytes(const Tiling& tiling, const Body& body) {
  const Loops& loops = tiling.loops;
  const std::int64_t an_item =
      tiling.is<Columns>() ? round_up(loops.run.extent, loops.lanes) : loops.turns.extent;
  return points_in(loops.items) * an_item * total_packs(body) * widest_value(body, true);
}

std::optional<Decline> split_columns(Tiling& tiling, const Body& body, const Nest& nest,
                                     const Planning& planning) {
  if (!tiling.in_strips()) return is_too_short;
  Loops& loops = tiling.loops;
  const std::int64_t rows = points_in(loops.rows);
  const std::int64_t strips = points_in(loops.items) * loops.segments();
  if (strips >= wanted_tasks / 2) return has_enough_results;
  const std::int64_t worthwhile =
      std::min(rows / fewest_part_rows, rows / divide_up(task_points(body, nest, planning), loops.run_share));
  if (worthwhile < 2) return is_too_short;
  const std::int64_t fitting = workspace_limit(nest) / part_bytes(tiling, body);
  if (fitting < 2) return Decline{"its partial results need too much workspace"};
  loops.row_share = divide_up(rows, std::min({divide_up(wanted_tasks, strips), worthwhile, fitting}));
  tiling.split.parts = loops.row_groups();
  return std::nullopt;
}

// By the length alone.
std::optional<Decline> split_in_fixed_order(Tiling& tiling, const Nest& nest) {
  constexpr std::int64_t least_part_elements = 1 << 17;
  constexpr std::int64_t least_part_rows = 2048;
  Loops& loops = tiling.loops;
  const std::int64_t length = points_in(nest.reduced);
  const bool columns = tiling.is<Columns>();
  const std::int64_t part = std::max(columns ? least_part_rows : least_part_elements, length / wanted_tasks);
  if (length < 2 * part || (columns && !tiling.in_strips())) return is_too_short;
  if (!columns && loops.run.extent >= 2 * part)
    loops.run_share = even_share(loops.run.extent, part, loops.lanes);
  loops.row_share = even_share(points_in(loops.rows), columns ? part : part / loops.run_share);
  tiling.split.parts = (columns ? 1 : loops.segments()) * loops.row_groups();
  return tiling.split.parts > 1 ? std::nullopt : std::optional(is_too_short);
}

int cursors_for(const Tiling& tiling, const Body& body, const Nest& nest, const Planning& planning) {
  const Loops& loops = tiling.loops;
  if (!may_read_in_any_order(body) || loops.turns_lie_apart) return 1;
  std::int64_t points = std::min(loops.run_share, loops.run.extent);
  if (tiling.is<Columns>() && loops.turns.extent == 1) {
    if (!tiling.in_strips() || loops.rows.size() > 1 || tiling.rows_together() > 1) return 1;
    points *= loops.row_share;
  }
  return cursors_over(points * loops.turns.extent, nest, planning);
}

// Windows over a few channels that could not be merged with their pixels would fill only a scrap of a vector.
bool goes_along_pixels(const Loops& loops, const Nest& nest) {
  return loops.rows.size() > 1 && points_in(loops.rows) <= batch_length && loops.run.extent <= 3 &&
         !loops.items.empty() && loops.items.front().extent >= 16 &&
         spacing(loops.items.front(), nest) <= most_turns;
}

// The kernel that merges the parts. It compiles beside the one that saves them.
Tiling merging(Tiling tiling, std::int64_t task) {
  Loops& loops = tiling.loops;
  tiling.split.merges = true;
  tiling.cursors = 1;
  loops.row_share = points_in(loops.rows);
  const std::int64_t results = std::max<std::int64_t>(1, task / tiling.split.parts / 4);
  loops.run_share =
      tiling.in_strips() ? std::min(loops.run_share, round_up(results, loops.lanes)) : loops.run.extent;
  loops.item_share = divide_up(results, tiling.in_strips() ? loops.run_share : 16);
  return tiling;
}

Proposal propose_whole(const ReducingStage& stage, Direction direction, const Planning& planning) {
  if (const auto decline = unless_going(direction, stage.direction)) return *decline;
  return Offer(plan_kernel(stage.tiling, stage.body, stage.nest, planning));
}

Proposal propose_chained(const ReducingStage& stage, Direction direction, const Planning& planning) {
  if (stage.body.sweeps() == 1) return Decline{"the stage makes one pass"};
  return propose_whole(stage, direction, planning);
}

Proposal propose_split(const ReducingStage& stage, Direction direction, Planning& planning) {
  if (const auto decline = unless_going(direction, stage.direction)) return *decline;
  if (stage.unsplit) return *stage.unsplit;
  const Body& body = stage.body;
  Tiling tiling = stage.tiling;
  Nest nest = stage.nest;
  add_workspace(tiling.split.parts * part_bytes(tiling, body), tiling.loops, nest, planning);
  Offer offer(plan_kernel(tiling, body, nest, planning));
  offer.kernels.push_back(
      plan_kernel(merging(tiling, task_points(body, stage.nest, planning)), body, nest, planning));
  return offer;
}

}  // namespace

std::int64_t total_packs(const Body& body) {
  int most = 1;
  for (const Step& step : body.steps) {
    int packs = 0;
    for (const Total& total : step.totals) packs += total.info().cpu_packs;
    most = std::max(most, packs);
  }
  return most;
}

Tiling column_tiling(const Body& body, const Nest& nest, const Planning& planning) {
  Tiling tiling{.loops = {.run = nest.kept.front(),
                          .rows = nest.reduced,
                          .items = real_axes(std::span(nest.kept).subspan(1))},
                .skeleton = Columns{}};
  Loops& loops = tiling.loops;
  auto& columns = std::get<Columns>(tiling.skeleton);
  if (goes_along_pixels(loops, nest)) std::swap(loops.run, loops.items.front());
  const int widest = widest_value(body, true);
  const std::int64_t task = task_points(body, nest, planning);
  const std::int64_t rows = points_in(loops.rows);
  loops.lanes = lanes_along(loops.run, nest, widest, planning);
  // Each term of a window waits for the one before, so the more chains the better, whatever the last repeats.
  const bool slides = has_sliding_windows(body);
  if (slides && loops.run.strides[nest.primary] == 1 && planning.is_on(key::double_packs, true))
    loops.lanes = static_cast<int>(std::min<std::int64_t>(std::min(line_bytes, 2 * line_bytes / widest),
                                                          power_of_two_below(loops.run.extent)));
  // The terms of a window lie in only a few stretches of memory.
  const bool is_window = slides && loops.rows.front().extent <= batch_length && rows <= most_window_terms;
  columns.in_strips = (rows > most_register_rows && !is_window) || body.stage->reduced == 0;
  columns.settles_lines = !columns.in_strips && rows > batch_length;
  std::int64_t width = task / rows;
  if (tiling.in_strips()) {
    width = planning.tuned(key::strip, usual_strip, 1, 4 * std::int64_t{usual_strip});

    if (body.sweeps() > 1) width = std::min(width, cached_columns(nest));
  }
  loops.run_share = even_share(loops.run.extent, width, loops.lanes);
  loops.row_share = rows;
  loops.item_share = even_share(points_in(loops.items), task / rows / loops.run_share);
  if (tiling.in_strips()) {
    const bool is_narrow = loops.run_share <= std::int64_t{most_narrow_packs} * loops.lanes;
    if (body.stage->reduced != 0 && is_narrow) columns.rows_together = narrow_rows_together;
    const std::int64_t packs = total_packs(body) + std::max<std::int64_t>(1, std::ssize(body.carried));
    // A sign that is carried has the lanes of a condition.
    const auto is_sign = [&](ir::NodeId id) { return ir::as_bound(body.program().nodes[id]) != nullptr; };
    columns.pack_scratch =
        packs * loops.lanes * std::max(widest, std::ranges::any_of(body.carried, is_sign) ? 4 : 1);
    tiling.scratch_bytes = (loops.run_share / loops.lanes + 1) * columns.pack_scratch;
  } else if (loops.rows.size() == 1 && sweeps_in_turns(loops.rows.front(), loops, body, nest)) {
    loops.turns = loops.rows.front();
  }
  return tiling;
}

bool gains_from_chaining(const Stage& stage, const Planning& planning) {
  const Body body = make_body(stage);
  const Nest nest = nest_for_interior(body);
  if (nest.has_fixed_order) {
    Tiling tiling = (wants_columns(body, nest) ? column_tiling : row_tiling)(body, nest, planning);
    return split_in_fixed_order(tiling, nest).has_value();
  }
  const std::int64_t length = points_in(nest.reduced);
  // What makes this many tasks anyway loses nothing.
  const std::int64_t wanted =
      std::min(fewest_chained_tasks, points_in(nest.kept) * length / task_points(body, nest, planning) / 2);
  if (wanted <= 1) return true;
  if (!wants_columns(body, nest)) {
    if (!kept_is_innermost(nest)) return points_in(nest.kept) >= wanted;
    return cached_columns(nest) >= nest.kept.front().extent &&
           points_in(nest.kept) / nest.kept.front().extent >= wanted;
  }
  const Loops loops = column_tiling(body, nest, planning).loops;
  const std::int64_t narrowest =
      std::min<std::int64_t>(loops.run.extent, narrowest_strip_bytes / nest.operands[nest.primary].bytes());
  return cached_columns(nest) >= narrowest && loops.segments() * points_in(loops.items) >= wanted;
}

ReducingStage as_reduction(const Stage& stage, const Planning& planning) {
  Body body = make_body(stage);
  Nest nest = nest_for_interior(body);
  const bool columns = wants_columns(body, nest);
  Tiling tiling = (columns ? column_tiling : row_tiling)(body, nest, planning);
  const std::optional<Decline> unsplit =
      body.sweeps() > 1      ? Decline{"the stage makes several passes"}
      : nest.has_fixed_order ? split_in_fixed_order(tiling, nest)
                             : (columns ? split_columns : split_rows)(tiling, body, nest, planning);
  tiling.cursors = cursors_for(tiling, body, nest, planning);
  return {.body = std::move(body),
          .nest = std::move(nest),
          .direction = columns ? Direction::columns : Direction::rows,
          .tiling = std::move(tiling),
          .unsplit = unsplit};
}

Proposal propose_chained_rows(const ReducingStage& stage, Planning& planning) {
  return propose_chained(stage, Direction::rows, planning);
}

Proposal propose_split_rows(const ReducingStage& stage, Planning& planning) {
  return propose_split(stage, Direction::rows, planning);
}

Proposal propose_rows(const ReducingStage& stage, Planning& planning) {
  return propose_whole(stage, Direction::rows, planning);
}

Proposal propose_chained_columns(const ReducingStage& stage, Planning& planning) {
  return propose_chained(stage, Direction::columns, planning);
}

Proposal propose_split_columns(const ReducingStage& stage, Planning& planning) {
  return propose_split(stage, Direction::columns, planning);
}

Proposal propose_columns(const ReducingStage& stage, Planning& planning) {
  return propose_whole(stage, Direction::columns, planning);
}

}  // namespace hipkiln::plan::cpu
