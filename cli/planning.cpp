#include "cli/planning.hpp"

#include <hipkiln/context.hpp>

#include "cli/options.hpp"
#include "generator/make_schedule.hpp"
#include "runtime/api/tuning.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {

Option target_option(std::vector<std::string>& targets) {
  return {.names = "--target",
          .value = &targets,
          .help = "gfx90a, gfx942:xnack-, sm_90 or cpu; several with commas (default: this machine's)",
          .comma_separated = true};
}

std::vector<plan::Target> targets_named(const std::vector<std::string>& names) {
  if (names.empty()) return {*runtime::target_of(Context())};
  std::vector<plan::Target> targets;
  targets.reserve(names.size());
  for (const std::string& name : names) targets.push_back(plan::parse_target(name));
  return targets;
}

std::vector<Option> Planning::options() {
  return selection.all_options() + selection.general_option() +
         std::vector<Option>{target_option(targets), tuning_option(tuning)};
}

std::vector<Planned> Planning::plan(compiler::KernelStore& store) const {
  const std::optional<plan::Tuning> overrides = parse_tuning(tuning);
  const std::vector<Entry> entries = runnable(selection.load());
  const std::vector<plan::Target> chosen = targets_named(targets);
  warn_of_idle_keys(overrides, chosen);
  std::vector<Planned> plans;
  for (const Entry& entry : entries) {
    const graph::Graph graph = entry.graph();
    for (const plan::Target& target : chosen) {
      plans.push_back({entry, graph, target,
                       overrides ? plan::make_schedule(graph, target, *overrides)
                                 : runtime::stored_schedule(store, graph, target)});
    }
  }
  return plans;
}

}  // namespace hipkiln::cli
