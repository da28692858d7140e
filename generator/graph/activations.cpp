#include "generator/graph/activations.hpp"

#include <numbers>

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

}  // namespace

Value sigmoid(Value x) {
  const Value one = x.constant(1);
  return one / (one + call(Function::exp, -x));
}

Value silu(Value x) { return gated(floored(x), x); }

Value softplus(Value x) {
  const Value excess = call(Function::log1p, exp_of_minus_magnitude(x));
  return relu(x) + excess;
}

Value gelu(Value x) {
  const Value twice_the_gate = call(Function::erfc, x * x.constant(-std::numbers::sqrt2 / 2));
  return floored(x) * x.constant(0.5) * twice_the_gate;
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
Value gelu_tanh(Value x) {
  const double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  x = floored(x);
  const Value cubic = x * x * x.constant(scale * 0.044715);
  return gated(x, x * (cubic + x.constant(scale)));
}

}  // namespace hipkiln::graph
