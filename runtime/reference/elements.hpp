// Single elements of any dtype on the host, as exact values.
#pragma once

#include <hipkiln/dtype.hpp>

#include <cstdint>

#include "generator/scalar/numbers.hpp"

namespace hipkiln::reference {

// A double for a floating-point dtype, otherwise an integer (0 or 1 for bool). `element` needs no alignment.
scalar::Number read_element(DType dtype, const void* element);

// Converts by the rules of a copy: one rounding to nearest even; float to integer truncates and saturates,
// with NaN giving 0; integer to integer wraps; bool is `!= 0`.
void write_element(DType dtype, void* element, scalar::Number value);

// The same for a value that has this dtype already, and so is not saturated: f8e5m2 keeps its infinities.
void write_own_element(DType dtype, void* element, scalar::Number value);

// What `write_element` and then `read_element` give.
scalar::Number convert(DType dtype, scalar::Number value);

inline double to_double(scalar::Number value) {
  const auto* integer = std::get_if<std::int64_t>(&value);
  return integer ? static_cast<double>(*integer) : std::get<double>(value);
}

}  // namespace hipkiln::reference
