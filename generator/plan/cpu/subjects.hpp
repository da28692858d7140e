// What the cpu's strategies are asked about.
#pragma once

#include <cstddef>
#include <optional>

#include "generator/plan/cpu/tiling.hpp"
#include "generator/plan/direction.hpp"

namespace hipkiln::plan::cpu {

// The body sweeps the one axis that the lanes go along, and keeps the others.
struct MapStage {
  Body body;
  Nest nest;
  // The one of `nest.kept` along which a large operand is dense, if that isn't the lanes' axis.
  std::optional<std::ptrdiff_t> row_axis;
  bool is_short = false;      // The lanes leave the output's innermost axis, which is too short for them.
  ir::AxisSet repeating = 0;  // The axes of what is computed along the lanes, but is alike in every row.
};

struct ReducingStage {
  Body body;
  Nest nest;
  Direction direction = Direction::rows;
  Tiling tiling = {};
  std::optional<Decline> unsplit = {};  // Why the tiling has one part, if it has.
};

// A map's innermost axes, if their few points are better written out than transposed.
ir::AxisSet axes_to_write_out(const Stage& stage);

MapStage as_map(const Stage& stage);
ReducingStage as_reduction(const Stage& stage, const Planning& planning);

}  // namespace hipkiln::plan::cpu
