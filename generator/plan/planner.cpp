#include "generator/plan/planner.hpp"

#include <algorithm>

#include "generator/plan/body.hpp"
#include "generator/plan/cpu/stages.hpp"
#include "generator/plan/gpu/stages.hpp"
#include "generator/plan/gpu/tally.hpp"
#include "generator/plan/in_place.hpp"
#include "generator/plan/partition.hpp"
#include "generator/plan/planning.hpp"
#include "generator/plan/rounding.hpp"
#include "generator/plan/simplify.hpp"

namespace hipkiln::plan {
namespace {

std::set<ir::TensorId> swept_inputs(const Stage& stage) {
  std::set<ir::TensorId> inputs;
  for (const Operand& operand : make_body(stage).operands) {
    if (operand.sweeps > 0 && !operand.written && !operand.is_position) inputs.insert(operand.buffer);
  }
  return inputs;
}

bool launch_alike(const Kernel& a, const Kernel& b) {
  return a.definition == b.definition && a.arguments == b.arguments;
}

}  // namespace

Schedule make_schedule(const ir::Program& program, const Target& target, const Tuning& tuning) {
  Schedule schedule{.in_place = in_place_pairs(program)};
  Planning planning{.target = target, .tuning = tuning};
  const bool is_cpu = target.vendor == Vendor::cpu;
  const ir::Program simple = round_shared_products(drop_unit_axes(program));
  const Partition parts = partition(simple, schedule.in_place, [&](const Stage& stage) {
    return is_cpu ? cpu::is_worth_chaining(stage, planning) : gpu::is_worth_chaining(stage, planning);
  });
  planning.scratch_start = parts.workspace_bytes;
  for (auto stage = parts.stages.begin(); stage != parts.stages.end(); ++stage) {
    std::vector<Kernel> kernels;
    if (!is_cpu && stage + 1 != parts.stages.end()) kernels = gpu::plan_tally(stage[0], stage[1], planning);
    if (kernels.empty()) {
      kernels = (is_cpu ? cpu::plan_stage : gpu::plan_stage)(*stage, planning);
    } else {
      ++stage;
    }
    std::ranges::move(kernels, std::back_inserter(schedule.kernels));
    planning.just_swept = swept_inputs(*stage);
  }
  if (!is_cpu) gpu::overlap_launches(schedule.kernels, planning);
  schedule.workspace_bytes = parts.workspace_bytes + planning.scratch_bytes;
  return schedule;
}

std::vector<Tuning> tuning_candidates(const ir::Program& program, const Target& target) {
  std::vector<Tuning> candidates{Tuning{}};
  std::vector<Schedule> schedules{make_schedule(program, target)};
  const auto alternatives = target.vendor == Vendor::cpu ? cpu::alternatives : gpu::alternatives;
  for (const Tuning& tuning : alternatives(schedules.front())) {
    Schedule schedule = make_schedule(program, target, tuning);
    const auto is_same = [&](const Schedule& other) {
      return std::ranges::equal(schedule.kernels, other.kernels, launch_alike);
    };
    if (std::ranges::any_of(schedules, is_same)) continue;
    candidates.push_back(tuning);
    schedules.push_back(std::move(schedule));
  }
  return candidates;
}

std::vector<std::string_view> strategy_names(const Target& target) {
  return target.vendor == Vendor::cpu ? cpu::strategy_names() : gpu::strategy_names(target);
}

}  // namespace hipkiln::plan
