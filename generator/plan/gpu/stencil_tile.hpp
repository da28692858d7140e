// Chooses the points of a map that one thread of a stencil takes.
#pragma once

#include <optional>

#include "generator/plan/nest.hpp"
#include "generator/plan/planning.hpp"

namespace hipkiln::plan::gpu {

// Whether two operands differ only in where they start, and in their bounds.
bool move_together(const Operand& a, const Operand& b);

// The first of a map's axes that is too long to be taken whole. Threads are neighbours along it.
std::size_t first_long_axis(const Nest& nest);

// The short axis that fills the gaps of a large operand along that one, like the channels of pixels.
std::optional<std::size_t> packed_axis(const Nest& nest, int k);

// A length for each axis of `nest.reduced`. Nothing if even one point is too much to write out.
std::optional<Dims> choose_stencil_tile(const Body& body, const Nest& nest, const Planning& planning);

}  // namespace hipkiln::plan::gpu
