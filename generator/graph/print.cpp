#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/graph/graph.hpp"
#include "generator/graph/shapes.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::graph {
namespace {

std::string listed(const std::vector<NodeId>& ids) { return fmt::format("%{}", fmt::join(ids, ", %")); }

std::string condition(std::optional<NodeId> when) { return when ? fmt::format(" if %{}", *when) : ""; }

struct Text {
  std::string operator()(const Constant& constant) const { return text_of(constant); }
  std::string operator()(const Argument& argument) const { return text_of(argument); }
  std::string operator()(const Input& input) const { return graph.tensors[input.tensor].name; }
  std::string operator()(const Unknown& /*unknown*/) const { return "unknown()"; }
  std::string operator()(const Iota& /*iota*/) const { return "iota()"; }
  std::string operator()(const Apply& apply) const {
    return fmt::format("{}({})", info_of(apply.function).name, listed(apply.operands));
  }
  std::string operator()(const Reduce& reduce) const {
    return fmt::format("{}(%{}, axes=[{}])", info_of(reduce.reduction).name, reduce.operand,
                       fmt::join(dimensions_in(reduce.over), ", "));
  }
  std::string operator()(const View& view) const {
    std::vector<std::string> index;
    index.reserve(view.index.size());
    for (const Affine& entry : view.index) index.push_back(text_of(entry));
    return fmt::format("%{}[{}]", view.operand, fmt::join(index, ", "));
  }
  std::string operator()(const Reshape& reshape) const {
    return fmt::format("reshape(%{})", reshape.operand);
  }
  std::string operator()(const Concat& concat) const {
    return fmt::format("concat({}, axis={})", listed(concat.parts), concat.dimension);
  }
  std::string operator()(const Gather& gather) const {
    std::vector<std::string> index;
    index.reserve(gather.index.size());
    for (const std::optional<NodeId> entry : gather.index) index.push_back(entry ? listed({*entry}) : ":");
    return fmt::format("%{}[{}]{}", gather.source, fmt::join(index, ", "), condition(gather.when));
  }
  std::string operator()(const Scatter& scatter) const {
    return fmt::format("scatter_{}({}, axis={}){}", scalar::fold_name(scatter.fold),
                       listed({scatter.base, scatter.index, scatter.updates}), scatter.dimension,
                       condition(scatter.when));
  }
  std::string operator()(const Scan& scan) const {
    return fmt::format("running_{}(%{}, axis={}){}{}", info_of(scan.reduction).name, scan.operand,
                       scan.dimension, scan.restart ? " anew" : "", condition(scan.restart));
  }
  std::string operator()(const Sort& sort) const {
    return fmt::format("{}sort(%{}, axis={}{})", sort.gives_index ? "arg" : "", sort.operand, sort.dimension,
                       sort.descends ? ", descending" : "");
  }

  const Graph& graph;
};

}  // namespace

std::vector<std::string> lines_of(const Graph& graph) {
  std::vector<std::string> lines;
  lines.reserve(graph.nodes.size() + graph.outputs.size());
  for (const Node& node : graph.nodes) {
    lines.push_back(fmt::format("%{}: {}[{}] = {}", lines.size(), name_of(node.type),
                                fmt::join(node.shape, ", "), std::visit(Text{graph}, node.op)));
  }
  for (const Output& output : graph.outputs)
    lines.push_back(
        fmt::format("{} = %{}{}", graph.tensors[output.tensor].name, output.value, condition(output.when)));
  return lines;
}

}  // namespace hipkiln::graph
