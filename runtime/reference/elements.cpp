#include "runtime/reference/elements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace hipkiln::reference {
namespace {

template <class T>
T read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void write(void* element, T value) {
  std::memcpy(element, &value, sizeof value);
}

// A 16-bit IEEE-style format: a sign, then the exponent, then `fraction_bits`.
template <int fraction_bits>
struct ShortFloat {
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  static constexpr unsigned infinity = 0x7fffU >> fraction_bits << fraction_bits;

  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52);
  }

  static double decode(std::uint16_t bits) {
    const unsigned rest = bits & 0x7fffU;
    double magnitude = rest == infinity ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    if (rest < infinity) {
      const int biased = std::max(1, static_cast<int>(rest >> fraction_bits));
      magnitude = (rest - ((biased - 1) << fraction_bits)) * power_of_two(biased - bias - fraction_bits);
    }
    return bits == rest ? magnitude : -magnitude;
  }

  static std::uint16_t encode(double value) {
    const unsigned sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity | 1U << (fraction_bits - 1);
    const double magnitude = std::fabs(value);
    if (magnitude >= power_of_two(bias + 1)) return sign | infinity;
    const int exponent = std::max(1 - bias, std::ilogb(magnitude));
    // A significand that rounds up to the next power of two carries into the exponent.
    const auto significand =
        static_cast<unsigned>(std::rint(magnitude * power_of_two(fraction_bits - exponent)));
    return sign | (((exponent + bias - 1) << fraction_bits) + significand);
  }
};

using Half = ShortFloat<10>;
using BFloat = ShortFloat<7>;

// An 8-bit float: a sign, then the exponent, then the fraction. Where there is no -0, its code is the one
// NaN.
class ByteFloat {
 public:
  explicit ByteFloat(DType dtype) : format_(dtypes::row_of(dtype)), fraction_bits_(format_.digits - 1) {}

  [[nodiscard]] double decode(std::uint8_t bits) const {
    if (bits == sign && !format_.has_negative_zero) return std::numeric_limits<double>::quiet_NaN();
    const int rest = bits & ~sign;
    const int binade = std::max(0, (rest >> fraction_bits_) - 1);
    double magnitude =
        std::ldexp(rest - (binade << fraction_bits_), binade + format_.least_exponent - fraction_bits_);
    if (magnitude > format_.saturates_at)
      magnitude = rest % (1 << fraction_bits_) == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    return bits == rest ? magnitude : -magnitude;
  }

  [[nodiscard]] std::uint8_t encode(double value) const {
    if (std::isnan(value)) return format_.has_negative_zero ? sign - 1 : sign;
    const double rounded = scalar::rounded_to(format_.dtype, value);
    const int exponent = std::max(format_.least_exponent, std::ilogb(rounded));
    const auto significand = static_cast<int>(std::ldexp(std::fabs(rounded), fraction_bits_ - exponent));
    return (std::signbit(rounded) ? sign : 0) + ((exponent - format_.least_exponent) << fraction_bits_) +
           significand;
  }

 private:
  static constexpr int sign = 0x80;
  const dtypes::Row& format_;
  int fraction_bits_;
};

// An integer beyond 2^53 is rounded to odd, so that rounding it again to a shorter format rounds once.
double to_double_for_narrowing(scalar::Number value) {
  const auto* integer = std::get_if<std::int64_t>(&value);
  if (!integer || (*integer >= -(1LL << 53) && *integer <= 1LL << 53)) return to_double(value);
  constexpr std::int64_t low_bits = 0x7ff;
  return static_cast<double>((*integer & low_bits) != 0 ? (*integer & ~low_bits) | (low_bits + 1) : *integer);
}

template <class T>
T to_integer(scalar::Number value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<T>(*integer);
  const double real = std::get<double>(value);
  using Limits = std::numeric_limits<T>;
  if (std::isnan(real)) return 0;
  if (real <= static_cast<double>(Limits::min())) return Limits::min();
  return real >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<T>(real);
}

}  // namespace

scalar::Number read_element(DType dtype, const void* element) {
  switch (dtype) {
    case DType::f64: return read<double>(element);
    case DType::f32: return double{read<float>(element)};
    case DType::f16: return Half::decode(read<std::uint16_t>(element));
    case DType::bf16: return BFloat::decode(read<std::uint16_t>(element));
    case DType::f8e4m3:
    case DType::f8e5m2:
    case DType::f8e4m3fnuz:
    case DType::f8e5m2fnuz: return ByteFloat(dtype).decode(read<std::uint8_t>(element));
    case DType::i64: return read<std::int64_t>(element);
    case DType::i32: return std::int64_t{read<std::int32_t>(element)};
    case DType::i16: return std::int64_t{read<std::int16_t>(element)};
    case DType::i8: return std::int64_t{read<std::int8_t>(element)};
    case DType::u32: return std::int64_t{read<std::uint32_t>(element)};
    case DType::u16: return std::int64_t{read<std::uint16_t>(element)};
    case DType::u8: return std::int64_t{read<std::uint8_t>(element)};
    case DType::boolean: break;
  }
  return std::int64_t{read<std::uint8_t>(element) != 0};
}

void write_element(DType dtype, void* element, scalar::Number value) {
  switch (dtype) {
    case DType::f64: return write(element, to_double(value));
    case DType::f32: return write(element, static_cast<float>(to_double_for_narrowing(value)));
    case DType::f16: return write(element, Half::encode(to_double_for_narrowing(value)));
    case DType::bf16: return write(element, BFloat::encode(to_double_for_narrowing(value)));
    case DType::f8e4m3:
    case DType::f8e5m2:
    case DType::f8e4m3fnuz:
    case DType::f8e5m2fnuz: return write(element, ByteFloat(dtype).encode(to_double(value)));
    case DType::i64: return write(element, to_integer<std::int64_t>(value));
    case DType::i32: return write(element, to_integer<std::int32_t>(value));
    case DType::i16: return write(element, to_integer<std::int16_t>(value));
    case DType::i8: return write(element, to_integer<std::int8_t>(value));
    case DType::u32: return write(element, to_integer<std::uint32_t>(value));
    case DType::u16: return write(element, to_integer<std::uint16_t>(value));
    case DType::u8: return write(element, to_integer<std::uint8_t>(value));
    case DType::boolean: return write(element, static_cast<std::uint8_t>(to_double(value) != 0));
  }
}

void write_own_element(DType dtype, void* element, scalar::Number value) {
  write_element(dtype, element, value);
  // An infinity's code follows that of the largest finite value.
  if (dtype == DType::f8e5m2 && std::isinf(to_double(value))) ++*static_cast<std::uint8_t*>(element);
}

scalar::Number convert(DType dtype, scalar::Number value) {
  std::uint64_t element = 0;
  write_element(dtype, &element, value);
  return read_element(dtype, &element);
}

}  // namespace hipkiln::reference
