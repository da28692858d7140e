#include "runtime/reference/arithmetic.hpp"

#include <algorithm>

#include "generator/scalar/functions.hpp"
#include "runtime/reference/elements.hpp"

namespace hipkiln::reference {
namespace {

using scalar::FunctionInfo;
using scalar::Typing;

// Unless its row says otherwise, a function is monotonic or convex in each operand, and so strays furthest at
// the intervals' ends.
double propagated_error(const FunctionInfo& function, Value a, Value b, double result) {
  if (a.error == 0 && b.error == 0) return 0;
  if (a.error == unbounded || b.error == unbounded) return unbounded;
  const scalar::Accuracy& accuracy = function.accuracy;
  if (accuracy.may_break && accuracy.may_break(a.real, a.error, b.real, b.error)) return unbounded;
  if (accuracy.steepest) return std::isnan(result) ? 0 : *accuracy.steepest * (a.error + b.error);
  double error = 0;
  for (int a_end = 0; a_end < (a.error > 0 ? 2 : 1); ++a_end) {
    for (int b_end = 0; b_end < (b.error > 0 ? 2 : 1); ++b_end) {
      const double end = function.of_reals(a_end == 0 ? a.real - a.error : a.real + a.error,
                                           b_end == 0 ? b.real - b.error : b.real + b.error);
      error = std::max(error, distance(result, end));
    }
  }
  return error;
}

// For an operation that rounds correctly, and so not at all where its result fits.
Value rounded_once(Value value, Precision precision) {
  const bool fits = value.error == 0 && precision.largest == std::numeric_limits<float>::max() &&
                    std::fabs(value.real) <= precision.largest &&
                    static_cast<float>(value.real) == value.real;
  return fits ? value : precision.rounded(value, 1);
}

Value apply_real(const FunctionInfo& function, Value a, Value b, Precision precision) {
  Value result = real_value(function.of_reals(a.real, b.real));
  if (precision.unit == 0) return result;
  if (function.arity == 1) b.error = 0;
  result.error = propagated_error(function, a, b, result.real);
  // Either zero may win.
  if (function.orders && a.real == b.real && std::signbit(a.real) != std::signbit(b.real))
    result.error += precision.smallest;
  const scalar::Accuracy& accuracy = function.accuracy;
  if (accuracy.roundings == 0 || std::fabs(result.real) + result.error < accuracy.exact_below) return result;
  if (accuracy.cancelled && std::isfinite(result.real))
    result.error += accuracy.roundings * precision.unit * accuracy.cancelled(a.real);
  if (accuracy.roundings == 1) return rounded_once(result, precision);
  constexpr double most_units = 750;  // Beyond it, an exponential has vanished or overflowed.
  const double size = accuracy.roundings_per_unit > 0 ? std::fmin(std::fabs(a.real), most_units) : 0;
  return precision.rounded(result, accuracy.roundings + accuracy.roundings_per_unit * size);
}

Value apply_integer(const FunctionInfo& function, DType type, Value a, Value b) {
  const auto result = static_cast<std::int64_t>(function.of_integers(a.integer, b.integer));
  const double doubt = type == DType::boolean ? 1 : unbounded;
  return integer_value(type == DType::i32 ? static_cast<std::int32_t>(result) : result,
                       a.error + b.error > 0 ? doubt : 0);
}

Value compare(const FunctionInfo& function, DType type, Value a, Value b) {
  if (!is_floating(type)) return apply_integer(function, DType::boolean, a, b);
  const double slack = a.error + b.error;
  const bool is_close = slack == unbounded || (slack > 0 && std::fabs(a.real - b.real) <= slack);
  return integer_value(function.of_reals(a.real, b.real) != 0, is_close ? 1 : 0);
}

Value choose(DType type, Value condition, Value if_true, Value if_false) {
  Value chosen = condition.integer != 0 ? if_true : if_false;
  if (condition.error == 0) return chosen;
  const Value other = condition.integer != 0 ? if_false : if_true;
  const double gap = is_floating(type) ? distance(chosen.real, other.real) : unbounded;
  chosen.error = std::max(chosen.error, gap + other.error);
  return chosen;
}

Value converted(Value value, DType from, DType to, Precision precision) {
  const bool may_round = size_of(to) < 4 || (to == DType::f32 && from == DType::f64) ||
                         (!is_floating(from) && to == DType::f32 && value.error == 0);
  if (is_floating(to) && may_round) {
    return real_value(to_double(reference::convert(to, number_of(value, from))),
                      error_after_copy(value, from, to));
  }
  if (is_floating(to)) {
    if (!is_floating(from)) value = real_value(static_cast<double>(value.integer), value.error);
    const bool is_exact = to == DType::f64 || size_of(from) < 4;
    return is_exact ? value : rounded_once(value, precision);
  }
  if (to == DType::i64 && !is_floating(from)) return value;
  return integer_value(std::get<std::int64_t>(reference::convert(to, number_of(value, from))),
                       error_after_copy(value, from, to));
}

// A double doesn't keep a NaN's payload, and the least change in a value may change any of its bits.
Value reinterpreted(Value value, DType from, DType to) {
  std::uint64_t element = 0;
  write_own_element(from, &element, number_of(value, from));
  Value result = value_of(read_element(to, &element));
  if (error_after_copy(value, from, from) > 0 || (is_floating(from) && std::isnan(value.real)))
    result.error = unbounded;
  return result;
}

}  // namespace

Precision Precision::of(DType type) {
  // In f64 the interpreter's own errors, and those of the intervals' ends, are as large as a device's.
  using F64 = std::numeric_limits<double>;
  using F32 = std::numeric_limits<float>;
  if (type == DType::f64) return {2 * F64::epsilon(), F64::denorm_min(), F64::max()};
  return {F32::epsilon() / 2, F32::denorm_min(), F32::max()};
}

Value Precision::rounded(Value value, double roundings) const {
  const double reach = std::fabs(value.real) + value.error;
  if (reach == 0 || !std::isfinite(reach)) return value;
  value.error += roundings * (unit * reach + smallest);
  if (std::fabs(value.real) + value.error > largest) value.error = unbounded;
  return value;
}

double error_after_copy(Value value, DType from, DType to) {
  if (value.error == 0 || value.error == unbounded) return value.error;
  if (!is_floating(from)) return from == DType::boolean ? 1 : unbounded;
  if (to == DType::boolean) return scalar::may_be_zero(value.real, value.error) ? 1 : 0;
  // Rounding and saturating are monotonic.
  const auto copy = [to](double real) { return to_double(reference::convert(to, real)); };
  const double centre = copy(value.real);
  return std::max(distance(centre, copy(value.real - value.error)),
                  distance(centre, copy(value.real + value.error)));
}

Value Operation::operator()(Value a, Value b, Value c) const {
  const FunctionInfo& info = info_of(function);
  switch (info.typing) {
    case Typing::conversion: return converted(a, from, to, precision);
    case Typing::reinterpretation: return reinterpreted(a, from, to);
    case Typing::choice: return choose(to, a, b, c);
    case Typing::comparison: return compare(info, from, a, b);
    case Typing::check: return integer_value(info.of_three(a.integer, b.integer, c.integer), a.error);
    case Typing::real:
    case Typing::integer:
    case Typing::exact:
    case Typing::logical: break;
  }
  if (info.of_three)
    return integer_value(info.of_three(a.integer, b.integer, c.integer),
                         a.error + b.error + c.error > 0 ? unbounded : 0);
  return is_floating(to) ? apply_real(info, a, b, precision) : apply_integer(info, to, a, b);
}

}  // namespace hipkiln::reference
