#include "generator/graph/gradient.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>

#include "generator/graph/views.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::graph {
namespace {

using scalar::Term;

// What one user adds to a node's gradient. The mask is applied as late as it can be, so that the 0 of a
// branch that was not taken is never multiplied by an infinity.
struct Flow {
  Value value;
  std::optional<Value> condition = {};
  bool when = true;  // The value of `condition` where it flows.

  [[nodiscard]] Value masked() const {
    if (!condition) return value;
    return when ? select(*condition, value, value.constant(0)) : select(*condition, value.constant(0), value);
  }
  [[nodiscard]] bool complements(const Flow& other) const {
    return condition && other.condition && condition->id == other.condition->id && when != other.when;
  }
};

Flow joined(const Flow& a, const Flow& b) {
  if (!a.complements(b)) return {a.masked() + b.masked()};
  return {select(*a.condition, (a.when ? a : b).value, (a.when ? b : a).value)};
}

class Backward final : scalar::Algebra {
 public:
  Backward(Builder& builder, const std::vector<Value>& xs, Value y, const Summing& add_up)
      : builder_(builder), add_up_(add_up), flows_(y.id + 1), is_on_the_way_(y.id + 1) {
    for (const Value& x : xs) {
      if (x.id <= y.id) is_on_the_way_[x.id] = true;
    }
    for (NodeId id = 0; id <= y.id; ++id) {
      const Node& node = builder.graph().nodes[id];
      for_each_operand(node, [&](NodeId operand) {
        if (is_on_the_way_[operand] && is_floating(node.type)) is_on_the_way_[id] = true;
      });
    }
  }

  void run(Value y, Value dy) {
    send(y.id, {dy}, y.shape());
    for (NodeId id = y.id; id >= 0; --id) {
      const Node node = builder_.graph().nodes[id];  // A copy, since the graph grows.
      bool has_operand_on_the_way = false;
      for_each_operand(node, [&](NodeId operand) { has_operand_on_the_way |= is_on_the_way_[operand]; });
      const bool is_empty = spec::element_count(node.shape) == 0;
      if (flows_[id] && has_operand_on_the_way && !is_empty) pass_on(id, node, *flows_[id]);
    }
  }

  [[nodiscard]] Value gradient_of(Value x) const {
    const bool is_reached = x.id < std::ssize(flows_) && flows_[x.id];
    return broadcast(is_reached ? flows_[x.id]->masked() : x.constant(0), x.shape());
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

  // `flow` broadcasts to `spread`, and so does the node.
  void send(NodeId id, Flow flow, const Dims& spread) {
    if (!is_on_the_way_[id]) return;
    const Dims shape = builder_.graph().nodes[id].shape;
    const auto added = static_cast<int>(spread.size() - shape.size());
    Axes over = 0;
    for (int d = 0; d < std::ssize(spread); ++d)
      over |= d < added || shape[d - added] != spread[d] ? axis(d) : 0;
    if (over != 0) flow = {reshape(add_up_(broadcast(flow.masked(), spread), over), shape)};
    flows_[id] = flows_[id] ? joined(*flows_[id], flow) : flow;
  }

  void pass_on(NodeId id, const Node& node, const Flow& flow) {
    if (const auto* applied = std::get_if<Apply>(&node.op)) return through_function(id, node, *applied, flow);
    const Value dy = broadcast(flow.masked(), node.shape);
    if (const auto* view = std::get_if<View>(&node.op)) return through_view(*view, dy);
    const auto* reshaped = std::get_if<Reshape>(&node.op);
    const auto* reduced = std::get_if<Reduce>(&node.op);
    if (!reshaped && !(reduced && reduced->reduction == Reduction::sum))
      throw InternalError("a gather, a concat or a reduction other than a sum has no gradient");
    const NodeId operand = reshaped ? reshaped->operand : reduced->operand;
    const Dims shape = builder_.value_of(operand).shape();
    send(operand, {reshaped ? reshape(dy, shape) : dy}, shape);
  }

  void through_function(NodeId id, const Node& node, const Apply& applied, const Flow& flow) {
    const std::vector<NodeId>& operands = applied.operands;
    if (applied.function == Function::convert) return send(operands[0], flow, node.shape);
    if (applied.function == Function::select) {
      const Value condition = builder_.value_of(operands[0]);
      send(operands[1], {flow.masked(), condition, true}, node.shape);
      return send(operands[2], {flow.masked(), condition, false}, node.shape);
    }
    const scalar::Point point{
        {this, operands.front()}, {this, operands.back()}, {this, id}, {this, flow.value.to(node.type).id}};
    for (std::size_t place = 0; place < operands.size(); ++place) {
      const auto rule = info_of(applied.function).gradient[place];
      if (rule == nullptr || !is_on_the_way_[operands[place]]) continue;
      send(operands[place], {builder_.value_of(rule(point).id), flow.condition, flow.when}, node.shape);
    }
  }

  void through_view(const View& view, Value dy) {
    const Dims from = dy.shape();
    const Dims shape = builder_.value_of(view.operand).shape();
    std::vector<Affine> back(from.size());
    Axes repeated = all_axes(from);
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (shape[d] == 1) continue;
      const std::optional<int> along = whole_walk(view.index[d], from, shape[d]);
      if (!along || !contains(repeated, *along)) throw InternalError("a slice has no gradient");
      back[*along] = {{{d, view.index[d].terms[0].coefficient}}, view.index[d].constant};
      repeated &= ~axis(*along);
    }
    if (points_in(from, repeated) != 1) dy = add_up_(dy, repeated);
    send(view.operand, {builder_.view(dy, shape, std::move(back))}, shape);
  }

  Builder& builder_;
  const Summing& add_up_;
  std::vector<std::optional<Flow>> flows_;
  std::vector<bool> is_on_the_way_;  // It follows from one of the xs.
};

}  // namespace

std::vector<Value> gradients(Value y, const std::vector<Value>& xs, Value dy, const Summing& add_up) {
  Backward backward(*y.builder, xs, y, add_up);
  backward.run(y, dy);
  std::vector<Value> results;
  results.reserve(xs.size());
  for (const Value& x : xs) results.push_back(backward.gradient_of(x));
  return results;
}

}  // namespace hipkiln::graph
