// Refuses memory that one entry of a list writes and another touches. Each entry's own plan checks the rest.
#pragma once

#include <hipkiln/plan.hpp>

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "runtime/api/overlap_sweep.hpp"

namespace hipkiln::runtime {

class EntryOverlaps {
 public:
  // The entries name the same tensors.
  explicit EntryOverlaps(std::span<const Plan> entries);

  // One for each of the list's buffers.
  [[nodiscard]] std::span<const device::Footprint> footprints() const { return footprints_; }

  // Throws SpecError. It allocates nothing otherwise, unless another thread is in it.
  void check(std::span<const void* const> buffers, Workspace workspace) const;

 private:
  [[nodiscard]] std::vector<Reach> new_reaches() const;
  [[nodiscard]] std::string name_of(std::size_t buffer) const;
  void check_pairs(std::span<const void* const> buffers, std::span<Reach> reaches) const;
  void check_workspace(std::span<const void* const> buffers, Workspace workspace) const;

  std::vector<std::string> names_;  // Of an entry's tensors.
  std::vector<device::Footprint> footprints_;
  // Room to sort in, for the one thread that has set the flag.
  mutable std::vector<Reach> reaches_;
  mutable std::atomic_flag is_taken_;
};

}  // namespace hipkiln::runtime
