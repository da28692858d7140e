// Elements of 8 or 16 bits are computed with in 32. Choosing among them needs no more than their own size,
// and then a register holds two or four times as many.
#pragma once

#include "generator/ir/program.hpp"

namespace hipkiln::plan::cpu {

// Does selects, and the minima and maxima of integers, before their operands are widened. Unlike any other
// program, the result may reduce such a small type.
ir::Program choose_before_widening(const ir::Program& program);

}  // namespace hipkiln::plan::cpu
