// The table of elementwise functions. Only code that needs its rows as constants includes this: see
// `info_of`.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "generator/scalar/functions.hpp"

namespace hipkiln::scalar {

inline constexpr Accuracy correctly_rounded{.roundings = 1};
inline constexpr Accuracy as_division{.roundings = 6};
inline constexpr Accuracy as_library{.roundings = 12};

// Ties share the gradient equally, as in PyTorch.
inline Term share_of(Term own, Term other, const Point& at) {
  const Term shared = select(equal(other, at.y), at.dy * at.dy.constant(0.5), at.dy);
  return select(equal(own, at.y), shared, at.dy.constant(0));
}

// clang-format off
inline constexpr FunctionInfo function_table[] = {
    {.function = Function::convert, .name = "convert", .typing = Typing::conversion,
     .gpu = {"convert<{to}>({0})"}, .cpu = {"convert_pack<{to}, {from}>({0})"}},
    {.function = Function::select, .name = "select", .arity = 3, .typing = Typing::choice,
     .gpu = {"{0} ? {1} : {2}"}},

    {.function = Function::negate, .name = "negate", .typing = Typing::exact,
     .of_reals = [](double a, double) { return -a; },
     .of_integers = [](Wide a, Wide) { return -a; },
     .gradient = {[](const Point& at) { return -at.dy; }},
     .gpu = {"negate({0})"}, .cpu = {"-{0}"}},
    {.function = Function::abs, .name = "abs", .typing = Typing::exact, .is_in_language = true,
     .of_reals = [](double a, double) { return std::fabs(a); },
     .of_integers = [](Wide a, Wide) { return a < 0 ? -a : a; },
     .gradient = {[](const Point& at) {
       return select(is_zero(at.a), at.dy.constant(0), select(is_positive(at.a), at.dy, -at.dy)); }}},
    {.function = Function::round_even, .name = "round_even",
     .of_reals = [](double a, double) { return std::rint(a); },
     .gpu = {"round_even({0})"}},
    {.function = Function::sqrt, .name = "sqrt", .is_in_language = true,
     .of_reals = [](double a, double) { return std::sqrt(a); }, .accuracy = as_division,
     .gradient = {[](const Point& at) { return at.dy / (at.y + at.y); }}},
    {.function = Function::rsqrt, .name = "rsqrt", .is_in_language = true,
     .of_reals = [](double a, double) { return 1 / std::sqrt(a); }, .accuracy = as_library,
     .gradient = {[](const Point& at) { return at.dy * at.y * at.y * at.y * at.y.constant(-0.5); }}},
    // It may be computed as 2^(x log2 e), where rounding the exponent counts |x| times.
    {.function = Function::exp, .name = "exp", .is_in_language = true, .is_transcendental = true,
     .of_reals = [](double a, double) { return std::exp(a); },
     .accuracy = {.roundings = as_library.roundings, .roundings_per_unit = 2},
     .gradient = {[](const Point& at) { return at.dy * at.y; }}},
    {.function = Function::log, .name = "log", .is_in_language = true, .is_transcendental = true,
     .of_reals = [](double a, double) { return std::log(a); }, .accuracy = as_library,
     .gradient = {[](const Point& at) { return at.dy / at.a; }}},
    {.function = Function::log1p, .name = "log1p", .is_in_language = true, .is_transcendental = true,
     .of_reals = [](double a, double) { return std::log1p(a); }, .accuracy = as_library,
     .gradient = {[](const Point& at) { return at.dy / (at.a + at.a.constant(1)); }}},
    {.function = Function::tanh, .name = "tanh", .is_in_language = true, .is_transcendental = true,
     .of_reals = [](double a, double) { return std::tanh(a); }, .accuracy = as_library,
     .gradient = {[](const Point& at) { return at.dy * (at.y.constant(1) - at.y * at.y); }}},
    {.function = Function::erf, .name = "erf", .is_in_language = true, .is_transcendental = true,
     .of_reals = [](double a, double) { return std::erf(a); }, .accuracy = as_library,
     .gradient = {[](const Point& at) {
       return at.dy * call(Function::exp, -(at.a * at.a)) * at.a.constant(2 * std::numbers::inv_sqrtpi); }}},
    {.function = Function::sin, .name = "sin", .is_in_language = true, .is_transcendental = true,
     .of_reals = [](double a, double) { return std::sin(a); },
     .accuracy = {.roundings = as_library.roundings, .steepest = 1},
     .gradient = {[](const Point& at) {
       return at.dy * call(Function::sin, at.a + at.a.constant(std::numbers::pi / 2)); }}},

    {.function = Function::add, .name = "add", .arity = 2, .typing = Typing::exact, .commutes = true,
     .of_reals = [](double a, double b) { return a + b; },
     .of_integers = [](Wide a, Wide b) { return a + b; }, .accuracy = correctly_rounded,
     .gradient = {[](const Point& at) { return at.dy; },
                  [](const Point& at) { return at.dy; }},
     .gpu = {"{0} + {1}", "add({0}, {1})"}, .cpu = {"{0} + {1}"}},
    {.function = Function::subtract, .name = "subtract", .arity = 2, .typing = Typing::exact,
     .of_reals = [](double a, double b) { return a - b; },
     .of_integers = [](Wide a, Wide b) { return a - b; }, .accuracy = correctly_rounded,
     .gradient = {[](const Point& at) { return at.dy; },
                  [](const Point& at) { return -at.dy; }},
     .gpu = {"{0} - {1}", "subtract({0}, {1})"}, .cpu = {"{0} - {1}"}},
    {.function = Function::multiply, .name = "multiply", .arity = 2, .typing = Typing::exact,
     .commutes = true,
     .of_reals = [](double a, double b) { return a * b; },
     .of_integers = [](Wide a, Wide b) { return a * b; }, .accuracy = correctly_rounded,
     .gradient = {[](const Point& at) { return at.dy * at.b; },
                  [](const Point& at) { return at.dy * at.a; }},
     .gpu = {"{0} * {1}", "multiply({0}, {1})"}, .cpu = {"{0} * {1}"}},
    {.function = Function::divide, .name = "divide", .arity = 2,
     .of_reals = [](double a, double b) { return a / b; },
     .accuracy = {.roundings = as_division.roundings,
                  .may_break = [](double, double, double b, double error) { return may_be_zero(b, error); }},
     .gradient = {[](const Point& at) { return at.dy / at.b; },
                  [](const Point& at) { return -(at.dy * at.y) / at.b; }},
     .gpu = {"{0} / {1}"}, .cpu = {"{0} / {1}"}},
    // Of a value that is not negative, by a positive Argument.
    {.function = Function::quotient, .name = "quotient", .arity = 2, .typing = Typing::integer,
     .of_integers = [](Wide a, Wide b) { return a / b; },
     .gpu = {"{1}_divisor.quotient({0})"}, .cpu = {"quotient({0}, {divisor}_divisor)"}},
    {.function = Function::pow, .name = "pow", .arity = 2, .is_in_language = true, .is_transcendental = true,
     .of_reals = [](double a, double b) { return std::pow(a, b); },
     .accuracy = {.roundings = as_library.roundings,
                  .may_break = [](double a, double a_error, double, double b_error) {
                    return may_be_zero(a, a_error) || (a < 0 && b_error > 0); }},
     .gradient = {[](const Point& at) {
       return at.dy * at.b * call(Function::pow, at.a, at.b - at.b.constant(1)); },
                  [](const Point& at) { return at.dy * at.y * call(Function::log, at.a); }}},
    // Both propagate NaN.
    {.function = Function::minimum, .name = "minimum", .arity = 2, .typing = Typing::exact,
     .is_in_language = true, .orders = true,
     .of_reals = [](double a, double b) { return a < b || std::isnan(a) ? a : b; },
     .of_integers = [](Wide a, Wide b) { return std::min(a, b); },
     .gradient = {[](const Point& at) { return share_of(at.a, at.b, at); },
                  [](const Point& at) { return share_of(at.b, at.a, at); }},
     .gpu = {"minimum({0}, {1})"}},
    {.function = Function::maximum, .name = "maximum", .arity = 2, .typing = Typing::exact,
     .is_in_language = true, .orders = true,
     .of_reals = [](double a, double b) { return a > b || std::isnan(a) ? a : b; },
     .of_integers = [](Wide a, Wide b) { return std::max(a, b); },
     .gradient = {[](const Point& at) { return share_of(at.a, at.b, at); },
                  [](const Point& at) { return share_of(at.b, at.a, at); }},
     .gpu = {"maximum({0}, {1})"}},

    {.function = Function::less, .name = "less", .arity = 2, .typing = Typing::comparison, .orders = true,
     .of_reals = [](double a, double b) -> double { return a < b; },
     .of_integers = [](Wide a, Wide b) -> Wide { return a < b; },
     .gpu = {"{0} < {1}"}, .cpu = {"cast<bool>({0} < {1})"}},
    {.function = Function::less_equal, .name = "less_equal", .arity = 2, .typing = Typing::comparison,
     .orders = true,
     .of_reals = [](double a, double b) -> double { return a <= b; },
     .of_integers = [](Wide a, Wide b) -> Wide { return a <= b; },
     .gpu = {"{0} <= {1}"}, .cpu = {"cast<bool>({0} <= {1})"}},
    {.function = Function::equal, .name = "equal", .arity = 2, .typing = Typing::comparison,
     .of_reals = [](double a, double b) -> double { return a == b; },
     .of_integers = [](Wide a, Wide b) -> Wide { return a == b; },
     .gpu = {"{0} == {1}"}, .cpu = {"cast<bool>({0} == {1})"}},
    {.function = Function::not_equal, .name = "not_equal", .arity = 2, .typing = Typing::comparison,
     .of_reals = [](double a, double b) -> double { return a != b; },
     .of_integers = [](Wide a, Wide b) -> Wide { return a != b; },
     .gpu = {"{0} != {1}"}, .cpu = {"cast<bool>({0} != {1})"}},
    {.function = Function::logical_and, .name = "logical_and", .arity = 2, .typing = Typing::logical,
     .of_integers = [](Wide a, Wide b) { return a & b; },
     .gpu = {"{0} && {1}"}, .cpu = {"{0} & {1}"}},
};
// clang-format on

}  // namespace hipkiln::scalar
