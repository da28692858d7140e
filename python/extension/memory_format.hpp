// New arrays are channels-last where the arrays of their call are. A spec's own default is row-major.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/api/engine.hpp"

namespace hipkiln::python {

using Extents = std::span<const std::int64_t>;

// Of rank 4 or 5, with its channels on axis 1 and nearer in memory than its pixels.
bool is_channels_last(Extents shape, Extents strides);

// Gives strides to each output that has none and should be channels-last.
void keep_memory_format(Spec& spec);

// Engine::add_plan with those strides. The caller keeps the plan.
std::shared_ptr<const runtime::CallPlan> plan_keeping_format(runtime::Engine& engine,
                                                             const runtime::Call& call);

}  // namespace hipkiln::python
