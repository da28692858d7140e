// Plans templates/cpu/general.hip.
#include "generator/plan/general.hpp"

#include <algorithm>
#include <cstdlib>

#include "generator/plan/cpu/kernel.hpp"
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/reductions.hpp"
#include "generator/plan/cpu/strategies.hpp"

namespace hipkiln::plan::cpu {
namespace {

constexpr std::int64_t least_streamed_bytes = 32 * mib;
constexpr std::int64_t usual_strip = 4096;
constexpr std::int64_t cached_bytes = std::int64_t{512} * kib;  // What later sweeps can hope to find in L2.
constexpr std::int64_t fewest_tasks = 32;                       // With fewer, items are split.
constexpr std::int64_t fewest_part_rows = 64;
constexpr std::int64_t crossed_run = 64;  // The lines that a transposed input has open in L1.

// Brings forward the first axis that fills a pack. Returns whether there is one.
bool lead_with_long_axis(Axes& axes, int lanes) {
  const auto found = std::ranges::find_if(axes, [&](const Axis& axis) { return axis.extent >= lanes; });
  if (found != axes.end()) std::rotate(axes.begin(), found, found + 1);
  return found != axes.end();
}

// The same for the axis along which a large operand is dense, where lanes go across it.
bool follow_with_dense_axis(Axes& axes, const Axis& run, const Nest& nest) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.is_large(k) || std::abs(run.strides[k]) <= 1) continue;
    const auto dense =
        std::ranges::find(axes, 1, [&](const Axis& axis) { return std::abs(axis.strides[k]); });
    if (dense == axes.end()) continue;
    std::rotate(axes.begin(), dense, dense + 1);
    return true;
  }
  return false;
}

bool gains_from_streaming(const Loops& loops, const Nest& nest, const Planning& planning) {
  const Operand& primary = nest.operands[nest.primary];
  const bool has_whole_lines =
      (loops.rows.empty() && loops.items.empty()) || loops.run.extent * primary.bytes() % line_bytes == 0;
  return planning.is_on(key::stream, nest.bytes_moved() >= least_streamed_bytes && has_whole_lines &&
                                         !is_also_read(primary, nest));
}

template <class Skeleton>
Offer offer_phases(Tiling tiling, const GeneralStage& stage, Planning& planning) {
  Nest nest = stage.nest;
  Loops& loops = tiling.loops;
  const bool columns = tiling.is<Columns>();
  General& own = std::get<Skeleton>(tiling.skeleton);
  own.streams = gains_from_streaming(loops, nest, planning);
  own.total_bytes = total_packs(stage.body) * widest_value(stage.body, true) * (columns ? loops.lanes : 1);
  const std::int64_t parts = loops.row_groups() * (columns ? 1 : loops.segments());
  const std::vector<Phase> phases = phases_of(stage.body, parts);
  const std::int64_t sets = points_in(loops.items) * (columns ? divide_up(loops.run.extent, loops.lanes) : 1);
  add_workspace(phases.size() > 1 ? stage.body.sweeps() * (parts + 1) * sets * own.total_bytes : 0, loops,
                nest, planning);

  const auto kernel_for = [&](const Phase& phase) {
    own.phase = phase;
    Tiling launch = tiling;
    if (phase.merges) {
      launch.loops.row_share = points_in(loops.rows);
      if (!columns) launch.loops.run_share = loops.run.extent;
    }
    KernelPlan plan = plan_kernel(std::move(launch), stage.body, nest, planning);
    if (phase.step > 1 || phase.merges) plan.kernel.bytes_moved = 0;
    return plan;
  };
  Offer offer(kernel_for(phases.front()));
  for (const Phase& phase : std::span(phases).subspan(1)) offer.kernels.push_back(kernel_for(phase));
  return offer;
}

}  // namespace

bool takes_columns(bool is_across, int lanes, const Nest& nest, const Planning& planning) {
  return nest.is_general ? lanes > 1 && planning.is_on(key::columns, is_across) : is_across;
}

Proposal propose_general_columns(const GeneralStage& stage, Planning& planning) {
  const auto& [body, nest] = stage;
  if (body.stage->reduced == 0) return Decline{"it reduces nothing"};
  const int widest = widest_value(body, true);
  const int lanes = general_lanes(widest);
  Axes kept = nest.kept;
  if (!planning.is_on(key::packs, true) || !lead_with_long_axis(kept, lanes))
    return Decline{"its columns fill no pack"};
  const bool is_across = is_better_across(nest, general_lanes(widest_value(body, false))) &&
                         (nest.kept.front().extent >= lanes || points_in(nest.reduced) < wanted_tasks);
  if (!planning.is_on(key::columns, is_across)) return Decline{"it goes along rows"};

  Loops loops{.run = kept.front(),
              .rows = nest.reduced,
              .items = real_axes(std::span(kept).subspan(1)),
              .lanes = lanes};
  const std::int64_t rows = points_in(loops.rows);
  const std::int64_t task = task_points(body, nest, planning);
  const std::int64_t cached = cached_bytes / std::max(1, nest.large_input_bytes()) / rows;
  std::int64_t strip = std::min(usual_strip, std::max(task / rows, usual_strip / 4));
  if (body.sweeps() > 1 && cached >= 4 * std::int64_t{lanes}) strip = std::min(strip, cached);
  loops.run_share = even_share(loops.run.extent, strip, lanes);
  loops.item_share = even_share(points_in(loops.items), task / rows / loops.run_share);
  const std::int64_t tasks = loops.segments() * loops.item_groups();
  const std::int64_t least_rows = std::max(fewest_part_rows, 4 * task / loops.run_share);
  loops.row_share = even_share(rows, std::max(least_rows, divide_up(rows, divide_up(fewest_tasks, tasks))));

  GeneralColumns columns{{.in_strips = true}};
  // A sign that is carried has the lanes of a condition.
  columns.pack_scratch = (total_packs(body) + std::ssize(body.carried) + 1) * lanes * std::max(widest, 4);
  const std::int64_t scratch_bytes = (loops.run_share / lanes + 1) * columns.pack_scratch;
  return offer_phases<GeneralColumns>(
      {.loops = std::move(loops), .skeleton = columns, .scratch_bytes = scratch_bytes}, stage, planning);
}

Proposal propose_general_rows(const GeneralStage& stage, Planning& planning) {
  const auto& [body, nest] = stage;
  const int lanes = general_lanes(widest_value(body, false));
  Axes swept = nest.reduced;
  const bool has_packs = planning.is_on(key::packs, true) && lead_with_long_axis(swept, lanes);
  Loops loops{.run = swept.front(),
              .rows = real_axes(std::span(swept).subspan(1)),
              .items = real_axes(nest.kept),
              .lanes = has_packs ? lanes : 1};
  const bool is_map = body.stage->reduced == 0;
  const std::int64_t length = points_in(swept);
  const std::int64_t task = task_points(body, nest, planning);
  loops.item_share = even_share(points_in(loops.items), task / length);
  const std::int64_t part =
      is_map ? task : std::max(4 * task, divide_up(length, divide_up(fewest_tasks, loops.item_groups())));
  const bool is_crossed = is_map && follow_with_dense_axis(loops.rows, loops.run, nest);
  loops.run_share = even_share(loops.run.extent, is_crossed ? crossed_run : part, line_bytes);
  loops.row_share = even_share(points_in(loops.rows), part / std::min(loops.run_share, loops.run.extent));
  return offer_phases<GeneralRows>({.loops = std::move(loops), .skeleton = GeneralRows{}}, stage, planning);
}

}  // namespace hipkiln::plan::cpu
