#pragma once

#include <cstdint>

namespace hipkiln::scalar {

// The elementwise functions. All that is known of each is its row in function_table.hpp.
enum class Function : std::uint8_t {
  convert,
  negate,
  abs,
  sqrt,
  rsqrt,
  exp,
  log,
  log1p,
  tanh,
  erf,
  sin,
  round_even,
  add,
  subtract,
  multiply,
  divide,
  quotient,
  pow,
  minimum,
  maximum,
  less,
  less_equal,
  equal,
  not_equal,
  logical_and,
  select,
};

}  // namespace hipkiln::scalar
