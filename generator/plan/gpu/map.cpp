// Plans templates/gpu/map.hip.
#include <algorithm>
#include <cstdlib>

#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/order.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int thread_bytes = 32;
constexpr int map_threads = 128;  // Up to 2% faster than 256.
constexpr int busy_unroll = 4;
constexpr int most_busy_nodes = 32;  // Longer code gains less than it costs to compile.
constexpr int wanted_run_bytes = 1024;
// Where both sides share only a sector, one block should read all those of an input's line.
constexpr int short_run_bytes = 256;
constexpr int short_row_bytes = 4 * line_bytes;
constexpr std::int64_t cached_bytes = mib;  // A line that is read again within so many is still in the cache.

// Where an input shares only a short innermost axis with the output, the output's order would read it in
// scattered scraps. This walks a stretch of the output, then the input's next axes, then the rest.
Axes with_long_runs_on_both_sides(const Nest& nest, std::int64_t run_bytes) {
  Axes rest = nest.reduced;
  int input = -1;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (input < 0 && nest.is_large(k) && !nest.operands[k].written && std::abs(rest.front().strides[k]) == 1)
      input = k;
  }
  if (input < 0 || rest.size() < 3 || rest.front().extent * nest.operands[input].bytes() >= run_bytes)
    return rest;
  const auto follows = [&](int k, std::int64_t run) {
    return [=](const Axis& axis) { return std::abs(axis.strides[k]) == run; };
  };
  const auto onward = std::find_if(rest.begin() + 2, rest.end(), follows(input, rest.front().extent));
  if (onward == rest.end()) return rest;
  // Turning would leave sectors partly written, and the cache keeps the input's until their rest is wanted.
  const int bytes = nest.operands[nest.primary].bytes();
  if (points_in({rest.begin(), onward}) * bytes <= cached_bytes &&
      rest.front().extent * bytes % vector_bytes != 0)
    return rest;

  Axes order{rest.front()};
  rest.erase(rest.begin());
  for (const int k : {nest.primary, input}) {
    const std::int64_t wanted = run_bytes / nest.operands[k].bytes();
    for (std::int64_t run = order.front().extent; run < wanted; run *= order.back().extent) {
      const auto next = std::ranges::find_if(rest, follows(k, run));
      if (next == rest.end()) break;
      order.push_back(split_off(*next, least_divisor_from(next->extent, divide_up(wanted, run))));
      if (next->extent == 1) rest.erase(next);
    }
  }
  return joined(order, rest);
}

// Rows too short for pieces: the dense operands as one run, and the others by their flat index.
std::optional<MapWalk> as_one_run(const Nest& nest) {
  const Axes& axes = nest.reduced;
  Axis run{.extent = points_in(axes)};
  std::vector<int> scattered;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (nest.operands[k].is_sign) return std::nullopt;
    const bool is_uniform = is_dense(axes, k, 0);
    run.strides.push_back(is_uniform ? 0 : 1);
    if (is_uniform || is_dense(axes, k)) continue;
    if (nest.operands[k].written || nest.operands[k].is_position) return std::nullopt;
    scattered.push_back(k);
  }
  // Each element of a scattered operand takes a register and an address of its own.
  const int widest = std::min(full_width(nest, run), 8);
  Axis dense_part = run;
  for (const int k : scattered) dense_part.strides[k] = 0;
  Pieces pieces = choose_pieces(nest, {&dense_part, 1}, widest, true);
  for (const int k : scattered) pieces.routes[k] = {Access::special};
  if (pieces.width == 1) return std::nullopt;
  return MapWalk{.axes = {run}, .pieces = std::move(pieces), .scattered = axes};
}

// Aligned pieces of one size keep the memory busy with less in flight, and it then serves them in better
// order.
bool is_plain_stream(const Nest& nest, const Pieces& pieces) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const bool is_alike = nest.operands[k].bytes() == nest.operands[nest.primary].bytes();
    if (nest.is_large(k) && (pieces.routes[k].access != Access::aligned || !is_alike)) return false;
  }
  return !pieces.peeled && nest.large_input_bytes() > 0;
}

Offer offer_map(const MapStage& map, const Planning& planning) {
  const Nest& nest = map.nest;
  const auto& [axes, pieces, scattered] = map.walk;
  KernelConfig config{.skeleton = {"Map", "gpu/map.hip", true}, .pieces = pieces};
  const int most_unroll = scattered.empty() ? 8 : 2;
  const int wanted_bytes = is_plain_stream(nest, pieces) ? vector_bytes : thread_bytes;
  const int usual_unroll = std::clamp(wanted_bytes / (pieces.width * bytes_in_flight(nest)), 1, most_unroll);
  // Long arithmetic starts by loading its constants, which several pieces then share.
  const bool is_busy = is_bound_by_arithmetic(map.body, nest) && nest.bytes_moved() > small_stage_bytes &&
                       pieces.width >= 8 && nest.gathered_bytes == 0 &&
                       std::ssize(map.body.first_sweep().nodes) <= most_busy_nodes;
  const std::int64_t unroll =
      planning.tuned(key::unroll, is_busy ? std::min(busy_unroll, most_unroll) : usual_unroll);
  const std::int64_t slots = slots_in(axes, pieces.width);
  const std::int64_t enough_for_all_units =
      power_of_two_below(slots / unroll / planning.target.typical_units);
  config.threads = static_cast<int>(planning.tuned(
      key::block,
      std::clamp<std::int64_t>(enough_for_all_units, fewest_threads, is_busy ? fewest_threads : map_threads),
      fewest_threads, most_threads));
  config.blocks = divide_up(slots, unroll * config.threads);

  config.geometry.add_struct("runs", runs_geometry(axes, pieces));
  config.geometry.add("edges_per_block", divide_up(edges_in(axes, pieces), config.blocks));
  config.geometry.add_axes("scattered", scattered, nest.operands.size());
  config.set("unroll", unroll);
  config.set("outer_rank", axes.size() - 1);
  config.set("scattered_rank", scattered.size());
  config.set("fit", pieces.fit());
  config.set("anchor", nest.primary);
  config.add_detail("pieces a thread", unroll);
  return Offer(plan_kernel(std::move(config), map.body, nest, planning));
}

}  // namespace

bool repeats_one_short_row(const Nest& nest) {
  const Axes& axes = nest.reduced;
  const int bytes = nest.operands[nest.primary].bytes();
  if (axes.size() != 2 || bytes == 1 || axes[0].extent * bytes >= short_row_bytes || nest.gathered_bytes > 0)
    return false;
  int rows = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (is_dense(axes, k) || is_dense(axes, k, 0)) continue;
    if (axes[1].strides[k] != 0 || nest.operands[k].is_position || nest.operands[k].bytes() > bytes)
      return false;
    ++rows;
  }
  return rows == 1;
}

MapWalk walk_of(const Nest& nest, const Planning& planning) {
  const bool is_one_sector =
      nest.reduced.front().extent * nest.operands[nest.primary].bytes() == sector_bytes;
  Axes axes = with_long_runs_on_both_sides(
      nest, planning.tuned(key::run, is_one_sector ? short_run_bytes : wanted_run_bytes));
  const int full = full_width(nest, axes.front());
  Pieces pieces =
      choose_pieces(nest, axes, static_cast<int>(planning.tuned(key::vector, full, 1, full)), true);
  const bool is_narrow = pieces.width * nest.operands[nest.primary].bytes() < 4 ||
                         ((pieces.width < full || pieces.peeled) && repeats_one_short_row(nest));
  if (is_narrow && axes.size() > 1) {
    if (std::optional<MapWalk> flat = as_one_run(nest)) return std::move(*flat);
  }
  return {.axes = std::move(axes), .pieces = std::move(pieces)};
}

Proposal propose_scattered_map(const MapStage& map, Planning& planning) {
  if (map.walk.scattered.empty()) return Decline{"one flat run would not give it wider vectors than rows do"};
  return offer_map(map, planning);
}

Proposal propose_peeled_map(const MapStage& map, Planning& planning) {
  if (!map.walk.pieces.peeled) {
    return Decline{map.walk.pieces.width > 1 ? "its vectors are aligned as they are"
                                             : "peeling would give it no vectors"};
  }
  return offer_map(map, planning);
}

Proposal propose_map(const MapStage& map, Planning& planning) { return offer_map(map, planning); }

}  // namespace hipkiln::plan::gpu
