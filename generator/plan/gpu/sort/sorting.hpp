// What the kernels of all sorts share: the planner's side of templates/gpu/sort_io.hip and sort_tile.hip.
#pragma once

#include <cstdint>

#include "generator/plan/gpu/config.hpp"
#include "generator/plan/ordered_stage.hpp"
#include "generator/plan/planning.hpp"

namespace hipkiln::plan::gpu {

struct SortSizes {
  explicit SortSizes(const SortStage& stage);

  std::int64_t rows;
  std::int64_t length;
  std::int64_t ranks;
  int key_bytes;
};

// With the constants and the geometry that every sort's skeleton starts with. Keys are read in pieces of
// `width`.
KernelConfig sort_config(Skeleton skeleton, const SortStage& stage, int width = 1);

// Of the operands that a step reads or writes, the one that moves the most bytes.
int heaviest_operand(const SortStage& stage, int step);
std::int64_t bytes_of_step(const SortStage& stage, int step);

// Lays out the scratch space that a sort's kernels share.
class SortScratch {
 public:
  // Returns where the part starts, as the skeletons count it.
  std::int64_t add(std::int64_t bytes);
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  // The stage's nest, whose operand for the keys points at the space.
  Nest take(const SortStage& stage, Planning& planning) const;

 private:
  std::int64_t bytes_ = 0;
};

constexpr int fewest_tile_keys = 4;  // A thread's, which are one vector of words.
constexpr int most_tile_keys = 16;   // With their partners and sources they fill 64 registers.

std::int64_t tile_bytes(std::int64_t slots, int key_bytes);
// Of a block that also needs `more_bytes` of shared memory for each slot.
std::int64_t most_tile_slots(const Target& target, int key_bytes, int more_bytes = 0);

}  // namespace hipkiln::plan::gpu
