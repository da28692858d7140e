// A sum of integers is i64, since it may have any number of terms. Once they are written out, their ranges
// show where 32 bits are enough, which on a GPU takes half the instructions or fewer.
#pragma once

#include "generator/ir/program.hpp"

namespace hipkiln::ir {

Program narrow_integers(const Program& program);

}  // namespace hipkiln::ir
