#include "generator/plan/gpu/stages.hpp"

#include <algorithm>

#include "generator/plan/expand.hpp"
#include "generator/plan/gpu/fold.hpp"
#include "generator/plan/gpu/map_stage.hpp"
#include "generator/plan/gpu/order.hpp"
#include "generator/plan/gpu/ring.hpp"
#include "generator/plan/gpu/sweep.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int most_expanded_terms = 4;
constexpr int most_expanded_strides = 96;            // They are launch arguments.
constexpr std::int64_t small_stage_bytes = 8 * mib;  // Below it, launches cost more than a poor shape.

Shape shape_sweep(const Body& body, Nest& nest, const Planning& planning) {
  const SweepOrder order = order_for_sweep(nest, planning);
  return (order.columns ? shape_columns : shape_rows)(body, nest, order.is_crossed, planning);
}

// A thread with one short item of narrow pieces has too little in flight, and spends its time on indices.
bool is_better_expanded(const Body& body, const Nest& nest, const Shape& shape, const Planning& planning) {
  const std::int64_t terms = points_in(nest.reduced);
  const bool is_narrow = shape.pieces.width * nest.operands[nest.primary].bytes() < vector_bytes / 2;
  const bool is_slow = shape.chip == Chip::streamed ? body.sweeps() > 1 : is_narrow || shape.is_crossed;
  const bool fits = terms * std::ssize(nest.operands) * std::ssize(nest.kept) <= most_expanded_strides;
  // A map has all the terms of a column in flight at once.
  const bool is_map_alike = shape.team.columns && body.sweeps() == 1 && !is_narrow && !shape.is_crossed;
  const int most_terms = is_map_alike ? 2 * most_expanded_terms : is_slow ? most_expanded_terms : 0;
  return fits && terms <= planning.knob("expand", most_terms, 0, 16) && can_expand(*body.stage);
}

}  // namespace

bool is_worth_chaining(const Stage& stage, const Planning& planning) {
  const Body body = make_body(stage);
  Nest nest = make_nest(body);
  const Shape shape = shape_sweep(body, nest, planning);
  const std::int64_t units = planning.target.typical_units;
  const bool is_on_chip = shape.is_on_chip();
  const bool is_small =
      nest.bytes_moved() <= small_stage_bytes && nest.bytes_moved() / shape.blocks() <= 128 * kib;
  const bool fills_the_chip = shape.blocks() >= (is_on_chip ? units / 2 : 4 * units);
  // Columns that need a cluster are narrow, and their many totals are dear to merge.
  const bool is_fast = shape.team.columns ? is_on_chip && shape.parts == 1 : is_on_chip || !shape.is_crossed;
  // Separate stages would pass their results through the workspace, beside the parts' totals.
  const bool has_large_results = points_in(nest.kept) * std::min(body.total_bytes(), 8) >
                                 std::max(mib / 4, nest.operands[nest.primary].footprint / 200);
  return planning.switch_on(
      "chain", is_small || has_large_results || is_better_expanded(body, nest, shape, planning) ||
                   (fills_the_chip && is_fast) || draft_ring(body, nest, shape, planning));
}

std::vector<Kernel> plan_stage(const Stage& stage, Planning& planning) {
  if (stage.reduced == 0) return plan_map(stage, planning);
  const Body body = make_body(stage);
  Nest nest = make_nest(body);
  const Shape shape = shape_sweep(body, nest, planning);
  if (is_better_expanded(body, nest, shape, planning)) return plan_map(expand(stage), planning);
  if (const auto ring = draft_ring(body, nest, shape, planning))
    return {ring_kernel(*ring, body, nest, planning)};
  const auto folded = shape.team.columns && planning.switch_on("fold", true)
                          ? fold_rows(body, nest, shape.pieces.width)
                          : std::nullopt;
  if (!folded) return sweep_kernels(shape, body, nest, nest, planning);
  Shape wider = shape_columns(body, *folded, false, planning);
  wider.folds = points_in(folded->kept) / points_in(nest.kept);
  wider.team.cluster = 1;
  if (wider.parts * points_in(folded->kept) * body.total_bytes() > workspace_budget(nest))
    return sweep_kernels(shape, body, nest, nest, planning);
  return sweep_kernels(wider, body, *folded, nest, planning);
}

void overlap_launches(std::vector<Kernel>& kernels, const Planning& planning) {
  if (!planning.target.overlaps_launches || !planning.switch_on("overlap", true)) return;
  for (std::size_t next = 1; next < kernels.size(); ++next) {
    if (kernels[next - 1].group > 1 || kernels[next].group > 1) continue;
    kernels[next - 1].definition.insert(0, "#define HK_HAS_NEXT_KERNEL\n");
    kernels[next].definition.insert(0, "#define HK_HAS_PREVIOUS_KERNEL\n");
    kernels[next].waits_for_previous = true;
  }
}

std::vector<Tuning> alternatives(const Schedule& schedule) {
  std::vector<Tuning> tunings{{{"unroll", 1}}, {{"unroll", 2}},  {{"unroll", 4}},
                              {{"unroll", 8}}, {{"block", 128}}, {{"block", 512}}};
  const auto uses = [&](std::string_view word) {
    return std::ranges::any_of(schedule.kernels,
                               [&](const Kernel& kernel) { return kernel.strategy.ends_with(word); });
  };
  if (uses("transpose")) {
    tunings.insert(tunings.end(), {{{"across_first", 1}},
                                   {{"tile_across", 32}, {"tile_along", 32}},
                                   {{"tile_across", 128}, {"tile_along", 32}},
                                   {{"tile_across", 32}, {"tile_along", 128}},
                                   {{"tile_across", 64}, {"tile_along", 128}}});
  }
  if (uses("tallied_rows")) tunings.insert(tunings.end(), {{{"tally", 0}}, {{"registers", 64}}});
  if (uses("ring_rows") || uses("ring_columns"))
    tunings.insert(tunings.end(), {{{"ring", 0}}, {{"block", 256}}, {{"unit_kib", 164}}, {{"vector", 8}}});
  if (uses("interleave")) tunings.push_back({{"interleave", 0}});
  if (uses("map"))
    tunings.insert(tunings.end(), {{{"broadcast", 0}}, {{"expand", 0}}, {{"run", 0}}, {{"run", 4096}}});
  if (uses("rows") || uses("columns") || uses("broadcast_map")) {
    tunings.insert(tunings.end(), {{{"block_kib", 16}},
                                   {{"block_kib", 64}},
                                   {{"block_kib", 512}},
                                   {{"chain", 0}},
                                   {{"chain", 1}},
                                   {{"ring", 1}},
                                   {{"held_kib", 36}},
                                   {{"held_kib", 72}},
                                   {{"expand", 8}},
                                   {{"cross", 0}},
                                   {{"vector", 4}},
                                   {{"cluster", 0}},
                                   {{"stream", 0}},
                                   {{"whole", 0}},
                                   {{"resident", 2}},
                                   {{"resident", 8}},
                                   {{"items", 8}}});
  }
  return tunings;
}

std::vector<std::string_view> strategy_names(const Target& target) {
  std::vector<std::string_view> names{"map",           "peeled_map",   "scattered_map", "broadcast_map",
                                      "transpose",     "interleave",   "rows",          "held_rows",
                                      "streamed_rows", "split_rows",   "columns",       "held_columns",
                                      "split_columns", "tallied_rows", "finish"};
  if (target.cooperative_units > 0) names.insert(names.end(), {"ring_rows", "ring_columns"});
  return names;
}

}  // namespace hipkiln::plan::gpu
