// How values differ between the lanes of a pack. It decides whether a gather or a scatter is one access.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/plan/cpu/borders.hpp"

namespace hipkiln::plan::cpu {

enum class Variation : std::uint8_t {
  none,       // It is computed in one lane only.
  counts_up,  // By one from lane to lane.
  any,
};

// One a node, with lanes along `run`. Empty for a body with no gather or scatter, which would gain nothing.
std::vector<Variation> variations_along(const Axis& run, const Body& body);

// The same for a kernel, whose skeleton may move some operands otherwise.
std::vector<Variation> variations_in(const Tiling& tiling, const Body& body, const Borders& borders);

}  // namespace hipkiln::plan::cpu
