#include "generator/plan/gpu/memo.hpp"

#include <algorithm>
#include <vector>

#include "generator/scalar/functions.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr int transcendental_cost = 20;  // Where any other function's is 1.

bool is_computed_again(const Body& body, ir::NodeId id) {
  for (std::size_t sweep = 3; sweep < body.steps.size(); sweep += 2) {
    if (std::ranges::binary_search(body.steps[sweep].nodes, id)) return true;
  }
  return false;
}

}  // namespace

std::optional<ir::NodeId> value_worth_keeping(const Body& body, std::int64_t most_bytes) {
  const std::vector<ir::Node>& nodes = body.program().nodes;
  // Of the dearest chain of work that ends in each node, if a transcendental function is on it.
  std::vector<int> costs(nodes.size());
  std::optional<ir::NodeId> best;
  for (const ir::NodeId id : body.first_sweep().nodes) {
    const auto* apply = std::get_if<ir::Apply>(&nodes[id].op);
    if (!apply || !is_computed_again(body, id)) continue;
    for (const ir::NodeId operand : apply->operands) costs[id] = std::max(costs[id], costs[operand]);
    costs[id] += info_of(apply->function).is_transcendental ? transcendental_cost : std::min(costs[id], 1);
    if (size_of(nodes[id].type) <= most_bytes && costs[id] > (best ? costs[*best] : 0)) best = id;
  }
  return best;
}

}  // namespace hipkiln::plan::gpu
