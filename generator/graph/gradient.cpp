#include "generator/graph/gradient.hpp"

#include <algorithm>

#include "generator/graph/gradient_rules.hpp"
#include "generator/graph/tape.hpp"
#include "generator/graph/views.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::graph {
namespace {

using scalar::Term;

Value masked(const Flow& flow) {
  const auto& [value, condition, when] = flow;
  if (!condition) return value;
  return when ? select(*condition, value, value.constant(0)) : select(*condition, value.constant(0), value);
}

Flow joined(Flow a, Flow b) {
  const DType type = size_of(a.value.type) < size_of(b.value.type) ? b.value.type : a.value.type;
  a.value = a.value.to(type);
  b.value = b.value.to(type);
  if (!a.condition || id_of(a.condition) != id_of(b.condition)) return {masked(a) + masked(b)};
  if (a.when == b.when) return {a.value + b.value, a.condition, a.when};
  return {select(*a.condition, (a.when ? a : b).value, (a.when ? b : a).value)};
}

// Gradients that nothing needs are built too, and dropped when the graph is finished.
class Backward final : scalar::Algebra {
 public:
  Backward(Builder& builder, Flows& flows, const Summing& add_up)
      : builder_(builder), flows_(flows), add_up_(add_up) {}

  // `flow` broadcasts to `spread`, and so does the node.
  void send(NodeId id, Flow flow, const Dims& spread) {
    if (!may_vary(id)) return;
    const Dims shape = builder_.graph().nodes[id].shape;
    const auto added = static_cast<int>(spread.size() - shape.size());
    Axes over = 0;
    for (int d = 0; d < std::ssize(spread); ++d)
      over |= d < added || shape[d - added] != spread[d] ? axis(d) : 0;
    if (over != 0) flow = {reshape(add_up_(broadcast(masked(flow), spread), over), shape)};
    const auto [entry, is_first] = flows_.waiting.emplace(id, flow);
    if (!is_first) entry->second = joined(entry->second, flow);
  }

  Value gradient_of(Value x) {
    while (!flows_.waiting.empty() && flows_.waiting.rbegin()->first > x.id) {
      const auto [id, flow] = *flows_.waiting.rbegin();
      flows_.waiting.erase(id);
      flows_.passed_on.emplace(id, flow);
      pass_on(id, flow);
      if (builder_.graph().nodes.size() > max_differentiated_nodes)
        spec::refuse("with its gradients the program has more than {} values", max_differentiated_nodes);
    }
    const Value value = flows_.waiting.contains(x.id)     ? masked(flows_.waiting.at(x.id))
                        : flows_.passed_on.contains(x.id) ? masked(flows_.passed_on.at(x.id))
                                                          : x.constant(0);
    return broadcast(value, x.shape());
  }

 private:
  Term apply(Function function, std::initializer_list<Term> operands) override {
    std::vector<Value> values;
    for (const Term& operand : operands) values.push_back(builder_.value_of(operand.id));
    return {this, builder_.apply(function, values).id};
  }
  Term constant(Term like, double number) override {
    return {this, builder_.value_of(like.id).constant(number).id};
  }

  [[nodiscard]] bool may_vary(NodeId id) const {
    const Node& node = builder_.graph().nodes[id];
    return is_floating(node.type) && !std::holds_alternative<Constant>(node.op) &&
           !std::holds_alternative<Argument>(node.op);
  }

  void pass_on(NodeId id, const Flow& flow) {
    const Node node = builder_.graph().nodes[id];  // A copy, since the graph grows.
    if (spec::element_count(node.shape) == 0) return;
    if (const auto* applied = std::get_if<Apply>(&node.op)) return through_function(id, node, *applied, flow);
    if (const Tape* tape = builder_.tape(); tape && tape->stand_ins.contains(id))
      return through_stand_in(builder_.value_of(id), tape->stand_ins.at(id), flow);
    for (const auto& [operand, gradient] :
         operand_gradients(builder_.value_of(id), broadcast(masked(flow), node.shape), add_up_))
      send(operand, {gradient}, gradient.shape());
  }

  void through_function(NodeId id, const Node& node, const Apply& applied, const Flow& flow) {
    const std::vector<NodeId>& operands = applied.operands;
    if (applied.function == Function::convert) return send(operands[0], flow, node.shape);
    if (applied.function == Function::select) {
      const Value condition = builder_.value_of(operands[0]);
      send(operands[1], {masked(flow), condition, true}, node.shape);
      return send(operands[2], {masked(flow), condition, false}, node.shape);
    }
    const scalar::Point point{
        {this, operands.front()}, {this, operands.back()}, {this, id}, {this, flow.value.to(node.type).id}};
    for (std::size_t place = 0; place < operands.size(); ++place) {
      const auto rule = info_of(applied.function).gradient[place];
      if (rule == nullptr || !may_vary(operands[place])) continue;
      send(operands[place], {builder_.value_of(rule(point).id), flow.condition, flow.when}, node.shape);
    }
  }

  void through_stand_in(Value y, const StandIn& stand_in, const Flow& flow) {
    const std::vector<Value>& sources = stand_in.sources;
    if (stand_in.is_elementwise) {
      Flow next = flow;
      if (stand_in.rule) next.value = stand_in.rule(y, flow.value.to(y.type)).front();
      for (const Value& source : sources) send(source.id, next, y.shape());
      return;
    }
    const std::vector<Value> results = stand_in.rule(y, broadcast(masked(flow).to(y.type), y.shape()));
    for (std::size_t place = 0; place < sources.size(); ++place)
      send(sources[place].id, {results[place]}, sources[place].shape());
  }

  Builder& builder_;
  Flows& flows_;
  const Summing& add_up_;
};

}  // namespace

std::vector<Value> gradients(Value y, const std::vector<Value>& xs, Value dy, const Summing& add_up) {
  Flows own;
  Tape* const tape = y.builder->tape();
  Flows& flows = tape ? tape->passes[{y.id, dy.id}] : own;
  Backward backward(*y.builder, flows, add_up);
  if (flows.waiting.empty() && flows.passed_on.empty()) backward.send(y.id, {dy}, y.shape());
  std::vector<Value> results;
  results.reserve(xs.size());
  for (const Value& x : xs) results.push_back(backward.gradient_of(x));
  return results;
}

}  // namespace hipkiln::graph
