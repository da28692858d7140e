// Activations, in forms that keep their accuracy in the tails.
#pragma once

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

Value sigmoid(Value x);
Value silu(Value x);
Value softplus(Value x);
Value gelu(Value x);
Value gelu_tanh(Value x);

}  // namespace hipkiln::graph
