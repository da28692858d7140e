#include "cli/data/indices.hpp"

#include <algorithm>
#include <vector>

namespace hipkiln::cli {
namespace {

using graph::Function;
using graph::NodeId;

const graph::Apply* applied(const graph::Node& node, Function function) {
  const auto* apply = std::get_if<graph::Apply>(&node.op);
  return apply && apply->function == function ? apply : nullptr;
}

void join(std::optional<IndexUse>& known, const IndexUse& use) {
  known = !known ? use
                 : IndexUse{std::min(known->end, use.end),
                            known->is_direct && use.is_direct && known->end == use.end,
                            known->is_checked || use.is_checked};
}

class Uses {
 public:
  explicit Uses(const graph::Graph& graph) : graph_(graph), uses_(graph.nodes.size()) {
    for (NodeId id = static_cast<NodeId>(uses_.size()) - 1; id >= 0; --id) {
      start_at(graph.nodes[id]);
      if (const std::optional<IndexUse> use = uses_[id]) pass_back(graph.nodes[id], *use);
    }
  }

  [[nodiscard]] const std::optional<IndexUse>& of(NodeId id) const { return uses_[id]; }

 private:
  void note(NodeId id, const IndexUse& use) {
    const DType type = graph_.nodes[id].type;
    if (use.end > 0 && !is_floating(type) && type != DType::boolean) join(uses_[id], use);
  }

  [[nodiscard]] std::optional<std::int64_t> number_at(NodeId id) const {
    const graph::Node& node = graph_.nodes[behind_views(graph_, id)];
    if (const auto* convert = applied(node, Function::convert)) return number_at(convert->operands[0]);
    const auto* constant = std::get_if<graph::Constant>(&node.op);
    const auto* argument = std::get_if<graph::Argument>(&node.op);
    const auto* number = std::get_if<std::int64_t>(constant   ? &constant->value
                                                   : argument ? &argument->value
                                                              : nullptr);
    return number ? std::optional(*number) : std::nullopt;
  }

  // An access with no condition is in range for any values.
  void start_at(const graph::Node& node) {
    if (const auto* admit = applied(node, Function::admit)) {
      note(admit->operands[1], {.end = number_at(admit->operands[2]).value_or(0), .is_checked = true});
    } else if (const auto* gather = std::get_if<graph::Gather>(&node.op); gather && gather->when) {
      for (std::size_t d = 0; const std::optional<NodeId>& index : gather->index) {
        if (index) note(*index, {.end = graph_.nodes[gather->source].shape[d]});
        ++d;
      }
    } else if (const auto* scatter = std::get_if<graph::Scatter>(&node.op); scatter && scatter->when) {
      note(scatter->index, {.end = node.shape[scatter->dimension]});
    }
  }

  void pass_back(const graph::Node& node, const IndexUse& use) {
    const auto* reduce = std::get_if<graph::Reduce>(&node.op);
    const auto* sort = std::get_if<graph::Sort>(&node.op);
    if ((reduce && info_of(reduce->reduction).gives_index) || (sort && sort->gives_index)) return;
    if (const auto* apply = std::get_if<graph::Apply>(&node.op)) {
      pass_back(*apply, use);
    } else if (const auto* gather = std::get_if<graph::Gather>(&node.op)) {
      note(gather->source, use);
    } else if (const auto* scatter = std::get_if<graph::Scatter>(&node.op)) {
      for (const NodeId id : {scatter->base, scatter->updates}) note(id, use);
    } else {
      for_each_operand(node, [&](NodeId id) { note(id, use); });
    }
  }

  void pass_back(const graph::Apply& apply, IndexUse use) {
    using enum Function;
    const Function function = apply.function;
    if (function == remainder || function == fmod || function == bit_and) return;
    use.is_direct &= function == convert || function == select;
    for (const NodeId id : apply.operands) {
      const std::int64_t number = number_at(id).value_or(0);
      if (number <= 0) continue;
      if (function == add) use.end -= number;
      if (function == multiply) use.end /= number;
      if (function == shift_left) use.end >>= std::min<std::int64_t>(number, 63);
      std::int64_t product = 0;
      if ((function == floor_divide || function == quotient) &&
          !__builtin_mul_overflow(use.end, number, &product))
        use.end = product;
    }
    for (const NodeId id : apply.operands) note(id, use);
  }

  const graph::Graph& graph_;
  std::vector<std::optional<IndexUse>> uses_;
};

}  // namespace

std::optional<IndexUse> index_use(const graph::Graph& graph, spec::TensorId tensor) {
  if (is_floating(graph.tensors[tensor].dtype)) return std::nullopt;
  const Uses uses(graph);
  std::optional<IndexUse> found;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const auto* input = std::get_if<graph::Input>(&graph.nodes[id].op);
    if (const std::optional<IndexUse>& use = uses.of(id); use && input && input->tensor == tensor)
      join(found, *use);
  }
  return found;
}

bool checks_indices(const graph::Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const graph::Node& node) { return applied(node, Function::admit); });
}

}  // namespace hipkiln::cli
