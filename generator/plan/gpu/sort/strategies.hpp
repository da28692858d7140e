// The functions of the GPU's sorts in plan/gpu/table.cpp.
#pragma once

#include "generator/plan/ordered_stage.hpp"
#include "generator/plan/planning.hpp"
#include "generator/plan/proposal.hpp"

namespace hipkiln::plan::gpu {

namespace key {
inline constexpr TuningKey prefetch{"prefetch", off_or_on,
                                    "a block fetches a later one's keys into the cache"};
}

Proposal propose_select_top(const SortStage& stage, Planning& planning);
Proposal propose_sort_rows(const SortStage& stage, Planning& planning);
Proposal propose_sort_long_rows(const SortStage& stage, Planning& planning);

}  // namespace hipkiln::plan::gpu
