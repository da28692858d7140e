#include "cli/timing/floor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "cli/data/host_tensor.hpp"

namespace hipkiln::cli {
namespace {

using graph::NodeId;

constexpr double all = std::numeric_limits<double>::infinity();

double elements_of(const graph::Node& node) { return static_cast<double>(element_count(node.shape)); }

// Elements that share memory count once.
double distinct_elements(const spec::Tensor& tensor) {
  if (element_count(tensor.shape) == 0) return 0;
  double count = 1;
  double span = 1;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.strides[axis] != 0) count *= static_cast<double>(tensor.shape[axis]);
    span += static_cast<double>(tensor.shape[axis] - 1) * std::abs(static_cast<double>(tensor.strides[axis]));
  }
  return std::min(count, span);
}

// The scatters that are all that an output differs by from its old elements. Empty for any other output.
std::vector<NodeId> scatters_in_place(const graph::Graph& graph, const graph::Output& output) {
  std::vector<NodeId> scatters;
  NodeId id = output.value;
  while (const auto* scatter = std::get_if<graph::Scatter>(&graph.nodes[id].op))
    scatters.push_back(std::exchange(id, scatter->base));
  const auto* input = std::get_if<graph::Input>(&graph.nodes[id].op);
  return input && input->tensor == output.tensor ? scatters : std::vector<NodeId>();
}

// `count` of the node's elements are needed. This adds what they need of its operands.
void pass_back(const graph::Node& node, double count, std::vector<double>& needed) {
  if (const auto* gather = std::get_if<graph::Gather>(&node.op)) {
    for_each_operand(node, [&](NodeId id) {
      needed[id] += id == gather->source ? std::min(count, elements_of(node)) : all;
    });
    return;
  }
  const bool is_one_for_one = std::holds_alternative<graph::Apply>(node.op) ||
                              std::holds_alternative<graph::View>(node.op) ||
                              std::holds_alternative<graph::Reshape>(node.op);
  for_each_operand(
      node, [&](NodeId id) { needed[id] += is_one_for_one && count < elements_of(node) ? count : all; });
}

}  // namespace

double floor_bytes(const graph::Graph& graph) {
  std::vector<double> read(graph.tensors.size());
  std::vector<double> written(graph.tensors.size());
  std::vector<double> needed(graph.nodes.size());
  for (const graph::Output& output : graph.outputs) {
    if (output.when) needed[*output.when] = all;
    const std::vector<NodeId> scatters = scatters_in_place(graph, output);
    if (scatters.empty()) written[output.tensor] = needed[output.value] = all;
    for (const NodeId id : scatters) {
      const auto& scatter = std::get<graph::Scatter>(graph.nodes[id].op);
      const double places = elements_of(graph.nodes[scatter.updates]);
      written[output.tensor] += places;
      if (scatter.fold) read[output.tensor] += places;
      needed[scatter.index] = needed[scatter.updates] = all;
    }
  }
  for (std::size_t id = needed.size(); id-- > 0;) {
    if (needed[id] == 0) continue;
    if (const auto* input = std::get_if<graph::Input>(&graph.nodes[id].op)) read[input->tensor] += needed[id];
    pass_back(graph.nodes[id], needed[id], needed);
  }
  double bytes = 0;
  for (std::size_t id = 0; const spec::Tensor& tensor : graph.tensors) {
    const double distinct = distinct_elements(tensor);
    bytes += (std::min(read[id], distinct) + std::min(written[id], distinct)) * size_of(tensor.dtype);
    ++id;
  }
  return bytes;
}

}  // namespace hipkiln::cli
