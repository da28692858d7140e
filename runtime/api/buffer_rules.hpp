// What a plan demands of the pointers that it is launched with, worked out once so that checking is cheap.
#pragma once

#include <hipkiln/plan.hpp>

#include <span>
#include <string>
#include <vector>

#include "generator/graph/graph.hpp"
#include "generator/plan/schedule.hpp"
#include "runtime/device/footprint.hpp"

namespace hipkiln::runtime {

class BufferRules {
 public:
  BufferRules(const graph::Graph& graph, const plan::Schedule& schedule);

  [[nodiscard]] const std::vector<TensorLayout>& tensors() const { return tensors_; }
  [[nodiscard]] std::span<const device::Footprint> footprints() const { return footprints_; }

  // Throws SpecError. It allocates nothing otherwise.
  void check(std::span<const void* const> buffers, Workspace workspace) const;

 private:
  struct Pair {
    std::size_t output = 0;
    std::size_t other = 0;
    bool may_coincide = false;
  };

  void check_pair(std::span<const void* const> buffers, const Pair& pair) const;
  void check_in_address_order(std::span<const void* const> buffers) const;
  void check_workspace(std::span<const void* const> buffers, Workspace workspace) const;

  std::vector<TensorLayout> tensors_;
  std::vector<device::Footprint> footprints_;
  device::Footprint workspace_;
  // Where there are few pairs, a launch checks each. Otherwise it sorts the tensors, and `pairs_` is empty.
  std::vector<Pair> pairs_;
  bool has_many_pairs_ = false;
  std::vector<bool> may_coincide_;  // At output * tensors + other.
};

// "x, scale, y".
std::string names_of(const std::vector<TensorLayout>& tensors);

}  // namespace hipkiln::runtime
