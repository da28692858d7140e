// Plans templates/gpu/ring.hip: a reduction and the map after it, in one kernel whose blocks all run
// together.
#pragma once

#include <optional>

#include "generator/plan/gpu/sweep.hpp"

namespace hipkiln::plan::gpu {

struct Ring {
  Draft draft;
  std::int64_t workspace_bytes = 0;
  std::int64_t bytes_read_again = 0;
};

// Nothing if the stage or the target doesn't suit it, or `sweep` is faster.
std::optional<Ring> draft_ring(const Body& body, const Nest& nest, const Shape& sweep,
                               const Planning& planning);
Kernel ring_kernel(const Ring& ring, const Body& body, Nest nest, Planning& planning);

}  // namespace hipkiln::plan::gpu
