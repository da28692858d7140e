#include "generator/plan/general.hpp"

#include <algorithm>
#include <cstdlib>

namespace hipkiln::plan {

Geometry Phase::geometry() const {
  Geometry phase;
  phase.add("step", step);
  phase.add("merges", merges ? 1 : 0);
  phase.add("parts", parts);
  return phase;
}

std::vector<Phase> phases_of(const Body& body, std::int64_t parts) {
  if (parts == 1 || body.total_bytes() == 0) return {Phase{}};
  std::vector<Phase> phases;
  for (int step = 1; step < std::ssize(body.steps); step += 2) {
    phases.push_back({step, false, parts});
    // The last step may write over what every part reads, so it waits for them all.
    if (!body.steps[step].totals.empty() || !body.steps[step + 1].is_idle())
      phases.push_back({step, true, parts});
  }
  return phases;
}

std::size_t general_rank(const Body& body) {
  const ir::Program& program = body.program();
  std::size_t rank = 4;
  for (ir::TensorId id = 0; id < std::ssize(program.tensors); ++id) {
    if (program.buffer_of(id) != ir::workspace_buffer)
      rank = std::max(rank, program.tensors[id].shape.size());
  }
  return rank;
}

bool is_better_across(const Nest& nest, int width) {
  const auto longest = [](const Axes& axes) { return std::ranges::max(axes, {}, &Axis::extent).extent; };
  if (longest(nest.kept) < width) return false;
  if (longest(nest.reduced) < width || points_in(nest.reduced) < 2 * std::int64_t{width}) return true;
  const std::int64_t kept = std::abs(nest.kept.front().strides[nest.primary]);
  const std::int64_t reduced = std::abs(nest.reduced.front().strides[nest.primary]);
  return kept != 0 && (reduced == 0 || kept < reduced);
}

}  // namespace hipkiln::plan
