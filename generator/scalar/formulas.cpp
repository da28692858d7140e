#include "generator/scalar/formulas.hpp"

#include <cmath>
#include <limits>
#include <numbers>

namespace hipkiln::scalar {

// Newton's method on log(erfc), which is concave, so it closes in from a start that is too large.
double inverse_erf(double x) {
  const double size = std::fabs(x);
  if (!(size < 1)) return x * (size == 1 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN());
  constexpr int steps = 6;
  double y = std::sqrt(-std::log1p(-size * size));
  for (int step = 0; step < steps; ++step) {
    const double tail = std::erfc(y);
    const double excess = (size < 0.5 ? std::log1p(-std::erf(y)) : std::log(tail)) - std::log1p(-size);
    y += excess * (tail * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi));
  }
  return std::copysign(y, x);
}

// std::lgamma writes to a global.
double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

// The floor of the rounded quotient could be one too large, as for 1 // 0.1.
double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double whole = std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return std::copysign(whole, a / b);
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return std::copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
}

Wide floored_remainder(Wide a, Wide b) {
  const Wide rest = b == 0 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

bool may_cross_a_multiple(double a, double a_error, double b, double b_error) {
  if (may_be_zero(b, b_error)) return true;
  const double slack = a_error + (b_error > 0 ? (std::fabs(a / b) + 1) * b_error : 0);
  return std::fabs(std::remainder(a, b)) <= slack;
}

Term one_less_square(Term x) { return (x.constant(1) - x) * (x.constant(1) + x); }

Term reciprocal_hypotenuse(Term x) {
  const Term one = x.constant(1);
  const Term scale = maximum(call(Function::abs, x), one);
  const Term leg = minimum(call(Function::abs, x), one) / scale;
  return call(Function::rsqrt, one + leg * leg) / scale;
}

Term over_squared_length(Term x, Term y) {
  const Term larger = maximum(call(Function::abs, x), call(Function::abs, y));
  const Term scale = select(is_zero(larger), x.constant(1), larger);
  const Term u = x / scale;
  const Term v = y / scale;
  return u / select(is_zero(larger), x.constant(1), u * u + v * v) / scale;
}

// Reflects a negative x, steps up to where the asymptotic series has all of f64's digits, and sums that.
Term digamma(Term x) {
  constexpr int steps = 10;
  const Term one = x.constant(1);
  const Term half = x.constant(0.5);
  const Term pi = x.constant(std::numbers::pi);
  const Term is_reflected = less(x, x.constant(0));
  const Term start = select(is_reflected, one - x, x);
  const Term far = start + x.constant(steps);
  const Term inverse_square = one / (far * far);
  Term series = x.constant(0);
  // The Bernoulli numbers B(2k) / 2k, from k = 7 down.
  for (const double factor : {1. / 12, -691. / 32760, 1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12})
    series = (series + x.constant(factor)) * inverse_square;
  Term small_terms = series + half / far;
  for (int step = steps - 1; step > 0; --step) small_terms = small_terms + one / (start + x.constant(step));
  const Term direct = call(Function::log, far) - small_terms - one / start;
  // The branch that is not taken stays clear of the poles, whose slopes would make its zero gradient NaN.
  const Term fraction = select(is_reflected, x - call(Function::round_even, x), half);
  return select(is_reflected, direct - pi / call(Function::tan, pi * fraction), direct);
}

}  // namespace hipkiln::scalar
