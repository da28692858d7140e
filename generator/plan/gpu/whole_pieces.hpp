// Finds the gathers and scatters that move a piece in one access, since only their affine part varies along
// it.
#pragma once

#include <set>

#include "generator/plan/gpu/pieces.hpp"

namespace hipkiln::plan::gpu {

struct WholePieces {
  std::set<ir::NodeId> gathers;
  std::set<int> scatters;  // Of the program's stores.
  // Positions that are written as a multiple of the width and the place in the piece, so that the
  // compiler computes one block of random numbers for four neighbours.
  std::set<ir::NodeId> counters;
};

WholePieces whole_pieces_of(const Body& body, const Pieces& pieces);

}  // namespace hipkiln::plan::gpu
