#include "generator/scalar/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace hipkiln::scalar {

Range whole_numbers_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  if (is_floating(dtype)) {
    const std::int64_t top = std::int64_t{1} << dtypes::row_of(dtype).digits;
    return {-top, top};
  }
  const bool is_unsigned = dtypes::row_of(dtype).kind == dtypes::Kind::unsigned_integer;
  const auto top =
      static_cast<std::int64_t>(~std::uint64_t{0} >> (64 - 8 * size_of(dtype) + (is_unsigned ? 0 : 1)));
  return {is_unsigned ? 0 : -top - 1, top};
}

Number number_as(DType type, double value) {
  if (is_floating(type)) return value;
  if (!std::isinf(value)) return static_cast<std::int64_t>(value);
  return value > 0 ? whole_numbers_of(type).greatest : whole_numbers_of(type).least;
}

double rounded_to(DType dtype, double value) {
  const dtypes::Row& format = dtypes::row_of(dtype);
  const bool saturates = format.saturates_at > 0;
  if (saturates && std::fabs(value) > format.saturates_at) return std::copysign(format.saturates_at, value);
  if (dtype == DType::f64 || !std::isfinite(value)) return value;
  const int unit = std::max(std::ilogb(value), format.least_exponent) + 1 - format.digits;
  const double rounded = std::ldexp(std::rint(std::ldexp(value, -unit)), unit);
  if (saturates) return rounded == 0 && !format.has_negative_zero ? 0 : rounded;
  const bool overflows = std::fabs(rounded) >= std::ldexp(1, 2 - format.least_exponent);
  return overflows ? std::copysign(std::numeric_limits<double>::infinity(), value) : rounded;
}

Number bound_value(const Binding& binding, DType type, Scalar given) {
  if (!is_floating(type)) return given.integer();
  const double real = given;
  if (std::isinf(real) && !binding.is_complement) return real;  // An 8-bit float would saturate it.
  return rounded_to(binding.precision, binding.is_complement ? 1 - real : real);
}

void write_number(std::byte* place, DType type, Number number) {
  const auto write = [&](auto value) { std::memcpy(place, &value, sizeof value); };
  if (is_floating(type)) {
    const double real = std::get<double>(number);
    type == DType::f32 ? write(static_cast<float>(real)) : write(real);
  } else {
    const std::int64_t integer = std::get<std::int64_t>(number);
    type == DType::i32 ? write(static_cast<std::int32_t>(integer)) : write(integer);
  }
}

std::string text_of(const Constant& constant) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, constant.value);
}

std::string text_of(const Argument& argument) { return "argument " + text_of(Constant{argument.value}); }

}  // namespace hipkiln::scalar
