// Short dense rows that vectors don't divide are moved as one stretch a block, and read from shared memory.
#include <algorithm>

#include "generator/plan/gpu/costs.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int thread_bytes = 64;
constexpr int most_looping_lanes = 16;
constexpr int keeping_threads = 128;     // They all wait for the block's stretch, and then all work.
constexpr int least_peeled_pieces = 24;  // Of a row whose edges are few beside its vectors.

// The lengths that share a kernel differ by up to an eighth of a thread's turns.
void keep_elements(SweepShape& shape, const Body& body, const Planning& planning) {
  const std::int64_t spare = std::max<std::int64_t>(power_of_two_above(shape.turns()) / 8, 1);
  shape.register_turns = round_up(shape.turns(), spare);
  shape.sure_turns = shape.register_turns - spare;
  shape.unroll = 1;
  if (planning.is_on(key::memo, true)) shape.memo = value_worth_keeping(body, size_of(DType::f32));
}

struct RowTeam {
  Pieces pieces;
  bool has_registers = false;
  std::int64_t fewest_lanes = 1;
  std::int64_t most_lanes = most_looping_lanes;
};

// Several sweeps take their elements from shared memory once, where registers have room for them.
RowTeam team_for(const SweepShape& shape, const Body& body, const Nest& nest, const Planning& planning) {
  const std::int64_t length = nest.reduced.front().extent;
  const Pieces elements = pieces_of(nest, joined(nest.reduced, nest.kept), 1);
  Pieces kept = elements;
  const std::int64_t turns =
      body.sweeps() > 1 && planning.is_on(key::keep, true) ? place_in_registers(kept, body, nest) : 0;
  const std::int64_t lanes = power_of_two_above(divide_up(length, power_of_two_below(turns)));
  const std::int64_t most_lanes = nest.has_fixed_order ? shape.team.lanes : planning.target.wave_size;
  if (turns > 0 && lanes <= most_lanes) return {std::move(kept), true, lanes, planning.target.wave_size};
  return {.pieces = elements,
          .fewest_lanes =
              power_of_two_above(divide_up(length * swept_bytes(nest), 2 * std::int64_t{thread_bytes}))};
}

}  // namespace

std::optional<Decline> stream_rows(SweepShape& shape, const Body& body, const Nest& nest,
                                   const Planning& planning) {
  const Axes axes = joined(nest.reduced, nest.kept);
  const std::int64_t length = nest.reduced.front().extent;
  const std::int64_t row_bytes = length * swept_bytes(nest);
  const int element_bytes = nest.operands[nest.primary].bytes();
  auto [pieces, has_registers, fewest_lanes, most_lanes] = team_for(shape, body, nest, planning);
  const std::int64_t lanes = nest.has_fixed_order
                                 ? shape.team.lanes
                                 : planning.tuned(key::lanes, fewest_lanes, fewest_lanes, most_lanes);
  const std::int64_t threads = planning.tuned(key::block, has_registers ? keeping_threads : usual_threads,
                                              fewest_threads, usual_threads);
  const int full = full_width(nest, axes.front());
  // Pieces of half a vector still cost fewer instructions than single elements from shared memory.
  const bool has_fair_pieces = shape.pieces.width > 2 && 2 * shape.pieces.width >= full;
  const bool share_banks = length * element_bytes % sector_bytes == 0;
  const bool is_awkward = (shape.pieces.width < full && !has_fair_pieces) || shape.pieces.peeled;
  const bool is_better_peeled = body.sweeps() > 1 && shape.pieces.peeled && shape.pieces.width == full &&
                                shape.slots >= least_peeled_pieces;
  if (const auto decline = first_of(
          {{nest.reduced.size() > 1, "a row has several axes"},
           {lanes > most_lanes || threads / lanes * row_bytes > planning.target.shared_bytes - kib,
            "its rows are too long"},
           {lanes < fewest_lanes, "its order is fixed for too few threads"},
           {body.has_conditional_write(), "a store is conditional"},
           {shape.item_count < threads / lanes || !nest.is_large(nest.primary), "it has too few rows"}}))
    return decline;
  if (const auto decline =
          planning.veto(key::stream, {{!is_awkward || is_better_peeled, "plain vectors suit its rows"},
                                      {share_banks, "its rows would share the banks of shared memory"}}))
    return decline;
  int placed = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    Route& route = pieces.routes[k];
    // The compiler then knows the step.
    if (route.access == Access::strided && axes.front().strides[k] == 1) route.access = Access::aligned;
    if (!nest.is_large(k)) continue;
    if (!is_dense(axes, k) || route.is_bounded) return Decline{"a large operand isn't dense"};
    route.on_chip = placed;
    placed += nest.operands[k].bytes();
  }
  shape.pieces = std::move(pieces);
  shape.chip = Chip::streamed;
  shape.unkept = {"its rows are moved as one stretch"};
  shape.slots = length;
  shape.unroll = planning.tuned(key::unroll, 4);
  shape.team.lanes = lanes;
  shape.team.items = threads / lanes;
  if (has_registers) keep_elements(shape, body, planning);
  const std::int64_t round_bytes = shape.team.items * row_bytes;
  const std::int64_t share = shape.item_count * row_bytes / planning.target.typical_units;
  const std::int64_t rounds =
      std::max<std::int64_t>(1, std::min(thread_bytes * threads, share) / round_bytes);
  shape.rounds = planning.tuned(key::rounds, rounds, 1, 2 * threads * thread_bytes / round_bytes);
  return std::nullopt;
}

Proposal propose_streamed_rows(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::rows)) return *decline;
  if (stage.shape.chip != Chip::streamed) return stage.shape.unstreamed;
  return stage.offer(planning);
}

}  // namespace hipkiln::plan::gpu
