// What is known of an elementwise function: its types, its values, its errors and its source text.
#pragma once

#include <hipkiln/dtype.hpp>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "generator/scalar/function.hpp"
#include "generator/scalar/operators.hpp"

namespace hipkiln::scalar {

// Arithmetic is done in f64, f32, i64, i32 or boolean.
enum class Typing : std::uint8_t {
  conversion,        // From any dtype to any, by the rules of a copy.
  reinterpretation,  // The same bits, from any dtype but boolean to another of its width.
  real,              // Floats of one type.
  integer,           // Integers of one type. They wrap.
  exact,             // Floats or integers of one type. Integers wrap.
  comparison,        // The same, giving a boolean.
  logical,           // Booleans.
  choice,            // A boolean, and then two values of one type.
  check,             // A boolean, which it gives, and then two integers of one type.
};

// How far a device's float may be from the true one.
struct Accuracy {
  double roundings = 0;                 // Of half an ulp each. With 1, a result that fits is exact.
  double roundings_per_unit = 0;        // And so many more for each unit of the operand's size.
  std::optional<double> steepest = {};  // Bounds the slope of a function that rises and falls.
  // Whether operands that may be off by so much may lie on either side of a pole or a jump.
  bool (*may_break)(double a, double a_error, double b, double b_error) = nullptr;
  // The size of the terms that cancel in the result, which the roundings count against too.
  double (*cancelled)(double a) = nullptr;
  double exact_below = 0;  // A smaller result is not rounded.
};

constexpr bool may_be_zero(double value, double error) {
  return error > 0 && -error <= value && value <= error;
}

// Source text, with {0}, {1} and {2} for the operands. Left empty, it is a call of the function's name.
struct Spelling {
  std::string_view usual = {};
  std::string_view for_integers = {};  // Where that differs.
};

// What a derivative is written in: the nodes of whatever implements `Algebra`.
struct Term;
struct Algebra {
  virtual ~Algebra() = default;
  virtual Term apply(Function function, std::initializer_list<Term> operands) = 0;
  virtual Term constant(Term like, double number) = 0;
};
struct Term : Operators<Term> {
  Term(Algebra* its_algebra, int its_id) : algebra(its_algebra), id(its_id) {}
  [[nodiscard]] Term apply(Function function, std::initializer_list<Term> operands) const {
    return algebra->apply(function, operands);
  }
  [[nodiscard]] Term constant(double number) const { return algebra->constant(*this, number); }

  Algebra* algebra;
  int id;
};

// y = f(a, b), and dy is the gradient of y. A function of one operand has it in both.
struct Point {
  Term a, b, y, dy;
};

__extension__ using Wide = __int128;

struct FunctionInfo {
  Function function;
  std::string_view name;
  int arity = 1;
  Typing typing = Typing::real;
  bool is_in_language = false;  // Fused programs call it by this name.
  bool commutes = false;
  bool orders = false;             // It tells which operand is the greater.
  bool is_transcendental = false;  // It costs tens of instructions.

  // A function of one operand ignores `b`.
  double (*of_reals)(double a, double b) = nullptr;
  Wide (*of_integers)(Wide a, Wide b) = nullptr;  // Before it wraps.
  std::int64_t (*of_three)(std::int64_t a, std::int64_t b, std::int64_t c) = nullptr;
  Accuracy accuracy = {};
  // The gradient of each operand. Null where it is 0.
  std::array<Term (*)(const Point& at), 2> gradient = {};

  Spelling gpu = {};
  Spelling cpu = {};  // On packs.
  // The file of templates/gpu and of templates/cpu that defines it, if kernels don't all include that.
  std::string_view file = {};
};

const FunctionInfo& info_of(Function function);

// The type of a result, or nothing if the function doesn't take these. A conversion or a reinterpretation has
// none of its own.
std::optional<DType> result_type(Function function, std::span<const DType> operands);

// Whether the function is a conversion that can give this type.
bool converts(Function function, std::span<const DType> operands, DType result);

// The format string of a call whose result has this type.
std::string gpu_pattern(Function function, DType type);
std::string cpu_pattern(Function function, DType type);

}  // namespace hipkiln::scalar
