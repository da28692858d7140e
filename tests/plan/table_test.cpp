// The table of strategies, against what the planner does.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "cli/cases.hpp"
#include "generator/make_schedule.hpp"
#include "generator/plan/strategies.hpp"
#include "generator/plan/tunings.hpp"

namespace hipkiln {
namespace {

std::vector<cli::Entry> entries() {
  std::vector<cli::Entry> entries = cli::load_entries({STRATEGIES, RINGS, WORKLOADS "/speed.json"});
  std::ranges::move(cli::random_entries({.min_size = {1 << 16}, .max_size = {1 << 28}}, 100),
                    std::back_inserter(entries));
  return entries;
}

plan::Kernel first_kernel(const char* spec, const char* target, const plan::Tuning& tuning = {}) {
  return plan::make_schedule(cli::parse_entries(spec, "").at(0).graph(), plan::parse_target(target), tuning)
      .kernels.at(0);
}

std::string reason_of(const plan::Kernel& kernel, std::string_view strategy) {
  const auto found = std::ranges::find(kernel.declined, strategy, &plan::Declined::strategy);
  return found == kernel.declined.end() ? "" : std::string(found->reason);
}

bool launch_alike(const plan::Kernel& a, const plan::Kernel& b) {
  return a.definition == b.definition && a.arguments == b.arguments;
}

// The keys that change a program's kernels, and those of them that leave it its strategies.
struct Effects {
  std::set<std::string_view> changing;
  std::set<std::string_view> reshaping;
};

Effects effects_on(const graph::Graph& graph, const plan::Target& target, const plan::Schedule& usual) {
  Effects effects;
  for (const plan::TuningKey& key : plan::tuning_keys(plan::backend_of(target))) {
    for (const int value : {key.range.least, key.range.most}) {
      const auto tuned = plan::make_schedule(graph, target, {{std::string(key.name), value}}).kernels;
      if (std::ranges::equal(tuned, usual.kernels, launch_alike)) continue;
      effects.changing.insert(key.name);
      if (std::ranges::equal(tuned, usual.kernels, {}, &plan::Kernel::strategy, &plan::Kernel::strategy))
        effects.reshaping.insert(key.name);
    }
  }
  return effects;
}

TEST_CASE("a strategy's row lists each tuning that changes its kernels, and no tuning is idle") {
  for (const char* name : {"sm_90", "cpu"}) {
    const plan::Target target = plan::parse_target(name);
    const plan::Backend& backend = plan::backend_of(target);
    std::set<std::string_view> effective;
    for (const cli::Entry& entry : entries()) {
      const graph::Graph graph = entry.graph();
      const plan::Schedule usual = plan::make_schedule(graph, target);
      Effects effects = effects_on(graph, target, usual);
      effective.merge(effects.changing);
      for (const plan::TuningKey* key : backend.tunings) effects.reshaping.erase(key->name);
      for (const plan::Kernel& kernel : usual.kernels) {
        for (const plan::TuningKey* key : plan::strategy_named(backend, kernel.strategy).tunings)
          effects.reshaping.erase(key->name);
      }
      for (const std::string_view key : effects.reshaping)
        FAIL_CHECK(fmt::format("{} changes {} for {}", key, usual.kernels[0].name, entry.label));
    }
    for (const plan::TuningKey& key : plan::tuning_keys(backend))
      CHECK_MESSAGE(effective.contains(key.name), fmt::format("{} changes nothing on {}", key.name, name));
  }
}

TEST_CASE("a tuning that several backends take has one range") {
  std::map<std::string_view, plan::TuningKey::Range> ranges;
  for (const plan::Backend* backend : plan::backends()) {
    for (const plan::TuningKey& key : plan::tuning_keys(*backend))
      CHECK((ranges.emplace(key.name, key.range).first->second == key.range));
  }
}

TEST_CASE("each strategy that is asked before the chosen one says why it declined") {
  for (const char* name : {"sm_90", "gfx90a", "cpu"}) {
    const plan::Target target = plan::parse_target(name);
    const plan::Backend& backend = plan::backend_of(target);
    for (const cli::Entry& entry : entries()) {
      for (const plan::Kernel& kernel : plan::make_schedule(entry.graph(), target).kernels) {
        const plan::Strategy& chosen = plan::strategy_named(backend, kernel.strategy);
        for (const plan::Strategy& other : backend.strategies) {
          if (other.propose.index() != chosen.propose.index()) continue;
          CHECK_MESSAGE(reason_of(kernel, other.name).empty() == (&other >= &chosen),
                        fmt::format("{} in {} for {}", other.name, kernel.name, entry.label));
        }
      }
    }
  }
}

TEST_CASE("a reason names the cause: the stage, the tuning or the target") {
  const char* copy = R"({"op": "copy", "tensors": {"x": {"dtype": "f32", "shape": [512, 512]}}})";
  const char* transpose =
      R"({"op": "permute", "perm": [1, 0], "tensors": {"x": {"dtype": "f32", "shape": [512, 512]}}})";
  const char* softmax = R"({"op": "softmax", "tensors": {"x": {"dtype": "f32", "shape": [512, 50001]}}})";
  const char* short_softmax = R"({"op": "softmax", "tensors": {"x": {"dtype": "f16", "shape": [1001, 3]}}})";
  CHECK(reason_of(first_kernel(copy, "sm_90"), "transpose") ==
        "no large input runs along another axis than the output");
  CHECK(reason_of(first_kernel(transpose, "sm_90", {{"transpose", 0}}), "transpose") ==
        "the tuning turns it off");
  CHECK(reason_of(first_kernel(softmax, "gfx90a"), "ring_rows") == "the target has no cooperative launches");
  CHECK(reason_of(first_kernel(short_softmax, "gfx90a"), "rows") ==
        "its few terms are written out, which makes it a map");
}

}  // namespace
}  // namespace hipkiln
