// Activations, in forms that keep their accuracy in the tails.
#pragma once

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

// exp(x). For a term of a softmax over 16-bit values, whose own rounding is far coarser, it is `quick_exp`.
Value exponential(Value x);

Value sigmoid(Value x);
Value silu(Value x);
Value softplus(Value x);
Value gelu(Value x);
Value gelu_tanh(Value x);

}  // namespace hipkiln::graph
