// Plans templates/cpu/sorts.hip.
#include <algorithm>

#include "generator/plan/cpu/kernel.hpp"
#include "generator/plan/cpu/strategies.hpp"

namespace hipkiln::plan::cpu {
namespace {

// Sorting a key takes about as long as moving this many.
constexpr int sort_cost = 8;
// Ranks are selected if there is at most one for this many keys.
constexpr int keys_a_selected_rank = 16;
// With fewer rows than this, long ones are split.
constexpr std::int64_t fewest_whole_rows = 16;
constexpr std::int64_t fewest_chunks = 4;
// The table of buckets' ends has an entry for each chunk and bucket.
constexpr std::int64_t most_chunks = 256;
constexpr std::int64_t most_scratch_bytes = 8 * mib;
// Sharing out a selection pays only for chunks that are this many times a task of a map.
constexpr int tasks_a_selected_chunk = 2;
// As in templates/cpu/sorts.hip.
constexpr std::int64_t samples_a_bucket = 16;
constexpr std::int64_t most_short_places = std::int64_t{1} << 16;
constexpr std::int64_t most_paired_places = std::int64_t{1} << 30;
// For the last pack of some entries, which is read or written whole.
constexpr int slack_bytes = 4 * line_bytes;

int key_bytes(const Body& body) { return body.operands[body.sort.keys].bytes(); }

Sort::Entry entry_for(const Body& body, std::int64_t length) {
  if (body.sort.places < 0) return Sort::Entry::key;
  if (!body.program().is_general() && key_bytes(body) <= 2 && length <= most_short_places)
    return Sort::Entry::short_pair;
  return key_bytes(body) <= 4 && length <= most_paired_places ? Sort::Entry::pair : Sort::Entry::wide_pair;
}

int entry_bytes(Sort::Entry entry, const Body& body) {
  if (entry == Sort::Entry::key) return std::max(4, key_bytes(body));
  return entry == Sort::Entry::short_pair ? 4 : entry == Sort::Entry::pair ? 8 : 16;
}

// Returns where they start.
std::int64_t take_room(Sort& sort, std::int64_t bytes) {
  return std::exchange(sort.row_bytes, sort.row_bytes + round_up(bytes, line_bytes) + slack_bytes);
}

// The sort's own operand is dense along these.
void lay_along(Axes& axes, int operand) {
  std::int64_t stride = 1;
  for (Axis& axis : axes) {
    if (operand >= 0) axis.strides[operand] = stride;
    stride *= axis.extent;
  }
}

// For a task with whole rows.
Tiling tiling_of(const Body& body, const Nest& nest, const Planning& planning) {
  Loops loops{.run = {}, .rows = nest.reduced, .items = real_axes(nest.kept), .columns = nest.ranked};
  if (loops.columns.empty()) loops.columns.push_back({.strides = Dims(nest.operands.size())});
  lay_along(loops.rows, body.sort.keys);
  lay_along(loops.columns, body.sort.values);
  lay_along(loops.columns, body.sort.places);
  // No operand moves along both.
  loops.run = loops.rows.front();
  for (std::size_t k = 0; k < nest.operands.size(); ++k)
    loops.run.strides[k] += loops.columns.front().strides[k];

  const std::int64_t length = points_in(loops.rows);
  // A whole line, so that the source depends on fewer sizes. Lanes that are left over go one by one.
  constexpr int usual_lanes = line_bytes / 4;
  const auto lanes_for = [&](std::int64_t extent) {
    return nest.is_general
               ? usual_lanes
               : static_cast<int>(std::min<std::int64_t>(power_of_two_below(extent), usual_lanes));
  };
  loops.lanes = std::max(2, lanes_for(loops.run.extent));
  Sort sort{.entry = entry_for(body, length),
            .selects = points_in(loops.columns) <= length / keys_a_selected_rank,
            .rank_lanes = std::min(loops.lanes, lanes_for(loops.columns.front().extent)),
            .chunk = length};
  loops.run.extent = loops.run_share = round_up(length, loops.lanes);
  loops.row_share = length;
  loops.item_share = even_share(points_in(loops.items),
                                task_points(body, nest, planning) / (sort.selects ? 1 : sort_cost) / length);
  take_room(sort, length * key_bytes(body));
  return {.loops = std::move(loops), .skeleton = sort};
}

}  // namespace

Proposal propose_split_sort(const SortStage& stage, Planning& planning) {
  const Body& body = stage.body;
  Nest nest = stage.nest;
  Tiling tiling = tiling_of(body, nest, planning);
  Loops& loops = tiling.loops;
  Sort& sort = std::get<Sort>(tiling.skeleton);
  const std::int64_t length = points_in(nest.reduced);
  const std::int64_t ranks = points_in(nest.ranked);
  const std::int64_t bytes = entry_bytes(sort.entry, body);
  const std::int64_t task = task_points(body, nest, planning);
  const bool fits_scratch = length * (key_bytes(body) + bytes) <= most_scratch_bytes;
  if (fits_scratch && points_in(nest.kept) >= fewest_whole_rows)
    return Decline{"it has rows enough to share out"};

  // Each chunk selects all the ranks, so it must be much longer than they are.
  const std::int64_t selected_chunk =
      std::max(tasks_a_selected_chunk * task, 8 * ranks * keys_a_selected_rank);
  if (fits_scratch && length < fewest_chunks * (sort.selects ? selected_chunk : task / 2))
    return Decline{"its rows are too short to split"};
  sort.selects = sort.selects && selected_chunk * bytes <= most_scratch_bytes;
  sort.chunk = even_share(
      length, sort.selects ? selected_chunk : std::max(task / 2, divide_up(length, most_chunks)), line_bytes);
  sort.chunks = divide_up(length, sort.chunk);
  sort.buckets = sort.selects ? 1 : sort.chunks;
  const std::int64_t entries =
      sort.selects ? sort.chunks * ranks : std::max(length, sort.buckets * samples_a_bucket);
  sort.entries_at = take_room(sort, entries * bytes);
  sort.gathered_at = take_room(sort, entries * bytes);
  sort.splitters_at = take_room(sort, sort.buckets * bytes);
  sort.ends_at = take_room(sort, sort.chunks * (sort.buckets + 1) * 8);
  add_workspace(points_in(nest.kept) * sort.row_bytes, loops, nest, planning);

  loops.item_share = 1;
  const auto kernel = [&](Sort::Phase phase, std::int64_t tasks) {
    sort.phase = phase;
    loops.run_share = sort.chunk;
    loops.run.extent = tasks * sort.chunk;
    tiling.scratch_bytes =
        sort.selects && phase == Sort::Phase::chunks ? sort.chunk * bytes + slack_bytes : 0;
    return plan_kernel(tiling, body, nest, planning);
  };
  Offer offer(kernel(Sort::Phase::chunks, sort.chunks));
  if (!sort.selects) offer.kernels.insert(offer.kernels.begin(), kernel(Sort::Phase::sample, 1));
  offer.kernels.push_back(kernel(Sort::Phase::buckets, sort.buckets));
  return offer;
}

Proposal propose_sort_rows(const SortStage& stage, Planning& planning) {
  Tiling tiling = tiling_of(stage.body, stage.nest, planning);
  Sort& sort = std::get<Sort>(tiling.skeleton);
  sort.entries_at = take_room(sort, sort.chunk * entry_bytes(sort.entry, stage.body));
  tiling.scratch_bytes = sort.row_bytes;
  return Offer(plan_kernel(std::move(tiling), stage.body, stage.nest, planning));
}

}  // namespace hipkiln::plan::cpu
