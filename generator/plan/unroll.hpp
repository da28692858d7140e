// Writes out a tile of a map's points, so that what neighbours load or compute alike is there only once.
#pragma once

#include "generator/plan/nest.hpp"

namespace hipkiln::plan {

// `tile` has a length for each of the map's axes, `nest.reduced`. The result is a map over the tiles, with
// the axes that have several, innermost first. Where a length doesn't divide its axis, bounds cut the last
// tile short, those of stores too. The map must have no gather and no conditional store.
Stage unroll(const Body& body, const Nest& nest, const Dims& tile);

}  // namespace hipkiln::plan
