// The language of fused programs: what a text means, and where its errors are said to be.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <regex>

#include "front/sandbox.hpp"
#include "generator/language/parser.hpp"

namespace hipkiln::test {
namespace {

std::string with_matrix(std::string_view program, std::string_view other_tensors = "") {
  return fmt::format(
      "{{'op': 'fused', 'program': '{}', 'scalars': {{'k': 0.5}}, 'tensors': {{'y': {{}}, {}"
      "'x': {{'dtype': 'f64', 'shape': [2, 3], 'data': [1, 2, 3, 4, 5, 6]}}}}}}",
      program, other_tensors);
}

Numbers result_of(std::string_view program) { return Sandbox(with_matrix(program)).run().get("y"); }

std::string repeated(std::string_view text, std::size_t times) {
  return fmt::format("{}", fmt::join(std::vector(times, text), ""));
}

TEST_CASE("an expression means what it does in Python") {
  for (const auto& [expression, value] :
       std::initializer_list<std::pair<std::string, double>>{{"2 + 3 * 4", 14},
                                                             {"(2 + 3) * 4", 20},
                                                             {"10 - 4 - 3", 3},
                                                             {"24 / 4 / 2", 3},
                                                             {"7 / 2", 3.5},
                                                             {"-2 * -3", 6},
                                                             {"- -2 + +1", 3},
                                                             {"1 + 1 < 3", 1},
                                                             {"3 > 2 > 1", 1},
                                                             {"(3 > 2) > 1", 0},
                                                             {"1 <= 1 != 2 >= 3", 0},
                                                             {"1e2-1", 99},
                                                             {".5 + 5. + 25E-2", 5.75},
                                                             {"pow(-2, 3)", -8},
                                                             {"where(0.1, 2, 3)", 2},
                                                             {"k * 4", 2},
                                                             {"maximum(-inf, 1)", 1},
                                                             {"-2 ** 2 + 2 ** -1 + 2 ** 3 ** 2", 508.5},
                                                             {"-7 // 2 * 10 + -7 % 2", -39},
                                                             {"7.5 // -2", -4},
                                                             {"1 | 6 ^ 3 & 2 << 1 - 1", 5},
                                                             {"1 | 2 == 3", 1},
                                                             {"~5 + ~True", -6},
                                                             {"0xFF + 0b11 + 1_000", 1258},
                                                             {"(1 << 64) + (-8 >> 64) + (8 >> -1)", -1},
                                                             {"size(x) * 10 + size(x, -1)", 63},
                                                             {"round(2.5) + round(3.5) + sign(-4)", 5},
                                                             {"isnan(nan) + isinf(-inf) + isfinite(nan)", 2},
                                                             {"relu(-1) + sigmoid(0)", 0.5}}) {
    CAPTURE(expression);
    CHECK(result_of("unused = x; y = " + expression) == Numbers{value});
  }
  CHECK(std::isnan(result_of("y = minimum(x, 0 / 0)")[0]));
}

TEST_CASE("reductions keep their axes, and shapes broadcast") {
  CHECK(result_of("y = sum(x)") == Numbers{21});
  CHECK(result_of("y = x - max(x, axes=[-1])") == Numbers{-2, -1, 0, -2, -1, 0});
  CHECK(result_of("y = min(x, axes=[0]) * sum(x, axes=[1])") == Numbers{6, 12, 18, 15, 30, 45});
  CHECK(result_of("y = var(x, axes=[1], correction=1)") == Numbers{1, 1});
  CHECK(result_of("y = argmax(x * (x < 6))") == Numbers{4});
  CHECK(result_of("y = sum(sum(x, axes=[0]), axes=[0])") == Numbers{5, 7, 9});
  CHECK(Sandbox(with_matrix("y = mean(x, axes=[1])")).tensor("y").shape == Dims{2, 1});
}

TEST_CASE("an output without a dtype follows its value") {
  using enum DType;
  for (const auto& [expression, dtype] :
       std::initializer_list<std::pair<std::string, DType>>{{"where(m, h, 0)", f16},
                                                            {"c * b * h", bf16},
                                                            {"c / 2", f32},
                                                            {"c * 0.5", f32},
                                                            {"mean(c)", f32},
                                                            {"h > 0", boolean},
                                                            {"m", boolean},
                                                            {"where(c, m, h < 1)", boolean},
                                                            {"max(m)", boolean},
                                                            {"m + m", i64},
                                                            {"where(c > 0, 1, 0)", i64},
                                                            {"argmax(b)", i64},
                                                            {"sum(c) + 1", i64},
                                                            {"max(c)", i8},
                                                            {"m * c + 1000", i8},
                                                            {"where(w, u, 0)", u8},
                                                            {"u + c", i16},
                                                            {"u + w", u32},
                                                            {"w - c", i64}}) {
    std::string tensors;
    for (const std::string input : {"m bool", "c i8", "u u8", "w u32", "h f16", "b bf16"}) {
      if (std::regex_search(expression, std::regex(fmt::format(R"(\b{}\b)", input[0]))))
        tensors += fmt::format("'{}': {{'dtype': '{}', 'shape': [3]}}, ", input[0], input.substr(2));
    }
    const Sandbox box(fmt::format("{{'op': 'fused', 'program': 'y = {}', 'tensors': {{{}'y': {{}}}}}}",
                                  expression, tensors));
    CHECK_MESSAGE(name_of(box.tensor("y").dtype) == name_of(dtype), expression);
  }
}

TEST_CASE("a program as people type it means the same") {
  for (const char* program :
       {R"(s = sum(x, axes=[1])\r\ny = s * 2\r\n)", R"(\n\n\ts=sum(x,axes=[1]);;y=s*2;)",
        R"(# rows\ns = sum(x,  # of x\n  axes=[1,],)\ny = (s\n * 2.0))", "y = 2 * SUM(x, Axes=(1.0))",
        "y = 2 * sum(x, axes=-1)"}) {
    CAPTURE(program);
    CHECK(result_of(program) == Numbers{12, 30});
  }
}

TEST_CASE("an error points at line and column") {
  using namespace language;
  for (const auto& [program, words] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "expected an assignment"},
           {"y = x +", "line 1, column 8: expected a name"},
           {R"(a = x\ny = (a * 2)", "line 2, column 11: expected ')'"},
           {"y = x x", "line 1, column 7: expected an operator"},
           {"y = x > 1 and x < 3", "column 11: there is no 'and'; write (a) & (b)"},
           {"y = x << 1", "column 7: '<<' takes integers and bools, not a float"},
           {"y = x[2]", "column 7: index 2 is out of range for axis 0 of shape [2, 3]"},
           {"y = x[0, 0, 0]", "3 indices are too many for shape [2, 3]"},
           {"y = x[::0]", "step can't be 0"},
           {"y = x[:k]",
            "column 8: a slice takes whole numbers, from numbers and size() with + - * // %, not a scalar"},
           {"y = x[:size(x, 0) / 2]", "not a computed float"},
           {"y = reshape(x, [4, -1])", "no single extent for -1 gives the 6 elements of shape [2, 3]"},
           {"y = reshape(x)", "'reshape' needs its argument 'shape'"},
           {"y = concat([x, x[0]])", "shapes [2, 3] and [3] differ in more than axis 0"},
           {"y = concat(x, x)", "'concat' takes a list"},
           {"y = broadcast(x, [3, 3])", "shape [2, 3] does not broadcast to [3, 3]"},
           {"y = broadcast(x, [1 << 40, 1 << 40, 2, 3])", "overflows an i64"},
           {"y = pad(x, [1, 1])", "a pair [before, after]"},
           {R"(y = pad(x, [[1, 1]], mode=\"reflct\"))",
            "column 28: unknown mode 'reflct'; did you mean 'reflect'"},
           {"y = windows(x, [2], dilations=[3])",
            "a window of 2 with dilation 3 doesn't fit in axis 1 of shape [2, 3]"},
           {R"(y = bitcast(x + 1, \"i64\"))", "takes a tensor or a cast"},
           {R"(y = bitcast(x, \"i32\"))", "one width"},
           {R"(y = cast(x, \"f16))", "no closing quote"},
           {"y = take(x, x)", "column 5: 'take' takes integers for indices, not floats"},
           {"y = take(x, x > 1)", "not bools: 'where' applies a mask"},
           {"y = take(x, 0, axis=2)", "'axis' 2 is out of range for shape [2, 3]"},
           {"y = take(x, 0, fill=x)", "'fill' has shape [2, 3], which does not broadcast to"},
           {"y = take_along(x, arange(2))", "needs indices of x's rank, but their shapes are [2] and [2, 3]"},
           {"y = take_along(x, arange(3)[:, None])",
            "shapes [2, 3] and [3, 1] do not broadcast outside axis 1"},
           {"y = put(x, 0)", "'put' needs its argument 'v'"},
           {"y = put(x, 0, x)",
            "writes to places of shape [3], to which v's shape [2, 3] does not broadcast"},
           {R"(y = put(x, 0, 1, fn=\"ad\"))", "unknown fn 'ad'; did you mean 'add'"},
           {"y = put_along(x[:1], arange(2)[:, None], 1)", "indices that broadcast to x outside axis 1"},
           {"y = cumsum(x, axes=[0])", "unknown keyword 'axes'; did you mean 'axis'"},
           {"y = topk(x, 4)", "'k' must be from 0 to the axis's length 3, not 4"},
           {"y = topk(x, k)", "not a scalar, whose value comes at launch"},
           {"y = x * uniform([2, 3], k)", "'seed' takes an integer from -2^63 to 2^63 - 1, not a float"},
           {"y = x * normal([2, 3], 1, stream=arange(2))", "'stream' takes one integer, not shape [2]"},
           {"y = x + [1]", "column 9: '+' takes a value, not a list"},
           {"y = x + y", "to update it, give it a 'dtype' and a 'shape'"},
           {"y = x \xc3\x97 2", "found '\xc3\x97'"},
           {"y = 1e999 * x", "column 5: '1e999' is not a number"},
           {"y = 2x", "column 5: '2x' is not a number"},
           {"y = sqr(x)", "column 5: unknown function 'sqr'; did you mean 'sqrt'"},
           {"y = x * xx", "column 9: unknown tensor or scalar 'xx'; did you mean 'x'"},
           {"y = pow(x)", "column 5: 'pow' takes 2 values, not 1"},
           {"y = max(x, 0)", "it is a reduction"},
           {"y = sum(x, keepdim=1)", "column 12: unknown keyword 'keepdim'; did you mean 'keepdims'"},
           {"y = solve(x)", "unknown function 'solve'\n"},
           {"y = sum(x, [1])", "axes go in axes=[...]"},
           {"y = sum(x, axes=[2])", "'axes' [2] is out of range for shape [2, 3]"},
           {"y = sum(x, correction=1)", "takes no 'correction'"},
           {"y = a; a = x", "column 5: 'a' is read before it is assigned"},
           {"k = x; y = k", "'k' is in 'scalars'"},
           {"z = x", "never names it"},
           {"y = " + repeated("(", max_program_nesting + 1) + "x", "nesting is deeper than the limit of 64"},
           {"y = " + repeated("-", 10'000) + "x", "nesting is deeper than the limit of 64"},
           {"y = x" + repeated("+x", max_program_operations + 1), "limit of 100000 operations"},
           {"y = [" + repeated("x,", max_program_terms + 1), "limit of 1000000 terms"},
           {"y = x" + repeated(" ", max_program_bytes), "limit of 8388608"}}) {
    INFO(program.substr(0, 80));
    CHECK(doctest::String(refusal_of(with_matrix(program)).c_str()) == doctest::Contains(words));
  }
  CHECK(refusal_of(with_matrix(R"(a = x\ny = a * w)", "'w': {'dtype': 'f32', 'shape': [2]},")) ==
        "'program', line 2, column 7: shapes [2, 3] and [2] do not broadcast\n"
        "    y = a * w\n"
        "          ^");
}

TEST_CASE("a name that is assigned again is stored with its last value") {
  CHECK(result_of("y = x; t = y; y += t; y = sum(y, axes=[1]) - t[:, :1]") == Numbers{11, 26});
}

TEST_CASE("a value fills an output that it broadcasts to") {
  CHECK(Sandbox("{'op': 'fused', 'program': 'y = 3', 'tensors': {'y': {'dtype': 'u8', 'shape': [2, 2]}}}")
            .run()
            .get("y") == Numbers{3, 3, 3, 3});
}

TEST_CASE("a program at the limits runs") {
  constexpr std::size_t depth = language::max_program_nesting;
  CHECK(result_of("y = " + repeated("(", depth) + "x" + repeated(")", depth))[1] == 2);
  CHECK(result_of("y = x" + repeated("+x", language::max_program_operations))[1] == 200002);
}

}  // namespace
}  // namespace hipkiln::test
