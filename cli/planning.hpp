// Planning for a target that this machine need not have.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/cases.hpp"
#include "generator/plan/schedule.hpp"
#include "runtime/compiler/kernel_store.hpp"

namespace hipkiln::cli {

// With no names, the target of the device that `auto` finds. Throws SpecError for a bad name.
std::vector<plan::Target> targets_named(const std::vector<std::string>& names);

struct Planned {
  Entry entry;
  graph::Graph graph;
  plan::Target target;
  plan::Schedule schedule;
};

// The options and the work that `emit` and `explain` share.
struct Planning {
  Selection selection;
  std::vector<std::string> targets;
  std::string tuning;

  std::vector<Option> options();

  // Each selected spec that isn't meant to be refused, for each target.
  [[nodiscard]] std::vector<Planned> plan(compiler::KernelStore& store) const;
};

Option target_option(std::vector<std::string>& targets);

}  // namespace hipkiln::cli
