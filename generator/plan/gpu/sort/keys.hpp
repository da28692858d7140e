// The tunings that only sorts read.
#pragma once

#include "generator/plan/tuning_key.hpp"

namespace hipkiln::plan::gpu::key {

inline constexpr TuningKey group{"group", powers(4, 32), "the keys that share a leader in `select_top`"};
inline constexpr TuningKey prefetch{"prefetch", off_or_on, "a block brings later keys into the cache"};
inline constexpr TuningKey radix{"radix", off_or_on, "rows are sorted by digits"};
inline constexpr TuningKey select{"select", off_or_on, "the first ranks are found without a whole sort"};

}  // namespace hipkiln::plan::gpu::key
