#pragma once

#include "generator/ir/program.hpp"

namespace hipkiln::ir {

// Compilers fuse a product into a following addition, while its other users see it rounded. Then `p - p`
// and `max(p) - p` give p's rounding error, which a root or an exponential turns into NaN. So each product
// with several users gets -0 added, as a launch argument: that rounds it for all, and changes no value.
// So does each that an addition takes, where the program `rounds_before_adding`, but for a final bias.
Program round_shared_products(Program program);

}  // namespace hipkiln::ir
