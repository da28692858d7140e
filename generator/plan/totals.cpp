#include "generator/plan/totals.hpp"

#include <algorithm>
#include <limits>

#include "generator/ir/queries.hpp"
#include "generator/plan/numbers.hpp"

namespace hipkiln::plan {

using enum ir::Reduction;

const scalar::ReductionInfo& Total::info() const { return info_of(shrinks ? shrunk_deviations : kind); }

bool Total::finds_position() const { return info().gives_index; }

bool Total::gives(const ir::Reduce& reduce, std::optional<ir::NodeId> its_restart) const {
  const ir::Reduction wanted = reduce.reduction;
  return reduce.operand == operand && its_restart == restart &&
         (info_of(wanted).accumulator == kind || (wanted == max && kind == exp_sum));
}

void provide(std::vector<Total>& totals, const ir::Program& program, const ir::Reduce& reduce,
             std::optional<ir::NodeId> restart) {
  for (Total& total : totals) {
    if (total.operand == reduce.operand && total.kind == max && reduce.reduction == exp_sum)
      total.kind = exp_sum;
    if (!total.gives(reduce, restart)) continue;
    total.shrinks |= reduce.reduction == shrunk_deviations;
    return;
  }
  const DType type = program.nodes[reduce.operand].type;
  const bool is_long = points_in(program, reduce.over) >= std::numeric_limits<std::int32_t>::max();
  totals.push_back({.kind = info_of(reduce.reduction).accumulator,
                    .operand = reduce.operand,
                    .type = type,
                    .position_type = is_long || size_of(type) == 8 ? DType::i64 : DType::i32,
                    .shrinks = reduce.reduction == shrunk_deviations,
                    .restart = restart});
}

int provide_soonest(std::map<int, std::vector<Total>>& sweeps, int earliest, const ir::Program& program,
                    const ir::Reduce& reduce) {
  constexpr int most_total_bytes = 96;  // So that they stay in registers.
  int sweep = earliest;
  while (bytes_of(sweeps[sweep]) >= most_total_bytes) ++sweep;
  provide(sweeps[sweep], program, reduce);
  return sweep;
}

int bytes_of(std::span<const Total> totals) {
  // They nest as Both<first, rest>, so the layout is worked out from the last.
  std::int64_t rest_bytes = 0;
  int rest_alignment = 1;
  for (std::size_t i = totals.size(); i-- > 0;) {
    const Total& total = totals[i];
    const int field = size_of(total.finds_position() ? total.position_type : total.type);
    const std::int64_t bytes =
        round_up(std::int64_t{field} * (total.info().gpu_fields + (total.restart ? 1 : 0)), rest_alignment) +
        rest_bytes;
    rest_alignment = std::max(rest_alignment, field);
    rest_bytes = round_up(bytes, rest_alignment);
  }
  return static_cast<int>(rest_bytes);
}

}  // namespace hipkiln::plan
