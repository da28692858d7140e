// The planner's side of templates/gpu/scan_relay.hip.
#pragma once

#include <cstdint>

#include "generator/plan/gpu/scan/shape.hpp"
#include "generator/plan/kernel_plan.hpp"

namespace hipkiln::plan::gpu {

Geometry relay_geometry(const ScanShape& shape, std::int64_t ticket_offset, const Target& target);
// Of workspace, for the counter and the tiles' posts.
std::int64_t relay_bytes(const ScanShape& shape);

// Fills `bytes` of the workspace with zeros, from `offset` on. Both are multiples of a vector.
KernelPlan clearing_kernel(std::int64_t offset, std::int64_t bytes, bool is_general, Planning& planning);

}  // namespace hipkiln::plan::gpu
