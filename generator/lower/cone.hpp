// How large a loop program would be, without building it.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/graph/graph.hpp"

namespace hipkiln::lower {

// What computing a value takes, back to the values that are in memory. A node counts once for each chain of
// views that leads to it, since each gives it another index.
class Cone {
 public:
  struct Size {
    std::size_t nodes = 0;
    std::size_t accesses = 0;    // Loads, stores and positions, each of which has strides to pass at launch.
    std::size_t reductions = 0;  // The planner may pass each on through the workspace.
    std::size_t arguments = 0;
    std::size_t axes = 0;

    [[nodiscard]] Size divided_by(std::size_t divisor) const {
      return {nodes / divisor, accesses / divisor, reductions / divisor, arguments / divisor, axes};
    }
  };

  static Cone of_load(graph::NodeId id);
  static Cone of_loops(const Dims& shape, graph::Axes dimensions);
  // `operands` are the cones of the node's operands, in their order.
  static Cone of(const graph::Graph& graph, graph::NodeId id, const std::vector<const Cone*>& operands);

  void add(const Cone& other);
  [[nodiscard]] bool fits(const Size& limit, std::size_t stores = 0) const;
  // The greatest part that it takes of any of the limits.
  [[nodiscard]] double share_of(const Size& limit) const;

 private:
  using Keys = std::vector<std::uint64_t>;  // Hashes, sorted.

  [[nodiscard]] Cone seen_through(std::uint64_t view) const;

  Keys nodes_;
  Keys accesses_;
  Keys reductions_;
  Keys arguments_;
  Keys axes_;
};

// Compile times grow faster than a kernel, registers run out, and its launch arguments have a limit.
inline constexpr Cone::Size most_for_a_value{
    .nodes = 1024, .accesses = 32, .reductions = 64, .arguments = 256, .axes = 24};
inline constexpr Cone::Size most_for_a_program{
    .nodes = 2048, .accesses = 64, .reductions = 96, .arguments = 256, .axes = 40};

std::uint64_t mixed(std::uint64_t a, std::uint64_t b);

}  // namespace hipkiln::lower
