// From a graph to finished kernels: lower/ gives its loop programs, plan/ decides the kernels, and emit/
// writes their source.
#pragma once

#include <vector>

#include "generator/graph/graph.hpp"
#include "generator/plan/schedule.hpp"

namespace hipkiln::plan {

struct ProgramPlan;

// The kernels before their source is written, each with its loop program.
ProgramPlan plan_graph(const graph::Graph& graph, const Target& target, const Tuning& tuning);

Schedule make_schedule(const graph::Graph& graph, const Target& target, const Tuning& tuning = {});

// A few alternatives that are worth timing. The first is empty: the planner's own choice.
std::vector<Tuning> tuning_candidates(const graph::Graph& graph, const Target& target);

}  // namespace hipkiln::plan
