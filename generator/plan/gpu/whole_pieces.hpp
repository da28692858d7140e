// Finds the gathers and scatters that move a piece in one access, since only their affine part varies along
// it.
#pragma once

#include <set>

#include "generator/plan/gpu/pieces.hpp"

namespace hipkiln::plan::gpu {

struct WholePieces {
  std::set<ir::NodeId> gathers;  // And the random words of which four neighbours share a block.
  // Values that are computed once a piece, since a gather by elements needs them for each.
  std::set<ir::NodeId> shared;
  std::set<int> scatters;  // Of the program's stores.
};

WholePieces whole_pieces_of(const Body& body, const Pieces& pieces);

}  // namespace hipkiln::plan::gpu
