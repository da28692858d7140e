// What a strategy is asked about: a stage, with the analysis that several strategies share.
#pragma once

#include <variant>

#include "generator/plan/cpu/subjects.hpp"
#include "generator/plan/gpu/subjects.hpp"
#include "generator/plan/list_entry.hpp"
#include "generator/plan/ordered_stage.hpp"

namespace hipkiln::plan {

using Subject = std::variant<ListEntry, GeneralStage, ScanStage, SortStage, ScatterStage, gpu::StagePair,
                             gpu::MapStage, gpu::ReducingStage, cpu::MapStage, cpu::ReducingStage>;

}  // namespace hipkiln::plan
