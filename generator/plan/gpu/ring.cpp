// Plans templates/gpu/ring.hip.
#include <algorithm>

#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int block_threads = 512;
constexpr int counter_bytes = line_bytes;
constexpr std::int64_t barrier_bytes = 32 * kib;  // What a unit could move while it waits at one.
constexpr int flight_kib = 64;                    // Of copies, a unit.
constexpr int most_turns = 512;  // A thread adds its batches one after another, and their roundings pile up.
constexpr int most_total_bytes = 16;  // Or else one set of f32 moments.
constexpr int fewest_groups = 4;      // With fewer, most of the chip waits whenever one does.
constexpr int most_operands = 32;
constexpr std::int64_t first_cache_room = 32 * kib;

// How the threads share the work. A strip is a block's items.
struct Layout {
  const Target& target;
  bool columns = false;
  int width = 1;
  int piece_bytes = 0;
  int held_bytes = 0;  // A point.
  int total_bytes = 0;
  int result_bytes = 0;
  std::int64_t item_count = 1;
  std::int64_t slots = 1;        // Of an item.
  std::int64_t inner_slots = 1;  // Of one step of its outermost axis.
  std::int64_t unroll = 1;
  std::int64_t unit_shared_bytes = 0;
  std::int64_t threads = block_threads;
  std::int64_t items = 1;
  std::int64_t parts = 1;

  // Columns have a total and results for each element of a piece, and need twice the registers.
  [[nodiscard]] std::int64_t threads_a_unit() const { return columns ? block_threads : 2 * block_threads; }
  [[nodiscard]] std::int64_t unit_blocks() const { return threads_a_unit() / threads; }
  [[nodiscard]] std::int64_t chip_blocks() const { return target.cooperative_units * unit_blocks(); }
  [[nodiscard]] std::int64_t strips() const { return divide_up(item_count, items); }
  [[nodiscard]] std::int64_t entries() const { return columns ? items * width : 1; }
  [[nodiscard]] std::int64_t fewest_parts() const { return divide_up(inner_slots, threads / items); }
  [[nodiscard]] std::int64_t turns() const {
    return divide_up(slots / inner_slots, parts * (threads / items) / inner_slots);
  }
  [[nodiscard]] std::int64_t turn_slots() const {
    return divide_up(slots / inner_slots, turns()) * inner_slots;
  }
  [[nodiscard]] std::int64_t lanes() const { return divide_up(turn_slots(), parts); }
  [[nodiscard]] std::int64_t batches() const { return divide_up(turns(), unroll); }
  [[nodiscard]] std::int64_t batch_bytes() const {
    return round_up(lanes() * items, target.wave_size) * unroll * width * held_bytes;
  }
  [[nodiscard]] std::int64_t set_threads() const { return std::max<std::int64_t>(items, target.wave_size); }
  [[nodiscard]] std::int64_t sets_bytes() const {
    return round_up(threads / set_threads() * (entries() + 1) * total_bytes, vector_bytes);
  }
  [[nodiscard]] std::int64_t merging_bytes() const { return sets_bytes() + entries() * result_bytes; }
  [[nodiscard]] std::int64_t ring_batches() const {
    const std::int64_t granules = unit_shared_bytes / unit_blocks() / shared_granule_bytes;
    const std::int64_t block_bytes = granules * shared_granule_bytes - reserved_shared_bytes;
    return std::min(batches(), (block_bytes - merging_bytes()) / batch_bytes());
  }
  [[nodiscard]] std::int64_t ring_bytes() const { return ring_batches() * batch_bytes(); }
  // Groups ask for so much that no further block fits a unit. The driver would otherwise make room for one,
  // out of the first cache.
  [[nodiscard]] std::int64_t shared_bytes() const {
    const std::int64_t crowding = (target.shared_bytes + reserved_shared_bytes) / (unit_blocks() + 1) +
                                  shared_granule_bytes - reserved_shared_bytes;
    return std::max(ring_bytes() + merging_bytes(), parts > 1 ? crowding : 0);
  }
  [[nodiscard]] bool is_on_chip() const { return ring_batches() == batches(); }
  // Copies of such pieces pass through the first cache, which has only what shared memory leaves.
  [[nodiscard]] bool is_narrow() const { return piece_bytes < vector_bytes; }
};

bool has_small_totals(const Body& body) {
  const std::vector<Total>& totals = body.steps[1].totals;
  return body.total_bytes() <= most_total_bytes || (totals.size() == 1 && totals[0].type == DType::f32);
}

bool reduces_then_maps(const Body& body) {
  return body.sweeps() == 2 && !body.steps[1].totals.empty() && body.steps[3].totals.empty() &&
         body.steps[2].reads.empty() && body.steps[4].reads.empty() && has_small_totals(body);
}

bool reads(const Step& step, int operand) { return std::ranges::count(step.reads, operand) > 0; }

// One bit for each operand that a sweep reads or writes.
unsigned swept_operands(const Body& body) {
  unsigned swept = 0;
  for (const Step* sweep : {&body.steps[1], &body.steps[3]}) {
    for (const int k : sweep->reads) swept |= 1U << k;
    for (const Write& write : sweep->writes) swept |= 1U << write.operand;
  }
  return swept;
}

// Gives every large input a place in the ring. Returns their bytes a point, or 0 if one can't have it.
int place_inputs(const Body& body, const Nest& nest, Pieces& pieces) {
  int bytes = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.is_large(k) || nest.operands[k].written) continue;
    if (!pieces.can_copy(k) || pieces.width * nest.operands[k].bytes() < 4 || !reads(body.steps[3], k))
      return 0;
    pieces.routes[k].on_chip = bytes;
    bytes += nest.operands[k].bytes();
  }
  return bytes;
}

// Every turn would wait for its load.
bool sweeps_small_inputs(const Nest& nest) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    if (operand.sweeps > 0 && !operand.is_position && !nest.is_large(k)) return true;
  }
  return false;
}

std::int64_t pitch_of_columns(const Nest& nest) {
  return nest.reduced.front().strides[nest.primary] * nest.operands[nest.primary].bytes();
}

// The time of a block, counted in bytes of memory traffic.
double column_cost(const Layout& layout, const Nest& nest) {
  const std::int64_t strip_bytes = layout.items * layout.piece_bytes;
  // A line that strips share is fetched for each, though mostly from the cache.
  const std::int64_t touched =
      round_up(strip_bytes, line_bytes) + (pitch_of_columns(nest) % line_bytes == 0 ? 0 : line_bytes);
  const double sharing =
      layout.strips() == 1 ? 1 : 0.9 + 0.1 * static_cast<double>(touched) / static_cast<double>(strip_bytes);
  const std::int64_t rounds =
      divide_up(layout.strips(), std::max<std::int64_t>(layout.chip_blocks() / layout.parts, 1));
  const std::int64_t moved = layout.turns() * layout.lanes() * layout.entries() * swept_bytes(nest);
  const std::int64_t read_again = (layout.batches() - layout.ring_batches()) * layout.batch_bytes() / 2;
  // Every block gathers the totals of all parts, from the cache.
  const std::int64_t merging =
      layout.parts == 1 ? barrier_bytes
                        : 2 * barrier_bytes + layout.parts * layout.entries() * layout.total_bytes / 2;
  return static_cast<double>(rounds * (moved + read_again)) * sharing + static_cast<double>(rounds * merging);
}

void lay_out_columns(Layout& layout, const Nest& nest, const Planning& planning) {
  layout.threads = planning.tuned(key::block, block_threads, fewest_threads, block_threads);
  const auto with_items = [&](std::int64_t items) {
    Layout tried = layout;
    tried.items = items;
    const std::int64_t worthwhile = tried.slots * items / (2 * tried.threads);
    tried.parts = std::max(std::min(tried.chip_blocks() / tried.strips(), worthwhile), tried.fewest_parts());
    return tried;
  };
  const std::int64_t most = std::min(layout.threads / layout.width, power_of_two_above(layout.item_count));
  std::int64_t best = most;
  for (std::int64_t items = most / 2; items * layout.piece_bytes >= sector_bytes; items /= 2) {
    if (column_cost(with_items(items), nest) < column_cost(with_items(best), nest)) best = items;
  }
  const Layout chosen = with_items(planning.tuned(key::items, best, 1, most));
  layout.items = chosen.items;
  layout.parts = chosen.parts;
  if (layout.is_narrow() && !layout.is_on_chip()) layout.unit_shared_bytes -= first_cache_room;
}

void lay_out_rows(Layout& layout, const Planning& planning) {
  const auto is_enough = [&] {
    return layout.fewest_parts() == 1 && layout.is_on_chip() && 2 * layout.item_count > layout.chip_blocks();
  };
  layout.threads = fewest_threads;
  while (layout.threads < block_threads && !is_enough()) layout.threads *= 2;
  if (layout.is_narrow() && !is_enough()) layout.threads = block_threads / 2;
  layout.threads = planning.tuned(key::block, layout.threads, fewest_threads, block_threads);
  const std::int64_t blocks = layout.chip_blocks();
  layout.parts = layout.fewest_parts();
  while (layout.parts < blocks && !layout.is_on_chip()) ++layout.parts;
  if (!layout.is_on_chip()) layout.parts = std::max(layout.fewest_parts(), blocks / layout.item_count);
  if (layout.parts > blocks) return;
  // The rounds that this takes may need fewer groups, which can then be larger.
  const std::int64_t rounds = divide_up(layout.item_count, blocks / layout.parts);
  const std::int64_t worthwhile = layout.slots / (2 * layout.threads);
  layout.parts = std::max(layout.parts, std::min(blocks / divide_up(layout.item_count, rounds), worthwhile));
}

bool beats_column_sweep(const Layout& layout, const SweepShape& sweep, const Nest& nest) {
  if (sweep.is_on_chip() && sweep.parts == 1 && sweep.blocks() >= layout.target.typical_units) return false;
  // With little on chip it gains little, and loses more where its strips split lines.
  const bool is_far_off_chip = 4 * layout.ring_batches() < layout.batches();
  return nest.bytes_moved() > 2 * mib && (!is_far_off_chip || pitch_of_columns(nest) % line_bytes == 0);
}

// A ring's blocks wait for memory at the same time, so clusters that hold their rows are mostly faster.
bool beats_row_sweep(const Layout& layout, const SweepShape& sweep, const Nest& nest) {
  if (nest.reduced.size() == 1 || nest.bytes_moved() <= 8 * mib) return false;
  if (4 * layout.ring_batches() < layout.batches()) return false;
  const bool is_one_round_on_chip =
      layout.is_on_chip() && layout.item_count * layout.parts <= layout.chip_blocks();
  if (layout.parts * fewest_groups > layout.chip_blocks() && !is_one_round_on_chip) return false;
  // Only a sweep can peel.
  if (layout.is_narrow() && sweep.pieces.width * nest.operands[nest.primary].bytes() == vector_bytes)
    return false;
  if (4 * sweep.held_turns < 3 * sweep.turns() || sweep.blocks() < layout.target.typical_units) return true;
  const bool holds_several = layout.width * layout.held_bytes > layout.piece_bytes;
  const bool has_busy_clusters = sweep.is_on_chip() && layout.width <= 4 &&
                                 sweep.blocks() >= 16 * std::int64_t{layout.target.typical_units};
  // A ring steps from piece to piece where a sweep divides, which counts when the pieces are small.
  return layout.is_narrow() ? sweep.parts > 1 || !holds_several
                            : holds_several && sweep.parts >= 8 && !has_busy_clusters;
}

Geometry geometry_of(const Layout& layout, std::int64_t groups, const Nest& nest, const Pieces& pieces) {
  const std::int64_t helpers =
      std::min<std::int64_t>(layout.target.wave_size, layout.threads / layout.entries());
  const std::int64_t ring_bytes = layout.ring_bytes();
  Geometry geometry;
  geometry.add_divisor("group.parts", layout.parts);
  geometry.add("group.groups", groups);
  geometry.add("group.item_bits", log2_of(layout.items));
  geometry.add("group.helper_bits", log2_of(helpers));
  geometry.add("group.set_bits", log2_of(layout.set_threads()));
  geometry.add("group.sets", layout.threads / layout.set_threads());
  geometry.add("group.totals_offset", ring_bytes);
  geometry.add("group.results_offset", ring_bytes + layout.sets_bytes());
  geometry.add_struct("kept", runs_geometry(nest.kept, layout.columns ? pieces : Pieces{}));
  geometry.add_struct("reduced", runs_geometry(nest.reduced, layout.columns ? Pieces{} : pieces));
  geometry.add("strips", layout.strips());
  geometry.add("lanes", layout.lanes());
  geometry.add("turn_slots", layout.turn_slots());
  geometry.add("turns", layout.turns());
  geometry.add("batches", layout.batches());
  geometry.add("ring_batches", layout.ring_batches());
  geometry.add("batch_bytes", layout.batch_bytes());
  geometry.add("ring_bytes", ring_bytes);
  const std::int64_t slot_steps = !layout.columns && nest.reduced.size() == 1 ? layout.width : 1;
  const std::int64_t steps = layout.turns() > 1 ? layout.turn_slots() / layout.inner_slots * slot_steps : 0;
  Dims turn_strides = nest.reduced.back().strides;
  for (std::int64_t& stride : turn_strides) stride *= steps;
  geometry.add_array("turn_stride", turn_strides);
  return geometry;
}

struct Ring {
  KernelConfig config;
  std::int64_t workspace_bytes = 0;
  std::int64_t bytes_read_again = 0;
};

OrDecline<Ring> ring_for(const ReducingStage& stage, const Planning& planning) {
  const Body& body = stage.body;
  const Nest& nest = stage.nest;
  const SweepShape& sweep = stage.shape;
  const bool columns = sweep.team.columns;
  const Target& target = planning.target;
  if (const auto decline =
          first_of({{target.cooperative_units == 0, "the target has no cooperative launches"},
                    {nest.has_fixed_order, "its order would depend on the batch"},
                    {!reduces_then_maps(body), "the stage isn't one small reduction and then a map"},
                    {std::ssize(nest.operands) >= most_operands, "it has too many operands"}}))
    return *decline;
  const Axes axes = columns ? joined(nest.kept, nest.reduced) : joined(nest.reduced, nest.kept);
  const int full = full_width(nest, axes.front());
  const std::int64_t usual = columns ? widest_column_piece(body, nest) : full;
  Pieces pieces =
      choose_pieces(nest, axes, static_cast<int>(planning.tuned(key::vector, usual, 1, full)), false);
  const int row_width = columns ? 1 : pieces.width;
  Layout layout{.target = target,
                .columns = columns,
                .width = pieces.width,
                .piece_bytes = pieces.width * nest.operands[nest.primary].bytes(),
                .held_bytes = place_inputs(body, nest, pieces),
                .total_bytes = body.total_bytes(),
                .result_bytes = static_cast<int>(round_up(8 * std::ssize(body.carried) + 1, vector_bytes)),
                .item_count = slots_in(nest.kept, pieces.width / row_width),
                .slots = slots_in(nest.reduced, row_width),
                .unit_shared_bytes = std::min<std::int64_t>(planning.tuned(key::unit_kib, 256) * kib,
                                                            target.shared_bytes + reserved_shared_bytes)};
  if (layout.held_bytes == 0)
    return Decline{"its large inputs can't all be copied as they lie, for use in the map"};
  if (nest.reduced.size() > 1) layout.inner_slots = layout.slots / nest.reduced.back().extent;
  layout.unroll = planning.tuned(key::unroll, std::clamp(vector_bytes / layout.piece_bytes, 1, 4), 1, 8);
  if (columns) {
    lay_out_columns(layout, nest, planning);
  } else {
    layout.unroll = accurate_row_unroll(layout.unroll, layout.width, body);
    lay_out_rows(layout, planning);
  }
  layout.parts = planning.tuned(key::parts, layout.parts, layout.fewest_parts(), layout.chip_blocks());
  if (layout.parts > layout.chip_blocks()) return Decline{"it needs more blocks than can run together"};

  const std::int64_t unit_turn_bytes = layout.threads_a_unit() * layout.width * layout.held_bytes;
  const std::int64_t depth =
      planning.tuned(key::depth, divide_up(flight_kib * kib, layout.unroll * unit_turn_bytes));
  // Blocks that wait for no others needn't all run together.
  const std::int64_t possible_groups =
      layout.parts > 1 ? layout.chip_blocks() / layout.parts : layout.strips();
  const std::int64_t most_groups = planning.tuned(key::groups, possible_groups, 1, possible_groups);
  const std::int64_t rounds = divide_up(layout.strips(), most_groups);
  const std::int64_t groups = divide_up(layout.strips(), rounds);
  const std::int64_t blocks = groups * layout.parts;
  const std::int64_t workspace_bytes =
      layout.parts == 1 ? 0
                        : groups * counter_bytes + std::min<std::int64_t>(rounds, 2) * blocks *
                                                       layout.entries() * layout.total_bytes;
  if (const auto decline = first_of(
          {{layout.ring_batches() < std::min(depth, layout.batches()),
            "shared memory can't hold the copies in flight"},
           {layout.turns() > most_turns, "a thread would add up too many terms in a row"},
           {workspace_bytes > workspace_budget(nest), "its partial results need too much workspace"}}))
    return *decline;
  if (const auto decline = planning.veto(
          key::ring, {{sweep.is_crossed, "its operands' layouts cross"},
                      {sweeps_small_inputs(nest), "it would wait for a small input at every step"},
                      {!(columns ? beats_column_sweep : beats_row_sweep)(layout, sweep, nest),
                       "a plain launch is faster at this size and shape"}}))
    return *decline;

  KernelConfig config{.skeleton = {"Ring", "gpu/ring.hip"},
                      .pieces = std::move(pieces),
                      .blocks = blocks,
                      .threads = static_cast<int>(layout.threads),
                      .shared_bytes = layout.shared_bytes(),
                      .group = static_cast<int>(layout.parts),
                      .most_block_threads = block_threads,
                      .least_unit_blocks = static_cast<int>(layout.threads_a_unit() / block_threads)};
  Nest with_workspace = nest;
  add_workspace(with_workspace, 0, 0);
  config.pieces.routes.emplace_back();
  config.geometry = geometry_of(layout, groups, with_workspace, config.pieces);
  unsigned reduced_inputs = 0;
  std::int64_t bytes_read_again = 0;
  for (const int k : body.steps[1].reads) {
    if (config.pieces.routes[k].on_chip < 0) continue;
    reduced_inputs |= 1U << k;
    bytes_read_again +=
        nest.operands[k].footprint / layout.batches() * (layout.batches() - layout.ring_batches());
  }
  config.set("columns", columns);
  config.set("waves_have_lanes", layout.items < target.wave_size);
  config.set("has_rounds", rounds > 1);
  config.set("has_parts",
             columns || layout.parts > 1);  // Columns mostly do, so one kernel may as well serve all.
  config.set("unroll", layout.unroll);
  config.set("depth", depth);
  config.set("kept_rank", nest.kept.size());
  config.set("reduced_rank", nest.reduced.size());
  config.set("held_bytes", layout.held_bytes);
  config.set("reduced_inputs", reduced_inputs);
  config.set("swept", swept_operands(body));
  if (columns) config.add_detail("column pieces a block", layout.items);
  config.add_detail("threads each", layout.lanes());
  config.add_detail("blocks each", layout.parts);
  config.add_detail("rounds", rounds);
  config.add_detail("pieces a thread", layout.turns());
  config.add_detail("of them on chip", std::min(layout.turns(), layout.ring_batches() * layout.unroll));
  return Ring{std::move(config), workspace_bytes, bytes_read_again};
}

Proposal propose_ring(const ReducingStage& stage, Direction direction, Planning& planning) {
  if (const auto decline = stage.rules_out(direction)) return *decline;
  OrDecline<Ring> ring = ring_for(stage, planning);
  if (!ring) return ring.decline();
  Nest nest = stage.nest;
  add_workspace(nest, planning.take_scratch(ring->workspace_bytes), ring->workspace_bytes);
  KernelPlan plan = plan_kernel(std::move(ring->config), stage.body, nest, planning);
  plan.kernel.bytes_moved += ring->bytes_read_again;
  return Offer(std::move(plan));
}

}  // namespace

Proposal propose_ring_rows(const ReducingStage& stage, Planning& planning) {
  return propose_ring(stage, Direction::rows, planning);
}

Proposal propose_ring_columns(const ReducingStage& stage, Planning& planning) {
  return propose_ring(stage, Direction::columns, planning);
}

bool takes_a_ring(const ReducingStage& stage, const Planning& planning) {
  return static_cast<bool>(ring_for(stage, planning));
}

}  // namespace hipkiln::plan::gpu
