// Plans the first ranks of a sort: templates/gpu/sort_few.hip for short rows, and for long ones
// sort_leaders.hip and sort_top.hip.
#include <algorithm>
#include <numeric>
#include <optional>

#include "generator/plan/gpu/kernel.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/sort/sorting.hpp"
#include "generator/plan/gpu/sort/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int few_threads = 128;
constexpr int fewest_lanes = 4;
constexpr int least_share = 4;  // Choosing more than one key in so many costs as much as sorting all.
constexpr std::int64_t usual_group =
    16;  // Larger ones make the sorts longer, and smaller ones the tree higher.
constexpr std::int64_t least_group = 4;
constexpr std::int64_t least_tile = std::int64_t{fewest_threads} * fewest_tile_keys;
constexpr std::int64_t most_group = 32;  // Its lanes are in one wave.
constexpr int leader_pieces = 4;         // A thread's.

std::optional<KernelPlan> in_registers(const SortStage& stage, const Planning& planning) {
  const SortSizes sizes(stage);
  const std::int64_t wave = planning.target.wave_size;
  if (sizes.key_bytes > 4 || sizes.ranks > wave || sizes.length > wave * most_tile_keys) return std::nullopt;
  // More keys a lane mean fewer shuffles, and more lanes a shorter wait.
  const bool fills_the_chip = sizes.rows * sizes.length >=
                              std::int64_t{planning.target.typical_units} * usual_threads * most_tile_keys;
  const std::int64_t slots = power_of_two_above(sizes.length);
  const std::int64_t wanted_keys =
      planning.tuned(key::unroll, fills_the_chip ? most_tile_keys : fewest_tile_keys);
  const std::int64_t lanes = std::clamp(
      slots / wanted_keys, power_of_two_above(std::max<std::int64_t>(sizes.ranks, fewest_lanes)), wave);
  const std::int64_t keys =
      std::max<std::int64_t>(slots / lanes, stage.nest.is_general ? most_tile_keys : fewest_tile_keys);

  KernelConfig config = sort_config({"SelectFew", "gpu/sort_few.hip"}, stage);
  config.threads = static_cast<int>(planning.tuned(key::block, few_threads));
  config.blocks = divide_up(sizes.rows, config.threads / lanes);
  config.set("unroll", keys);
  config.geometry.add("lane_bits", log2_of(lanes));
  config.add_detail("threads a row", lanes);
  config.add_detail("keys a thread", keys);
  return plan_kernel(std::move(config), stage.body, stage.nest, planning);
}

// Level 0 is the row, and each level above has the leaders of the groups below. The highest fits in a tile.
struct Tree {
  std::int64_t group = 0;
  std::int64_t tile = 0;
  Dims lengths = {};

  [[nodiscard]] int levels() const { return static_cast<int>(lengths.size()) - 1; }
  // In a row's stored keys, which go from the highest level down to level 1.
  [[nodiscard]] std::int64_t start_of(int level) const {
    return std::accumulate(lengths.begin() + level + 1, lengths.end(), std::int64_t{0});
  }
  [[nodiscard]] std::int64_t size() const { return start_of(0); }
};

int piece_width(const SortStage& stage, const Tree& tree) {
  if (stage.nest.is_general) return 1;
  const Axes& axes = stage.nest.reduced;
  const Operand& input = stage.nest.operands[heaviest_operand(stage, 1)];
  std::int64_t width = std::min<std::int64_t>(vector_bytes / input.bytes(), tree.group);
  // Only a row's last piece may be cut short.
  while (axes.size() > 1 && axes.front().extent % width != 0) width /= 2;
  return static_cast<int>(width);
}

KernelPlan leaders_kernel(const SortStage& stage, const Nest& nest, const Tree& tree, int level,
                          const Planning& planning) {
  const SortSizes sizes(stage);
  const bool is_lowest = level == 1;
  const int width = is_lowest ? piece_width(stage, tree) : least_group;
  const std::int64_t lanes = tree.group / width;
  const std::int64_t row_slots = tree.lengths[level] * lanes;
  const std::int64_t pieces = planning.tuned(key::unroll, leader_pieces);
  KernelConfig config = sort_config({"FindLeaders", "gpu/sort_leaders.hip"}, stage, is_lowest ? width : 1);
  config.threads = static_cast<int>(planning.tuned(key::block, usual_threads));
  config.blocks = divide_up(sizes.rows * row_slots, config.threads * pieces);
  config.set("unroll", pieces);
  config.set("piece", width);
  config.set("is_lowest", is_lowest);
  config.set("has_edge", is_lowest && sizes.length % width != 0);
  config.geometry.add_divisor("row_slots", row_slots);
  config.geometry.add("lane_bits", log2_of(lanes));
  config.geometry.add("length", tree.lengths[level - 1]);
  config.geometry.add("tree_size", tree.size());
  config.geometry.add("below", tree.start_of(level - 1));
  config.geometry.add("level", tree.start_of(level));
  config.add_detail("leaders a row", tree.lengths[level]);
  KernelPlan plan = plan_kernel(std::move(config), stage.body, nest, planning);
  const std::int64_t entry_bytes = sizes.rows * sizes.key_bytes;
  plan.kernel.bytes_moved = entry_bytes * tree.lengths[level] +
                            (is_lowest ? bytes_of_step(stage, 1) : entry_bytes * tree.lengths[level - 1]);
  return plan;
}

KernelPlan descending_kernel(const SortStage& stage, const Nest& nest, const Tree& tree,
                             const Planning& planning) {
  const SortSizes sizes(stage);
  const std::int64_t keys = std::max<std::int64_t>(fewest_tile_keys, tree.tile / most_threads);
  KernelConfig config = sort_config({"SelectTop", "gpu/sort_top.hip"}, stage);
  config.blocks = sizes.rows;
  config.threads = static_cast<int>(tree.tile / keys);
  config.most_block_threads = most_threads;
  config.shared_bytes = tile_bytes(tree.tile, sizes.key_bytes) + tree.tile / tree.group * 8;
  config.set("unroll", keys);
  config.geometry.add("levels", tree.levels());
  config.geometry.add("tree_size", tree.size());
  config.geometry.add("group_bits", log2_of(tree.group));
  config.geometry.add("tile_bits", log2_of(tree.tile));
  config.geometry.add("rank_bits", log2_of(power_of_two_above(sizes.ranks)));
  config.add_detail("keys sorted at each level", tree.tile);
  KernelPlan plan = plan_kernel(std::move(config), stage.body, nest, planning);
  plan.kernel.bytes_moved =
      sizes.rows * (tree.levels() + 1) * tree.tile * sizes.key_bytes + bytes_of_step(stage, 3);
  return plan;
}

}  // namespace

Proposal propose_select_top(const SortStage& stage, Planning& planning) {
  const SortSizes sizes(stage);
  if (sizes.ranks > sizes.length / least_share) return Decline{"too many of the ranks are wanted"};
  if (const auto decline = planning.veto(key::select)) return *decline;
  if (std::optional<KernelPlan> kernel = in_registers(stage, planning)) return Offer(std::move(*kernel));

  const std::int64_t groups = power_of_two_above(sizes.ranks);
  const std::int64_t most_slots = most_tile_slots(planning.target, sizes.key_bytes, 8 / least_group);
  const std::int64_t wanted_group = planning.tuned(key::group, usual_group);
  Tree tree{.tile = std::clamp(groups * wanted_group, least_tile, most_slots), .lengths = {sizes.length}};
  tree.group = std::min(tree.tile / groups, planning.tuned(key::group, most_group));
  if (tree.group < least_group) return Decline{"the wanted ranks' groups don't fit in shared memory"};
  if (sizes.length <= 2 * tree.tile) return Decline{"sorting its rows is less work"};
  while (tree.lengths.back() > tree.tile) tree.lengths.push_back(divide_up(tree.lengths.back(), tree.group));

  SortScratch scratch;
  scratch.add(sizes.rows * tree.size() * sizes.key_bytes);
  const Nest nest = scratch.take(stage, planning);
  Offer offer(leaders_kernel(stage, nest, tree, 1, planning));
  for (int level = 2; level <= tree.levels(); ++level)
    offer.kernels.push_back(leaders_kernel(stage, nest, tree, level, planning));
  offer.kernels.push_back(descending_kernel(stage, nest, tree, planning));
  return offer;
}

}  // namespace hipkiln::plan::gpu
