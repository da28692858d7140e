// Plans templates/gpu/stencil.hip.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "generator/ir/narrowing.hpp"
#include "generator/plan/expand.hpp"
#include "generator/plan/gpu/costs.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/stencil_pieces.hpp"
#include "generator/plan/gpu/stencil_tile.hpp"
#include "generator/plan/gpu/strategies.hpp"
#include "generator/plan/unroll.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int stencil_threads = 128;
constexpr int short_row_bytes = 32 * vector_bytes;
constexpr int most_staged_bytes = 256;  // A thread's, which leaves room for several blocks on a unit.
// With more, instructions set the speed, and staging adds to them.
constexpr int most_nodes_a_staged_byte = 4;
constexpr int most_window_nodes = 2048;  // With its terms written out.
constexpr int most_steps_apart = 8;      // For two loads to count as neighbours.
// Of launch arguments: an offset for each piece, and strides. The rest is for the program's own.
constexpr int most_geometry_bytes = 1792;

// The densest axis of a large operand of which neighbouring threads would each use a scrap of another sector.
std::optional<std::ptrdiff_t> crossing_axis(const Nest& nest) {
  const auto along = nest.reduced.begin() + static_cast<std::ptrdiff_t>(first_long_axis(nest));
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.is_large(k) || std::abs(along->strides[k]) * nest.operands[k].bytes() < sector_bytes) continue;
    const auto spread = [&](const Axis& axis) {
      return std::pair(axis.strides[k] == 0, std::abs(axis.strides[k]));
    };
    const auto densest = std::ranges::min_element(along, nest.reduced.end(), {}, spread);
    if (densest != along) return densest - nest.reduced.begin();
  }
  return std::nullopt;
}

// Windows read more than they write, so where the two sides differ, threads follow the input.
Nest stencil_nest(const Body& map) {
  Nest nest = make_nest(map);
  if (const std::optional<std::ptrdiff_t> crossing = crossing_axis(nest)) {
    const auto moved = nest.reduced.begin() + *crossing;
    std::rotate(nest.reduced.begin(), moved, moved + 1);
  }
  return nest;
}

// The bytes of shared memory for each thread's runs of stores.
int room_for_runs(const Body& body, int threads, const Planning& planning) {
  const Step& step = body.first_sweep();
  std::int64_t written_bytes = 0;
  for (const Write& write : step.writes) written_bytes += body.operands[write.operand].bytes();
  if (!planning.is_on(key::stream, std::ssize(step.nodes) <= most_nodes_a_staged_byte * written_bytes))
    return 0;
  return std::min(most_staged_bytes, planning.target.shared_bytes / threads);
}

// `forms` differ only in their arithmetic, and the one that shares the most is taken.
Proposal offer_stencil(std::span<const Body> forms, Planning& planning) {
  const Body& map = forms.front();
  if (map.has_conditional_write()) return Decline{"a store is conditional"};
  if (map.gathered_bytes > 0) return Decline{"an index is computed"};
  const Nest nest = stencil_nest(map);
  const std::optional<Dims> tile = choose_stencil_tile(map, nest, planning);
  if (!tile) return Decline{"a point takes too much to write out"};
  std::vector<Stage> unrolled;
  for (const Body& form : forms) unrolled.push_back(unroll(form, stencil_nest(form), *tile));
  const auto size = [](const Stage& stage) { return stage.program.nodes.size(); };
  const Body body = make_body(planning.keep(std::move(*std::ranges::min_element(unrolled, {}, size))));
  StencilPieces pieces(body);
  const Axes& tiles = pieces.nest().reduced;
  const std::size_t operands = pieces.nest().operands.size();

  KernelConfig config{.skeleton = {"Stencil", "gpu/stencil.hip"},
                      .pieces = {.width = static_cast<int>((*tile)[first_long_axis(nest)])}};
  config.threads = static_cast<int>(planning.tuned(key::block, stencil_threads));
  config.blocks = divide_up(points_in(tiles), config.threads);
  config.shared_bytes =
      std::int64_t{config.threads} * pieces.stage_runs(room_for_runs(body, config.threads, planning));
  config.geometry.add("tiles", points_in(tiles));
  config.geometry.add_axes("axes", tiles, operands);
  config.set("flushes", config.shared_bytes > 0);
  config.set("rank", tiles.size());
  config.details.emplace_back("tile", fmt::format("{}", fmt::join(tile->rbegin(), tile->rend(), " x ")));
  pieces.add_to(config);
  const int index_bits = pieces.nest().needs_wide_indices() ? 64 : 32;
  if (config.geometry.bytes(index_bits) + sizeof(void*) * operands > most_geometry_bytes)
    return Decline{"a tile has too many pieces"};
  KernelPlan plan = plan_kernel(std::move(config), body, pieces.nest(), planning);
  plan.kernel.kept_extents = extents_of(nest.reduced);
  return Offer(std::move(plan));
}

// Whether two large operands fill each other's gaps, or reach the same elements from nearby points.
bool has_neighbours(const Nest& nest) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    for (int j = 0; j < k && nest.is_large(k); ++j) {
      if (!move_together(nest.operands[j], nest.operands[k])) continue;
      const std::int64_t distance = std::abs(nest.operands[j].offset - nest.operands[k].offset);
      const std::int64_t step = std::abs(nest.reduced[first_long_axis(nest)].strides[k]);
      const auto leads_there = [&](const Axis& axis) {
        const std::int64_t stride = std::abs(axis.strides[k]);
        return stride != 0 && distance % stride == 0 &&
               distance / stride <= std::min<std::int64_t>(most_steps_apart, axis.extent / 2);
      };
      if (distance < step && step * nest.operands[k].bytes() <= sector_bytes) return true;
      if (distance > 0 && std::ranges::any_of(nest.reduced, leads_there)) return true;
    }
  }
  return false;
}

// Whether a plain map would find bounds inside its pieces, row after row.
bool has_ragged_bounds(const MapStage& map) {
  const Nest& nest = map.nest;
  const Pieces& pieces = map.walk.pieces;
  const bool is_narrow = pieces.peeled || pieces.width < full_width(nest, nest.reduced.front());
  for (int k = 0; k < std::ssize(nest.operands) && nest.reduced.size() > 1; ++k) {
    if (nest.is_large(k) && pieces.routes[k].is_bounded && (is_narrow || pieces.routes[k].straddles))
      return true;
  }
  return false;
}

// Whether a few planes are packed on one side, in rows that are too short for a wave to take one.
bool has_short_planes(const Nest& nest) {
  const Axis& along = nest.reduced[first_long_axis(nest)];
  bool is_packed = false;
  bool has_planes = false;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const std::int64_t row_bytes = along.extent * nest.operands[k].bytes();
    is_packed |= packed_axis(nest, k).has_value();
    has_planes |= nest.is_large(k) && along.strides[k] == 1 && row_bytes % 4 == 0 &&
                  row_bytes >= vector_bytes && row_bytes < short_row_bytes;
  }
  return is_packed && has_planes;
}

}  // namespace

// Whether the terms of neighbouring results overlap in a large input, or lie in short rows between each
// other.
bool has_windows(const Nest& nest) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.is_large(k) || nest.operands[k].written) continue;
    const auto stride = [&](const Axis& axis) { return std::abs(axis.strides[k]); };
    const auto reaches = [&](const Axis& a, const Axis& b) { return stride(b) < stride(a) * a.extent; };
    const auto overlaps_kept = [&](const Axis& terms) {
      return std::ranges::any_of(
          nest.kept, [&](const Axis& kept) { return reaches(terms, kept) && reaches(kept, terms); });
    };
    const std::int64_t step = stride(nest.kept.front());
    const bool has_short_rows = nest.reduced.size() > 1 && stride(nest.reduced.front()) == 1 &&
                                step == nest.reduced.front().extent &&
                                step * nest.operands[k].bytes() <= sector_bytes;
    if (has_short_rows || std::ranges::any_of(nest.reduced, overlaps_kept)) return true;
  }
  return false;
}

Proposal propose_windows(const ReducingStage& stage, Planning& planning) {
  const std::int64_t terms = points_in(stage.nest.reduced);
  if (!has_windows(stage.nest)) return Decline{"its terms are no sliding windows"};
  if (terms > most_window_terms || terms * swept_nodes(stage.body) > most_window_nodes)
    return Decline{"its windows are too large to write out"};
  if (!can_expand(*stage.body.stage)) return Decline{"a variance needs its accumulator"};
  if (const auto decline = planning.veto(key::stencil)) return *decline;
  const auto written_out = [&](Subtotals subtotals) {
    Stage map = expand(*stage.body.stage, stage.nest.has_fixed_order ? Subtotals::none : subtotals);
    map.program = ir::narrow_integers(map.program);
    return map;
  };
  const Stage by_columns = written_out(Subtotals::columns);
  const Stage by_rows = written_out(Subtotals::rows);
  return offer_stencil(std::array{make_body(by_columns), make_body(by_rows)}, planning);
}

Proposal propose_stencil(const MapStage& map, Planning& planning) {
  const bool gains = has_neighbours(map.nest) || has_ragged_bounds(map) || has_short_planes(map.nest);
  if (const auto decline =
          planning.veto(key::stencil, {{!gains, "neighbouring points share no elements or vectors"}}))
    return *decline;
  if (crossing_axis(map.nest)) return Decline{"its operands run along different axes"};
  return offer_stencil({&map.body, 1}, planning);
}

}  // namespace hipkiln::plan::gpu
