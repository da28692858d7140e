// Plans templates/gpu/tally.hip.
#include <algorithm>

#include "generator/plan/gpu/fixed_order.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int block_threads = 512;   // One block a unit, so a thread may have 128 registers.
constexpr int array_registers = 96;  // Of them, for its sums and its pieces of two rows.
constexpr int most_turns = 3;
constexpr int most_items = 64;
constexpr int most_rounds =
    256;  // A thread adds this many rows one after another, and their roundings pile up.

// Whether the stage only adds up floating-point values of one type, and leaves nothing for later stages.
bool only_sums(const Body& body) {
  const Stage& stage = *body.stage;
  const std::vector<Total>& totals = body.steps[1].totals;
  const auto is_sum = [&](const Total& total) {
    return total.kind == ir::Reduction::sum && is_floating(total.type) && total.type == totals.front().type &&
           stage.program.nodes[total.operand].axes == (stage.kept | stage.reduced);
  };
  const auto is_final = [&](const ir::Store& store) {
    return store.tensor < std::ssize(stage.program.buffers);
  };
  return body.sweeps() == 1 && body.steps[1].writes.empty() && std::ranges::all_of(totals, is_sum) &&
         std::ranges::all_of(stage.program.stores, is_final);
}

bool are_all_totals_sums(const Body& body) {
  return std::ranges::all_of(body.steps, [](const Step& step) {
    return std::ranges::count(step.totals, ir::Reduction::sum, &Total::kind) == std::ssize(step.totals);
  });
}

// Adds a store of each total's terms, ahead of the others so that they become the first operands.
Stage with_terms(Stage rows, const std::vector<Total>& totals, std::int64_t workspace_offset) {
  ir::Program& program = rows.program;
  auto place = program.stores.begin();
  for (const Total& total : totals) {
    const ir::Store store{{.tensor = static_cast<ir::TensorId>(program.tensors.size())},
                          rows.kept | rows.reduced,
                          total.operand};
    place = program.stores.insert(place, store) + 1;
    program.tensors.push_back({.dtype = total.type, .offset = workspace_offset / size_of(total.type)});
  }
  return rows;
}

// Whether both nests walk a row as one run, and in the same order.
bool walk_rows_alike(const Nest& columns, const Nest& rows) {
  if (columns.kept.size() > 1 || rows.reduced.size() > 1 || columns.kept[0].strides[columns.primary] != 1)
    return false;
  for (std::size_t k = 0; k < rows.operands.size(); ++k) {
    if (rows.operands[k].strides == columns.operands[columns.primary].strides)
      return rows.reduced[0].strides[k] == 1;
  }
  return false;
}

OrDecline<KernelConfig> tally_config(const Body& body, const Nest& nest, const Body& sums,
                                     const Planning& planning) {
  const Axes axes = joined(nest.reduced, nest.kept);
  const auto tallies = std::ssize(sums.steps[1].totals);
  KernelConfig config{.skeleton = {"Tally", "gpu/tally.hip"},
                      .pieces = choose_pieces(nest, axes, full_width(nest, axes.front()), false),
                      .threads = block_threads};
  std::int64_t input_bytes = 0;
  int point_bytes = sums.total_bytes();
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    Route& route = config.pieces.routes[k];
    if (k < tallies) route = {Access::special};
    if (k < tallies || !nest.is_large(k)) continue;
    if (route.access != Access::aligned || route.backwards || route.is_bounded)
      return Decline{"a large operand has no aligned vectors"};
    if (nest.operands[k].written) continue;
    route.on_chip = 0;
    input_bytes += nest.operands[k].footprint;
    point_bytes += 2 * nest.operands[k].bytes();
  }

  const std::int64_t length = axes.front().extent;
  const std::int64_t slots = length / config.pieces.width;
  const std::int64_t fitting_turns =
      std::min<std::int64_t>(most_turns, planning.tuned(key::registers, array_registers) * 4 /
                                             (std::int64_t{point_bytes} * config.pieces.width));
  if (fitting_turns == 0 || slots > fitting_turns * block_threads)
    return Decline{"a row's sums don't fit in a block's registers"};
  // A small stage ends sooner if it reaches more units.
  const bool is_small =
      points_in(nest.kept) * slots <= std::int64_t{planning.target.typical_units} * block_threads;
  const std::int64_t turns = is_small ? divide_up(slots, block_threads) : fitting_turns;
  Team team{.lanes = power_of_two_above(divide_up(slots, turns)), .total_bytes = body.total_bytes()};
  if (nest.has_fixed_order) {
    const SweepShape fixed = fixed_rows(body, nest, planning);
    team.lanes = fixed.team.lanes;
    if (fixed.pieces.width != config.pieces.width || slots > fitting_turns * team.lanes ||
        !are_all_totals_sums(body))
      return Decline{"it can't keep the rows' fixed order"};
  }
  team.items = block_threads / team.lanes;

  const std::int64_t units = planning.target.typical_units;
  const std::int64_t part_bytes = length * sums.total_bytes();
  const std::int64_t rounds = divide_up(points_in(nest.kept), team.items);
  config.blocks = std::min({round_up(divide_up(rounds, most_rounds), units),
                            std::max(mib, input_bytes / 50) / part_bytes, rounds});
  config.shared_bytes = team.shared_bytes(planning.target) + (team.items > 1 ? part_bytes : 0);
  if (config.blocks == 0) return Decline{"its partial sums need too much workspace"};
  if (config.shared_bytes > planning.target.shared_bytes) return Decline{"it needs too much shared memory"};
  if (const auto decline = planning.veto(
          key::tally, {{team.items > most_items, "its rows are too short"},
                       {planning.target.overlaps_launches && team.items == 1 && 2 * rounds <= units,
                        "with so few rows, two kernels that overlap end sooner"},
                       {4 * config.blocks < 3 * units && config.blocks != rounds,
                        "the workspace has room for too few blocks"}}))
    return *decline;

  config.geometry.add_struct("team", team.geometry(planning.target, 0));
  config.geometry.add_struct("kept", runs_geometry(nest.kept, Pieces{}));
  config.geometry.add_struct("reduced", runs_geometry(nest.reduced, config.pieces));
  config.geometry.add("sums_offset", team.shared_bytes(planning.target));
  config.set("turns", divide_up(slots, team.lanes));
  config.set("tallies", tallies);
  config.set("sums_are_f64", sums.steps[1].totals.front().type == DType::f64);
  config.set("kept_rank", nest.kept.size());
  config.add_detail("rows a block at a time", team.items);
  config.add_detail("threads each", team.lanes);
  config.add_detail("pieces a thread", divide_up(slots, team.lanes));
  return config;
}

}  // namespace

Proposal propose_tallied_rows(const StagePair& pair, Planning& planning) {
  const Stage& columns = *pair.first;
  const Stage& rows = *pair.second;
  if (columns.kept != rows.reduced || columns.reduced != rows.kept)
    return Decline{"the next stage doesn't reduce the axes that this one keeps"};
  const Body sums = make_body(columns);
  if (!only_sums(sums)) return Decline{"the stage does more than sum columns into outputs"};
  const Body body = make_body(planning.keep(with_terms(rows, sums.steps[1].totals, planning.scratch_start)));
  if (body.has_conditional_write()) return Decline{"a store is conditional"};
  const Nest nest = make_nest(body);
  const Nest sums_nest = make_nest(sums);
  if (!walk_rows_alike(sums_nest, nest)) return Decline{"a row isn't one dense run for both stages"};
  OrDecline<KernelConfig> config = tally_config(body, nest, sums, planning);
  if (!config) return config.decline();
  const std::int64_t parts = config->blocks;
  Offer offer(plan_kernel(std::move(*config), body, nest, planning));
  offer.kernels.push_back(finishing_kernel(sums, sums_nest, parts, planning));
  offer.stages = 2;
  return offer;
}

}  // namespace hipkiln::plan::gpu
