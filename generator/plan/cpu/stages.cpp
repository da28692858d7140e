#include "generator/plan/cpu/stages.hpp"

#include <algorithm>

#include "generator/ir/narrowing.hpp"
#include "generator/plan/cpu/borders.hpp"
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/reductions.hpp"
#include "generator/plan/cpu/small_values.hpp"
#include "generator/plan/expand.hpp"

namespace hipkiln::plan::cpu {
namespace {

Subject map_subject(const Stage& whole, Planning& planning) {
  const bool has_signs = std::ranges::any_of(
      whole.program.nodes, [](const ir::Node& node) { return ir::as_bound(node) != nullptr; });
  const Stage& stage = has_signs ? planning.keep({choose_before_widening(whole.program), whole.kept}) : whole;
  MapStage map = as_map(stage);
  if (map.written_out == 0) return map;
  return as_map(planning.keep(expand({stage.program, stage.kept & ~map.written_out, map.written_out})));
}

// Windows are bound by their arithmetic, which is faster in fewer bits.
Subject reducing_subject(const Stage& stage, Planning& planning) {
  ReducingStage reduction = as_reduction(stage, planning);
  if (!has_sliding_windows(reduction.body)) return reduction;
  const ir::Program program = ir::narrow_integers(choose_before_widening(stage.program));
  return as_reduction(planning.keep({program, stage.kept, stage.reduced}), planning);
}

}  // namespace

bool is_worth_chaining(const Stage& stage, const Planning& planning) {
  return planning.is_on(key::chain, gains_from_chaining(stage, planning));
}

std::vector<Subject> subjects_of(const Stage& stage, const Stage* /*next*/, Planning& planning) {
  std::vector<Subject> subjects;
  subjects.push_back(stage.reduced == 0 ? map_subject(stage, planning) : reducing_subject(stage, planning));
  return subjects;
}

}  // namespace hipkiln::plan::cpu
