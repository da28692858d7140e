// Finds the regions of templates/cpu/borders.hip: the interior of a padded tensor, or the parts of a concat.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/plan/cpu/tiling.hpp"
#include "generator/plan/geometry.hpp"

namespace hipkiln::plan::cpu {

// Role of templates/cpu/access.hip.
enum class Role : std::uint8_t { plain, border, folded_border };

struct Borders {
  int regions = 0;
  bool is_all_inside = false;  // Of the one region, so that no pack is tested.
  std::vector<Role> roles;     // One an operand.
  Dims positive_from;          // For each, as in the template's Operand.
  bool has_windows = false;
  int column_operand = 0;  // The position that folded operands are found by.
  bool has_geometry = false;
};

// The least and the greatest offset of an element.
scalar::Range span_of(const ir::Tensor& tensor);

// Whether neighbouring results of a reduction share about half their elements, or more.
bool has_sliding_windows(const Body& body);

// As `make_nest`, but what only the border loads has no footprint. Nor does it keep a few channels from
// merging with the pixels of their row: it is then folded, and finds each lane's pixel by division.
Nest nest_for_interior(const Body& body);

Borders borders_of(const Body& body, const Nest& nest);

// Edges of templates/cpu/access.hip.
Geometry edges_of(const Body& body, const Nest& nest, const Loops& loops);

}  // namespace hipkiln::plan::cpu
