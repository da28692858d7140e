// The rows of the table of functions: their integers, their derivatives and the bounds that they pass on.
#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "generator/scalar/function_table.hpp"
#include "runtime/reference/arithmetic.hpp"
#include "runtime/reference/elements.hpp"

namespace hipkiln::test {
namespace {

using reference::integer_value;
using reference::real_value;
using reference::unbounded;
using reference::Value;
using scalar::Function;
using scalar::Term;

constexpr double infinity = std::numeric_limits<double>::infinity();

Value applied(Function function, DType from, DType to, Value a, Value b = {}) {
  return reference::Operation{function, from, to, reference::Precision::of(to)}(a, b);
}

// Computes a derivative's formula in f64.
class Evaluation final : public scalar::Algebra {
 public:
  Term apply(Function function, std::initializer_list<Term> operands) override {
    const Term* given = operands.begin();
    if (function == Function::select) return value_of(given[0]) != 0 ? given[1] : given[2];
    return number(info_of(function).of_reals(value_of(given[0]), value_of(given[operands.size() - 1])));
  }
  Term constant(Term /*like*/, double value) override { return number(value); }

  double slope(Function function, int operand, double a, double b) {
    const scalar::FunctionInfo& row = info_of(function);
    const auto gradient = row.gradient.at(operand);
    return gradient ? value_of(gradient({number(a), number(b), number(row.of_reals(a, b)), number(1)})) : 0;
  }

 private:
  Term number(double value) {
    values_.push_back(value);
    return {this, static_cast<int>(values_.size()) - 1};
  }
  [[nodiscard]] double value_of(Term term) const { return values_[term.id]; }

  std::vector<double> values_;
};

bool gives_floats(const scalar::FunctionInfo& row) {
  return row.typing == scalar::Typing::real || row.typing == scalar::Typing::exact;
}

TEST_CASE("each derivative is the slope of its function") {
  constexpr double step = 1e-6;
  for (const scalar::FunctionInfo& row : scalar::function_table) {
    if (!gives_floats(row)) continue;
    for (const double a : {-3.3, -0.6, 0.2, 0.9, 1.7, 12.4}) {
      for (const double b : {-1.3, 0.7}) {
        for (int operand = 0; operand < row.arity && !std::isnan(row.of_reals(a, b)); ++operand) {
          const auto moved = [&](double by) {
            return operand == 0 ? row.of_reals(a + by, b) : row.of_reals(a, b + by);
          };
          INFO(row.name, " at ", a, ", ", b, " along operand ", operand);
          CHECK(Evaluation().slope(row.function, operand, a, row.arity == 1 ? a : b) ==
                doctest::Approx((moved(step) - moved(-step)) / (2 * step)).epsilon(1e-7));
        }
      }
    }
  }
}

TEST_CASE("derivatives keep their digits far out") {
  const auto is_near = [](double got, double want) { return std::fabs(got / want - 1) < 1e-14; };
  CHECK(is_near(Evaluation().slope(Function::asinh, 0, -1e200, 0), 1e-200));
  CHECK(is_near(Evaluation().slope(Function::acosh, 0, 1e200, 0), 1e-200));
  CHECK(is_near(Evaluation().slope(Function::atan2, 0, 3e-200, 4e-200), 1.6e199));
  CHECK(is_near(Evaluation().slope(Function::expm1, 0, -100, 0), std::exp(-100)));
  CHECK(is_near(Evaluation().slope(Function::lgamma, 0, 1, 0), -std::numbers::egamma));
  CHECK(is_near(Evaluation().slope(Function::lgamma, 0, 1e300, 0), std::log(1e300)));
}

TEST_CASE("a bound holds wherever in their intervals the operands lie") {
  for (const scalar::FunctionInfo& row : scalar::function_table) {
    if (!gives_floats(row)) continue;
    int escapes = 0;
    for (const double error : {0.03, 0.4, 2.6}) {
      for (int eighths = -40; eighths <= 40; ++eighths) {
        for (const Value b : {real_value(-1.25), real_value(0.75, 0.01), real_value(0.01, 0.02)}) {
          const double a = eighths / 8.0;
          const Value result = applied(row.function, DType::f32, DType::f32, real_value(a, error), b);
          for (int place = -16; place <= 16; ++place) {
            for (const double side : {-1.0, -0.5, 0.0, 1.0}) {
              const double other = row.of_reals(a + error * (place / 16.0), b.real + b.error * side);
              escapes += reference::distance(result.real, other) > result.error + 1e-12 ? 1 : 0;
            }
          }
        }
      }
    }
    INFO(row.name);
    CHECK(escapes == 0);
  }
}

TEST_CASE("integers divide and shift as in NumPy, whatever the operands") {
  for (const DType type : {DType::i32, DType::i64}) {
    const std::int64_t least = scalar::whole_numbers_of(type).least;
    const int width = 8 * size_of(type);
    struct Known {
      Function function;
      std::int64_t a, b, result;
    };
    using enum Function;
    for (const Known& known : std::initializer_list<Known>{{floor_divide, -7, 2, -4},
                                                           {floor_divide, 7, -2, -4},
                                                           {floor_divide, 7, 0, 0},
                                                           {floor_divide, least, -1, least},
                                                           {remainder, -7, 2, 1},
                                                           {remainder, 7, -2, -1},
                                                           {remainder, 7, 0, 0},
                                                           {remainder, least, -1, 0},
                                                           {fmod, -7, 2, -1},
                                                           {fmod, 7, 0, 0},
                                                           {shift_left, 3, width - 1, least},
                                                           {shift_left, 3, width, 0},
                                                           {shift_left, 3, -1, 0},
                                                           {shift_right, -7, 1, -4},
                                                           {shift_right, -7, width, -1},
                                                           {shift_right, 7, least, 0}}) {
      INFO(info_of(known.function).name, " of ", known.a, " and ", known.b);
      CHECK(applied(known.function, type, type, integer_value(known.a), integer_value(known.b)).integer ==
            known.result);
    }
  }
}

TEST_CASE("a bitcast takes the bits of the rounded value") {
  const auto bits = [](DType from, DType to, Value value) {
    return applied(Function::bitcast, from, to, value);
  };
  CHECK(bits(DType::f32, DType::i32, real_value(0.1)).integer == 0x3dcccccd);
  CHECK(bits(DType::f16, DType::i16, real_value(-2)).integer == -0x4000);
  CHECK(bits(DType::u8, DType::f8e4m3, integer_value(0x7e)).real == 448);
  CHECK(bits(DType::f8e5m2, DType::u8, real_value(-infinity)).integer == 0xfc);
  CHECK(bits(DType::f32, DType::i32, real_value(1, 1e-6)).error == unbounded);
  CHECK(bits(DType::f32, DType::i32, real_value(std::nan(""))).error == unbounded);
}

TEST_CASE("a conversion rounds to a dtype that is no narrower") {
  CHECK(applied(Function::convert, DType::f16, DType::bf16, real_value(257)).real == 256);
  CHECK(applied(Function::convert, DType::u8, DType::f8e4m3, integer_value(17)).real == 16);
  CHECK(applied(Function::convert, DType::i32, DType::f32, integer_value(16777217)).real == 16777216);
}

TEST_CASE("each code of an 8-bit float but the NaNs has a value of its own") {
  for (const auto& [dtype, nans] :
       {std::pair{DType::f8e4m3, 2}, {DType::f8e5m2, 6}, {DType::f8e4m3fnuz, 1}, {DType::f8e5m2fnuz, 1}}) {
    int changed = 0;
    int found_nans = 0;
    for (int number = 0; number < 256; ++number) {
      const auto code = static_cast<std::uint8_t>(number);
      const double value = reference::to_double(reference::read_element(dtype, &code));
      std::uint8_t again = 0;
      reference::write_own_element(dtype, &again, value);
      found_nans += std::isnan(value) ? 1 : 0;
      changed += !std::isnan(value) && again != code ? 1 : 0;
    }
    CHECK(changed == 0);
    CHECK(found_nans == nans);
  }
}

}  // namespace
}  // namespace hipkiln::test
