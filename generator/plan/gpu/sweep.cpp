#include "generator/plan/gpu/sweep.hpp"

#include <algorithm>

#include "generator/plan/gpu/costs.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int parts_per_finishing_lane = 4;

void add_totals(Nest& nest, std::int64_t parts, const Body& body, Planning& planning) {
  const std::int64_t bytes = parts * points_in(nest.kept) * body.total_bytes();
  add_workspace(nest, planning.take_scratch(bytes), bytes);
}

// Left to itself, NVIDIA's assembler saves registers for more resident blocks, by starting loads later.
bool needs_its_registers(const SweepShape& shape, const Body& body, const Target& target) {
  const bool has_large_totals =
      body.first_sweep().totals.size() > 1 || body.first_sweep().finds(ir::Reduction::moments_mean);
  const bool has_many_positions = body.position_operand >= 0 && shape.unroll > 4;
  return target.vendor == Vendor::nvidia && shape.chip != Chip::streamed &&
         (has_large_totals || has_many_positions);
}

// Without clusters, a row that grows with the batch size gets a larger block and overflows, in either order.
// One kernel serves all of that.
bool is_longest_held(const SweepShape& shape, const Nest& nest, const Target& target) {
  return shape.chip == Chip::held && !shape.team.columns && nest.reduced.size() > 1 &&
         target.cluster_blocks == 1 && (shape.overflows() || shape.team.threads() > usual_threads);
}

KernelConfig sweep_config(const SweepShape& shape, const Body& body, const Nest& nest, const Target& target) {
  const Team& team = shape.team;
  KernelConfig config{.skeleton = {"Sweep", "gpu/sweep.hip", true},
                      .pieces = shape.pieces,
                      .blocks = shape.blocks(),
                      .threads = team.threads(),
                      .cluster = static_cast<int>(team.cluster),
                      // Held rows always have it, so that one kernel serves every batch size.
                      .has_cluster_code = team.cluster > 1 || (target.cluster_blocks > 1 &&
                                                               shape.chip == Chip::held && !team.columns)};
  if (needs_its_registers(shape, body, target)) config.least_unit_blocks = 1;
  config.pieces.routes.resize(nest.operands.size());
  const std::int64_t room =
      shape.chip == Chip::streamed
          ? round_up(shape.rounds * team.items * shape.slots + vector_bytes, vector_bytes)
          : shape.held_turns * team.threads() * shape.pieces.width;
  bool flushes = false;
  std::int64_t piece_words = 1;
  Table keeping{"Keeping", "keeping"};
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    Route& route = config.pieces.routes[k];
    if (shape.register_turns > 0) keeping.rows.push_back({route.register_step});
    if (route.register_step >= 0) {
      piece_words =
          std::max(piece_words, divide_up(std::int64_t{shape.pieces.width} * nest.operands[k].bytes(), 4));
    }
    if (route.on_chip < 0) continue;
    if (shape.chip == Chip::streamed) route.width = vector_bytes / nest.operands[k].bytes();
    config.shared_bytes += room * nest.operands[k].bytes();
    flushes |= nest.operands[k].written;
  }
  config.memo = shape.memo;
  const int memo_bytes = shape.memo ? size_of(body.program().nodes[*shape.memo].type) : 0;
  config.set("memo_step", shape.memo ? first_step_of(body, *shape.memo) : -1);
  const bool holds_memo = shape.memo && shape.chip == Chip::held;
  config.set("memo_on_chip", holds_memo ? config.shared_bytes / room : -1);
  if (holds_memo) config.shared_bytes += room * memo_bytes;
  piece_words = std::max(piece_words, divide_up(std::int64_t{shape.pieces.width} * memo_bytes, 4));
  config.geometry.add_struct("team", team.geometry(target, config.shared_bytes));
  config.shared_bytes += team.shared_bytes(target);

  Geometry& geometry = config.geometry;
  geometry.add_struct("kept", runs_geometry(nest.kept, team.columns ? shape.pieces : Pieces{}));
  geometry.add_struct("reduced", runs_geometry(nest.reduced, team.columns ? Pieces{} : shape.pieces));
  geometry.add_divisor("parts", shape.parts);
  geometry.add_divisor("item_blocks", shape.item_blocks());
  geometry.add("turns", shape.turns());
  geometry.add("part_step", team.lanes * (shape.parts_alternate ? 1 : shape.turns()));
  geometry.add("turn_step", team.lanes * (shape.parts_alternate ? shape.parts : 1));
  geometry.add("held_turns", shape.held_turns);
  geometry.add("rounds", shape.rounds);
  geometry.add("room", room);
  geometry.add("kept_count", points_in(nest.kept));
  Axes unmerged = shape.folds ? shape.folds->unmerged : Axes{};
  for (Axis& axis : unmerged) axis.strides.resize(nest.operands.size());
  geometry.add_axes("unmerged", unmerged, nest.operands.size());
  config.set("unmerged_rank", unmerged.size());
  config.tables.push_back(std::move(keeping));
  config.set("register_turns", shape.register_turns);
  config.set("sure_turns", shape.sure_turns);
  config.set("piece_words", shape.register_turns > 0 ? piece_words : 0);
  config.set("awaiting_step", 0);
  config.set("columns", team.columns);
  config.set("unroll", shape.unroll);
  config.set("kept_rank", nest.kept.size());
  config.set("reduced_rank", nest.reduced.size());
  config.set("fit", shape.pieces.fit());
  config.set("anchor", nest.has_fixed_order ? -1 : nest.primary);
  config.set("in_sequence", nest.has_fixed_order);
  config.set("chip", shape.chip);
  const bool is_longest = is_longest_held(shape, nest, target);
  if (is_longest) config.most_block_threads = 2 * usual_threads;
  config.set("overflows", shape.overflows() || is_longest);
  config.set("flushes", flushes);
  config.set("streamed_lanes", shape.chip == Chip::streamed ? team.lanes : 0);
  config.set("split", shape.is_split());
  config.set("has_parts", shape.is_split() || config.has_cluster_code || team.total_bytes == 0);
  config.add_detail("sweeps", body.sweeps());
  config.add_detail(team.columns ? "column pieces a block" : "rows a block", team.items * shape.rounds);
  config.add_detail("threads each", team.lanes);
  config.add_detail("blocks each", shape.parts);
  config.add_detail("pieces a thread", shape.turns());
  if (shape.chip == Chip::held) config.add_detail("of them on chip", shape.held_turns);
  return config;
}

KernelConfig finish_config(const Body& body, const Nest& nest, const Folds& folds, const Target& target) {
  const std::int64_t parts = points_in(nest.reduced);
  const std::int64_t count = points_in(nest.kept);
  Team team{.columns = true, .total_bytes = body.total_bytes()};
  team.lanes =
      std::min<std::int64_t>(power_of_two_above(divide_up(parts, parts_per_finishing_lane)), most_threads);
  team.items = std::max<std::int64_t>(1, usual_threads / team.lanes);
  if (!nest.has_fixed_order)
    team.items = std::min(team.items, std::max(power_of_two_above(count), fewest_threads / team.lanes));
  KernelConfig config{.skeleton = {"Finish", "gpu/finish.hip"},
                      .pieces = pieces_of(nest, nest.kept, 1),
                      .blocks = divide_up(count, team.items),
                      .threads = team.threads(),
                      .shared_bytes = team.shared_bytes(target),
                      .most_block_threads = team.threads() > usual_threads ? most_threads : usual_threads};
  config.geometry.add_struct("team", team.geometry(target, 0));
  config.geometry.add("kept_count", count);
  config.geometry.add("parts", parts);
  config.geometry.add_divisor("folds", folds.count);
  config.geometry.add("fold_step", points_in(std::span(nest.kept).first(folds.kept_inside)));
  config.geometry.add_axes("kept", nest.kept, nest.operands.size());
  config.set("kept_rank", nest.kept.size());
  return config;
}

// Strips of words start anywhere in a line, whose rest the next block wants at about the same time. The few
// lanes of a short row want it in their next turn.
bool shares_lines(const SweepShape& shape, const Body& body, const Nest& nest) {
  if (shape.pieces.overlaps) return true;
  if (shape.chip == Chip::registers)
    return body.sweeps() == 1 && shape.register_turns > 1 && shape.team.lanes * vector_bytes < line_bytes;
  const Axis& along = nest.kept.front();
  return shape.team.columns && !shape.is_crossed && shape.pieces.width == 1 && shape.parts == 1 &&
         nest.operands[nest.primary].bytes() == 4 && along.strides[nest.primary] == 1 &&
         along.extent >= shape.team.items;
}

// An input that isn't held is read by each sweep.
std::int64_t bytes_read_again(const SweepShape& shape, const Nest& nest) {
  std::int64_t bytes = 0;
  for (std::size_t k = 0; k < shape.pieces.routes.size(); ++k) {
    const Operand& operand = nest.operands[k];
    if (operand.sweeps < 2 || !nest.is_large(static_cast<int>(k))) continue;
    if (shape.pieces.routes[k].register_step >= 0) continue;
    const std::int64_t turns_off_chip = shape.pieces.routes[k].on_chip < 0 ? shape.turns()
                                        : shape.overflows()                ? shape.turns() - shape.held_turns
                                                                           : 0;
    bytes += operand.footprint / shape.turns() * turns_off_chip * (operand.sweeps - 1);
  }
  return bytes;
}

}  // namespace

void add_workspace(Nest& nest, std::int64_t offset, std::int64_t bytes) {
  nest.operands.push_back(
      {.buffer = workspace_buffer, .dtype = DType::u8, .offset = offset, .footprint = bytes});
  std::int64_t stride = 1;
  for (Axis& axis : nest.kept) {
    axis.strides.push_back(stride);
    stride *= axis.extent;
  }
  for (Axis& axis : nest.reduced) axis.strides.push_back(0);
}

KernelPlan finishing_kernel(const Body& body, Nest nest, std::int64_t parts, Planning& planning,
                            const Folds& folds) {
  // It goes over the parts, so its indices needn't be as wide as the sweep's.
  nest.reduced = {{parts * folds.count, Dims(nest.operands.size())}};
  add_totals(nest, parts * folds.count, body, planning);
  for (Axis& axis : std::span(nest.kept).subspan(folds.kept_inside)) axis.strides.back() *= folds.count;
  KernelPlan plan = plan_kernel(finish_config(body, nest, folds, planning.target), body, nest, planning);
  plan.kernel.strategy = finish_strategy;
  plan.kernel.bytes_moved = nest.operands.back().footprint;
  return plan;
}

Offer offer_sweep(const SweepShape& shape, const Body& body, Nest swept, const Nest& nest,
                  Planning& planning) {
  if (shape.is_split()) add_totals(swept, shape.parts, body, planning);
  KernelConfig config = sweep_config(shape, body, swept, planning.target);
  config.fetches_lines = shares_lines(shape, body, swept);
  Offer offer(plan_kernel(std::move(config), body, swept, planning));
  offer.kernels.front().kernel.bytes_moved += bytes_read_again(shape, swept);
  if (shape.is_split())
    offer.kernels.push_back(
        finishing_kernel(body, nest, shape.parts, planning, shape.folds.value_or(Folds{})));
  return offer;
}

}  // namespace hipkiln::plan::gpu
