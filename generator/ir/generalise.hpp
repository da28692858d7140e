// Takes out of a loop program what would tie its source to one size.
#pragma once

#include "generator/ir/program.hpp"

namespace hipkiln::ir {

// Only the nodes that its stores need. Each use of a number has a launch argument of its own, since numbers
// may be extents, and extents may be equal by chance.
Program generalised(const Program& program);

}  // namespace hipkiln::ir
