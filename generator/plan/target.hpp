// What the planner knows of a machine. It follows from the target's name alone, so that a cache built
// without a GPU is hit on one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hipkiln::plan {

enum class Vendor : std::uint8_t { amd, nvidia, cpu };

inline constexpr int unit_threads = 2048;           // That can be resident.
inline constexpr int shared_granule_bytes = 128;    // An NVIDIA block gets its shared memory in these.
inline constexpr int reserved_shared_bytes = 1024;  // What an NVIDIA block takes of its unit beyond its own.

struct Target {
  std::string name;          // As given, in lower case: "gfx942:sramecc+:xnack-".
  std::string architecture;  // Without features: "gfx942", "sm_90", "cpu".
  Vendor vendor = Vendor::cpu;
  int wave_size = 1;
  int shared_bytes = 0;            // The most shared memory that a block may have.
  int cluster_blocks = 1;          // The most blocks that can be made to run together and share their memory.
  int typical_units = 1;           // Compute units of the architecture's usual chip, to size grids by.
  int cooperative_units = 0;       // The compute units that a cooperative launch may count on.
  bool overlaps_launches = false;  // A kernel can start before the one before it has ended, and wait.

  // Whether a launch of this size is inside the target's limits.
  [[nodiscard]] bool can_launch(std::int64_t grid_x, std::int64_t grid_y, int block, int shared) const;
  // The most blocks of a cooperative launch, if their registers allow it.
  [[nodiscard]] std::int64_t blocks_together(int block, int shared) const;
};

// Throws SpecError for a name that is no AMD target id, NVIDIA target or "cpu".
Target parse_target(std::string_view name);

}  // namespace hipkiln::plan
