#include "generator/graph/tape.hpp"

namespace hipkiln::graph {
namespace {

Value standing_in(Value y, StandIn stand_in) {
  Tape* const tape = y.builder->tape();
  if (!tape) return y;
  const Value node = y.builder->unknown(y.type, y.shape());
  tape->stand_ins.emplace(node.id, std::move(stand_in));
  return node;
}

}  // namespace

Value with_gradient_of(Value y, Value model) { return standing_in(y, {y.id, {model}}); }

Value without_gradient(Value y) { return standing_in(y, {y.id, {}}); }

Value with_slope(Value y, Value x, const std::function<Value(Value)>& slope) {
  return standing_in(y, {y.id, {x}, [slope](Value own, Value dy) { return std::vector{dy * slope(own)}; }});
}

Value with_gradients(Value y, std::vector<Value> sources, Rule rule) {
  return standing_in(y, {y.id, std::move(sources), std::move(rule), false});
}

}  // namespace hipkiln::graph
