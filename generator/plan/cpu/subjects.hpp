// What the cpu's strategies are asked about.
#pragma once

#include <cstddef>
#include <optional>

#include "generator/plan/cpu/tiling.hpp"
#include "generator/plan/direction.hpp"

namespace hipkiln::plan::cpu {

// The body sweeps the one axis that the lanes go along, and keeps the others. With a scatter it sweeps all.
struct MapStage {
  Body body;
  Nest nest;
  // The one of `nest.kept` along which a large operand is dense, if that isn't the lanes' axis.
  std::optional<std::ptrdiff_t> row_axis;
  bool is_short = false;        // The lanes leave the output's innermost axis, which is too short for them.
  ir::AxisSet repeating = 0;    // The axes of what is computed along the lanes, but is alike in every row.
  ir::AxisSet written_out = 0;  // The short innermost axes, if that is better than transposing them.
};

struct ReducingStage {
  Body body;
  Nest nest;
  Direction direction = Direction::rows;
  Tiling tiling = {};
  std::optional<Decline> unsplit = {};  // Why the tiling has one part, if it has.
};

MapStage as_map(const Stage& stage);
ReducingStage as_reduction(const Stage& stage, const Planning& planning);

}  // namespace hipkiln::plan::cpu
