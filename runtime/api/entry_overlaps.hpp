// Finds memory that one entry of a list writes and another touches.
#pragma once

#include <hipkiln/plan.hpp>

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/device/footprint.hpp"

namespace hipkiln::runtime {

class EntryOverlaps {
 public:
  // Places among the list's buffers.
  struct Clash {
    std::size_t output = 0;
    std::size_t other = 0;
  };

  // The addresses between which a tensor lies.
  struct Reach {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::size_t buffer = 0;
  };

  // There is a footprint for each of the list's buffers.
  EntryOverlaps(std::vector<device::Footprint> footprints, std::size_t tensors_an_entry);

  [[nodiscard]] std::span<const device::Footprint> footprints() const { return footprints_; }

  // It takes linear time if the buffers lie in the same order as last time, and else that of a sort. Only
  // views that interleave with no common row length are compared in pairs.
  [[nodiscard]] std::optional<Clash> find(std::span<const void* const> buffers) const;

  // A buffer that reaches into the workspace.
  [[nodiscard]] std::optional<std::size_t> find_in(Workspace workspace,
                                                   std::span<const void* const> buffers) const;

 private:
  [[nodiscard]] std::vector<Reach> unplaced_reaches() const;

  std::vector<device::Footprint> footprints_;
  std::size_t tensors_an_entry_;
  // Room to sort in, for the one thread that has set the flag.
  mutable std::vector<Reach> reaches_;
  mutable std::atomic_flag is_taken_;
};

}  // namespace hipkiln::runtime
