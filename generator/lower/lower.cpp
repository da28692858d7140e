#include "generator/lower/lower.hpp"

#include "generator/ir/rounding.hpp"
#include "generator/ir/verify.hpp"
#include "generator/lower/grouping.hpp"
#include "generator/lower/in_place.hpp"
#include "generator/lower/loop_program.hpp"
#include "generator/lower/storage.hpp"
#include "generator/lower/workspace.hpp"

namespace hipkiln::lower {
namespace {

std::vector<ir::Program> programs_for(const graph::Graph& graph, Grouping grouping) {
  std::vector<ir::Program> programs;
  programs.reserve(grouping.groups.size() + grouping.copies.size());
  for (const std::vector<Root>& roots : grouping.groups)
    programs.push_back(loop_program(graph, roots, grouping.places));
  for (const Copy& copy : grouping.copies) programs.push_back(copying_program(graph, copy, grouping.places));
  return programs;
}

}  // namespace

Lowered lower(const graph::Graph& graph, int crowding) {
  const Storage storage = choose_storage(graph, most_for_a_value.divided_by(crowding));

  // An update that would overwrite elements before they are read is staged in the workspace.
  Lowered lowered;
  std::vector<bool> is_staged(graph.tensors.size());
  for (bool is_safe = false; !is_safe;) {
    lowered.programs =
        programs_for(graph, group(graph, storage, is_staged, most_for_a_program.divided_by(crowding)));
    const std::vector<spec::TensorId> unsafe = unsafe_updates(graph, lowered.programs);
    for (const spec::TensorId tensor : unsafe) is_staged[tensor] = true;
    is_safe = unsafe.empty();
  }
  lowered.in_place = allow_in_place(graph, lowered.programs);
  lowered.workspace_bytes = place_temporaries(graph, lowered.programs);

  for (ir::Program& program : lowered.programs) {
    program = ir::round_shared_products(std::move(program));
    verify(program);
  }
  return lowered;
}

}  // namespace hipkiln::lower
