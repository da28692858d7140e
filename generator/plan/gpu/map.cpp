// Plans templates/gpu/map.hip.
#include <algorithm>
#include <cstdlib>

#include "generator/plan/gpu/order.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int thread_bytes = 32;
constexpr int map_threads = 128;  // Up to 2% faster than 256.
constexpr int wanted_run_bytes = 1024;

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
  if (std::none_of(rest.begin() + 2, rest.end(), follows(input, rest.front().extent))) return rest;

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
std::optional<std::pair<Axis, Pieces>> as_one_run(const Nest& nest) {
  const Axes& axes = nest.reduced;
  Axis run{.extent = points_in(axes)};
  std::vector<int> scattered;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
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
  return std::pair(run, pieces);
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

}  // namespace

Draft draft_map(const Nest& nest, const Planning& planning) {
  Axes axes = with_long_runs_on_both_sides(nest, planning.knob("run", wanted_run_bytes, 0, 64 * kib));
  const int full = full_width(nest, axes.front());
  Draft draft{.strategy = "map",
              .skeleton = "Map",
              .pieces = choose_pieces(nest, axes,
                                      static_cast<int>(planning.power_knob("vector", full, 1, full)), true)};
  Axes scattered;
  if (draft.pieces.width * nest.operands[nest.primary].bytes() < 4 && axes.size() > 1) {
    if (auto flat = as_one_run(nest)) {
      scattered = nest.reduced;
      axes = {flat->first};
      draft.pieces = std::move(flat->second);
    }
  }
  const Pieces& pieces = draft.pieces;
  draft.strategy = !scattered.empty() ? "scattered_map" : pieces.peeled ? "peeled_map" : "map";

  const int most_unroll = scattered.empty() ? 8 : 2;
  const int wanted_bytes = is_plain_stream(nest, pieces) ? vector_bytes : thread_bytes;
  const int usual_unroll = std::clamp(wanted_bytes / (pieces.width * bytes_in_flight(nest)), 1, most_unroll);
  const std::int64_t unroll = planning.power_knob("unroll", usual_unroll, 1, 16);
  const std::int64_t slots = slots_in(axes, pieces.width);
  const std::int64_t enough_for_all_units =
      power_of_two_below(slots / unroll / planning.target.typical_units);
  draft.threads = static_cast<int>(planning.power_knob(
      "block", std::clamp<std::int64_t>(enough_for_all_units, fewest_threads, map_threads), fewest_threads,
      most_threads));
  draft.blocks = divide_up(slots, unroll * draft.threads);

  add_runs(draft.geometry, axes, pieces);
  draft.geometry.add(divide_up(edges_in(axes, pieces), draft.blocks));
  draft.geometry.add_axes(scattered, nest.operands.size());
  draft.set("unroll", unroll);
  draft.set("outer_rank", axes.size() - 1);
  draft.set("scattered_rank", scattered.size());
  draft.set("fit", pieces.fit());
  draft.set("anchor", nest.primary);
  draft.tell("pieces a thread", unroll);
  return draft;
}

}  // namespace hipkiln::plan::gpu
