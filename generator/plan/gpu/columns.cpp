// Shapes a sweep whose memory runs along the kept axes.
#include <algorithm>

#include "generator/plan/gpu/fixed_order.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/order.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int most_thread_total_bytes = 96;  // In registers: the moments and sums of four columns.
constexpr int kept_registers = 32;  // For the kept values of a thread's columns, where one load serves all.
constexpr int most_sharing_columns = 8;
constexpr int gathering_columns = 4;
constexpr int map_block_kib = 24;
constexpr int busy_map_block_kib = 64;  // Spends fewer instructions on starting.
constexpr int busy_kept_values = 24;    // A thread that starts by loading so many counts as busy.
constexpr int many_kept_values = 16;    // With so many a unit has few blocks, and each needs more in flight.
constexpr int crowded_map_unroll = 4;
constexpr int least_strip_bytes = 64;
constexpr int least_overlapping_pieces = 4;  // Of a run, so that little is read twice.
constexpr int most_batch_nodes = 2048;
constexpr int crowded_thread_bytes = 128;  // In flight, where a unit has only two blocks.

void set_items(SweepShape& shape, std::int64_t items, const Planning& planning) {
  const std::int64_t threads = planning.tuned(key::block, usual_threads, fewest_threads, usual_threads);
  shape.team.items = planning.tuned(key::items, std::min(items, threads), 1, threads);
  shape.team.lanes = threads / shape.team.items;
}

// Whether a thread needs so few registers that a unit holds all the threads that it can.
bool is_light(const SweepShape& shape, const Body& body, const Nest& nest) {
  return body.sweeps() == 1 && body.total_bytes() == 4 && shape.pieces.width == 1 && !shape.is_crossed &&
         body.steps[1].reads.size() == 1 && body.steps[1].writes.empty() && nest.reduced.size() == 1;
}

// By a guess at their registers. A few blocks more than that would run after the others, on an idle chip.
std::int64_t blocks_on_a_unit(const SweepShape& shape, const Body& body, const Nest& nest) {
  constexpr int unit_registers = 65536;
  constexpr int for_indices = 34;
  const std::int64_t width = shape.pieces.width;
  if (width == 1) return 2 * resident_column_blocks;
  const auto is_swept = [&](ir::NodeId id) {
    return std::ranges::any_of(body.first_sweep().nodes, [&](ir::NodeId user) {
      return body.program().nodes[id].axes != 0 &&
             std::ranges::count(ir::operands_of(body.program().nodes[user]), id) > 0;
    });
  };
  const std::int64_t registers =
      for_indices + width * (body.total_bytes() / 4 + std::ranges::count_if(body.carried, is_swept)) +
      shape.unroll * width * bytes_in_flight(nest) / 4;
  if (registers > 80 ||
      (is_bound_by_arithmetic(body, nest) && width * bytes_in_flight(nest) <= 2 * vector_bytes))
    return 2;
  return std::min(unit_registers / usual_threads / round_up(registers, 8), resident_column_blocks);
}

// Long blocks that start only when the others end leave the memory idle. Wider strips may all run at once.
std::int64_t items_to_run_at_once(std::int64_t items, const SweepShape& shape, const Target& target) {
  const std::int64_t resident = std::int64_t{target.typical_units} * (unit_threads / usual_threads);
  const std::int64_t enough = power_of_two_above(divide_up(shape.item_count, resident));
  return enough <= usual_threads ? std::max(items, enough) : items;
}

// Halves of a word can be read by words even where rows start anywhere. The last two pieces of a run then
// share some columns, and both store the same results, so no step may read what a result could replace.
bool gains_from_overlapping(const Body& body, const Nest& nest, int width) {
  const bool only_reduces = body.sweeps() == 1 && body.total_bytes() > 0 &&
                            body.first_sweep().writes.empty() && body.gathered_bytes == 0 &&
                            body.steps[0].reads.empty() && body.steps[2].reads.empty();
  return only_reduces && nest.operands[nest.primary].bytes() == 2 && 2 * width == vector_bytes &&
         nest.kept.front().extent >= std::int64_t{least_overlapping_pieces} * width &&
         std::ranges::none_of(nest.operands, &Operand::is_sign);
}

// Several sweeps: a block keeps a strip of columns on chip, as wide as fits.
void chain(SweepShape& shape, const Nest& nest, const Planning& planning) {
  const int held_bytes = place_held_inputs(nest, shape.pieces, planning);
  const std::int64_t piece_bytes = std::int64_t{shape.pieces.width} * nest.operands[nest.primary].bytes();
  const std::int64_t item_bytes = shape.slots * shape.pieces.width * std::max(held_bytes, 1);
  const std::int64_t budget = std::min<std::int64_t>(planning.tuned(key::held_kib, usual_held_kib) * kib,
                                                     planning.target.shared_bytes);
  const std::int64_t most_parts = planning.is_on(key::cluster, true)
                                      ? std::min(planning.target.cluster_blocks, most_portable_cluster)
                                      : 1;
  std::int64_t items = shape.team.items;
  const int least_strip = (shape.is_crossed ? 2 : 4) * sector_bytes;
  while (items * piece_bytes > least_strip && items * item_bytes > budget) items /= 2;
  while (items * piece_bytes > sector_bytes && items * item_bytes > budget * most_parts) items /= 2;
  set_items(shape, items, planning);
  shape.parts =
      planning.tuned(key::parts, std::min(divide_up(items * item_bytes, budget), most_parts), 1, most_parts);
  shape.team.cluster = shape.parts;
  hold_inputs(shape, held_bytes, budget, planning);
}

}  // namespace

std::int64_t widest_column_piece(const Body& body, const Nest& nest) {
  // Each column of a gather keeps its indices and weights, and spreads a wave's loads over more lines.
  if (nest.gathered_bytes > 0 && body.total_bytes() == 0 && std::ssize(body.carried) > gathering_columns)
    return std::min(full_width(nest, nest.kept.front()), gathering_columns);
  const std::int64_t sharing = std::min<std::int64_t>(
      power_of_two_below(kept_registers / (std::ssize(body.carried) + 1)), most_sharing_columns);
  return std::min<std::int64_t>(
      columns_share_their_terms(nest) ? sharing : full_width(nest, nest.kept.front()),
      power_of_two_below(most_thread_total_bytes / std::max(body.total_bytes(), 1)));
}

SweepShape shape_columns(const Body& body, const Nest& nest, bool is_crossed, const Planning& planning) {
  if (nest.has_fixed_order) return fixed_columns(body, nest, planning);
  const Axes axes = joined(nest.kept, nest.reduced);
  const int total_bytes = body.total_bytes();
  const std::int64_t most_columns = widest_column_piece(body, nest);
  const auto widest = static_cast<int>(planning.tuned(key::vector, most_columns, 1, most_columns));
  SweepShape shape{.pieces = choose_pieces(nest, axes, widest, false),
                   .slots = points_in(nest.reduced),
                   .is_crossed = is_crossed};
  if (shape.pieces.width == 1 && !is_crossed && gains_from_overlapping(body, nest, widest))
    shape.pieces = overlapping_pieces(nest, axes, widest);
  shape.team = {.columns = true, .totals_per_item = shape.pieces.width, .total_bytes = total_bytes};
  shape.item_count =
      divide_up(axes.front().extent, shape.pieces.width) * points_in(std::span(nest.kept).subspan(1));
  shape.unroll = choose_unroll(nest, shape, planning);
  // The words of such pieces take registers, which leaves a unit few blocks.
  if (shape.pieces.overlaps)
    shape.unroll =
        planning.tuned(key::unroll, std::max(crowded_thread_bytes / (widest * bytes_in_flight(nest)), 2));
  const std::int64_t kept_values = shape.pieces.width * std::ssize(body.carried);
  if (total_bytes == 0 && kept_values >= many_kept_values)
    shape.unroll = planning.tuned(key::unroll, std::max<std::int64_t>(shape.unroll, crowded_map_unroll));
  const bool is_busy_map = is_bound_by_arithmetic(body, nest) || kept_values >= busy_kept_values;

  const std::int64_t slot_bytes =
      total_bytes > 0 ? slot_cost(nest, shape.pieces) : std::int64_t{shape.pieces.width} * swept_bytes(nest);
  const std::int64_t bytes = shape.item_count * shape.slots * slot_bytes;
  const std::int64_t share =
      total_bytes > 0
          ? block_bytes(bytes, planning)
          : std::min(block_bytes(bytes, planning),
                     planning.tuned(key::map_kib, is_busy_map ? busy_map_block_kib : map_block_kib) * kib);
  // Single elements start anywhere in a sector, and a wider strip wastes less at its ends.
  std::int64_t items = std::int64_t{shape.pieces.width > 1 ? 1 : 2} * usual_items;
  // Idle threads cost less than cutting a narrow row into ragged strips.
  if (shape.item_count <= 2 * usual_items) items = power_of_two_above(shape.item_count);
  if (is_crossed) {
    const int piece_bytes = shape.pieces.width * nest.operands[nest.primary].bytes();
    items = std::min<std::int64_t>(items, std::max(4, sector_bytes / piece_bytes));
  }
  // Short columns: fewer lanes each, so that a lane still has a batch or two. Far more than that where the
  // columns alone fill the chip, since merging lanes then gains nothing.
  const bool fills_the_chip = shape.item_count >= std::int64_t{unit_threads} * planning.target.typical_units;
  const bool needs_no_lanes = fills_the_chip && !is_crossed && total_bytes > 0 && body.sweeps() == 1;
  const std::int64_t least_turns = needs_no_lanes ? 64 : 2 * shape.unroll;
  while (items < std::min<std::int64_t>(usual_threads, shape.item_count) &&
         usual_threads / items * least_turns > shape.slots) {
    items *= 2;
  }
  if (is_light(shape, body, nest)) items = items_to_run_at_once(items, shape, planning.target);
  // A small stage ends sooner if it reaches more units, and each thread has less to do.
  const std::int64_t piece_bytes = std::int64_t{shape.pieces.width} * nest.operands[nest.primary].bytes();
  while (nest.bytes_moved() <= small_stage_bytes && total_bytes > 0 && shape.slots <= 2 * usual_threads &&
         2 * shape.item_count <= items * planning.target.typical_units &&
         items * piece_bytes > least_strip_bytes && 2 * usual_threads <= items * shape.slots) {
    items /= 2;
  }
  set_items(shape, items, planning);
  if (body.sweeps() > 1) {
    chain(shape, nest, planning);
    return shape;
  }

  std::int64_t blocks = divide_up(bytes, share);
  if (total_bytes > 0) {
    const std::int64_t unit_blocks = blocks_on_a_unit(shape, body, nest);
    if (unit_blocks == 2) {
      const std::int64_t piece = std::int64_t{shape.pieces.width} * bytes_in_flight(nest);
      const int wanted = (is_bound_by_arithmetic(body, nest) ? 2 : 1) * crowded_thread_bytes;
      const std::int64_t most = std::clamp<std::int64_t>(
          most_batch_nodes / shape.pieces.width / std::ssize(body.first_sweep().nodes), shape.unroll, 8);
      shape.unroll =
          planning.tuned(key::unroll, std::clamp<std::int64_t>(wanted / piece, shape.unroll, most));
    }
    const std::int64_t resident = planning.tuned(key::resident, unit_blocks) * planning.target.typical_units;
    const std::int64_t worthwhile_parts = shape.slots / (2 * shape.unroll * shape.team.lanes);
    blocks = std::min({blocks, resident, worthwhile_parts * shape.item_blocks()});
    shape.parts_alternate = planning.is_on(key::alternate, true);
  }
  split(shape, blocks / shape.item_blocks(), nest, planning);
  // Clusters leave some units unused, and a last few would then run alone.
  if (total_bytes > 0 && blocks_on_a_unit(shape, body, nest) < resident_column_blocks &&
      shape.blocks() > planning.target.typical_units)
    shape.team.cluster = 1;
  return shape;
}

Proposal propose_held_columns(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::columns)) return *decline;
  if (stage.shape.chip != Chip::held) return stage.shape.unheld;
  return stage.offer(planning);
}

Proposal propose_split_columns(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::columns)) return *decline;
  if (!stage.shape.is_split()) return stage.shape.unsplit();
  return stage.offer(planning);
}

Proposal propose_columns(const ReducingStage& stage, Planning& planning) {
  if (const auto decline = stage.rules_out(Direction::columns)) return *decline;
  return stage.offer(planning);
}

}  // namespace hipkiln::plan::gpu
