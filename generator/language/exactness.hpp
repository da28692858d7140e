// Keeps, beside a value, what its own type loses: an integer's wraps, f32's roundings of integers, and the
// range of an index. Each comes from applying the same function to other operands. What no output needs is
// dropped with the graph's other unused nodes.
#pragma once

#include <functional>

#include "generator/language/functions.hpp"

namespace hipkiln::language {

using Application = std::function<Typed(const Values&, Operands)>;

// Where `apply` adds or subtracts, `add` adds the same terms. Throws SpecError where an oversized number
// would turn a tensor's integers into floats.
Typed applied_exactly(const Values& values, const Application& apply, Operands operands,
                      const Application& add = {});

// The same for an elementwise function. What follows from sizes and numbers alone stays known.
Typed applied_elementwise(const Values& values, const Elementwise& function, std::vector<Typed> operands);

}  // namespace hipkiln::language
