// Single numbers: what each dtype holds, and the constants and launch arguments of both IRs.
#pragma once

#include <hipkiln/dtype.hpp>
#include <hipkiln/scalar.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

namespace hipkiln::scalar {

// Holds a double for a floating-point type and an integer otherwise.
using Number = std::variant<double, std::int64_t>;

// A value compiled into the kernel. It must not depend on an extent, or every shape would need its own.
struct Constant {
  Number value;
  bool operator==(const Constant&) const = default;
};

// A value of the spec that each launch may replace.
struct LaunchScalar {
  std::string name;  // "eps", "y.alpha", or a fused program's own.
  Scalar value;
  std::optional<double> minimum = {};
  bool selects_kernel_at_zero = false;  // So a launch may not make it 0.
};

inline constexpr std::size_t max_scalars = 1024;  // So that a launch can list them on the stack.

// How an argument follows from one of them.
struct Binding {
  int scalar = 0;                // Its place among the launch scalars.
  bool is_complement = false;    // 1 less the scalar.
  DType precision = DType::f64;  // A float is first rounded to it.
  bool operator==(const Binding&) const = default;
};

// A launch argument: eps, alpha, an element count. Its value never changes the source.
struct Argument {
  std::string name;  // With its type, it tells it from the others. It never reaches source.
  Number value;
  bool is_count = false;  // A whole number below 2^63, which is cheaper to divide by than any real.
  std::optional<Binding> binding = {};
  bool operator==(const Argument& other) const { return name == other.name; }
};

// `value` as a constant of this type. An infinity is an integer type's limit.
Number number_as(DType type, double value);

struct Range {
  std::int64_t least = 0;
  std::int64_t greatest = 0;

  [[nodiscard]] bool holds(const Range& other) const {
    return least <= other.least && other.greatest <= greatest;
  }
};

// The whole numbers that the dtype holds without a gap.
Range whole_numbers_of(DType dtype);

// To nearest even, in a floating-point dtype. The 8-bit ones saturate.
double rounded_to(DType dtype, double value);

// The value of an argument of this type, when its scalar is `given`.
Number bound_value(const Binding& binding, DType type, Scalar given);

// As a kernel reads an argument of this type: f64, f32, i64 or i32.
void write_number(std::byte* place, DType type, Number number);

// For the printers: "0.5", and "argument 1e-05".
std::string text_of(const Constant& constant);
std::string text_of(const Argument& argument);

}  // namespace hipkiln::scalar
