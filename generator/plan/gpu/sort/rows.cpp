// Plans templates/gpu/sort_rows.hip.
#include <algorithm>
#include <cstdlib>

#include "generator/plan/gpu/kernel.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/sort/sorting.hpp"
#include "generator/plan/gpu/sort/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int usual_tile_threads = 128;  // Small blocks overlap each other's loads and barriers.
// One unit sorts so many keys in the time that the launches of a radix sort take.
constexpr std::int64_t lone_row_slots = 8192;
constexpr std::int64_t unit_slots = 2048;  // With fewer for each unit, threads are better than registers.

// Whether neighbouring rows of the step's main operand are closer in memory than a row's elements.
bool runs_across(const SortStage& stage, int step) {
  const int k = heaviest_operand(stage, step);
  const std::int64_t across = std::abs(stage.nest.kept.front().strides[k]);
  const Axis& along = (step == 1 ? stage.nest.reduced : stage.nest.ranked).front();
  return across != 0 && across < std::abs(along.strides[k]);
}

Geometry walk_geometry(std::int64_t rows, std::int64_t places, bool is_across) {
  Geometry walk;
  walk.add("row_shift", is_across ? 0 : log2_of(places));
  walk.add("place_shift", is_across ? log2_of(rows) : 0);
  walk.add("place_mask", places - 1);
  return walk;
}

}  // namespace

Proposal propose_sort_rows(const SortStage& stage, Planning& planning) {
  const SortSizes sizes(stage);
  const std::int64_t units = planning.target.typical_units;
  const std::int64_t most_slots = most_tile_slots(planning.target, sizes.key_bytes);
  if (sizes.length > most_slots) return Decline{"a row doesn't fit in shared memory"};
  const std::int64_t row_slots = power_of_two_above(sizes.length);
  if (planning.is_on(key::radix, row_slots > lone_row_slots && sizes.rows < units / 4))
    return Decline{planning.is_tuned(key::radix) ? "the tuning asks for a radix sort"
                                                 : "its few long rows would leave the chip idle"};

  const bool loads_across = runs_across(stage, 1);
  const bool stores_across = runs_across(stage, 3);
  const bool fills_the_chip = sizes.rows * row_slots >= units * unit_slots;
  // Across memory, a block needs enough rows to use whole sectors.
  const std::int64_t sector_rows =
      fills_the_chip && (loads_across || stores_across) ? sector_bytes / sizes.key_bytes : 1;
  const std::int64_t least_slots =
      std::min(row_slots * std::min(sector_rows, power_of_two_below(sizes.rows / units)), most_slots);
  const std::int64_t needed_slots = std::max(row_slots, least_slots);
  const std::int64_t fewest_keys = std::max<std::int64_t>(fewest_tile_keys, needed_slots / most_threads);
  const std::int64_t keys =
      planning.tuned(key::unroll, fills_the_chip || stage.nest.is_general ? most_tile_keys : fewest_keys,
                     fewest_keys, most_tile_keys);
  const std::int64_t threads =
      std::clamp(planning.tuned(key::block, usual_tile_threads), needed_slots / keys, most_slots / keys);
  const std::int64_t tile_rows = threads * keys / row_slots;

  KernelConfig config = sort_config({"SortRows", "gpu/sort_rows.hip"}, stage);
  config.blocks = divide_up(sizes.rows, tile_rows);
  config.threads = static_cast<int>(threads);
  config.most_block_threads = most_threads;
  config.shared_bytes = tile_bytes(threads * keys, sizes.key_bytes) + threads / planning.target.wave_size * 4;
  config.set("unroll", keys);
  config.geometry.add("bits", log2_of(row_slots));
  config.geometry.add("tile_rows", tile_rows);
  config.geometry.add_struct("loads", walk_geometry(tile_rows, row_slots, loads_across));
  config.geometry.add_struct("stores",
                             walk_geometry(tile_rows, power_of_two_above(sizes.ranks), stores_across));
  config.add_detail("rows a block", tile_rows);
  config.add_detail("keys a thread", keys);
  return Offer(plan_kernel(std::move(config), stage.body, stage.nest, planning));
}

}  // namespace hipkiln::plan::gpu
