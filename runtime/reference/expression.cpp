#include "runtime/reference/expression.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <set>

namespace hipkiln::reference {

using graph::NodeId;

Expression::Expression(const graph::Graph& graph, std::span<const std::optional<Array>> arrays,
                       std::initializer_list<NodeId> results, bool wants_bounds)
    : graph_(graph), arrays_(arrays), wants_bounds_(wants_bounds) {
  const auto for_each_lane_operand = [&](NodeId id, const auto& visit) {
    if (!arrays[id]) for_each_operand(graph.nodes[id], visit);
  };
  std::set<NodeId> needed(results);
  for (auto id = needed.end(); id != needed.begin();)
    for_each_lane_operand(*--id, [&](NodeId operand) { needed.insert(operand); });
  for (const NodeId id : needed) {
    Step step{.id = id, .lanes = std::vector<Value>(Strip::max_length)};
    for_each_lane_operand(id, [&](NodeId operand) { step.operands.push_back(lanes_of(operand)); });
    steps_.push_back(std::move(step));
  }
}

const Value* Expression::lanes_of(NodeId id) const {
  return std::ranges::lower_bound(steps_, id, {}, &Step::id)->lanes.data();
}

void Expression::evaluate(const Strip& strip) {
  const int length = strip.length();
  for (Step& step : steps_) {
    const graph::Node& node = graph_.nodes[step.id];
    Value* const lanes = step.lanes.data();
    if (const std::optional<Array>& array = arrays_[step.id]) {
      const Progression places = strip.places_in(*array);
      if (places.step == 0) std::fill_n(lanes, length, array->at(places.first));
      for (int lane = 0; places.step != 0 && lane < length; ++lane) lanes[lane] = array->at(places[lane]);
    } else if (const auto* apply = std::get_if<graph::Apply>(&node.op)) {
      const Operation operation{apply->function, graph_.nodes[apply->operands.back()].type, node.type,
                                wants_bounds_ ? Precision::of(node.type) : Precision{}};
      const Value* a = step.operands.front();
      const Value* b = step.operands[step.operands.size() / 2];
      const Value* c = step.operands.back();
      for (int lane = 0; lane < length; ++lane) lanes[lane] = operation(a[lane], b[lane], c[lane]);
    } else {
      throw InternalError("a node that is not elementwise isn't held");
    }
  }
}

}  // namespace hipkiln::reference
