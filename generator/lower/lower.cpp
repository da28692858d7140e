#include "generator/lower/lower.hpp"

#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "generator/ir/rounding.hpp"
#include "generator/ir/verify.hpp"
#include "generator/lower/grouping.hpp"
#include "generator/lower/in_place.hpp"
#include "generator/lower/loop_program.hpp"
#include "generator/lower/storage.hpp"
#include "generator/lower/workspace.hpp"

namespace hipkiln::lower {
namespace {

// One kernel gives the values and the places of sorts that agree in this.
using Ordering = std::tuple<graph::NodeId, int, bool, Dims>;

std::optional<Ordering> ordering_of(const graph::Node& node) {
  const auto* sort = std::get_if<graph::Sort>(&node.op);
  if (!sort) return std::nullopt;
  return Ordering(sort->operand, sort->dimension, sort->descends, node.shape);
}

std::vector<ir::Program> programs_for(const graph::Graph& graph, Grouping& grouping) {
  std::vector<ir::Program> programs;
  programs.reserve(grouping.groups.size() + grouping.copies.size());
  std::map<std::optional<Ordering>, std::size_t> first_programs;
  for (const std::vector<Root>& roots : grouping.groups) {
    programs.push_back(loop_program(graph, roots, grouping.places));
    for (const graph::NodeId id : std::exchange(grouping.places.sorts, {})) {
      if (first_programs.emplace(ordering_of(graph.nodes[id]), programs.size()).first->second <
          programs.size())
        grouping.places.repeated.push_back(id);
    }
  }
  for (const Copy& copy : grouping.copies) programs.push_back(copying_program(graph, copy, grouping.places));
  return programs;
}

// Where a sort's values are stored, its places had better be too.
std::vector<graph::NodeId> with_fellow_sorts(const graph::Graph& graph, std::vector<graph::NodeId> stored) {
  std::set<std::optional<Ordering>> orderings;
  for (const graph::NodeId id : stored) orderings.insert(ordering_of(graph.nodes[id]));
  orderings.erase(std::nullopt);
  for (graph::NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (orderings.contains(ordering_of(graph.nodes[id]))) stored.push_back(id);
  }
  return stored;
}

// Returns whether any was new.
bool mark(std::vector<bool>& marks, const std::vector<int>& places) {
  bool has_changed = false;
  for (const int place : places) {
    has_changed |= !marks[place];
    marks[place] = true;
  }
  return has_changed;
}

}  // namespace

Lowered lower(const graph::Graph& graph, int crowding) {
  // Two things show only in the programs: reductions that they repeat, which are then stored, and updates
  // that would overwrite elements before they are read, which are then staged in the workspace.
  Lowered lowered;
  std::vector<bool> must_store(graph.nodes.size());
  std::vector<bool> is_staged(graph.tensors.size());
  std::map<spec::TensorId, spec::TensorId> aliases;
  for (bool is_settled = false; !is_settled;) {
    const Storage storage = choose_storage(graph, most_for_a_value.divided_by(crowding), must_store);
    Grouping grouping = group(graph, storage, is_staged, most_for_a_program.divided_by(crowding));
    lowered.programs = programs_for(graph, grouping);
    aliases = grouping.places.aliases;
    is_settled = !mark(must_store, with_fellow_sorts(graph, grouping.places.repeated)) &&
                 !mark(is_staged, unsafe_updates(graph, lowered.programs));
  }
  lowered.in_place = allow_in_place(graph, lowered.programs);
  for (ir::Program& program : lowered.programs) {
    for (spec::TensorId& buffer : program.buffers) {
      if (const auto alias = aliases.find(buffer); alias != aliases.end()) buffer = alias->second;
    }
  }
  lowered.workspace_bytes = place_temporaries(graph, lowered.programs);

  for (ir::Program& program : lowered.programs) {
    program = ir::round_shared_products(std::move(program));
    verify(program);
  }
  return lowered;
}

}  // namespace hipkiln::lower
