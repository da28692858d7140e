#include "generator/lower/families.hpp"

#include <numeric>

#include "generator/graph/shapes.hpp"

namespace hipkiln::lower {

Families::Families(const graph::Graph& graph, std::span<const graph::NodeId> nodes,
                   const std::vector<bool>& is_computed) {
  for (const graph::NodeId id : nodes) {
    firsts_[id] = static_cast<int>(parents_.size());
    parents_.resize(parents_.size() + graph.nodes[id].shape.size());
  }
  std::iota(parents_.begin(), parents_.end(), 0);
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    if (is_computed[place]) tie_to_operands(graph, nodes[place]);
  }
  for (int member = 0; member < std::ssize(parents_); ++member) parents_[member] = root_of(member);
}

int Families::root_of(int member) {
  while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
  return member;
}

void Families::tie_to_operands(const graph::Graph& graph, graph::NodeId id) {
  const graph::Node& node = graph.nodes[id];
  const auto* gather = std::get_if<graph::Gather>(&node.op);
  const auto* sort = std::get_if<graph::Sort>(&node.op);
  for_each_operand(node, [&](graph::NodeId operand) {
    const Dims& shape = graph.nodes[operand].shape;
    const auto tie = [&](int own, int theirs) {
      if (node.shape[own] == shape[theirs] && shape[theirs] > 1)
        parents_[root_of(firsts_.at(id) + own)] = root_of(firsts_.at(operand) + theirs);
    };
    if (const auto* view = std::get_if<graph::View>(&node.op)) {
      for (int d = 0; d < std::ssize(shape); ++d) {
        if (const auto along = graph::whole_walk(view->index[d], node.shape, shape[d])) tie(*along, d);
      }
    } else if (std::holds_alternative<graph::Reshape>(node.op)) {
      for (const Regrouping& run : regroupings(node.shape, shape)) {
        if (run.from_end == run.from_first + 1) tie(run.from_first, run.to_first);
      }
    } else {
      for (int d = 0; d < std::ssize(shape); ++d) {
        const bool is_data =
            (gather && operand == gather->source && gather->index[d]) || (sort && d == sort->dimension);
        if (!is_data) tie(static_cast<int>(d + node.shape.size() - shape.size()), d);
      }
    }
  });
}

std::vector<Regrouping> regroupings(const Dims& from, const Dims& to) {
  std::vector<Regrouping> runs;
  int a = 0;
  int b = 0;
  while (true) {
    while (a < std::ssize(from) && from[a] == 1) ++a;
    while (b < std::ssize(to) && to[b] == 1) ++b;
    if (a == std::ssize(from)) return runs;
    Regrouping run{.from_first = a, .to_first = b};
    std::int64_t taken = from[a++];
    std::int64_t given = to[b++];
    while (taken != given) taken < given ? taken *= from[a++] : given *= to[b++];
    run.from_end = a;
    run.to_end = b;
    runs.push_back(run);
  }
}

}  // namespace hipkiln::lower
