// The table of reductions. What users call `mean`, `var` or `l2` is a formula of these.
#pragma once

#include <hipkiln/dtype.hpp>

#include <cstdint>
#include <string_view>

#include "generator/scalar/function.hpp"

namespace hipkiln::scalar {

enum class Reduction : std::uint8_t {
  sum,
  prod,
  min,  // Both propagate NaN.
  max,
  argmin,  // i64: the first winner, row-major over the reduced axes in ascending order. NaN wins.
  argmax,
  // These three share one stable accumulator. A mean that is wanted alone is cheaper as a sum.
  moments_mean,
  squared_deviations,  // The sum of (x - mean)^2.
  shrunk_deviations,   // The same of x / 2^shrink_exponent, for where that overflows.
  // The sum of exp(x - max), where x == max counts 1 even if infinite. Shares an accumulator with `max`.
  exp_sum,
};

// Half of the type's greatest exponent and 16 more, so that the squares of 2^32 shrunk values have a finite
// sum.
constexpr int shrink_exponent(DType type) { return type == DType::f64 ? 528 : 80; }

// What a reduction of a single x gives.
enum class OfOne : std::uint8_t { itself, zero, one, itself_less_itself };

struct ReductionInfo {
  Reduction reduction;
  std::string_view name;
  Function fold;  // That combines the values, or finds the one that they are measured against.
  double of_none = 0;
  OfOne of_one = OfOne::itself;
  bool gives_index = false;

  Reduction accumulator;  // The reduction that stands for the accumulator which it is read from.
  int gpu_fields = 1;     // Of that accumulator, each of the operand's size or an index's.
  int cpu_packs = 2;
  // Its type in templates/, with {type}, {index} and {ascending}. {lanes} is the CPU's further parameter.
  std::string_view type;
  // Its member that has the result.
  std::string_view gpu_result = "value";
  std::string_view cpu_result = "value()";
};

const ReductionInfo& info_of(Reduction reduction);

inline bool is_moment(Reduction reduction) {
  return info_of(reduction).accumulator == Reduction::moments_mean;
}

}  // namespace hipkiln::scalar
