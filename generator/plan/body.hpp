// A stage as a list of steps over streams of memory: what the skeletons in templates/ run.
//
// Even steps run once a kept point, and odd ones sweep the reduced axes, so there is always an even step at
// each end. A value that is the same all through a sweep is computed before it, and carried.
//
// A scan has one sweep, which reads its totals as soon as it has added to them. A sort has two: the first
// writes the keys, and the second goes along the ranks and reads the results.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "generator/plan/partition.hpp"
#include "generator/plan/totals.hpp"

namespace hipkiln::plan {

// Holds where a position operand is at least 0, or else where it is negative.
struct Bound {
  int operand = 0;
  bool is_negative = false;
  auto operator<=>(const Bound&) const = default;
};

// Elements at an affine function of the loop indices; or, for a position, that function's value itself.
struct Operand {
  ir::TensorId buffer = 0;  // Or workspace_buffer.
  DType dtype = DType::f32;
  int alignment = full_alignment;  // Of the buffer's start.
  std::int64_t offset = 0;         // In elements, at index 0.
  Dims strides;                    // One a loop axis of the program.
  bool written = false;
  bool is_position = false;
  bool is_sign = false;             // A position of which only the sign is used.
  std::vector<Bound> bounds = {};   // It has elements only where all hold.
  std::int64_t reach = 0;           // How far from `offset` a skeleton may start it, in elements.
  int sweeps = 0;                   // How many of them use it.
  std::int64_t footprint = 0;       // The bytes that it touches.
  bool is_sorts = false;            // It is in no tensor, but where a sort keeps its keys or its results.
  std::int64_t steered_points = 0;  // Of a position: those of the gather or scatter whose offset it is.

  [[nodiscard]] int bytes() const { return size_of(dtype); }
};

struct Write {
  int operand = 0;
  ir::NodeId value = 0;
  std::optional<ir::NodeId> when;
};

struct Step {
  std::vector<ir::NodeId> nodes;  // Computed here, operands first. Constants and arguments belong to no step.
  std::vector<int> reads;         // Operands.
  std::vector<Total> totals;
  std::vector<Write> writes;
  std::vector<int> scatters;  // Of the program's stores. They have no operand.

  [[nodiscard]] bool is_idle() const {
    return nodes.empty() && totals.empty() && writes.empty() && scatters.empty();
  }
  [[nodiscard]] bool finds(ir::Reduction kind) const;
};

struct Body {
  const Stage* stage = nullptr;
  ir::AxisSet kept = 0;
  ir::AxisSet reduced = 0;
  std::vector<Operand> operands;
  std::vector<Step> steps;
  std::vector<int> operand_of;      // For each Load and Position node.
  std::vector<ir::NodeId> carried;  // The nodes that a later step than their own uses.
  std::int64_t gathered_bytes = 0;  // And scattered ones. At most: either may skip elements.
  struct {
    int keys = -1;  // The operands of a sort. It may have no use for one of the last two.
    int values = -1;
    int places = -1;
    bool descends = false;
  } sort = {};
  int position_operand = -1;  // For argmin and argmax: the row-major index over the reduced axes.

  [[nodiscard]] const ir::Program& program() const { return stage->program; }
  [[nodiscard]] int sweeps() const { return static_cast<int>(steps.size() / 2); }
  [[nodiscard]] int total_bytes() const;             // Of the sweep with the most. 0 for a map.
  [[nodiscard]] bool has_conditional_write() const;  // Or a scatter.
  [[nodiscard]] Bound bound_of(ir::NodeId boolean_position) const;
  [[nodiscard]] const Step& first_sweep() const { return steps[1]; }
};

// A map is one sweep over all its axes but `held_still`: what depends on those alone is computed outside it.
Body make_body(const Stage& stage, ir::AxisSet held_still = 0);

}  // namespace hipkiln::plan
