#include "generator/plan/gpu/sweep.hpp"

#include <algorithm>

namespace hipkiln::plan::gpu {
namespace {

constexpr int parts_per_finishing_lane = 4;

bool is_split(const Shape& shape) {
  return shape.team.total_bytes > 0 && (shape.parts > shape.team.cluster || shape.folds > 1);
}

std::string_view strategy_of(const Shape& shape) {
  const bool columns = shape.team.columns;
  if (shape.team.total_bytes == 0) return "broadcast_map";
  if (shape.chip == Chip::streamed) return "streamed_rows";
  if (shape.chip == Chip::held) return columns ? "held_columns" : "held_rows";
  if (is_split(shape)) return columns ? "split_columns" : "split_rows";
  return columns ? "columns" : "rows";
}

void add_totals(Nest& nest, std::int64_t parts, const Body& body, Planning& planning) {
  const std::int64_t bytes = parts * points_in(nest.kept) * body.total_bytes();
  add_workspace(nest, planning.take_scratch(bytes), bytes);
}

// Left to itself, NVIDIA's assembler saves registers for more resident blocks, by starting loads later.
bool needs_its_registers(const Shape& shape, const Body& body, const Target& target) {
  const bool has_large_totals =
      body.first_sweep().totals.size() > 1 || body.first_sweep().finds(ir::Reduction::moments_mean);
  const bool has_many_positions = body.position_operand >= 0 && shape.unroll > 4;
  return target.vendor == Vendor::nvidia && (has_large_totals || has_many_positions);
}

// Without clusters, a row that grows with the batch size gets a larger block and overflows, in either order.
// One kernel serves all of that.
bool is_longest_held(const Shape& shape, const Nest& nest, const Target& target) {
  return shape.chip == Chip::held && !shape.team.columns && nest.reduced.size() > 1 &&
         target.cluster_blocks == 1 && (shape.overflows() || shape.team.threads() > usual_threads);
}

Draft draft_sweep(const Shape& shape, const Body& body, const Nest& nest, const Target& target) {
  const Team& team = shape.team;
  Draft draft{.strategy = strategy_of(shape),
              .skeleton = "Sweep",
              .pieces = shape.pieces,
              .blocks = shape.blocks(),
              .threads = team.threads(),
              .cluster = static_cast<int>(team.cluster),
              // Held rows always have it, so that one kernel serves every batch size.
              .has_cluster_code = team.cluster > 1 ||
                                  (target.cluster_blocks > 1 && shape.chip == Chip::held && !team.columns)};
  if (needs_its_registers(shape, body, target)) draft.least_unit_blocks = 1;
  draft.pieces.routes.resize(nest.operands.size());
  const std::int64_t room =
      shape.chip == Chip::streamed
          ? round_up(shape.rounds * team.items * shape.slots + vector_bytes, vector_bytes)
          : shape.held_turns * team.threads() * shape.pieces.width;
  bool flushes = false;
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    Route& route = draft.pieces.routes[k];
    if (route.on_chip < 0) continue;
    if (shape.chip == Chip::streamed) route.width = vector_bytes / nest.operands[k].bytes();
    draft.shared_bytes += room * nest.operands[k].bytes();
    flushes |= nest.operands[k].written;
  }
  team.add_to(draft.geometry, target, draft.shared_bytes);
  draft.shared_bytes += team.shared_bytes(target);

  add_runs(draft.geometry, nest.kept, team.columns ? shape.pieces : Pieces{});
  add_runs(draft.geometry, nest.reduced, team.columns ? Pieces{} : shape.pieces);
  draft.geometry.add_divisor(shape.parts);
  draft.geometry.add_divisor(shape.item_blocks());
  draft.geometry.add({shape.turns(), team.lanes * (shape.parts_alternate ? 1 : shape.turns()),
                      team.lanes * (shape.parts_alternate ? shape.parts : 1), shape.held_turns, shape.rounds,
                      room, points_in(nest.kept)});
  draft.set("columns", team.columns);
  draft.set("unroll", shape.unroll);
  draft.set("kept_rank", nest.kept.size());
  draft.set("reduced_rank", nest.reduced.size());
  draft.set("fit", shape.pieces.fit());
  draft.set("anchor", nest.primary);
  draft.set("chip", shape.chip == Chip::held       ? "Chip::held"
                    : shape.chip == Chip::streamed ? "Chip::streamed"
                                                   : "Chip::unused");
  const bool is_longest = is_longest_held(shape, nest, target);
  if (is_longest) draft.most_block_threads = 2 * usual_threads;
  draft.set("overflows", shape.overflows() || is_longest);
  draft.set("flushes", flushes);
  draft.set("streamed_lanes", shape.chip == Chip::streamed ? team.lanes : 0);
  draft.set("split", is_split(shape));
  draft.set("has_parts", is_split(shape) || draft.has_cluster_code || team.total_bytes == 0);
  draft.tell("sweeps", body.sweeps());
  draft.tell(team.columns ? "column pieces a block" : "rows a block", team.items * shape.rounds);
  draft.tell("threads each", team.lanes);
  draft.tell("blocks each", shape.parts);
  draft.tell("pieces a thread", shape.turns());
  if (shape.chip == Chip::held) draft.tell("of them on chip", shape.held_turns);
  return draft;
}

Draft draft_finish(const Body& body, const Nest& nest, std::int64_t parts, const Target& target) {
  const std::int64_t count = points_in(nest.kept);
  Team team{.columns = true, .total_bytes = body.total_bytes()};
  team.lanes =
      std::min<std::int64_t>(power_of_two_above(divide_up(parts, parts_per_finishing_lane)), most_threads);
  team.items = std::min(std::max<std::int64_t>(1, usual_threads / team.lanes),
                        std::max(power_of_two_above(count), fewest_threads / team.lanes));
  Draft draft{.strategy = "finish",
              .skeleton = "Finish",
              .pieces = pieces_of(nest, nest.kept, 1),
              .blocks = divide_up(count, team.items),
              .threads = team.threads(),
              .shared_bytes = team.shared_bytes(target),
              .most_block_threads = team.threads() > usual_threads ? most_threads : usual_threads};
  team.add_to(draft.geometry, target, 0);
  draft.geometry.add({count, parts});
  draft.geometry.add_axes(nest.kept, nest.operands.size());
  draft.set("kept_rank", nest.kept.size());
  return draft;
}

// Strips of single words start anywhere in a line, whose rest the next block wants at about the same time.
bool shares_lines(const Shape& shape, const Nest& nest) {
  const Axis& along = nest.kept.front();
  return shape.team.columns && !shape.is_crossed && shape.pieces.width == 1 && shape.parts == 1 &&
         nest.operands[nest.primary].bytes() == 4 && along.strides[nest.primary] == 1 &&
         along.extent >= shape.team.items;
}

// An input that isn't held is read by each sweep.
std::int64_t bytes_read_again(const Shape& shape, const Nest& nest) {
  std::int64_t bytes = 0;
  for (std::size_t k = 0; k < shape.pieces.routes.size(); ++k) {
    const Operand& operand = nest.operands[k];
    if (operand.sweeps < 2 || !nest.is_large(static_cast<int>(k))) continue;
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

Kernel finishing_kernel(const Body& body, Nest nest, std::int64_t parts, Planning& planning) {
  // It goes over the parts, so its indices needn't be as wide as the sweep's.
  nest.reduced = {{parts, Dims(nest.operands.size())}};
  add_totals(nest, parts, body, planning);
  Kernel kernel = make_kernel(draft_finish(body, nest, parts, planning.target), body, nest, planning);
  kernel.bytes_moved = nest.operands.back().footprint;
  return kernel;
}

std::vector<Kernel> sweep_kernels(const Shape& shape, const Body& body, Nest swept, const Nest& nest,
                                  Planning& planning) {
  if (is_split(shape)) add_totals(swept, shape.parts, body, planning);
  std::vector<Kernel> kernels{
      make_kernel(draft_sweep(shape, body, swept, planning.target), body, swept, planning)};
  if (shares_lines(shape, swept)) kernels.front().definition.insert(0, "#define HK_FETCHES_LINES\n");
  kernels.front().bytes_moved += bytes_read_again(shape, swept);
  if (is_split(shape)) kernels.push_back(finishing_kernel(body, nest, shape.parts * shape.folds, planning));
  return kernels;
}

}  // namespace hipkiln::plan::gpu
