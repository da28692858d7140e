// The GPU half of the planner: a stage in, its kernels out.
#pragma once

#include <string_view>
#include <vector>

#include "generator/plan/partition.hpp"
#include "generator/plan/planning.hpp"

namespace hipkiln::plan::gpu {

bool is_worth_chaining(const Stage& stage, const Planning& planning);

std::vector<Kernel> plan_stage(const Stage& stage, Planning& planning);

// Lets each kernel of a schedule start while the one before it ends, where the target can.
void overlap_launches(std::vector<Kernel>& kernels, const Planning& planning);

// Alternatives to the planner's choices for a schedule that it has made.
std::vector<Tuning> alternatives(const Schedule& schedule);

std::vector<std::string_view> strategy_names(const Target& target);

}  // namespace hipkiln::plan::gpu
