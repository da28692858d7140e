#include "generator/graph/graph.hpp"

#include <algorithm>

namespace hipkiln::graph {

NodeId behind_views(const Graph& graph, NodeId id) {
  while (true) {
    const Node& node = graph.nodes[id];
    if (!std::holds_alternative<View>(node.op) && !std::holds_alternative<Reshape>(node.op)) return id;
    for_each_operand(node, [&](NodeId operand) { id = operand; });
  }
}

std::vector<bool> tensors_read(const Graph& graph) {
  std::vector<bool> is_read(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    if (const auto* input = std::get_if<Input>(&node.op)) is_read[input->tensor] = true;
  }
  return is_read;
}

const Output* output_to(const Graph& graph, TensorId tensor) {
  const auto found = std::ranges::lower_bound(graph.outputs, tensor, {}, &Output::tensor);
  return found == graph.outputs.end() || found->tensor != tensor ? nullptr : &*found;
}

}  // namespace hipkiln::graph
