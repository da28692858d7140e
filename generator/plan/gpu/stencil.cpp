// Plans templates/gpu/stencil.hip.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "generator/ir/narrowing.hpp"
#include "generator/plan/expand.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/stencil_tile.hpp"
#include "generator/plan/gpu/strategies.hpp"
#include "generator/plan/unroll.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int stencil_threads = 128;
constexpr int short_row_bytes = 32 * vector_bytes;
constexpr int most_terms = 81;
constexpr int most_window_nodes = 2048;  // With its terms written out.
constexpr int most_steps_apart = 8;      // For two loads to count as neighbours.
// Of launch arguments: an offset for each piece, and strides. The rest is for the program's own.
constexpr int most_geometry_bytes = 1792;

// The operands of an unrolled body are single elements. Those that move together are one operand of the kernel,
// and those of them that fill an aligned vector are one piece.
class Packing {
 public:
  explicit Packing(const Body& body) : elements_(body.operands), places_(elements_.size()) {
    std::vector<std::vector<int>> members;
    for (int e = 0; e < std::ssize(elements_); ++e) {
      const auto is_alike = [&](const Operand& operand) { return move_together(operand, elements_[e]); };
      const std::size_t k = std::ranges::find_if(nest.operands, is_alike) - nest.operands.begin();
      if (k == members.size()) {
        members.emplace_back();
        nest.operands.push_back(elements_[e]);
      }
      members[k].push_back(e);
    }
    for (const std::int64_t extent : body.program().extents) {
      Axis axis{.extent = extent};
      for (const Operand& operand : nest.operands) axis.strides.push_back(operand.strides[nest.reduced.size()]);
      nest.reduced.push_back(std::move(axis));
    }
    nest.kept = {{.strides = Dims(members.size())}};
    if (nest.reduced.empty()) nest.reduced = nest.kept;
    for (int k = 0; k < std::ssize(members); ++k) add_pieces(k, members[k]);
    const auto weight = [](const Operand& operand) { return std::pair(operand.written, operand.footprint); };
    nest.primary = static_cast<int>(std::ranges::max_element(nest.operands, {}, weight) - nest.operands.begin());
  }

  void add_tables(KernelConfig& config) const {
    Table pieces{"TilePiece", "piece"};
    Table bounds{"Bound", "bound"};
    for (const Piece& piece : pieces_) {
      const std::vector<Bound>& own = elements_[piece.first].bounds;
      pieces.rows.push_back({piece.operand, piece.width, std::ssize(bounds.rows), std::ssize(own)});
      for (const Bound& bound : own) bounds.rows.push_back({places_[bound.operand].front(), bound.is_negative ? 1 : 0});
    }
    config.set("pieces", pieces_.size());
    config.tables = {std::move(pieces), std::move(bounds), {"TileElement", "element", places_}};
  }

  Nest nest;
  std::vector<Route> routes;
  Dims offsets;  // Of each piece, from its operand's.

 private:
  struct Piece {
    int operand = 0;
    int first = 0;  // Element.
    int width = 1;
  };

  // `rest` is in the order of memory.
  [[nodiscard]] bool starts_a_vector(std::span<const int> rest, int width) const {
    const Operand& first = elements_[rest.front()];
    const auto is_aligned = [&](std::int64_t elements) { return elements % width == 0; };
    if (first.is_position || std::ssize(rest) < width || first.alignment < width * first.bytes() ||
        !is_aligned(first.offset) || !std::ranges::all_of(first.strides, is_aligned))
      return false;
    return std::ranges::all_of(rest.first(width), [&, offset = first.offset](int e) mutable {
      return elements_[e].offset == offset++ && elements_[e].bounds == first.bounds;
    });
  }

  void add_pieces(int k, std::vector<int> members) {
    std::ranges::sort(members, {}, [&](int e) { return std::tie(elements_[e].bounds, elements_[e].offset, e); });
    Operand& operand = nest.operands[k];
    operand.bounds.clear();
    operand.footprint = 0;
    for (const int e : members) {
      operand.offset = std::min(operand.offset, elements_[e].offset);
      operand.footprint += elements_[e].footprint;
    }
    for (const int e : members) operand.reach = std::max(operand.reach, elements_[e].offset - operand.offset);
    operand.footprint = std::min(operand.footprint, (nest.span_of(k) + 1) * operand.bytes());

    Route& route = routes.emplace_back(Route{operand.is_position ? Access::position : Access::special});
    for (std::span<const int> rest = members; !rest.empty();) {
      int width = vector_bytes / operand.bytes();
      while (width > 1 && !starts_a_vector(rest, width)) width /= 2;
      for (int lane = 0; lane < width; ++lane) places_[rest[lane]] = {std::ssize(pieces_), lane};
      pieces_.push_back({k, rest.front(), width});
      offsets.push_back(elements_[rest.front()].offset - operand.offset);
      route.width = std::max(route.width, width);
      rest = rest.subspan(width);
    }
  }

  const std::vector<Operand>& elements_;
  std::vector<Piece> pieces_;
  std::vector<Dims> places_;  // Of each element: its piece, and its lane there.
};

// Whether neighbouring threads would each use a scrap of another sector of a large operand.
bool is_crossed(const Nest& nest) {
  const std::size_t along = first_long_axis(nest);
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const std::int64_t step = std::abs(nest.reduced[along].strides[k]);
    const auto is_denser = [&](const Axis& axis) { return axis.strides[k] != 0 && std::abs(axis.strides[k]) < step; };
    if (nest.is_large(k) && step * nest.operands[k].bytes() >= sector_bytes &&
        std::ranges::any_of(std::span(nest.reduced).subspan(along + 1), is_denser))
      return true;
  }
  return false;
}

// `forms` differ only in their arithmetic, and the one that shares the most is taken.
Proposal offer_stencil(std::span<const Body> forms, Planning& planning) {
  const Body& map = forms.front();
  const Nest nest = make_nest(map);
  if (const auto decline = first_of({{map.has_conditional_write(), "a store is conditional"},
                                     {map.gathered_bytes > 0, "an index is computed"},
                                     {is_crossed(nest), "its operands run along different axes"}}))
    return *decline;
  const std::optional<Dims> chosen = choose_stencil_tile(map, nest, planning);
  if (!chosen) return Decline{"a point takes too much to write out"};
  const Dims& tile = *chosen;
  std::vector<Stage> unrolled;
  for (const Body& form : forms) unrolled.push_back(unroll(form, make_nest(form), tile));
  const auto size = [](const Stage& stage) { return stage.program.nodes.size(); };
  const Body body = make_body(planning.keep(std::move(*std::ranges::min_element(unrolled, {}, size))));
  Packing packing(body);
  const Axes& tiles = packing.nest.reduced;

  KernelConfig config{.skeleton = {"Stencil", "gpu/stencil.hip"},
                      .pieces = {.width = static_cast<int>(tile[first_long_axis(nest)]), .routes = packing.routes}};
  config.threads = static_cast<int>(planning.tuned(key::block, stencil_threads));
  config.blocks = divide_up(points_in(tiles), config.threads);
  config.geometry.add("tiles", points_in(tiles));
  config.geometry.add_axes("axes", tiles, packing.routes.size());
  config.geometry.add_array("offset", packing.offsets);
  const int index_bits = packing.nest.needs_wide_indices() ? 64 : 32;
  if (config.geometry.bytes(index_bits) + 8 * std::ssize(packing.routes) > most_geometry_bytes)
    return Decline{"a tile has too many pieces"};
  config.set("rank", tiles.size());
  packing.add_tables(config);
  config.details.emplace_back("tile", fmt::format("{}", fmt::join(tile.rbegin(), tile.rend(), " x ")));
  config.add_detail("pieces a thread", std::ssize(packing.offsets));
  KernelPlan plan = plan_kernel(std::move(config), body, packing.nest, planning);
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
    if (nest.is_large(k) && pieces.routes[k].is_bounded && (is_narrow || pieces.routes[k].straddles)) return true;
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
    has_planes |= nest.is_large(k) && along.strides[k] == 1 && row_bytes % 4 == 0 && row_bytes >= vector_bytes &&
                  row_bytes < short_row_bytes;
  }
  return is_packed && has_planes;
}

// Whether the terms of neighbouring results overlap in a large input, or lie in short rows between each other.
bool has_windows(const Nest& nest) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.is_large(k) || nest.operands[k].written) continue;
    const auto stride = [&](const Axis& axis) { return std::abs(axis.strides[k]); };
    const auto reaches = [&](const Axis& a, const Axis& b) { return stride(b) < stride(a) * a.extent; };
    const auto overlaps_kept = [&](const Axis& terms) {
      return std::ranges::any_of(nest.kept, [&](const Axis& kept) { return reaches(terms, kept) && reaches(kept, terms); });
    };
    const std::int64_t step = stride(nest.kept.front());
    const bool has_short_rows = nest.reduced.size() > 1 && stride(nest.reduced.front()) == 1 &&
                                step == nest.reduced.front().extent && step * nest.operands[k].bytes() <= sector_bytes;
    if (has_short_rows || std::ranges::any_of(nest.reduced, overlaps_kept)) return true;
  }
  return false;
}

}  // namespace

Proposal propose_windows(const ReducingStage& stage, Planning& planning) {
  const std::int64_t terms = points_in(stage.nest.reduced);
  if (!has_windows(stage.nest)) return Decline{"its terms are no sliding windows"};
  std::int64_t nodes = 0;
  for (std::size_t sweep = 1; sweep < stage.body.steps.size(); sweep += 2) nodes += std::ssize(stage.body.steps[sweep].nodes);
  if (terms > most_terms || terms * nodes > most_window_nodes) return Decline{"its windows are too large to write out"};
  if (!can_expand(*stage.body.stage)) return Decline{"a variance needs its accumulator"};
  if (const auto decline = planning.veto(key::stencil)) return *decline;
  const auto written_out = [&](Subtotals subtotals) {
    Stage map = expand(*stage.body.stage, subtotals);
    map.program = ir::narrow_integers(map.program);
    return map;
  };
  const Stage by_columns = written_out(Subtotals::columns);
  const Stage by_rows = written_out(Subtotals::rows);
  return offer_stencil(std::array{make_body(by_columns), make_body(by_rows)}, planning);
}

Proposal propose_stencil(const MapStage& map, Planning& planning) {
  const bool gains = has_neighbours(map.nest) || has_ragged_bounds(map) || has_short_planes(map.nest);
  if (const auto decline = planning.veto(key::stencil, {{!gains, "neighbouring points share no elements or vectors"}}))
    return *decline;
  return offer_stencil({&map.body, 1}, planning);
}

}  // namespace hipkiln::plan::gpu
