// Questions that several passes ask of a program.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generator/ir/program.hpp"

namespace hipkiln::ir {

std::int64_t points_in(const Program& program, AxisSet axes);

// For each node, whether one of `stores` depends on it.
std::vector<bool> needed_by(const Program& program, std::span<const Store> stores);

// An affine function of the loop indices, with one coefficient a loop axis.
struct Linear {
  Dims coefficients;
  std::int64_t constant = 0;
};
Linear linear_form(const Program& program, std::span<const Affine> index, const Dims& weights);

// Whether it numbers `count` points from 0, as an order does.
bool is_order(const Affine& index, const Dims& extents, std::int64_t count);

// The bounds that an index needs to stay inside `shape`, while the loop indices stay below `extents`.
std::vector<Affine> bounds_inside(std::span<const Affine> index, const Dims& shape, const Dims& extents);

// The element offset, from its buffer's start, of an access with an affine index.
Linear address_of(const Program& program, const Access& access);

}  // namespace hipkiln::ir
