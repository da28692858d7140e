#include "generator/plan/cpu/stages.hpp"

#include "generator/ir/narrowing.hpp"
#include "generator/plan/cpu/borders.hpp"
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/reductions.hpp"
#include "generator/plan/expand.hpp"

namespace hipkiln::plan::cpu {
namespace {

Subject map_subject(const Stage& stage, Planning& planning) {
  const ir::AxisSet few = axes_to_write_out(stage);
  return as_map(few == 0 ? stage : planning.keep(expand({stage.program, stage.kept & ~few, few})));
}

// Windows are bound by their arithmetic, which takes half the time in 32 bits.
Subject reducing_subject(const Stage& stage, Planning& planning) {
  if (!has_sliding_windows(make_body(stage))) return as_reduction(stage, planning);
  return as_reduction(planning.keep({ir::narrow_integers(stage.program), stage.kept, stage.reduced}),
                      planning);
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
