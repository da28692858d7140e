// Finds the gathers and scatters that move a piece in one access, since only their affine part varies along
// it.
#pragma once

#include <map>
#include <set>

#include "generator/plan/gpu/pieces.hpp"

namespace hipkiln::plan::gpu {

struct WholePieces {
  std::set<ir::NodeId> gathers;
  std::set<int> scatters;  // Of the program's stores.
  // Random words whose elements' numbers count up from a multiple of 4, with the operand that has those.
  std::map<ir::NodeId, int> draws;
};

WholePieces whole_pieces_of(const Body& body, const Pieces& pieces);

}  // namespace hipkiln::plan::gpu
