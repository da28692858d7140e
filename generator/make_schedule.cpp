#include "generator/make_schedule.hpp"

#include <algorithm>

#include "generator/emit/kernel.hpp"
#include "generator/plan/planner.hpp"
#include "generator/plan/tunings.hpp"

namespace hipkiln::plan {
namespace {

bool launch_alike(const Kernel& a, const Kernel& b) {
  return a.definition == b.definition && a.arguments == b.arguments;
}

Schedule schedule_for(const lower::Lowered& lowered, const Target& target, const Tuning& tuning) {
  ProgramPlan plan = plan_programs(lowered, target, tuning);
  Schedule schedule{.tuning = tuning, .workspace_bytes = plan.workspace_bytes, .in_place = lowered.in_place};
  for (KernelPlan& kernel : plan.kernels) schedule.kernels.push_back(emit::write_kernel(std::move(kernel)));
  return schedule;
}

}  // namespace

Schedule make_schedule(const graph::Graph& graph, const Target& target, const Tuning& tuning) {
  return schedule_for(lower::lower(graph), target, tuning);
}

std::vector<Tuning> tuning_candidates(const graph::Graph& graph, const Target& target) {
  const lower::Lowered lowered = lower::lower(graph);
  std::vector<Tuning> candidates{Tuning{}};
  std::vector<Schedule> schedules{schedule_for(lowered, target, {})};
  for (const Tuning& tuning : alternatives_to(schedules.front(), target)) {
    Schedule schedule = schedule_for(lowered, target, tuning);
    const auto is_same = [&](const Schedule& other) {
      return std::ranges::equal(schedule.kernels, other.kernels, launch_alike);
    };
    if (std::ranges::any_of(schedules, is_same)) continue;
    candidates.push_back(tuning);
    schedules.push_back(std::move(schedule));
  }
  return candidates;
}

}  // namespace hipkiln::plan
