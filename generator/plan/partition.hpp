// Cuts a program into stages, each of which one loop nest can run, with workspace between them.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "generator/ir/program.hpp"

namespace hipkiln::plan {

// What a stage does along its reduced axes.
enum class Work : std::uint8_t {
  reduce,   // Or nothing, in a map.
  scan,     // Each point has the totals up to it.
  sort,     // It reads all points, and then writes along `rank`.
  scatter,  // Its stores take effect one point after another.
};

// All its reductions are over `reduced` and keep `kept`; a map has none. Each store covers either the kept
// axes or all of them. The program may also hold nodes that none of its stores needs.
struct Stage {
  ir::Program program;
  ir::AxisSet kept = 0;
  ir::AxisSet reduced = 0;
  // A stage with other work has no reductions, and all its stores cover the kept axes and those of its order,
  // or of a sort's `rank`.
  Work work = Work::reduce;
  Affine order = {};  // Of the reduced axes.
  Affine rank = {};
};

struct Partition {
  std::vector<Stage> stages;
  std::int64_t workspace_bytes = 0;  // With those that were taken before.
};

// `is_worth_chaining` is asked about each stage that would sweep its reduced axes more than once. If not,
// the stage stops after its first sweep. A store of a pair in `in_place` waits until its partner has been
// read.
Partition partition(const ir::Program& program, std::int64_t taken_bytes,
                    const std::function<bool(const Stage&)>& is_worth_chaining);

}  // namespace hipkiln::plan
