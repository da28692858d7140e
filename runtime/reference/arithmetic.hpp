// The graph's functions on single values, each carrying a bound on a device's error.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "generator/scalar/function.hpp"
#include "generator/scalar/numbers.hpp"

namespace hipkiln::reference {

// The error of a value that rounding leaves open: a device may have anything there, NaN included.
inline constexpr double unbounded = std::numeric_limits<double>::infinity();

struct Value {
  union {  // The node's type says which.
    double real;
    std::int64_t integer;
  };
  double error;  // How far a correct device's value may lie from this one.
};

inline Value real_value(double real, double error = 0) { return {{.real = real}, error}; }
inline Value integer_value(std::int64_t integer, double error = 0) { return {{.integer = integer}, error}; }

inline Value value_of(scalar::Number number) {
  const auto* integer = std::get_if<std::int64_t>(&number);
  return integer ? integer_value(*integer) : real_value(std::get<double>(number));
}

inline scalar::Number number_of(Value value, DType type) {
  return is_floating(type) ? scalar::Number(value.real) : scalar::Number(value.integer);
}

// 0 between two NaNs or equal infinities, and unbounded between those and anything else.
inline double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? unbounded : std::fabs(a - b);
}

// A device's arithmetic. The default makes no errors, for a run that wants no bounds.
struct Precision {
  double unit = 0;      // The relative error of one rounding.
  double smallest = 0;  // The absolute error of an underflow.
  double largest = unbounded;

  static Precision of(DType type);

  // `value` after this many more roundings.
  Value rounded(Value value, double roundings) const;
};

// The error of `value`, of type `from`, once it is converted to `to` and rounded as a store does.
double error_after_copy(Value value, DType from, DType to);

struct Operation {
  scalar::Function function;
  DType from;  // The type of the last operand.
  DType to;
  Precision precision;

  // Operands that the function doesn't have are ignored.
  Value operator()(Value a, Value b, Value c = {}) const;
};

}  // namespace hipkiln::reference
