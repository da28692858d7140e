#include "generator/plan/gpu/scan/shape.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "generator/plan/gpu/fixed_order.hpp"
#include "generator/plan/gpu/keys.hpp"

namespace hipkiln::plan::gpu {
namespace {

// A block loads nothing while it scans or waits, so a unit must hold far more than a map has in flight.
constexpr int thread_bytes = 128;
constexpr int most_thread_bytes = 256;  // With the small inputs.
constexpr int most_thread_elements = 64;
constexpr int most_thread_total_bytes = 64;  // Of all its stripes.
// A thread holds several sets of its columns' totals, and gains little from pieces wider than this.
constexpr int most_column_total_bytes = 32;
constexpr int enough_columns = 4;
constexpr int most_scan_threads = 512;
// The totals of a lane's neighbouring slots, and of a block's tiles, are added one after another, and their
// roundings pile up.
constexpr std::int64_t most_together = 16;
constexpr std::int64_t most_carried_tiles = 32;
// Splitting costs a launch, and pays only where it spares more than so many trips to memory.
constexpr std::int64_t few_tiles = 3;
// Twice those that run at once, so that the last ones matter little.
constexpr std::int64_t blocks_to_fill_a_unit = 8;
constexpr int strip_bytes = 256;          // Memory serves shorter scattered runs more slowly.
constexpr int least_row_step_bytes = 64;  // What a row's lanes load side by side.
constexpr std::int64_t post_share = 50;   // A tile's inputs should be so many times the totals that it posts.
constexpr std::int64_t most_streamed_rows = 32;  // A lane's: as with `most_together`.
constexpr std::int64_t streamed_unroll = 4;
constexpr std::int64_t streamed_items = 32;
constexpr int streamed_unit_blocks = 2;  // That run at once.

// What a piece takes in registers, in bytes.
struct Load {
  std::int64_t large_inputs = 0;
  std::int64_t small_inputs = 0;
  std::int64_t outputs = 0;

  [[nodiscard]] std::int64_t bytes() const { return std::max(large_inputs + small_inputs, outputs); }
};

Load load_of(const ScanStage& stage, const Axis& along, std::int64_t width) {
  const Step& step = stage.body.first_sweep();
  const ir::Program& program = stage.body.program();
  const auto in_words = [](std::int64_t bytes) { return round_up(bytes, 4); };
  Load load;
  for (const int k : step.reads) {
    const Operand& operand = stage.nest.operands[k];
    if (operand.is_position) continue;
    (stage.nest.is_large(k) ? load.large_inputs : load.small_inputs) +=
        in_words((along.strides[k] == 0 ? 1 : width) * operand.bytes());
  }
  for (const ir::NodeId id : step.nodes) {
    if (ir::as_gather(program.nodes[id]))
      load.large_inputs += in_words(width * size_of(program.nodes[id].type));
  }
  for (const Write& write : step.writes) load.outputs += width * stage.nest.operands[write.operand].bytes();
  return load;
}

std::int64_t unroll_for(const Load& load, int width) {
  return power_of_two_below(std::min<std::int64_t>(
      {thread_bytes / std::max<std::int64_t>({load.large_inputs, load.outputs, 1}),
       most_thread_bytes / std::max<std::int64_t>(load.large_inputs + load.small_inputs, 1),
       most_thread_elements / width}));
}

// Of the memory that the primary operand runs along. A position stands for the gathers and scatters.
int element_bytes(const ScanStage& stage) {
  const Operand& primary = stage.nest.operands[stage.nest.primary];
  if (primary.steered_points == 0) return primary.bytes();
  const ir::Program& program = stage.body.program();
  int bytes = 1;
  const auto count = [&](const ir::Access& access) {
    if (stage.body.operand_of[access.computed.back()] == stage.nest.primary)
      bytes = std::max(bytes, size_of(program.tensors[access.tensor].dtype));
  };
  for (const ir::NodeId id : stage.body.first_sweep().nodes) {
    if (const ir::Load* gather = ir::as_gather(program.nodes[id])) count(*gather);
  }
  for (const int store : stage.body.first_sweep().scatters) count(program.stores[store]);
  return bytes;
}

// A scan may go against its memory, as the gradient of one does.
Pieces pieces_for(const ScanStage& stage, const Axes& axes, std::int64_t most_width, bool may_peel,
                  const Planning& planning) {
  const Nest& nest = stage.nest;
  const std::int64_t stride = axes.front().strides[nest.primary];
  Axis forwards = axes.front();
  forwards.strides[nest.primary] = std::abs(stride);
  const bool steers = nest.operands[nest.primary].steered_points > 0 && stride == 1;
  const std::int64_t widest = std::min<std::int64_t>(
      steers ? vector_bytes / element_bytes(stage) : full_width(nest, forwards), most_width);
  return choose_pieces(nest, axes, static_cast<int>(planning.tuned(key::vector, widest, 1, widest)),
                       may_peel && stride > 0 && !steers);
}

std::int64_t block_threads(const Planning& planning) {
  return planning.tuned(key::block, usual_threads, fewest_threads, most_scan_threads);
}

// No more items than there are, but whole waves.
std::int64_t items_beside(std::int64_t lanes, std::int64_t item_count, const Planning& planning) {
  return std::min(block_threads(planning) / lanes,
                  std::max(power_of_two_above(item_count), fewest_threads / lanes));
}

bool is_worth_splitting(const ScanShape& shape, const Planning& planning) {
  const bool fills_the_chip = shape.item_blocks() >= blocks_to_fill_a_unit * planning.target.typical_units;
  const bool is_faster = shape.tiles() > few_tiles && !fills_the_chip;
  return shape.tiles() > most_carried_tiles ||
         (shape.tiles() > 1 && planning.tuned(key::parts, is_faster ? shape.tiles() : 1) > 1);
}

ScanShape shape_rows(const ScanStage& stage, const Planning& planning) {
  const Nest& nest = stage.nest;
  ScanShape shape{.pieces = pieces_for(stage, joined(nest.reduced, nest.kept), vector_bytes,
                                       nest.reduced.size() == 1, planning),
                  .kept = nest.kept,
                  .total_bytes = stage.body.total_bytes()};
  const int width = shape.pieces.width;
  shape.slots = slots_in(nest.reduced, width);
  const Load load = load_of(stage, nest.reduced.front(), width);
  shape.slot_bytes = load.bytes();
  // Each slot of a lane has a total of its own.
  const std::int64_t most_unroll =
      std::min(unroll_for(load, width), power_of_two_below(most_thread_total_bytes / shape.total_bytes));
  // A row of one tile waits for no other, and more blocks fit a unit if their threads hold less.
  const bool is_short = 2 * shape.slots <= block_threads(planning) * most_unroll;
  shape.unroll =
      planning.tuned(key::unroll, is_short ? std::max<std::int64_t>(most_unroll / 2, 1) : most_unroll);
  const std::int64_t side_by_side = least_row_step_bytes / (width * element_bytes(stage));
  // An edge has a lane for each element.
  const std::int64_t least_lanes = std::max<std::int64_t>(
      std::min(side_by_side, power_of_two_above(shape.slots)), shape.pieces.peeled ? width : 1);
  shape.lanes = std::min(std::max(power_of_two_above(divide_up(shape.slots, shape.unroll)), least_lanes),
                         block_threads(planning));
  shape.unroll = std::min(shape.unroll, power_of_two_above(divide_up(shape.slots, shape.lanes)));
  shape.items = items_beside(shape.lanes, points_in(nest.kept), planning);
  shape.is_split = is_worth_splitting(shape, planning);
  return shape;
}

// Whether the next row comes in memory before the columns of the next kept axis do.
bool has_separate_runs(const Nest& nest) {
  const auto stride = [&](const Axis& axis) { return std::abs(axis.strides[nest.primary]); };
  return nest.kept.size() > 1 && stride(nest.reduced[0]) < stride(nest.kept[1]);
}

// Gives a block a strip of at least `items`, and more where the columns are too short for its lanes.
void lay_out_strips(ScanShape& shape, std::int64_t items, const Nest& nest, const Planning& planning) {
  const std::int64_t threads = block_threads(planning);
  const std::int64_t item_count = slots_in(nest.kept, shape.pieces.width);
  const std::int64_t adjacent = has_separate_runs(nest) ? shape.run_items : item_count;
  const std::int64_t strip =
      planning.tuned(key::items, std::min({items, power_of_two_above(adjacent), threads}), 1, threads);
  shape.lanes =
      std::min(threads / strip, power_of_two_above(divide_up(shape.slots, shape.batches * shape.unroll)));
  shape.items = std::max(strip, items_beside(shape.lanes, item_count, planning));
  // A strip that went on into the next run would share its sectors with another block.
  shape.kept = nest.kept;
  if (shape.items >= shape.run_items && shape.items < 4 * shape.run_items && has_separate_runs(nest))
    shape.kept.front().extent = power_of_two_above(shape.run_items) * shape.pieces.width;
  shape.is_split = is_worth_splitting(shape, planning);
}

// Up to the sharing of its columns.
ScanShape pieces_of_columns(const ScanStage& stage, std::int64_t most_width, const Planning& planning) {
  const Nest& nest = stage.nest;
  ScanShape shape{.columns = true,
                  .pieces = pieces_for(stage, joined(nest.kept, nest.reduced), most_width, false, planning),
                  .slots = points_in(nest.reduced),
                  .total_bytes = stage.body.total_bytes()};
  shape.run_items = nest.kept.front().extent / shape.pieces.width;
  shape.slot_bytes = load_of(stage, nest.kept.front(), shape.pieces.width).bytes();
  return shape;
}

// Nothing unless all the scans restart, and there is enough work for lanes of several batches.
std::optional<ScanShape> shape_streamed_columns(const ScanStage& stage, const Planning& planning) {
  if (!std::ranges::all_of(stage.body.first_sweep().totals,
                           [](const Total& total) { return total.restart.has_value(); }))
    return std::nullopt;
  ScanShape shape = pieces_of_columns(
      stage, power_of_two_below(most_thread_total_bytes / stage.body.total_bytes()), planning);
  shape.together = shape.unroll = planning.tuned(key::unroll, streamed_unroll);
  const std::int64_t chip_threads =
      std::int64_t{streamed_unit_blocks} * usual_threads * planning.target.typical_units;
  const std::int64_t pieces = slots_in(stage.nest.kept, shape.pieces.width) * shape.slots;
  const std::int64_t most_batches = std::min(most_streamed_rows, shape.slots) / shape.unroll;
  shape.batches = planning.tuned(
      key::rounds, std::min(divide_up(pieces, chip_threads * shape.unroll), most_batches), 1, most_batches);
  if (!shape.is_streamed() || shape.run_items * shape.pieces.width * element_bytes(stage) <= sector_bytes)
    return std::nullopt;
  lay_out_strips(shape, streamed_items, stage.nest, planning);
  return shape;
}

ScanShape shape_columns(const ScanStage& stage, const Planning& planning) {
  if (std::optional<ScanShape> streamed = shape_streamed_columns(stage, planning))
    return std::move(*streamed);
  const Nest& nest = stage.nest;
  const int total_bytes = stage.body.total_bytes();
  ScanShape shape = pieces_of_columns(
      stage,
      std::min<std::int64_t>(power_of_two_below(most_column_total_bytes / total_bytes),
                             std::max(enough_columns, vector_bytes / 2 / element_bytes(stage))),
      planning);
  const int width = shape.pieces.width;
  const Load load = load_of(stage, nest.kept.front(), width);
  shape.unroll =
      std::min(planning.tuned(key::unroll, unroll_for(load, width)), power_of_two_above(shape.slots));

  const std::int64_t piece_bytes = std::int64_t{width} * element_bytes(stage);
  const std::int64_t items = power_of_two_below(strip_bytes / piece_bytes);
  lay_out_strips(shape, items, nest, planning);
  // Each posted word has a flag as large as itself. Narrower tiles are taller.
  const std::int64_t item_bytes = shape.lanes * shape.unroll * std::max(load.large_inputs, load.outputs);
  if (shape.is_split && item_bytes < post_share * 2 * width * total_bytes)
    lay_out_strips(shape, items / 2, nest, planning);

  // Where a row is a sector or less, a wave's accesses must take neighbouring rows, as far as the lanes have
  // registers for the totals of stripes.
  const bool is_skinny =
      std::min(shape.items, shape.run_items) * piece_bytes <= sector_bytes && shape.lanes > 1;
  const std::int64_t most_stripes = power_of_two_below(most_thread_total_bytes / (width * total_bytes));
  shape.together = std::min(is_skinny ? std::max<std::int64_t>(shape.unroll / most_stripes, 1) : shape.unroll,
                            most_together);
  return shape;
}

// As in fixed_order.hpp, only lengths and dtypes decide.
ScanShape shape_in_fixed_order(const ScanStage& stage, bool columns, const Planning& planning) {
  constexpr int fixed_unroll = 8;
  const Nest& nest = stage.nest;
  const int total_bytes = stage.body.total_bytes();
  const Axis& along = (columns ? nest.kept : nest.reduced).front();
  const auto width = static_cast<int>(std::gcd(along.extent, fixed_width(nest)));
  ScanShape shape;
  std::int64_t most_lanes = usual_threads;
  if (columns) {
    shape = pieces_of_columns(
        stage,
        std::min<std::int64_t>(power_of_two_below(most_column_total_bytes / total_bytes), enough_columns),
        planning);
    shape.together = shape.unroll = std::min<std::int64_t>(fixed_unroll, power_of_two_above(shape.slots));
    most_lanes /=
        std::min<std::int64_t>(power_of_two_above(along.extent / width), strip_bytes / vector_bytes);
  } else {
    shape = {.pieces = pieces_of(nest, joined(nest.reduced, nest.kept), width),
             .slots = slots_in(nest.reduced, width),
             .slot_bytes = load_of(stage, along, width).bytes(),
             .total_bytes = total_bytes};
    shape.unroll = power_of_two_below(
        std::min<std::int64_t>({fixed_unroll, most_thread_total_bytes / total_bytes, shape.slots / 4}));
  }
  shape.kept = nest.kept;
  shape.lanes = std::min(power_of_two_above(divide_up(shape.slots, shape.unroll)), most_lanes);
  shape.items = usual_threads / shape.lanes;
  shape.is_split = shape.tiles() > most_carried_tiles;
  shape.has_fixed_order = true;
  return shape;
}

// Single elements, and as many a thread at any length.
ScanShape shape_general(const ScanStage& stage, bool columns, const Planning& planning) {
  constexpr std::int64_t general_unroll = 8;
  const Nest& nest = stage.nest;
  ScanShape shape{.columns = columns,
                  .pieces = pieces_of(nest, joined(nest.reduced, nest.kept), 1),
                  .kept = nest.kept,
                  .run_items = nest.kept.front().extent,
                  .slots = points_in(nest.reduced),
                  .total_bytes = stage.body.total_bytes()};
  shape.unroll =
      columns ? general_unroll
              : std::min(general_unroll, power_of_two_below(most_thread_total_bytes / shape.total_bytes));
  if (columns) {
    shape.together = shape.unroll;
    lay_out_strips(shape, usual_items, nest, planning);
    return shape;
  }
  shape.lanes = std::min(power_of_two_above(divide_up(shape.slots, shape.unroll)), block_threads(planning));
  shape.items = items_beside(shape.lanes, points_in(nest.kept), planning);
  shape.is_split = is_worth_splitting(shape, planning);
  return shape;
}

}  // namespace

Direction direction_of(const Nest& nest, const Planning& planning) {
  const std::int64_t kept = std::abs(nest.kept.front().strides[nest.primary]);
  const std::int64_t scanned = std::abs(nest.reduced.front().strides[nest.primary]);
  const bool is_across = kept != 0 && (scanned == 0 || kept < scanned);
  // A build would otherwise make each of a general scan's many forms twice.
  return (nest.is_general ? is_across : planning.is_on(key::columns, is_across)) ? Direction::columns
                                                                                 : Direction::rows;
}

ScanShape shape_scan(const ScanStage& stage, const Planning& planning) {
  const bool columns = direction_of(stage.nest, planning) == Direction::columns;
  if (stage.nest.has_fixed_order) return shape_in_fixed_order(stage, columns, planning);
  if (stage.nest.is_general) return shape_general(stage, columns, planning);
  return columns ? shape_columns(stage, planning) : shape_rows(stage, planning);
}

}  // namespace hipkiln::plan::gpu
