// The analysis behind templates/cpu/borders.hip. In the interior of a padded tensor every sign is known, so
// no lane is masked, and what only the border needs is not loaded.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/plan/cpu/tiling.hpp"
#include "generator/plan/geometry.hpp"

namespace hipkiln::plan::cpu {

// An operand's part in that: Role of templates/cpu/access.hip.
enum class Role : std::uint8_t { plain, negative_inside, not_negative_inside, border, folded_border };

enum class Interior : std::uint8_t { none, tested, everywhere };

struct Borders {
  Interior interior = Interior::none;
  std::vector<Role> roles;  // One an operand.
  int column_operand = 0;   // The position that folded operands are found by.
  bool has_geometry = false;
};

// Whether neighbouring results of a reduction share about half their elements, or more.
bool has_sliding_windows(const Body& body);

// As `make_nest`, but what only the border loads has no footprint. Nor does it keep a few channels from
// merging with the pixels of their row: it is then folded, and finds each lane's pixel by division.
Nest nest_for_interior(const Body& body);

Borders borders_of(const Body& body, const Nest& nest);

// Edges of templates/cpu/access.hip.
Geometry edges_of(const Body& body, const Nest& nest, const Loops& loops);

}  // namespace hipkiln::plan::cpu
