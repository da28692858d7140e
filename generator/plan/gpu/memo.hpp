// Finds a value that a held row's sweeps would each compute, and that is cheaper to keep in shared memory.
#pragma once

#include <cstdint>
#include <optional>

#include "generator/plan/body.hpp"

namespace hipkiln::plan::gpu {

// It is among the first sweep's nodes, and a later one's, and an element takes at most `most_bytes`.
std::optional<ir::NodeId> value_worth_keeping(const Body& body, std::int64_t most_bytes);

}  // namespace hipkiln::plan::gpu
