// The values and derivatives that are too long for a row of function_table.hpp.
#pragma once

#include "generator/scalar/functions.hpp"

namespace hipkiln::scalar {

double inverse_erf(double x);
double log_gamma(double x);

// Python's // and %, with NumPy's results where Python raises.
double floored_quotient(double a, double b);
double floored_remainder(double a, double b);
Wide floored_remainder(Wide a, Wide b);

// Whether operands that may be off by so much may have a whole quotient, where a remainder jumps.
bool may_cross_a_multiple(double a, double a_error, double b, double b_error);

// 1 - x^2, without cancelling near 1.
Term one_less_square(Term x);
// 1 / sqrt(1 + x^2) and x / (x^2 + y^2), without overflowing. The second is 0 at the origin, as in PyTorch.
Term reciprocal_hypotenuse(Term x);
Term over_squared_length(Term x, Term y);
// The derivative of lgamma. As a formula, it has derivatives of its own.
Term digamma(Term x);

}  // namespace hipkiln::scalar
