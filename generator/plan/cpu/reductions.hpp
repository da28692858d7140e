// Stages that reduce: lanes along a reduced axis (rows) or a kept one (columns), split where there are too
// few results to share out.
#pragma once

#include "generator/plan/cpu/tiling.hpp"

namespace hipkiln::plan::cpu {

// Whether one task can run all the sweeps of an item from its cache, and there are tasks enough.
bool gains_from_chaining(const Stage& stage, const Planning& planning);

// The most that a sweep's totals take, in packs of its widest value.
std::int64_t total_packs(const Body& body);

// Also for maps that keep values for each column.
Tiling column_tiling(const Body& body, const Nest& nest, const Planning& planning);

}  // namespace hipkiln::plan::cpu
