#include "generator/plan/cpu/tiles.hpp"

#include <algorithm>
#include <numeric>

namespace hipkiln::plan::cpu {
namespace {

// Of each side of a tile, which then stays in L1. With 512, transposes measured up to 40% slower.
constexpr int usual_tile_bytes = 256;
// A tile with few rows is made longer, up to what stays in L1.
constexpr int thin_tile_bytes = 16 * kib;
// Shuffles within this many bytes are single instructions on every CPU.
constexpr int square_bytes = 16;
constexpr int most_few_rows = 7;
// Small tiles are prefetched several ahead.
constexpr int least_lead_bytes = 8 * kib;

// The operands that are dense across the rows, and not along the run.
std::vector<int> crossing_operands(const Draft& draft, const Body& body, const Nest& nest) {
  std::vector<int> crossing;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    const std::int64_t step = draft.run.strides[k];
    if (draft.rows.front().strides[k] == 1 && step != 1 && step != 0 && !operand.is_position &&
        !(operand.written && body.has_conditional_write())) {
      crossing.push_back(k);
    }
  }
  return crossing;
}

bool has_few_rows(const Draft& draft, int k) {
  const std::int64_t rows = draft.rows.front().extent;
  return rows <= most_few_rows && draft.run.strides[k] == rows;
}

// Adds to `side` the axis of the items along which `operands` continue it, if there is one.
void lengthen(Axes& side, Axes& items, const std::vector<int>& operands) {
  const auto next = std::ranges::find_if(items, [inner = side.front(), &operands](const Axis& axis) {
    return std::ranges::all_of(operands,
                               [&](int k) { return axis.strides[k] == inner.extent * inner.strides[k]; });
  });
  if (next == items.end()) return;
  side.push_back(*next);
  items.erase(next);
}

// Memory is slow in short pieces, so a side shorter than a tile's takes in a second axis.
void lengthen_short_sides(Draft& draft, const Nest& nest, const std::vector<int>& staged, std::int64_t side) {
  const auto goes_by_squares_inwards = [&](int k) {
    return !nest.operands[k].written && !has_few_rows(draft, k);
  };
  if (staged.empty() || !std::ranges::all_of(staged, goes_by_squares_inwards)) return;
  std::vector<int> unstaged;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!std::ranges::binary_search(staged, k)) unstaged.push_back(k);
  }
  if (draft.run.extent < side) lengthen(draft.columns, draft.items, unstaged);
  if (draft.rows.front().extent < side) lengthen(draft.rows, draft.items, staged);
  draft.run.extent = points_in(draft.columns);
}

Staging staging_of(const Draft& draft, const Operand& operand, int k) {
  const std::int64_t columns = draft.columns.front().extent;
  const std::int64_t rows = points_in(draft.rows);
  const std::int64_t side =
      std::min<std::int64_t>(square_bytes / operand.bytes(), power_of_two_below(columns));
  const auto groups_in = [](std::int64_t squares) {
    return static_cast<int>(std::min<std::int64_t>(line_bytes / square_bytes, power_of_two_below(squares)));
  };
  if (has_few_rows(draft, k)) {
    return {
        .few = static_cast<int>(rows), .side = static_cast<int>(side), .groups = groups_in(columns / side)};
  }
  const std::int64_t square = std::min(side, power_of_two_below(rows));
  return {.side = static_cast<int>(square), .groups = groups_in((operand.written ? columns : rows) / square)};
}

// A tile's share of a side, in multiples of `unit` where that fits. Of two axes, it takes the inner whole.
std::int64_t share_of_side(const Axes& side, std::int64_t most, std::int64_t unit) {
  if (side.size() > 1) {
    const std::int64_t inner = side.front().extent;
    unit = std::lcm(unit, inner) <= most ? std::lcm(unit, inner) : round_up(unit, inner);
  }
  return even_share(points_in(side), most, unit);
}

}  // namespace

Draft draft_tiles(const Body& body, const Nest& nest, std::ptrdiff_t row_axis, const Planning& planning) {
  Draft draft{.strategy = "tiles",
              .skeleton = "Tiles",
              .run = nest.reduced.front(),
              .rows = {nest.kept.at(row_axis)},
              .items = nest.kept,
              .staging = std::vector<Staging>(nest.operands.size()),
              .columns = {nest.reduced.front()}};
  draft.items.erase(draft.items.begin() + row_axis);
  const int bytes = nest.operands[nest.primary].bytes();
  const std::int64_t side_bytes =
      planning.knob("tile_bytes", usual_tile_bytes, line_bytes, 2 * std::int64_t{kib});
  const std::int64_t side = side_bytes / std::max(bytes, 2);
  const std::vector<int> staged = crossing_operands(draft, body, nest);
  lengthen_short_sides(draft, nest, staged, side);

  int staged_bytes = 0;
  Axis unstaged = draft.run;
  for (const int k : staged) {
    const Operand& operand = nest.operands[k];
    Staging& staging = draft.staging[k] = staging_of(draft, operand, k);
    staging.place = staged_bytes;
    staged_bytes += operand.bytes();
    unstaged.strides[k] = 1;
    const std::int64_t square = staging.side;
    const bool groups_lie_along_run = operand.written || staging.few != 0;
    draft.least_run = std::max(draft.least_run, groups_lie_along_run ? square * staging.groups : square);
    if (staging.few == 0)
      draft.least_rows = std::max(draft.least_rows, groups_lie_along_run ? square : square * staging.groups);
  }
  draft.lanes = lanes_along(unstaged, nest, widest_value(body, false), planning);

  draft.row_share = share_of_side(draft.rows, side, std::max<std::int64_t>(draft.least_rows, square_bytes));
  const std::int64_t height = std::min(draft.row_share, points_in(draft.rows));
  // The lines that a row shares with the next tile can't be streamed, so there should be few of them.
  const bool splits_lines = draft.rows.front().strides[nest.primary] * bytes % line_bytes != 0;
  const std::int64_t width = std::max(side_bytes * (splits_lines ? 2 : 1) / bytes,
                                      thin_tile_bytes / height / std::max(1, staged_bytes));
  draft.run_share = share_of_side(draft.columns, width,
                                  std::max<std::int64_t>({draft.least_run, draft.lanes, line_bytes / bytes}));
  const std::int64_t tile_points = height * std::min(draft.run_share, draft.run.extent);
  const std::int64_t tiles_a_task = task_points(body, nest, planning) / tile_points;
  draft.item_share = even_share(points_in(draft.items), tiles_a_task);
  draft.grain = std::max<std::int64_t>(1, tiles_a_task / draft.item_share);
  draft.tiles_ahead = divide_up(least_lead_bytes, tile_points * bytes);
  // The last tile of each side may be longer, and each row has a line to spare.
  const std::int64_t longest = round_up(
      std::min(draft.run_share + std::max<std::int64_t>(draft.least_run, draft.lanes), draft.run.extent),
      line_bytes);
  draft.scratch_bytes = (longest + line_bytes) * (height + draft.least_rows) * staged_bytes;
  return draft;
}

}  // namespace hipkiln::plan::cpu
