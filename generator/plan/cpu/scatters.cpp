// Stages that store at computed indices. Updates of one element are made in order by one task, or else are
// folded in parts that are merged in order.
#include <algorithm>

#include "generator/plan/cpu/kernel.hpp"
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/strategies.hpp"

namespace hipkiln::plan::cpu {
namespace {

constexpr int usual_strip = 4096;
// Every owner looks at the index of every row, which takes as long as updating a few bytes of it.
constexpr int row_bytes_an_owner = 128;
constexpr std::int64_t most_owners = 64;
// A part's updates must outweigh clearing and merging its bins.
constexpr int updates_a_bin = 8;
constexpr std::int64_t most_parts = 64;
constexpr std::int64_t fewest_parts = 3;
// With this many items, they are shared out instead.
constexpr std::int64_t most_binned_items = 16;
constexpr int shortest_run = 8;

const ir::Store& first_scatter(const Body& body) {
  return body.program().stores[body.first_sweep().scatters.front()];
}

int element_bytes(const Body& body) {
  return size_of(body.program().tensors[first_scatter(body).tensor].dtype);
}

int lanes_for(const Axis& run, const Body& body, const Nest& nest, const Planning& planning) {
  return lanes_along(run, nest, std::max(widest_along(run, body), element_bytes(body)), planning);
}

// A position that leads says where the stores go, and they gain only where they are neighbours.
bool goes_across(const Nest& nest) {
  return kept_is_innermost(nest) &&
         (!nest.operands[nest.primary].is_position || spacing(nest.kept.front(), nest) == 1);
}

// Whether a row of the run has one index, and one condition.
bool has_one_index(const Axis& run, const Body& body) {
  const std::vector<Variation> variations = variations_along(run, body);
  const ir::Store& store = first_scatter(body);
  return variations[store.computed.front()] == Variation::none &&
         (!store.when || variations[*store.when] == Variation::none);
}

Tiling along_rows(const Body& body, const Nest& nest, const Planning& planning) {
  Tiling tiling{.loops = loops_along_rows(body, nest, planning)};
  Loops& loops = tiling.loops;
  loops.lanes = lanes_for(loops.run, body, nest, planning);
  loops.run_share = loops.run.extent;
  loops.row_share = points_in(loops.rows);
  loops.item_share =
      even_share(points_in(loops.items), task_points(body, nest, planning) / points_in(nest.reduced));
  return tiling;
}

// Into tasks of about `points`, which follow each other along the swept axes.
void share_out(Loops& loops, std::int64_t points) {
  loops.run_share = even_share(loops.run.extent, points, line_bytes);
  loops.row_share = even_share(points_in(loops.rows), points / std::min(loops.run_share, loops.run.extent));
}

}  // namespace

Proposal propose_scatter_map(const MapStage& map, Planning& planning) {
  if (map.body.first_sweep().scatters.empty()) return Decline{"it has no scatter"};
  Nest nest = map.nest;
  Axes& axes = nest.reduced;
  if (axes.size() > 1 && axes[0].extent < shortest_run && axes[1].extent >= 2 * std::int64_t{shortest_run})
    std::swap(axes[0], axes[1]);
  Tiling tiling = along_rows(map.body, nest, planning);
  share_out(tiling.loops, task_points(map.body, nest, planning));
  return Offer(plan_kernel(std::move(tiling), map.body, nest, planning));
}

Proposal propose_split_scatter(const ScatterStage& stage, Planning& planning) {
  const Body& body = stage.body;
  Nest nest = stage.nest;
  const ir::Store& store = first_scatter(body);
  const ir::Tensor& tensor = body.program().tensors[store.tensor];
  if (const auto decline = first_of(
          {{nest.is_general, "a general scatter has no parts"},
           {!store.fold, "the last update wins"},
           {body.first_sweep().scatters.size() > 1, "it has several scatters"},
           {tensor.dtype != body.program().nodes[store.value].type,
            "its tensor is narrower than its updates"},
           {points_in(nest.kept) >= most_binned_items, "it has rows or columns enough to share out"}}))
    return *decline;

  const auto [least, greatest] = span_of(tensor);
  const Bins bins{{}, least - tensor.offset, greatest - least + 1};
  const std::int64_t length = points_in(nest.reduced);
  const std::int64_t items = points_in(nest.kept);
  const std::int64_t task = task_points(body, nest, planning);
  if (bins.count > length * items / updates_a_bin) return Decline{"it has too few updates for each element"};
  Tiling tiling = along_rows(body, nest, planning);
  Loops& loops = tiling.loops;
  tiling.skeleton = bins;
  loops.item_share = items;
  share_out(loops, std::max(divide_up(std::max(task, bins.count * updates_a_bin), items),
                            divide_up(length, most_parts)));
  tiling.split.parts = loops.segments() * loops.row_groups();
  if (tiling.split.parts < fewest_parts) return Decline{"it has too few updates to split"};
  add_workspace(tiling.split.parts * round_up(bins.count * element_bytes(body), line_bytes), loops, nest,
                planning);

  // The merge has the same tasks, each with a share of the bins.
  Offer offer(plan_kernel(tiling, body, nest, planning));
  tiling.split.merges = true;
  tiling.grain = std::clamp<std::int64_t>(task / bins.count, 1, tiling.split.parts);
  offer.kernels.push_back(plan_kernel(std::move(tiling), body, nest, planning));
  return offer;
}

Proposal propose_scatter_columns(const ScatterStage& stage, Planning& planning) {
  const Body& body = stage.body;
  const Nest& nest = stage.nest;
  if (!takes_columns(goes_across(nest), lanes_for(nest.kept.front(), body, nest, planning), nest, planning))
    return Decline{"its updates of one place follow each other in memory"};
  Loops loops{
      .run = nest.kept.front(), .rows = nest.reduced, .items = real_axes(std::span(nest.kept).subspan(1))};
  const std::int64_t rows = points_in(loops.rows);
  const std::int64_t task = task_points(body, nest, planning);
  const bool has_owners = has_one_index(loops.run, body);
  loops.lanes = lanes_for(loops.run, body, nest, planning);
  // With an index for each element, only strips share out the work, and narrow ones stay in the cache.
  const std::int64_t narrow =
      std::clamp<std::int64_t>(task / rows, 4 * line_bytes / element_bytes(body), usual_strip);
  loops.run_share = even_share(loops.run.extent,
                               planning.tuned(key::strip, has_owners ? usual_strip : narrow), loops.lanes);
  loops.item_share = even_share(points_in(loops.items), task / rows / loops.run_share);
  const std::int64_t owners =
      std::min({most_owners / (loops.segments() * loops.item_groups()), rows * loops.run_share / task,
                loops.run_share * element_bytes(body) / row_bytes_an_owner});
  loops.row_share = divide_up(rows, has_owners ? std::max<std::int64_t>(1, owners) : 1);

  const Columns columns{.in_strips = true, .pack_scratch = loops.lanes * (8 * std::ssize(body.carried) + 8)};
  Tiling tiling{.loops = loops,
                .skeleton = columns,
                .scratch_bytes = (loops.run_share / loops.lanes + 1) * columns.pack_scratch};
  if (loops.row_groups() > 1) tiling.skeleton = OwnedRows{columns};
  return Offer(plan_kernel(std::move(tiling), body, nest, planning));
}

Proposal propose_scatter_rows(const ScatterStage& stage, Planning& planning) {
  return Offer(plan_kernel(along_rows(stage.body, stage.nest, planning), stage.body, stage.nest, planning));
}

}  // namespace hipkiln::plan::cpu
