// The accumulators of templates/accumulators.hip, as the planner sees them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "generator/ir/program.hpp"

namespace hipkiln::plan {

struct Total {
  // `moments_mean` stands for all moments, and `exp_sum` also gives the maximum.
  ir::Reduction kind = ir::Reduction::sum;
  ir::NodeId operand = 0;
  DType type = DType::f32;
  DType position_type = DType::i32;        // Of argmin and argmax.
  bool shrinks = false;                    // Moments that also give `shrunk_deviations`.
  std::optional<ir::NodeId> restart = {};  // Of a scan. Its accumulator is then wrapped in `Restarting`.

  // The row that describes its accumulator.
  [[nodiscard]] const scalar::ReductionInfo& info() const;
  [[nodiscard]] bool finds_position() const;
  [[nodiscard]] bool gives(const ir::Reduce& reduce, std::optional<ir::NodeId> its_restart = {}) const;
};

// The reduction whose running total a scan is.
inline ir::Reduce total_of(const ir::Scan& scan) {
  return {scan.reduction, scan.operand, ir::axes_of(scan.order)};
}

// Makes one of `totals` give `reduce`, adding a total only if none can.
void provide(std::vector<Total>& totals, const ir::Program& program, const ir::Reduce& reduce,
             std::optional<ir::NodeId> restart = {});

// Does so in the first of `sweeps`, from `earliest` on, that has room for it. Returns that sweep.
int provide_soonest(std::map<int, std::vector<Total>>& sweeps, int earliest, const ir::Program& program,
                    const ir::Reduce& reduce);

// The size of the struct that holds them all.
int bytes_of(std::span<const Total> totals);

}  // namespace hipkiln::plan
