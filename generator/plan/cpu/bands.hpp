// Transposes that are too large for the cache: templates/cpu/bands.hip.
#pragma once

#include <optional>

#include "generator/plan/cpu/draft.hpp"

namespace hipkiln::plan::cpu {

// As draft_tiles. Nothing unless the one output is streamed, every large input crosses it, and both are dense
// for several lines.
std::optional<Draft> draft_bands(const Body& body, const Nest& nest, std::ptrdiff_t row_axis,
                                 const Planning& planning);

}  // namespace hipkiln::plan::cpu
