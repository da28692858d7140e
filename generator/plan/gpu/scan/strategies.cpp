// Plans templates/gpu/scan.hip.
#include "generator/plan/gpu/scan/strategies.hpp"

#include <algorithm>

#include "generator/plan/gpu/kernel.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/scan/relay.hpp"
#include "generator/plan/gpu/sweep.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int unit_registers = 65536;
constexpr int fewest_registers = 64;

// Left to itself, NVIDIA's assembler spends a few registers too many, and a unit then holds a tile less.
int unit_blocks_for(const ScanShape& shape, const Body& body) {
  constexpr int for_indices = 16;
  constexpr int for_edges = 6;
  constexpr int for_a_node = 2;
  constexpr int nodes_of_a_plain_scan = 4;  // A load, a conversion each way, and the total.
  const std::int64_t totals =
      shape.unroll / shape.together + (shape.pieces.peeled ? 2 : 0) + (shape.is_split ? 4 : 2);
  const std::int64_t bytes =
      shape.unroll * shape.slot_bytes + totals * shape.item_columns() * shape.total_bytes;
  const std::int64_t nodes =
      std::max<std::int64_t>(std::ssize(body.first_sweep().nodes) - nodes_of_a_plain_scan, 0);
  const std::int64_t registers =
      bytes / 4 + for_indices + (shape.pieces.peeled ? for_edges : 0) + for_a_node * nodes;
  return static_cast<int>(unit_registers / std::max(shape.threads(), usual_threads) /
                          std::max<std::int64_t>(round_up(registers, 8), fewest_registers));
}

// Then a total that stands for no element might be reported as a bad index.
bool checks_totals_as_indices(const Body& body) {
  const std::vector<ir::Node>& nodes = body.program().nodes;
  std::vector<bool> follows(nodes.size());
  for (const ir::NodeId id : body.first_sweep().nodes) {
    follows[id] =
        ir::is_scan_or_sort(nodes[id]) ||
        std::ranges::any_of(ir::operands_of(nodes[id]), [&](ir::NodeId from) { return follows[from]; });
    if (follows[id] && ir::applies(nodes[id], ir::Function::admit)) return true;
  }
  return false;
}

KernelConfig scan_config(const ScanShape& shape, const Body& body, const Nest& nest,
                         const Planning& planning) {
  const Target& target = planning.target;
  const std::int64_t wave_lanes =
      std::clamp<std::int64_t>(target.wave_size / (shape.columns ? shape.items : 1), 1, shape.lanes);
  const std::int64_t waves = shape.lanes / wave_lanes;
  const std::int64_t set_bytes = waves > 1 ? round_up(waves * shape.block_total_bytes(), vector_bytes) : 0;
  KernelConfig config{.skeleton = shape.is_streamed()
                                      ? Skeleton{"StreamedScan", "gpu/scan_streamed.hip", true}
                                      : Skeleton{"Scan", "gpu/scan.hip", true},
                      .pieces = shape.pieces,
                      .blocks = shape.item_blocks() * (shape.is_split ? shape.tiles() : 1),
                      .threads = shape.threads(),
                      .shared_bytes = 2 * set_bytes + (shape.is_split ? vector_bytes : 0)};
  if (target.vendor == Vendor::nvidia && !nest.is_general)
    config.least_unit_blocks = unit_blocks_for(shape, body);
  config.pieces.routes.resize(nest.operands.size());

  Axes kept = nest.kept;
  kept.front().extent = shape.kept.front().extent;
  Geometry& geometry = config.geometry;
  geometry.add("team.item_bits", log2_of(shape.items));
  geometry.add("team.lane_bits", log2_of(shape.lanes));
  geometry.add("team.wave_lane_bits", log2_of(wave_lanes));
  geometry.add("team.set_bytes", set_bytes);
  geometry.add_struct("relay", relay_geometry(shape, 2 * set_bytes, target));
  geometry.add_struct("kept", runs_geometry(kept, shape.columns ? shape.pieces : Pieces{}));
  geometry.add_struct("scanned", runs_geometry(nest.reduced, shape.columns ? Pieces{} : shape.pieces));
  geometry.add("run_items", shape.run_items);
  geometry.add_divisor("item_blocks", shape.item_blocks());
  geometry.add("tiles", shape.tiles());
  geometry.add("batches", shape.batches);
  const std::int64_t tiles_ahead =
      shape.is_split && !shape.columns
          ? planning.tuned(key::ahead, std::int64_t{2} * target.typical_units) / shape.item_blocks()
          : 0;
  geometry.add("ahead", std::min(tiles_ahead * shape.lanes * shape.unroll, shape.slots));
  config.set("columns", shape.columns);
  config.set("fills_waves", !shape.columns && !nest.is_general && wave_lanes == target.wave_size);
  config.set("split", shape.is_split);
  config.set("unroll", shape.unroll);
  config.set("together", shape.together);
  config.set("total_bytes", shape.total_bytes);
  config.set("totals_are_indices", checks_totals_as_indices(body));
  config.set("kept_rank", nest.kept.size());
  config.set("scanned_rank", nest.reduced.size());
  config.set("fit", shape.pieces.fit());
  config.set("anchor", nest.is_general ? 0 : nest.primary);
  config.add_detail(shape.columns ? "column pieces a block" : "rows a block", shape.items);
  config.add_detail("threads each", shape.lanes);
  config.add_detail("pieces a thread", shape.batches * shape.unroll);
  config.add_detail("tiles each", shape.tiles());
  return config;
}

Proposal propose_split(const ScanStage& stage, Direction direction, Planning& planning) {
  if (const auto decline = unless_going(direction, direction_of(stage.nest, planning))) return *decline;
  const ScanShape shape = shape_scan(stage, planning);
  if (!shape.is_split) return Decline{"one block can take the whole length"};
  const std::int64_t bytes = relay_bytes(shape);
  const std::int64_t offset = planning.take_scratch(bytes);
  Nest nest = stage.nest;
  add_workspace(nest, offset, bytes);
  Offer offer(clearing_kernel(offset, bytes, nest.is_general, planning));
  offer.kernels.push_back(
      plan_kernel(scan_config(shape, stage.body, nest, planning), stage.body, nest, planning));
  return offer;
}

Proposal propose_whole(const ScanStage& stage, Direction direction, Planning& planning) {
  if (const auto decline = unless_going(direction, direction_of(stage.nest, planning))) return *decline;
  return Offer(plan_kernel(scan_config(shape_scan(stage, planning), stage.body, stage.nest, planning),
                           stage.body, stage.nest, planning));
}

}  // namespace

Proposal propose_split_scan_columns(const ScanStage& stage, Planning& planning) {
  return propose_split(stage, Direction::columns, planning);
}

Proposal propose_scan_columns(const ScanStage& stage, Planning& planning) {
  return propose_whole(stage, Direction::columns, planning);
}

Proposal propose_split_scan_rows(const ScanStage& stage, Planning& planning) {
  return propose_split(stage, Direction::rows, planning);
}

Proposal propose_scan_rows(const ScanStage& stage, Planning& planning) {
  return propose_whole(stage, Direction::rows, planning);
}

}  // namespace hipkiln::plan::gpu
