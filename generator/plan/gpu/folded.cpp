// Plans reductions and maps as sweeps of folded columns.
#include <algorithm>

#include "generator/plan/gpu/fixed_order.hpp"
#include "generator/plan/gpu/fold.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

// With fewer, the totals and the look-ups of the kept values would be a large share of the work.
constexpr int fewest_rows = 32;
constexpr int fewest_fixed_rows = 512;  // So that the totals are few in any batch.
constexpr int least_map_turns = 8;
constexpr int strip_pieces = 32;
constexpr double most_idle_share = 0.15;  // Of the strips' threads.

struct FoldedSweep {
  Nest nest;
  SweepShape shape;
};

int full_width_of(const Nest& nest) {
  if (nest.has_fixed_order) return fixed_width(nest);
  return full_width(nest, {1, Dims(nest.operands.size(), 1)});
}

OrDecline<FoldedSweep> folded_sweep(const Body& body, const Nest& nest, std::int64_t unit,
                                    const Planning& planning) {
  std::optional<Folded> folded = fold_axes(nest, unit);
  if (!folded) return Decline{"no short axes lie end to end"};
  if (points_in(folded->nest.reduced) < fewest_rows) return Decline{"it would have too few rows"};
  SweepShape shape = shape_columns(body, folded->nest, false, planning);
  if (shape.pieces.overlaps) return Decline{"folding gives it no vectors"};
  shape.folds = std::move(folded->folds);
  shape.team.cluster = 1;
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    if (nest.operands[k].sweeps == 0) shape.pieces.routes[k].is_still = false;
  }
  return FoldedSweep{std::move(folded->nest), std::move(shape)};
}

// `body` has one sweep, and `usual` is the shape that it would otherwise have.
OrDecline<FoldedSweep> folded_reduction(const Body& body, const Nest& nest, const SweepShape& usual,
                                        const Planning& planning) {
  OrDecline<FoldedSweep> folded = folded_sweep(body, nest, full_width_of(nest), planning);
  if (!folded) return folded;
  const SweepShape& shape = folded->shape;
  const int width = usual.pieces.overlaps ? 1 : usual.pieces.width;
  const Axis& inner = nest.reduced.front();
  const std::int64_t row_bytes = inner.extent * nest.operands[nest.primary].bytes();
  const bool has_rows = inner.strides[nest.primary] == 1;
  if (nest.has_fixed_order) {
    const bool is_short =
        has_rows ? row_bytes < line_bytes : shape.folds->count > 1 && nest.kept.front().extent < line_bytes;
    if (!is_short || shape.slots < fewest_fixed_rows) return Decline{"its order is fixed without folding"};
    return folded;
  }
  const bool gains =
      has_rows ? row_bytes < line_bytes || (shape.pieces.width > 2 * width && row_bytes < 4 * line_bytes)
               : shape.pieces.width > width;
  if (shape.parts * points_in(folded->nest.kept) * body.total_bytes() > workspace_budget(nest))
    return Decline{"its partial results need too much workspace"};
  if (const auto decline = planning.veto(key::fold, {{!gains, "its vectors are wide enough as they are"},
                                                     {nest.bytes_moved() < 2 * mib && !usual.is_split(),
                                                      "the second kernel would cost more than it gains"},
                                                     {2 * shape.blocks() < planning.target.typical_units &&
                                                          8 * shape.blocks() < usual.blocks(),
                                                      "it would have too few blocks"}}))
    return *decline;
  return folded;
}

double idle_share(const SweepShape& shape) { return waste(shape.item_count, shape.team.items); }

// Where strips leave many threads idle, several rows side by side may fill them.
std::optional<FoldedSweep> with_full_strips(const ReducingStage& stage, const Planning& planning) {
  const SweepShape& usual = stage.shape;
  if (!usual.team.columns || usual.is_crossed || !usual.is_split() || stage.nest.has_fixed_order ||
      planning.veto(key::fold) || idle_share(usual) < most_idle_share)
    return std::nullopt;
  OrDecline<FoldedSweep> folded =
      folded_sweep(stage.body, stage.nest, std::int64_t{usual.pieces.width} * strip_pieces, planning);
  if (!folded || folded->shape.pieces.width < usual.pieces.width ||
      2 * idle_share(folded->shape) > idle_share(usual) || 2 * folded->shape.blocks() < usual.blocks() ||
      folded->shape.parts * points_in(folded->nest.kept) * stage.body.total_bytes() >
          workspace_budget(stage.nest))
    return std::nullopt;
  return std::move(*folded);
}

// The axes along which the inputs that are repeated vary.
ir::AxisSet axes_of_small_inputs(const Nest& nest) {
  ir::AxisSet axes = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    if (nest.is_large(k) || operand.is_position) continue;
    for (int a = 0; a < std::ssize(operand.strides); ++a)
      axes |= operand.strides[a] != 0 ? ir::axis_bit(a) : 0;
  }
  return axes;
}

}  // namespace

bool is_better_folded(const ReducingStage& stage, const Planning& planning) {
  const bool has_wide_pieces =
      stage.shape.pieces.width * stage.nest.operands[stage.nest.primary].bytes() >= vector_bytes;
  if (has_wide_pieces && !stage.nest.has_fixed_order) return false;
  Body first = stage.body;
  first.steps.resize(3);
  return first.total_bytes() > 0 && folded_reduction(first, stage.nest, stage.shape, planning);
}

Proposal propose_folded_columns(const ReducingStage& stage, Planning& planning) {
  if (stage.is_expanded) return *stage.rules_out(Direction::columns);
  if (stage.body.sweeps() > 1) return Decline{"the stage makes several passes"};
  if (stage.body.total_bytes() == 0) return Decline{"the stage has no totals"};
  OrDecline<FoldedSweep> folded = folded_reduction(stage.body, stage.nest, stage.shape, planning);
  if (!folded) {
    if (std::optional<FoldedSweep> filled = with_full_strips(stage, planning)) folded = std::move(*filled);
  }
  if (!folded) return folded.decline();
  return offer_sweep(folded->shape, stage.body, folded->nest, stage.nest, planning);
}

Proposal propose_folded_map(const MapStage& map, Planning& planning) {
  const ir::AxisSet held_still = axes_of_small_inputs(map.nest);
  if (held_still == 0 || held_still == map.body.reduced) return Decline{"no input repeats from row to row"};
  const int full = full_width_of(map.nest);
  const std::int64_t row_bytes =
      map.nest.reduced.front().extent * map.nest.operands[map.nest.primary].bytes();
  const bool is_narrow = map.walk.pieces.width < full || !map.walk.scattered.empty();
  if (const auto decline = planning.veto(
          key::fold, {{row_bytes >= std::int64_t{is_narrow ? 4 : 1} * line_bytes, "its rows are long enough"},
                      {map.nest.bytes_moved() < 2 * mib, "a plain map starts sooner"},
                      {!map.walk.scattered.empty() && repeats_one_short_row(map.nest),
                       "looking up one input costs less than keeping it"},
                      {map.nest.gathered_bytes > 0, "it gathers or scatters"}}))
    return *decline;
  const Body body = make_body(*map.body.stage, held_still);
  const Nest nest = make_nest(body);
  // Whole strips leave no thread idle.
  const bool has_rows_to_spare = points_in(nest.reduced) >= std::int64_t{full} * strip_pieces * fewest_rows;
  const bool is_one_strip = points_in(nest.kept) <= std::int64_t{full} * strip_pieces;
  OrDecline<FoldedSweep> folded =
      folded_sweep(body, nest, has_rows_to_spare && is_one_strip ? full * strip_pieces : full, planning);
  if (!folded) return folded.decline();
  SweepShape& shape = folded->shape;
  if (2 * shape.pieces.width < full || shape.pieces.width == 1) return Decline{"folding gives it no vectors"};
  const std::int64_t enough_blocks =
      divide_up(std::int64_t{4} * planning.target.typical_units, shape.item_blocks());
  split(shape,
        std::min(shape.parts,
                 std::max(shape.slots / (shape.team.lanes * planning.tuned(key::rounds, least_map_turns)),
                          enough_blocks)),
        folded->nest, planning);
  return offer_sweep(shape, body, folded->nest, nest, planning);
}

}  // namespace hipkiln::plan::gpu
