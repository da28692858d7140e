// Shapes a sweep whose memory runs along the reduced axes.
#include <algorithm>

#include "generator/plan/gpu/costs.hpp"
#include "generator/plan/gpu/fixed_order.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

// With this many blocks a unit, the last ones to run hardly matter, and rows need no splitting.
constexpr std::int64_t plenty_of_blocks = 12;
constexpr std::int64_t crossed_lanes = 4;
// A block of short rows reads them all before it writes, so small blocks mix reads and writes best.
constexpr int held_block_kib = 16;

void set_lanes(SweepShape& shape, std::int64_t lanes, std::int64_t threads, const Planning& planning) {
  threads = planning.tuned(key::block, threads, fewest_threads, most_threads);
  if (shape.is_crossed)
    lanes = std::min(lanes, std::max(crossed_lanes, threads / power_of_two_above(shape.item_count)));
  shape.team.lanes = planning.tuned(key::lanes, std::min(lanes, threads), 1, threads);
  const std::int64_t few_items =
      shape.is_crossed ? threads : power_of_two_below(shape.item_count / planning.target.typical_units);
  shape.team.items =
      std::min(threads / shape.team.lanes, std::max(few_items, fewest_threads / shape.team.lanes));
}

// Enough to read whole sectors, but not so many that a lane has fewer than `pieces`.
std::int64_t fewest_lanes(const SweepShape& shape, int pieces) {
  return std::clamp<std::int64_t>(power_of_two_below(shape.slots / pieces), shape.slots > 1 ? 2 : 1, 32);
}

// Inputs that take several accesses a piece, and a register for each.
bool has_loose_inputs(const Pieces& pieces) {
  return pieces.peeled && std::ranges::any_of(pieces.routes, [](const Route& route) {
           return route.access == Access::unaligned || route.access == Access::strided;
         });
}

// The shared memory of one block: room for four, three or two on a unit. More blocks overlap their phases
// better, but a large cluster waits for its slowest, and one block is faster than two.
std::int64_t held_kib_for(std::int64_t row_bytes, std::int64_t most_parts) {
  constexpr std::int64_t third = 72;
  constexpr std::int64_t half = 2 * usual_held_kib;
  const std::int64_t row = divide_up(row_bytes, kib);
  if (row > usual_held_kib && row <= half) return half;
  if (row <= usual_held_kib * std::min<std::int64_t>(most_parts, most_portable_cluster))
    return usual_held_kib;
  if (row > third * most_parts && row <= half * most_parts) return half;
  // A third of the row may overflow: the cache still has it.
  return 2 * row <= 3 * third * most_parts ? third : half;
}

// With narrow elements the instructions limit the speed. Merging moments takes each lane hundreds, and so
// does merging exponentials between waves.
bool spends_most_on_merging(const SweepShape& shape, std::int64_t lanes, const Body& body, const Nest& nest,
                            const Target& target) {
  const bool is_dear = body.first_sweep().finds(ir::Reduction::moments_mean) ||
                       (body.first_sweep().finds(ir::Reduction::exp_sum) && lanes > target.wave_size);
  const bool can_spare_lanes = lanes >= 16 && lanes <= usual_threads && nest.bytes_moved() > 16 * mib;
  return is_dear && can_spare_lanes && shape.pieces.width >= 8 && shape.slots <= 4 * lanes;
}

// Shared memory answers quickly, so large batches would only cost registers. The terms of a sum of
// exponentials wait for each other, and gain nothing from a batch. A row of several axes grows with the batch
// size, and keeps one kernel for all its lengths.
std::int64_t held_unroll(const SweepShape& shape, const Body& body, const Nest& nest,
                         const Planning& planning) {
  const bool is_short = nest.reduced.size() == 1 && shape.slots <= 6 * shape.team.lanes;
  const bool is_bulky = shape.pieces.width >= 8 && (is_short || has_loose_inputs(shape.pieces));
  // With few blocks, nothing else would hide the loads of what isn't held.
  const bool waits =
      nest.reduced.size() == 1 && !is_short &&
      shape.blocks() < std::int64_t{2} * planning.target.typical_units &&
      std::ranges::any_of(
          body.first_sweep().reads,
          [&](int k) {
            return shape.pieces.routes[k].on_chip < 0 && shape.pieces.routes[k].access == Access::aligned;
          });
  const int usual = waits ? 4 : is_bulky || body.first_sweep().finds(ir::Reduction::exp_sum) ? 1 : 2;
  return accurate_row_unroll(planning.tuned(key::unroll, usual), shape.pieces.width, body);
}

// Several sweeps: a row stays with one block or one cluster, on chip as far as it fits.
void chain(SweepShape& shape, const Body& body, const Nest& nest, const Planning& planning) {
  const int held_bytes = place_held_inputs(nest, shape.pieces, planning);
  const std::int64_t slot_bytes =
      std::int64_t{shape.pieces.width} * (held_bytes > 0 ? held_bytes : bytes_in_flight(nest));
  const std::int64_t most_parts = planning.is_on(key::cluster, true) ? planning.target.cluster_blocks : 1;
  const std::int64_t held_kib =
      planning.tuned(key::held_kib, held_kib_for(shape.slots * slot_bytes, most_parts));
  const std::int64_t budget = std::min<std::int64_t>(held_kib * kib, planning.target.shared_bytes);
  const auto turns_held = [&](int threads) {
    return std::max<std::int64_t>(1, budget / (threads * slot_bytes));
  };
  const std::int64_t slot_weight = std::max<std::int64_t>(slot_bytes, vector_bytes);
  const std::int64_t share = planning.tuned(key::block_kib, held_block_kib) * kib;
  // Lanes are rounded up to a power of two, which leaves about two thirds of these.
  const std::int64_t turns =
      std::clamp<std::int64_t>(3 * share / (2 * slot_weight * usual_threads), 1, turns_held(usual_threads));
  std::int64_t lanes = std::max(fewest_lanes(shape, 3), power_of_two_above(divide_up(shape.slots, turns)));
  // Two blocks a unit need more threads, unless they hold all of a long row of wide elements.
  const bool is_light = shape.pieces.width <= 4 && body.total_bytes() <= 8 &&
                        shape.slots * slot_bytes > budget && shape.slots * slot_bytes <= budget * most_parts;
  int threads = held_kib >= 2 * usual_held_kib && !is_light ? 2 * usual_threads : usual_threads;
  if (spends_most_on_merging(shape, lanes, body, nest, planning.target)) {
    lanes /= 2;
    threads /= 2;
  }
  set_lanes(shape, held_kib > usual_held_kib ? threads : lanes, threads, planning);
  if (held_bytes > 0) shape.unroll = std::min<std::int64_t>(held_unroll(shape, body, nest, planning), 2);

  const std::int64_t per_part = shape.team.lanes * turns_held(shape.team.threads());
  std::int64_t parts = divide_up(shape.slots, per_part);
  // Few rows: more parts, to reach every unit.
  while (2 * parts <= std::min<std::int64_t>(most_parts, most_portable_cluster) &&
         shape.item_blocks() * parts < planning.target.typical_units &&
         shape.slots >= 2 * parts * shape.team.lanes * shape.unroll) {
    parts *= 2;
  }
  shape.parts = planning.tuned(key::parts, std::min(parts, most_parts), 1, most_parts);
  shape.team.cluster = shape.parts;
  hold_inputs(shape, held_bytes, budget, planning);
  if (shape.chip == Chip::held) finish_holding(shape, body, nest, budget, planning);
}

// One large block a row needs no merging between blocks, which costs a cluster or a second kernel about as
// much as 10 MB do. Returns its threads, or 0 where splitting the rows would use the chip better.
std::int64_t threads_for_whole_rows(const SweepShape& shape, std::int64_t parts, std::int64_t row_bytes,
                                    const Target& target) {
  const std::int64_t rows = shape.item_count;
  const std::int64_t units = target.typical_units;
  if (parts == 1 || shape.is_crossed || shape.team.items > 1 || 4 * rows < 3 * units || row_bytes > mib)
    return 0;
  const std::int64_t threads = power_of_two_below(unit_threads / divide_up(rows, units));
  const bool is_balanced = threads >= usual_threads && threads <= most_threads && waste(rows, units) < 0.15;
  if (!is_balanced && parts > most_portable_cluster && rows * row_bytes > 64 * mib) return 0;
  return std::clamp<std::int64_t>(threads, usual_threads, most_threads);
}

}  // namespace

void finish_holding(SweepShape& shape, const Body& body, const Nest& nest, std::int64_t budget,
                    const Planning& planning) {
  shape.unroll = held_unroll(shape, body, nest, planning);
  if (!shape.is_on_chip() || !planning.is_on(key::memo, true)) return;
  const std::int64_t room =
      std::min(budget, planning.target.shared_bytes - shape.team.shared_bytes(planning.target));
  std::int64_t spare = room / (shape.held_turns * shape.team.threads() * shape.pieces.width);
  for (std::size_t k = 0; k < nest.operands.size(); ++k)
    spare -= shape.pieces.routes[k].on_chip >= 0 ? nest.operands[k].bytes() : 0;
  shape.memo = value_worth_keeping(body, spare);
}

SweepShape shape_rows(const Body& body, const Nest& nest, bool is_crossed, const Planning& planning) {
  if (nest.has_fixed_order) return fixed_rows(body, nest, planning);
  const Axes axes = joined(nest.reduced, nest.kept);
  const int full = full_width(nest, axes.front());
  SweepShape shape{
      .pieces = choose_pieces(nest, axes, static_cast<int>(planning.tuned(key::vector, full, 1, full)), true),
      .team = {.total_bytes = body.total_bytes()},
      .item_count = points_in(nest.kept),
      .is_crossed = is_crossed};
  shape.slots = slots_in(nest.reduced, shape.pieces.width);
  shape.unroll = accurate_row_unroll(choose_unroll(nest, shape, planning), shape.pieces.width, body);
  const std::optional<Decline> unstreamed = stream_rows(shape, body, nest, planning);
  if (!unstreamed) return shape;
  shape.unstreamed = *unstreamed;
  const std::optional<Decline> unkept = keep_in_registers(shape, body, nest, planning);
  if (!unkept) return shape;
  shape.unkept = *unkept;
  if (body.sweeps() > 1) {
    chain(shape, body, nest, planning);
    return shape;
  }

  const std::int64_t slot_bytes = slot_cost(nest, shape.pieces);
  const std::int64_t share = block_bytes(shape.item_count * shape.slots * slot_bytes, planning);
  const std::int64_t turns = round_up(divide_up(share, usual_threads * slot_bytes), shape.unroll);
  set_lanes(shape, std::max(fewest_lanes(shape, 4), power_of_two_above(divide_up(shape.slots, turns))),
            usual_threads, planning);
  std::int64_t parts = divide_up(shape.slots, shape.team.lanes * turns);
  const bool second_kernel_costs_more = planning.target.cluster_blocks == 1 && parts <= 4 && share < 32 * kib;
  if (shape.item_blocks() >= plenty_of_blocks * planning.target.typical_units || second_kernel_costs_more)
    parts = 1;
  const std::int64_t threads =
      threads_for_whole_rows(shape, parts, shape.slots * slot_bytes, planning.target);
  if (threads > 0 && planning.is_on(key::whole, true)) {
    set_lanes(shape, threads, threads, planning);
    parts = 1;
  }
  split(shape, parts, nest, planning);
  return shape;
}

Proposal propose_held_rows(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::rows)) return *decline;
  if (stage.shape.chip != Chip::held) return stage.shape.unheld;
  return stage.offer(planning);
}

Proposal propose_split_rows(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::rows)) return *decline;
  if (!stage.shape.is_split()) return stage.shape.unsplit();
  return stage.offer(planning);
}

Proposal propose_rows(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::rows)) return *decline;
  return stage.offer(planning);
}

}  // namespace hipkiln::plan::gpu
