#include "generator/plan/gpu/stages.hpp"

#include <algorithm>

#include "generator/plan/expand.hpp"
#include "generator/plan/gpu/fixed_order.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/order.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int most_expanded_terms = 4;
constexpr int most_expanded_strides = 96;  // They are launch arguments.

// A thread with one short item of narrow pieces has too little in flight, and spends its time on indices.
bool is_better_expanded(const Body& body, const Nest& nest, const SweepShape& shape,
                        const Planning& planning) {
  if (nest.has_fixed_order && !adds_in_written_order(body, nest)) return false;
  const std::int64_t terms = points_in(nest.reduced);
  const bool is_narrow = shape.pieces.width * nest.operands[nest.primary].bytes() < vector_bytes / 2;
  const bool is_slow = is_narrow || shape.is_crossed;
  const bool fits = terms * std::ssize(nest.operands) * std::ssize(nest.kept) <= most_expanded_strides;
  // A map has all the terms of a column in flight at once.
  const bool is_map_alike = shape.team.columns && body.sweeps() == 1 && !shape.is_crossed;
  // A stencil reads dense rows as whole vectors.
  const bool is_dense_rows = !shape.team.columns && is_dense(joined(nest.reduced, nest.kept), nest.primary);
  const bool is_far_slower = is_map_alike || (shape.chip == Chip::streamed && body.sweeps() > 1);
  const int most_terms = is_far_slower              ? 2 * most_expanded_terms
                         : is_slow || is_dense_rows ? most_expanded_terms
                                                    : 0;
  return fits && terms <= planning.tuned(key::expand, most_terms) && can_expand(*body.stage);
}

ReducingStage as_reduction(const Stage& stage, const Planning& planning) {
  Body body = make_body(stage);
  Nest nest = make_nest(body);
  const SweepOrder order = order_for_sweep(nest, planning);
  SweepShape shape = (order.columns ? shape_columns : shape_rows)(body, nest, order.is_crossed, planning);
  const bool is_expanded = is_better_expanded(body, nest, shape, planning);
  return {.body = std::move(body),
          .nest = std::move(nest),
          .shape = std::move(shape),
          .is_expanded = is_expanded};
}

MapStage as_map(const Stage& stage, const Planning& planning) {
  Body body = make_body(stage);
  Nest nest = make_nest(body);
  MapWalk walk = walk_of(nest, planning);
  return {.body = std::move(body), .nest = std::move(nest), .walk = std::move(walk)};
}

}  // namespace

std::optional<Decline> ReducingStage::rules_out(Direction direction) const {
  if (is_expanded) return Decline{"its few terms are written out, which makes it a map"};
  return unless_going(direction, shape.team.columns ? Direction::columns : Direction::rows);
}

bool is_worth_chaining(const Stage& stage, const Planning& planning) {
  const ReducingStage reduction = as_reduction(stage, planning);
  const auto& [body, nest, shape, is_expanded] = reduction;
  // Pieces that start with their row would store element by element.
  if (nest.has_fixed_order)
    return !shape.is_split() && !shape.pieces.peeled && !is_better_folded(reduction, planning);
  const std::int64_t units = planning.target.typical_units;
  const bool is_on_chip = shape.is_on_chip();
  const bool is_small =
      nest.bytes_moved() <= small_stage_bytes && nest.bytes_moved() / shape.blocks() <= 128 * kib;
  const bool fills_the_chip = shape.blocks() >= (is_on_chip ? units / 2 : 4 * units);
  // Columns that need a cluster are narrow, and their many totals are dear to merge.
  // A cluster that reads most of its row twice waits for its slowest block as well.
  const bool is_far_off_chip = shape.parts > 1 && 2 * shape.held_turns < shape.turns();
  const bool is_fast = shape.team.columns ? is_on_chip && shape.parts == 1
                                          : is_on_chip || !(shape.is_crossed || is_far_off_chip);
  // Separate stages would pass their results through the workspace, beside the parts' totals.
  const bool has_large_results = points_in(nest.kept) * std::min(body.total_bytes(), 8) >
                                 std::max(mib / 4, nest.operands[nest.primary].footprint / 200);
  const bool is_one_kernel_fast = (fills_the_chip && is_fast) || takes_a_ring(reduction, planning);
  return planning.is_on(key::chain, is_small || has_large_results || is_expanded ||
                                        (is_one_kernel_fast && !is_better_folded(reduction, planning)));
}

std::vector<Subject> subjects_of(const Stage& stage, const Stage* next, Planning& planning) {
  std::vector<Subject> subjects;
  if (stage.reduced == 0) {
    subjects.emplace_back(as_map(stage, planning));
    return subjects;
  }
  if (next && next->reduced != 0) subjects.emplace_back(StagePair{&stage, next});
  ReducingStage reduction = as_reduction(stage, planning);
  const bool is_expanded = reduction.is_expanded;
  subjects.emplace_back(std::move(reduction));
  if (is_expanded) subjects.emplace_back(as_map(planning.keep(expand(stage)), planning));
  return subjects;
}

}  // namespace hipkiln::plan::gpu
