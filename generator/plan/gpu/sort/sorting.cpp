#include "generator/plan/gpu/sort/sorting.hpp"

#include <algorithm>

namespace hipkiln::plan::gpu {
namespace {

constexpr int scratch_unit = 256;  // Bytes. In these, offsets fit in 32-bit indices.

std::vector<int> operands_of(const Step& step) {
  std::vector<int> used = step.reads;
  for (const Write& write : step.writes) used.push_back(write.operand);
  return used;
}

}  // namespace

SortSizes::SortSizes(const SortStage& stage)
    : rows(points_in(stage.nest.kept)),
      length(points_in(stage.nest.reduced)),
      ranks(points_in(stage.nest.ranked)),
      key_bytes(stage.nest.operands[stage.body.sort.keys].bytes()) {}

KernelConfig sort_config(Skeleton skeleton, const SortStage& stage, int width) {
  const auto& [body, nest] = stage;
  KernelConfig config{.skeleton = skeleton,
                      .pieces = pieces_of(nest, joined(nest.reduced, nest.kept), width)};
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    if (nest.operands[k].is_sorts) config.pieces.routes[k] = {Access::special};
  }
  const dtypes::Row& type = dtypes::row_of(nest.operands[body.sort.keys].dtype);
  config.set("keys", body.sort.keys);
  config.set("values", body.sort.values);
  config.set("places", body.sort.places);
  config.set("descends", body.sort.descends);
  config.set("fraction_bits", type.kind == dtypes::Kind::real ? type.digits - 1 : 0);
  config.set("is_signed", type.kind == dtypes::Kind::signed_integer);
  config.set("kept_rank", nest.kept.size());
  config.set("reduced_rank", nest.reduced.size());
  config.set("ranked_rank", nest.ranked.size());

  const SortSizes sizes(stage);
  config.geometry.add("rows.count", sizes.rows);
  config.geometry.add("rows.length", sizes.length);
  config.geometry.add("rows.ranks", sizes.ranks);
  config.geometry.add_axes("rows.kept", nest.kept, nest.operands.size());
  config.geometry.add_axes("rows.reduced", nest.reduced, nest.operands.size());
  config.geometry.add_axes("rows.ranked", nest.ranked, nest.operands.size());
  return config;
}

int heaviest_operand(const SortStage& stage, int step) {
  return std::ranges::max(operands_of(stage.body.steps[step]), {},
                          [&](int k) { return stage.nest.operands[k].footprint; });
}

std::int64_t bytes_of_step(const SortStage& stage, int step) {
  std::int64_t bytes = 0;
  for (const int k : operands_of(stage.body.steps[step])) bytes += stage.nest.operands[k].footprint;
  return bytes;
}

std::int64_t SortScratch::add(std::int64_t bytes) {
  const std::int64_t start = bytes_ / scratch_unit;
  bytes_ += round_up(bytes, scratch_unit);
  return start;
}

Nest SortScratch::take(const SortStage& stage, Planning& planning) const {
  Nest nest = stage.nest;
  Operand& keys = nest.operands[stage.body.sort.keys];
  keys.offset = planning.take_scratch(bytes_) / keys.bytes();
  return nest;
}

std::int64_t tile_bytes(std::int64_t slots, int key_bytes) { return slots / 32 * 33 * (4 + key_bytes); }

std::int64_t most_tile_slots(const Target& target, int key_bytes, int more_bytes) {
  std::int64_t slots = std::int64_t{most_threads} * most_tile_keys;
  while (tile_bytes(slots, key_bytes) + slots * more_bytes > target.shared_bytes) slots /= 2;
  return slots;
}

}  // namespace hipkiln::plan::gpu
