// Cuts each loop program into stages, and gives each to the first strategy of the table that takes it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "generator/lower/lower.hpp"
#include "generator/plan/kernel_plan.hpp"

namespace hipkiln::plan {

struct ProgramPlan {
  std::vector<KernelPlan> kernels;
  std::int64_t workspace_bytes = 0;
  ir::TensorPairs in_place;
  std::vector<std::unique_ptr<const Stage>> stages;  // What the kernels' bodies point to.
};

ProgramPlan plan_programs(const lower::Lowered& lowered, const Target& target, const Tuning& tuning);

}  // namespace hipkiln::plan
