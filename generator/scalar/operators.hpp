// Lets an expression type be written as a formula.
#pragma once

#include <initializer_list>

#include "generator/scalar/function.hpp"

namespace hipkiln::scalar {

// `Value` has `apply(function, operands)`, and `constant(number)` for a constant of its own type.
template <class Value>
struct Operators {
  friend Value call(Function function, Value a) { return a.apply(function, {a}); }
  friend Value call(Function function, Value a, Value b) { return a.apply(function, {a, b}); }
  friend Value select(Value condition, Value if_true, Value if_false) {
    return condition.apply(Function::select, {condition, if_true, if_false});
  }

  friend Value operator-(Value a) { return call(Function::negate, a); }
  friend Value operator+(Value a, Value b) { return call(Function::add, a, b); }
  friend Value operator-(Value a, Value b) { return call(Function::subtract, a, b); }
  friend Value operator*(Value a, Value b) { return call(Function::multiply, a, b); }
  friend Value operator/(Value a, Value b) { return call(Function::divide, a, b); }
  friend Value less(Value a, Value b) { return call(Function::less, a, b); }
  friend Value equal(Value a, Value b) { return call(Function::equal, a, b); }
  friend Value is_positive(Value a) { return less(a.constant(0), a); }
  friend Value is_zero(Value a) { return equal(a, a.constant(0)); }
  friend Value minimum(Value a, Value b) { return call(Function::minimum, a, b); }
  friend Value maximum(Value a, Value b) { return call(Function::maximum, a, b); }
  friend Value relu(Value a) { return maximum(a, a.constant(0)); }

 private:
  friend Value;
  Operators() = default;
};

}  // namespace hipkiln::scalar
