// Maps whose operands are dense along different axes, or along one that is too short for lanes.
#pragma once

#include "generator/plan/cpu/draft.hpp"

namespace hipkiln::plan::cpu {

// Shuffles within this many bytes are single instructions on every CPU.
constexpr int square_bytes = 16;

// Whether operand k is dense across the rows, and not along the run.
bool crosses(const Operand& operand, int k, const Draft& draft);

// Lanes go along the body's one swept axis, and a tile's rows along nest.kept[row_axis].
Draft draft_tiles(const Body& body, const Nest& nest, std::ptrdiff_t row_axis, const Planning& planning);

}  // namespace hipkiln::plan::cpu
