// Elementwise nodes, evaluated a strip at a time from the arrays that they start from.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "runtime/reference/strip.hpp"

namespace hipkiln::reference {

class Expression {
 public:
  // `arrays` has those of the nodes that are held.
  Expression(const graph::Graph& graph, std::span<const std::optional<Array>> arrays,
             std::initializer_list<graph::NodeId> results, bool wants_bounds);

  void evaluate(const Strip& strip);
  [[nodiscard]] const Value* lanes_of(graph::NodeId id) const;

 private:
  struct Step {
    graph::NodeId id = 0;
    std::vector<const Value*> operands;
    std::vector<Value> lanes;
  };

  const graph::Graph& graph_;
  std::span<const std::optional<Array>> arrays_;
  bool wants_bounds_;
  std::vector<Step> steps_;  // Operands first.
};

}  // namespace hipkiln::reference
