// All that is decided about one cpu kernel.
#pragma once

#include <optional>
#include <vector>

#include "generator/plan/cpu/borders.hpp"
#include "generator/plan/cpu/routes.hpp"
#include "generator/plan/cpu/variations.hpp"
#include "generator/plan/geometry.hpp"

namespace hipkiln::plan::cpu {

struct KernelConfig {
  Tiling tiling;
  Routes routes;
  Borders borders;
  std::vector<Variation> variations = {};  // One a node, or none if all are taken to vary.
  Geometry geometry;
  bool may_go_backwards = true;     // Where a streamed output turns out to lie just ahead of an input.
  bool reverses_rows = false;       // The packs of a row can then be taken from last to first.
  std::optional<bool> one_stretch;  // Where it isn't left to the core.
};

}  // namespace hipkiln::plan::cpu
