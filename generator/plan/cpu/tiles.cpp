#include "generator/plan/cpu/tiles.hpp"

#include <algorithm>
#include <cstdlib>

#include "generator/plan/cpu/keys.hpp"

namespace hipkiln::plan::cpu {
namespace {

// Of each side of a tile, which then stays in L1. With 512, transposes measured up to 40% slower.
constexpr int usual_tile_bytes = 256;
// A tile with few rows is made longer, up to what stays in L1.
constexpr int thin_tile_bytes = 16 * kib;
constexpr int most_few_rows = 7;
// Small tiles are prefetched several ahead.
constexpr int least_lead_bytes = 8 * kib;

Staging staging_of(const Operand& operand, const Axis& run, const Axis& rows, int k) {
  const std::int64_t side =
      std::min<std::int64_t>(square_bytes / operand.bytes(), power_of_two_below(run.extent));
  const auto groups_in = [](std::int64_t squares) {
    return static_cast<int>(std::min<std::int64_t>(line_bytes / square_bytes, power_of_two_below(squares)));
  };
  if (rows.extent <= most_few_rows && run.strides[k] == rows.extent) {
    return {.few = static_cast<int>(rows.extent),
            .side = static_cast<int>(side),
            .groups = groups_in(run.extent / side)};
  }
  const std::int64_t square = std::min(side, power_of_two_below(rows.extent));
  return {.side = static_cast<int>(square),
          .groups = groups_in((operand.written ? run : rows).extent / square)};
}

}  // namespace

bool crosses(const Operand& operand, int k, const Loops& loops) {
  const std::int64_t step = loops.run.strides[k];
  return loops.rows.front().strides[k] == 1 && step != 1 && step != 0 && !operand.is_position &&
         operand.bounds.empty() && operand.footprint > 0;
}

Tiling square_tiling(const Body& body, const Nest& nest, std::ptrdiff_t row_axis, const Planning& planning) {
  Tiling tiling{.loops = {.run = nest.reduced.front(), .rows = {nest.kept.at(row_axis)}, .items = nest.kept},
                .skeleton = Tiles{.staging = std::vector<Staging>(nest.operands.size())}};
  Loops& loops = tiling.loops;
  auto& tiles = std::get<Tiles>(tiling.skeleton);
  loops.items.erase(loops.items.begin() + row_axis);
  const Axis& rows = loops.rows.front();

  int staged_bytes = 0;
  Axis unstaged = loops.run;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    if (!crosses(operand, k, loops) || (operand.written && body.has_conditional_write())) continue;
    Staging& staging = tiles.staging[k] = staging_of(operand, loops.run, rows, k);
    staging.place = staged_bytes;
    staged_bytes += operand.bytes();
    unstaged.strides[k] = 1;
    const std::int64_t side = staging.side;
    const bool groups_lie_along_run = operand.written || staging.few != 0;
    loops.least_run = std::max(loops.least_run, groups_lie_along_run ? side * staging.groups : side);
    if (staging.few == 0)
      loops.least_rows = std::max(loops.least_rows, groups_lie_along_run ? side : side * staging.groups);
  }
  loops.lanes = lanes_along(unstaged, nest, widest_value(body, false), planning);

  const int bytes = nest.operands[nest.primary].bytes();
  const std::int64_t side_bytes =
      planning.tuned(key::tile_bytes, usual_tile_bytes, line_bytes, 2 * std::int64_t{kib});
  const std::int64_t side = side_bytes / std::max(bytes, 2);
  loops.row_share = even_share(rows.extent, side, std::max<std::int64_t>(loops.least_rows, square_bytes));
  const std::int64_t height = std::min(loops.row_share, rows.extent);
  // The lines that a row shares with the next tile can't be streamed, so there should be few of them.
  const bool splits_lines = rows.strides[nest.primary] * bytes % line_bytes != 0;
  const std::int64_t width = std::max(side_bytes * (splits_lines ? 2 : 1) / bytes,
                                      thin_tile_bytes / height / std::max(1, staged_bytes));
  loops.run_share = even_share(loops.run.extent, width,
                               std::max<std::int64_t>({loops.least_run, loops.lanes, line_bytes / bytes}));
  const std::int64_t tile_points = height * std::min(loops.run_share, loops.run.extent);
  const std::int64_t tiles_a_task = task_points(body, nest, planning) / tile_points;
  loops.item_share = even_share(points_in(loops.items), tiles_a_task);
  tiling.grain = std::max<std::int64_t>(1, tiles_a_task / loops.item_share);
  tiles.tiles_ahead = divide_up(least_lead_bytes, tile_points * bytes);
  // The last tile of each side may be longer, and each row has a line to spare.
  const std::int64_t longest = round_up(
      std::min(loops.run_share + std::max<std::int64_t>(loops.least_run, loops.lanes), loops.run.extent),
      line_bytes);
  tiling.scratch_bytes = (longest + line_bytes) * (height + loops.least_rows) * staged_bytes;
  return tiling;
}

}  // namespace hipkiln::plan::cpu
