// Plans templates/gpu/transpose.hip.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int most_staged_bytes = 16;
constexpr int most_tile_bytes = 32 * kib;
constexpr int most_passes = 16;  // The pieces that a thread holds while they are in flight.
// In tiles.
constexpr int short_band = 4;
constexpr int long_band = 512;  // The cache still has the input's lines that the next tiles across share.

constexpr int usual_side(int element_bytes) {
  return element_bytes == 1 ? 128 : element_bytes == 8 ? 32 : 64;
}

// The axis that input `k` should be read along, if the output's order would waste its sectors. Else 0.
std::size_t own_direction(const Nest& nest, int k) {
  const Axes& axes = nest.reduced;
  const auto stride = [&](std::size_t a) { return std::abs(axes[a].strides[k]); };
  if (!nest.is_large(k) || nest.operands[k].written || stride(0) == 0) return 0;
  std::size_t best = 0;
  for (std::size_t a = 1; a < axes.size(); ++a) {
    if (stride(a) != 0 && (best == 0 || stride(a) < stride(best))) best = a;
  }
  if (stride(best) * nest.operands[k].bytes() >= sector_bytes) return 0;
  // A run that both sides share, and that nearly fills a sector, wastes little as it is.
  const std::int64_t run_bytes = stride(0) == 1 ? axes[0].extent * nest.operands[k].bytes() : 0;
  if (run_bytes % 4 == 0 && 4 * run_bytes >= 3 * sector_bytes) return 0;
  // Two small axes that are innermost on both sides are a short run to either.
  const bool is_one_small_run =
      best == 1 && axes[0].extent * stride(0) * nest.operands[k].bytes() <= sector_bytes;
  return is_one_small_run || (best == 1 && stride(0) < stride(1)) ? 0 : best;
}

struct Groups {
  Axes across;
  Axes along;
  Axes batch;
};

// Moves the next axis of operand `k` into `group`, if tiles would otherwise be partly empty. Not if the group
// is skinny and `other` carries its memory on: then a narrow tile is one run of that operand.
bool extend(Axes& group, const Axes& other, Axes& batch, int k, int side) {
  if (batch.empty() || waste(points_in(group), side) <= 0.06) return false;
  const auto next = std::ranges::min_element(batch, {}, [&](const Axis& axis) {
    return std::pair(axis.strides[k] == 0, std::abs(axis.strides[k]));
  });
  const bool is_interleaved = std::abs(other.front().strides[k]) <= 2 * points_in(group);
  if (is_interleaved && 4 * points_in(group) <= side && points_in(other) >= side) return false;
  group.push_back(*next);
  batch.erase(next);
  return true;
}

Groups group_axes(const Nest& nest, int lead, std::size_t direction, int side) {
  Groups groups{.across = {nest.reduced[direction]}, .along = {nest.reduced[0]}};
  for (std::size_t a = 1; a < nest.reduced.size(); ++a) {
    if (a != direction) groups.batch.push_back(nest.reduced[a]);
  }
  const auto grow_across = [&] { return extend(groups.across, groups.along, groups.batch, lead, side); };
  const auto grow_along = [&] {
    return extend(groups.along, groups.across, groups.batch, nest.primary, side);
  };
  while (points_in(groups.across) < points_in(groups.along) ? grow_across() || grow_along()
                                                            : grow_along() || grow_across()) {
  }
  // Beside a skinny group, the other one has to fill the tile.
  const auto long_side = [&](const Axes& skinny) {
    return side * side / static_cast<int>(power_of_two_above(points_in(skinny)));
  };
  while (points_in(groups.along) < side &&
         extend(groups.across, groups.along, groups.batch, lead, long_side(groups.along))) {
  }
  while (points_in(groups.across) < side &&
         extend(groups.along, groups.across, groups.batch, nest.primary, long_side(groups.across))) {
  }
  return groups;
}

int widest_aligned_read(const Nest& nest, const std::vector<int>& staged, const Axes& axes, int widest) {
  const auto suits = [&](int width) {
    return axes.front().extent % width == 0 && std::ranges::all_of(staged, [&](int k) {
             return route_of(nest, axes, k, width).access == Access::aligned;
           });
  };
  while (widest > 1 && !suits(widest)) widest /= 2;
  return widest;
}

std::int64_t side_for(std::int64_t extent, std::int64_t usual) {
  const std::int64_t side = std::min(usual, power_of_two_above(extent));
  return side == usual && waste(extent, side) > waste(extent, side / 2) + 0.15 ? side / 2 : side;
}

struct Tile {
  std::int64_t across;
  std::int64_t along;
};

// Tiles that follow each other along the output write longer runs. Where the output goes on across instead,
// stepping across soon serves both sides.
std::int64_t band_for(const Groups& groups, int output) {
  const bool goes_on_across =
      groups.along.size() > 1 && std::abs(groups.across[0].strides[output]) < groups.along[1].strides[output];
  return goes_on_across ? short_band : long_band;
}

// Whether the output's rows start inside a sector, so that both ends of a tile's row write parts of one.
bool splits_sectors(const Groups& groups, const Nest& nest) {
  return groups.across[0].strides[nest.primary] * nest.operands[nest.primary].bytes() % sector_bytes != 0;
}

// Every thread must have at least one piece of the tile, and at most a row's worth, in each direction.
Tile choose_tile(const Groups& groups, int side, int staged_bytes, int read_width, int write_width,
                 int margin, bool is_long, const Planning& planning) {
  const std::int64_t across_points = points_in(groups.across);
  const std::int64_t along_points = points_in(groups.along);
  const std::int64_t most_across = std::int64_t{usual_threads} * read_width;
  const std::int64_t most_along = std::int64_t{usual_threads} * write_width;
  const std::int64_t least_area = std::max(most_across, most_along);
  const std::int64_t most_area =
      std::max(least_area, std::min(power_of_two_below(most_tile_bytes / staged_bytes),
                                    most_passes * std::min(most_across, most_along)));
  const std::int64_t area = std::clamp<std::int64_t>(std::int64_t{side} * side, least_area, most_area);

  Tile tile{side_for(across_points, side), side_for(along_points, side)};
  // The margin is read twice.
  if (margin > 0) tile.along = std::min(2 * std::int64_t{side}, most_along);
  if (margin == 0 && is_long && tile.along == side && along_points > side && tile.along < most_along) {
    tile.along *= 2;
    tile.across = std::min<std::int64_t>(tile.across, side / 2);
  }
  while (tile.across * tile.along < area) {
    const bool widens = tile.along == most_along || (tile.across < most_across &&
                                                     across_points / tile.across > along_points / tile.along);
    (widens ? tile.across : tile.along) *= 2;
  }
  tile.across = planning.tuned(key::tile_across, std::max<std::int64_t>(tile.across, read_width), read_width,
                               most_across);
  tile.along = planning.tuned(key::tile_along, std::max<std::int64_t>(tile.along, write_width),
                              std::max(write_width, 2 * margin), most_along);
  while (tile.across * tile.along > most_area) {
    const bool narrows =
        tile.across / read_width > tile.along / write_width || (margin > 0 && tile.across > read_width);
    (narrows ? tile.across : tile.along) /= 2;
  }
  while (tile.across * tile.along < least_area) (tile.along < most_along ? tile.along : tile.across) *= 2;
  return tile;
}

// Where output rows start anywhere, tiles can overlap by this many elements and write aligned pieces all the
// same. 0 where rows are too short for that, or a piece can't run on into the next.
int margin_for(const Nest& nest, const Axes& along, const std::vector<int>& staged, int width, int side,
               const Planning& planning) {
  for (int k = 0; k < std::ssize(nest.operands) && along.size() > 1; ++k) {
    if (std::ranges::count(staged, k) == 0 && !is_dense(along, k) && !is_dense(along, k, 0)) return 0;
  }
  if (points_in(along) < 3 * std::int64_t{side}) return 0;
  return width *
         static_cast<int>(planning.tuned(key::margin, points_in(along) >= 16 * std::int64_t{side} ? 2 : 1));
}

}  // namespace

Proposal propose_transpose(const MapStage& map, Planning& planning) {
  const Nest& nest = map.nest;
  std::vector<int> staged;
  std::size_t direction = 0;
  int staged_bytes = 0;
  int largest = 1;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const std::size_t own = own_direction(nest, k);
    const int bytes = nest.operands[k].bytes();
    if (own == 0 || (direction != 0 && own != direction) || staged_bytes + bytes > most_staged_bytes)
      continue;
    direction = own;
    staged.push_back(k);
    staged_bytes += bytes;
    largest = std::max(largest, bytes);
  }
  if (staged.empty()) return Decline{"no large input runs along another axis than the output"};
  if (const auto decline = planning.veto(key::transpose)) return *decline;

  const int side = usual_side(largest);
  const Groups groups = group_axes(nest, staged.front(), direction, side);
  const Axes read_order = joined(joined(groups.across, groups.along), groups.batch);
  const auto limit = static_cast<int>(planning.tuned(key::vector, vector_bytes, 1, vector_bytes));
  const int widest = std::min(vector_bytes / largest, limit);
  const int write_width = std::min({full_width(nest, nest.reduced.front()), vector_bytes / largest, limit});
  KernelConfig config{.skeleton = {"Transpose", "gpu/transpose.hip"},
                      .pieces = choose_pieces(nest, nest.reduced, write_width, false)};

  const bool has_narrow_stores =
      config.pieces.width < write_width && (config.pieces.width * largest <= 4 || largest == 2);
  const int margin = write_width > 1 && planning.is_on(key::shift, has_narrow_stores)
                         ? margin_for(nest, groups.along, staged, write_width, side, planning)
                         : 0;
  if (margin > 0) config.pieces = pieces_of(nest, nest.reduced, write_width, true);

  int read_width = widest_aligned_read(nest, staged, read_order, widest);
  const bool is_long = largest > 1 && splits_sectors(groups, nest);
  Tile tile =
      choose_tile(groups, side, staged_bytes, read_width, config.pieces.width, margin, is_long, planning);
  bool moves_back = false;
  if (read_width * largest < 4 && groups.across.size() == 1 &&
      std::ranges::all_of(
          staged,
          [&](int k) {
            return std::abs(groups.across[0].strides[k]) == 1 && widest * nest.operands[k].bytes() >= 8;
          })) {
    const Tile wider =
        choose_tile(groups, side, staged_bytes, widest, config.pieces.width, margin, false, planning);
    moves_back = wider.across <= groups.across[0].extent;
    if (moves_back) std::tie(tile, read_width) = std::pair(wider, widest);
  }
  int placed = 0;
  for (const int k : staged) {
    Route& route = config.pieces.routes[k];
    route = moves_back ? Route{Access::unaligned, groups.across[0].strides[k] < 0}
                       : route_of(nest, read_order, k, read_width);
    route.on_chip = placed;
    placed += nest.operands[k].bytes();
  }

  const std::int64_t across_tiles = divide_up(points_in(groups.across), tile.across);
  const std::int64_t along_tiles = divide_up(points_in(groups.along) + margin, tile.along - margin);
  const std::int64_t bands =
      divide_up(along_tiles, planning.tuned(key::band, band_for(groups, nest.primary), 1, along_tiles));
  const std::int64_t band = divide_up(along_tiles, bands);
  config.blocks = across_tiles * band * bands * points_in(groups.batch);
  config.shared_bytes = tile.across * tile.along * staged_bytes;
  if (config.shared_bytes > planning.target.shared_bytes)
    return Decline{"a tile needs too much shared memory"};
  config.geometry.add("across_extent", points_in(groups.across));
  config.geometry.add("along_extent", points_in(groups.along));
  config.geometry.add_divisor("across_tiles", across_tiles);
  config.geometry.add_divisor("band", band);
  config.geometry.add_divisor("bands", bands);
  config.geometry.add_axes("across", groups.across, nest.operands.size());
  config.geometry.add_axes("along", groups.along, nest.operands.size());
  config.geometry.add_axes("batch", groups.batch, nest.operands.size());
  config.set("threads", config.threads);
  config.set("read_vector", read_width);
  config.set("tile_across", tile.across);
  config.set("tile_along", tile.along);
  config.set("across_rank", groups.across.size());
  config.set("along_rank", groups.along.size());
  config.set("batch_rank", groups.batch.size());
  config.set("moves_back", moves_back);
  config.set("margin", margin);
  config.set("anchor", nest.primary);
  config.details.emplace_back("tile", fmt::format("{} x {}", tile.across, tile.along));
  return Offer(plan_kernel(std::move(config), map.body, nest, planning));
}

}  // namespace hipkiln::plan::gpu
