#include "generator/graph/activations.hpp"

#include <numbers>

#include "generator/graph/tape.hpp"

namespace hipkiln::graph {
namespace {

// Below it every gate here has vanished, in f64 too, and -inf times that would be NaN.
Value floored(Value x) { return maximum(x, x.constant(-1000)); }

Value exp_of_minus_magnitude(Value x) { return call(Function::exp, -call(Function::abs, x)); }

// x * sigmoid(gate), with no exponential that overflows while the product is still a number.
Value gated(Value x, Value gate) {
  const Value power = exp_of_minus_magnitude(gate);
  const Value numerator = select(less(gate, gate.constant(0)), x * power, x);
  return numerator / (x.constant(1) + power);
}

// Above it every gate here is 1, and inf times its slope would be NaN.
Value bounded(Value x) { return minimum(floored(x), x.constant(1000)); }

// The slope of x * sigmoid(gate), where `rise` is x times the gate's own slope.
Value slope_of_gated(Value gate, Value rise) {
  const Value open = sigmoid(gate);
  return open + rise * open * (gate.constant(1) - open);
}

bool is_widened(const Graph& graph, NodeId id) {
  const auto* apply = std::get_if<Apply>(&graph.nodes[behind_views(graph, id)].op);
  return apply != nullptr && apply->function == Function::convert &&
         size_of(graph.nodes[apply->operands[0]].type) <= 2;
}

}  // namespace

Value exponential(Value x) {
  const Graph& graph = x.builder->graph();
  const auto* apply = std::get_if<Apply>(&graph.nodes[x.id].op);
  const bool is_coarse =
      apply != nullptr && apply->function == Function::subtract && is_widened(graph, apply->operands[0]);
  return call(is_coarse && x.type == DType::f32 ? Function::quick_exp : Function::exp, x);
}

Value sigmoid(Value x) {
  const Value one = x.constant(1);
  return with_slope(one / (one + call(Function::exp, -x)), x, [=](Value y) { return y * (one - y); });
}

Value silu(Value x) {
  return with_slope(gated(floored(x), x), x, [=](Value /*y*/) { return slope_of_gated(x, bounded(x)); });
}

Value softplus(Value x) {
  const Value excess = call(Function::log1p, exp_of_minus_magnitude(x));
  return with_slope(relu(x) + excess, x, [=](Value /*y*/) { return sigmoid(x); });
}

Value gelu(Value x) {
  const Value twice_the_gate = call(Function::erfc, x * x.constant(-std::numbers::sqrt2 / 2));
  return with_slope(floored(x) * x.constant(0.5) * twice_the_gate, x, [=](Value /*y*/) {
    const Value near = bounded(x);
    const Value bell = call(Function::exp, near * near * x.constant(-0.5));
    return twice_the_gate * x.constant(0.5) +
           near * bell * x.constant(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  });
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
Value gelu_tanh(Value x) {
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const auto odd_cubic = [](Value own, double factor) {
    const Value cubic = own * own * own.constant(factor * scale * 0.044715);
    return own * (cubic + own.constant(scale));
  };
  return with_slope(gated(floored(x), odd_cubic(floored(x), 1)), x, [=](Value /*y*/) {
    return slope_of_gated(odd_cubic(bounded(x), 1), odd_cubic(bounded(x), 3));
  });
}

}  // namespace hipkiln::graph
