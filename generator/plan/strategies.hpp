// The table of strategies. The planner, `hipkiln tune`, the check of `--tuning` and the manual's test read
// it.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "generator/plan/planning.hpp"
#include "generator/plan/proposal.hpp"
#include "generator/plan/subject.hpp"

namespace hipkiln::plan {

template <class Kind>
using Propose = Proposal (*)(const Kind& subject, Planning& planning);

using TuningKeys = std::initializer_list<const TuningKey*>;

// A tuning of one key or two that is worth timing.
struct Trial {
  struct Setting {
    const TuningKey* key = nullptr;
    int value = 0;
  };
  Setting first;
  Setting second = {};
};

struct Strategy {
  std::string_view name;
  // Its parameter says what it is asked about. One without a function only follows other strategies' kernels.
  std::variant<std::monostate, Propose<ListEntry>, Propose<GeneralStage>, Propose<ScanStage>,
               Propose<SortStage>, Propose<ScatterStage>, Propose<gpu::StagePair>, Propose<gpu::MapStage>,
               Propose<gpu::ReducingStage>, Propose<cpu::MapStage>, Propose<cpu::ReducingStage>>
      propose = {};
  TuningKeys tunings = {};                                    // Beside its backend's.
  std::initializer_list<std::span<const Trial>> trials = {};  // Some lead to another strategy.
  bool needs_cooperative_launch = false;
};

// The strategies of one kind of device, and what they share.
struct Backend {
  std::string_view name;
  std::span<const Strategy> strategies;  // In the order in which they are asked.
  TuningKeys tunings;
  std::span<const Trial> trials;
  std::span<const Trial> general_forms;  // Between them they give each general kernel that a stage may need.
  // Whether a stage of several sweeps should stay one stage.
  bool (*is_worth_chaining)(const Stage& stage, const Planning& planning) = nullptr;
  // The ways to see a stage, the most preferred first. `next` is the stage after it, if there is one.
  std::vector<Subject> (*subjects_of)(const Stage& stage, const Stage* next, Planning& planning) = nullptr;
  // Settles what lies between neighbouring kernels, if anything does.
  void (*link_kernels)(std::span<KernelPlan> kernels, const Planning& planning) = nullptr;
};

namespace gpu {
extern const Backend backend;
}
namespace cpu {
extern const Backend backend;
}

std::span<const Backend* const> backends();
const Backend& backend_of(const Target& target);

// Throws std::out_of_range for a name that the backend lacks.
const Strategy& strategy_named(const Backend& backend, std::string_view name);

// Every strategy that the planner can choose for `target`, outside lists.
std::vector<std::string_view> strategy_names(const Target& target);

}  // namespace hipkiln::plan
