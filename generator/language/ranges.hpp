// The values that an integer function may give, from those of its operands. They decide whether 32 bits are
// enough, and whether a store must saturate.
#pragma once

#include "generator/scalar/function.hpp"
#include "generator/scalar/numbers.hpp"

namespace hipkiln::language {

using scalar::Range;

// i32 if that holds the range, and otherwise i64.
DType type_for(Range range);

Range joined(Range a, Range b);

// One of a few ranges, so that kernels serve other sizes.
Range range_for_extent(std::int64_t extent);

// A function of one operand has it in both. A result that may wrap may be any integer.
using RangeRule = Range (*)(scalar::Function function, Range a, Range b);

Range at_the_ends(scalar::Function function, Range a, Range b);
Range of_magnitude(scalar::Function function, Range a, Range b);
Range of_quotient(scalar::Function function, Range a, Range b);
Range with_divisors_sign(scalar::Function function, Range a, Range b);
Range with_dividends_sign(scalar::Function function, Range a, Range b);
Range of_common_bits(scalar::Function function, Range a, Range b);
Range of_any_bits(scalar::Function function, Range a, Range b);
Range of_left_shift(scalar::Function function, Range a, Range b);
Range of_right_shift(scalar::Function function, Range a, Range b);

}  // namespace hipkiln::language
