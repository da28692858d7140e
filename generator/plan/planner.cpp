#include "generator/plan/planner.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "generator/ir/generalise.hpp"
#include "generator/ir/queries.hpp"
#include "generator/plan/expand.hpp"
#include "generator/plan/partition.hpp"
#include "generator/plan/strategies.hpp"

namespace hipkiln::plan {
namespace {

std::set<ir::TensorId> swept_inputs(const Stage& stage) {
  std::set<ir::TensorId> inputs;
  for (const Operand& operand : make_body(stage).operands) {
    if (operand.sweeps > 0 && !operand.written && !operand.is_position) inputs.insert(operand.buffer);
  }
  return inputs;
}

// Nothing if the strategy is for another kind of subject.
std::optional<Proposal> ask(const Strategy& strategy, const Subject& subject, Planning& planning) {
  return std::visit(
      [&]<class Kind>(const Kind& kind) -> std::optional<Proposal> {
        const auto* propose = std::get_if<Propose<Kind>>(&strategy.propose);
        if (!propose) return std::nullopt;
        return (*propose)(kind, planning);
      },
      subject);
}

std::vector<Subject> subjects_of(const Backend& backend, const Stage& stage, const Stage* next,
                                 Planning& planning) {
  switch (stage.work) {
    case Work::scan: return {ScanStage(stage)};
    case Work::sort: return {SortStage(stage)};
    case Work::scatter: return {ScatterStage(stage)};
    case Work::reduce: break;
  }
  if (stage.program.is_general()) return {GeneralStage(stage)};
  std::vector<Subject> subjects = backend.subjects_of(
      stage, next && next->work == Work::reduce && !next->program.is_general() ? next : nullptr, planning);
  if (std::optional<ListEntry> entry = as_list_entry(stage))
    subjects.emplace(subjects.begin(), std::move(*entry));
  return subjects;
}

Offer first_offer(const Backend& backend, const Stage& stage, const Stage* next, Planning& planning) {
  std::vector<Declined> declined;
  for (const Subject& subject : subjects_of(backend, stage, next, planning)) {
    for (const Strategy& strategy : backend.strategies) {
      std::optional<Proposal> proposal = ask(strategy, subject, planning);
      if (!proposal) continue;
      if (!*proposal) {
        declined.push_back({strategy.name, proposal->decline().reason});
        continue;
      }
      Offer offer = std::move(**proposal);
      for (KernelPlan& plan : offer.kernels) {
        if (!plan.kernel.strategy.empty()) continue;  // It has a row of its own.
        plan.kernel.strategy = strategy.name;
        plan.kernel.declined = declined;
      }
      return offer;
    }
  }
  throw std::logic_error("every strategy has declined a stage");
}

// Whether the launch takes longer than the work, so that a general kernel loses little.
bool is_small(const Stage& stage, const Target& target) {
  constexpr std::int64_t most_gpu_points = 1 << 16;
  constexpr std::int64_t most_cpu_points = 1 << 12;
  return !stage.program.is_batch_invariant &&
         points_in(stage.program, stage.kept | stage.reduced) <=
             (target.vendor == Vendor::cpu ? most_cpu_points : most_gpu_points);
}

void add_kernels(ProgramPlan& plan, Partition parts, const Backend& backend, Planning& planning) {
  planning.scratch_start = parts.workspace_bytes;
  planning.scratch_bytes = 0;
  std::vector<const Stage*> stages;
  stages.reserve(parts.stages.size());
  for (Stage& stage : parts.stages) {
    if (stage.program.specialize == Specialize::dynamic && is_small(stage, planning.target))
      stage.program.specialize = Specialize::general;
    if (stage.program.is_general()) stage.program = ir::generalised(stage.program);
    stages.push_back(&planning.keep(std::move(stage)));
  }

  for (std::size_t at = 0; at < stages.size();) {
    Offer offer =
        first_offer(backend, *stages[at], at + 1 < stages.size() ? stages[at + 1] : nullptr, planning);
    std::ranges::move(offer.kernels, std::back_inserter(plan.kernels));
    at += offer.stages;
    if (at < stages.size()) planning.just_swept = swept_inputs(*stages[at - 1]);
  }
  plan.workspace_bytes = std::max(plan.workspace_bytes, parts.workspace_bytes + planning.scratch_bytes);
}

}  // namespace

ProgramPlan plan_programs(const lower::Lowered& lowered, const Target& target, const Tuning& tuning) {
  const Backend& backend = backend_of(target);
  ProgramPlan plan{.in_place = lowered.in_place};
  Planning planning{.target = target, .tuning = tuning};
  for (const ir::Program& program : lowered.programs) {
    planning.just_swept.clear();
    const auto is_worth_chaining = [&](const Stage& stage) {
      return program.is_general() || backend.is_worth_chaining(stage, planning);
    };
    add_kernels(plan,
                partition(program.is_general() ? program : expand_inner_reduction(program),
                          lowered.workspace_bytes, is_worth_chaining),
                backend, planning);
  }
  if (backend.link_kernels) backend.link_kernels(plan.kernels, planning);
  plan.stages = std::move(planning.stages);
  return plan;
}

}  // namespace hipkiln::plan
