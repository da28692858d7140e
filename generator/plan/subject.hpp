// What a strategy is asked about: a stage, with the analysis that several strategies share.
#pragma once

#include <variant>

#include "generator/plan/cpu/subjects.hpp"
#include "generator/plan/gpu/subjects.hpp"
#include "generator/plan/list_entry.hpp"

namespace hipkiln::plan {

using Subject = std::variant<ListEntry, gpu::StagePair, gpu::MapStage, gpu::ReducingStage, cpu::MapStage,
                             cpu::ReducingStage>;

}  // namespace hipkiln::plan
