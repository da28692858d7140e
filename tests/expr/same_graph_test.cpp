// C++'s expressions make the graph that a program's text does. Nothing here compiles a kernel.
#include <fmt/ranges.h>
#include <hipkiln/program.hpp>

#include <limits>
#include <set>

#include "device/support.hpp"
#include "generator/graph/statistics.hpp"
#include "generator/language/functions.hpp"
#include "generator/ops/graph_of.hpp"

namespace hipkiln::expr {
namespace {

using enum DType;

constexpr double inf = std::numeric_limits<double>::infinity();

std::string printed(const Spec& spec) {
  return fmt::format("{}", fmt::join(lines_of(ops::graph_of(spec)), "\n"));
}

struct Symbols {
  // The result is of `shape`, which is that of x unless it is given.
  void check(const std::string& text, const Expr& y, const Ints& shape = {4, 6}, DType dtype = f32) const {
    check_all("y = " + text, {{y, "y"}}, {Tensor(nullptr, dtype, shape)});
  }

  void check_all(const std::string& text, const std::vector<Result>& results,
                 const std::vector<Operand>& outputs) const {
    CAPTURE(text);
    std::vector<Operand> operands{Tensor(nullptr, f16, {4, 6}), Tensor(nullptr, f32, {6}),
                                  Tensor(nullptr, i32, {4, 6}), 0.5, 3};
    operands.insert(operands.end(), outputs.begin(), outputs.end());
    const Spec built = Program({x, w, i, eps, k}, results).spec(operands);
    Spec written = built;
    written.attributes["program"] = text;
    CHECK(printed(built) == printed(written));
  }

  Expr x = parameter("x"), w = parameter("w"), i = parameter("i"), eps = parameter("eps"), k = parameter("k");
};

TEST_CASE_FIXTURE(Symbols, "operators") {
  check("x * rsqrt(mean(x * x, axes=[-1]) + eps) * w", x * rsqrt(mean(x * x, {-1}) + eps) * w);
  check("x - (w - 2) / (1 - x) % 3", x - (w - 2) / (1 - x) % 3);
  check("--x + +w", -(-x) + +w);
  check("(-2) ** x + x ** 3 + i // k", pow(-2, x) + pow(x, 3) + floor_divide(i, k));
  check("~i & 255 | (i ^ k) << 2 >> k", (~i & 255) | (i ^ k) << 2 >> k, {4, 6}, i64);
  check("1 > (x < w)", 1 > (x < w));
  CHECK_THROWS_WITH_AS((void)(1 < x < 4), doctest::Contains("comparisons don't chain"), SpecError);
  check("(x <= 0.3) & (0 > w) | (x >= w) ^ (i == k) & (2 != i)",
        ((x <= 0.3) & (0 > w)) | ((x >= w) ^ ((i == k) & (2 != i))));
  Expr y = i;
  y += 1, y -= k, y *= 2, y %= 7, y &= 5, y |= 8, y ^= 3, y <<= 1, y >>= k, y /= w;
  check("((((i + 1 - k) * 2 % 7 & 5 | 8) ^ 3) << 1 >> k) / w", y);
}

TEST_CASE_FIXTURE(Symbols, "every elementwise function and statistic of the language is there") {
  std::set<std::string_view> seen;
#define SAME_UNARY(name) seen.insert(#name), check(#name "(x)", name(x));
#define SAME_BINARY(name) seen.insert(#name), check(#name "(x, w)", name(x, w));
#define SAME_TERNARY(name) seen.insert(#name), check(#name "(x, 1, w)", name(x, 1, w));
#define SAME_REDUCTION(name) seen.insert(#name), check(#name "(x, axes=[0])", name(x, {0}), {1, 6});
  HIPKILN_UNARY_FUNCTIONS(SAME_UNARY)
  HIPKILN_BINARY_FUNCTIONS(SAME_BINARY)
  HIPKILN_TERNARY_FUNCTIONS(SAME_TERNARY)
  HIPKILN_REDUCTIONS(SAME_REDUCTION)
  SAME_REDUCTION(var)
  for (const auto& function : language::elementwise_functions())
    CHECK_MESSAGE(seen.contains(function.name), "<hipkiln/expr.hpp> lacks ", std::string(function.name));
  for (const auto& statistic : graph::statistic_table())
    CHECK_MESSAGE(seen.contains(statistic.name), "<hipkiln/expr.hpp> lacks ", std::string(statistic.name));
}

TEST_CASE_FIXTURE(Symbols, "reductions and casts") {
  check("sum(x)", sum(x), {1, 1});
  check("sum(x, axes=[])", sum(x, {}));
  check("max(x, keepdims=False)", max(x, none, false), {});
  check("argmax(x, axes=[1], keepdims=False)", argmax(x, Dims{1}, false), {4}, i64);
  check("var(x, axes=[0, 1], correction=1)", var(x, {0, 1}, true, 1), {1, 1});
  check("softmax(x, axis=-1) + log_softmax(x, axis=0)", softmax(x) + log_softmax(x, 0));
  check(R"(bitcast(cast(x * 2, "f8e4m3"), "u8"))", bitcast(cast(x * 2, f8e4m3), u8));
}

TEST_CASE_FIXTURE(Symbols, "subscripts and views") {
  check("x[2]", x[2], {6});
  check("x[1:3]", x[Slice{1, 3}], {2, 6});
  check("(x + 1)[1:, ::-2, None][..., 0, :]",
        (x + 1)[{Slice{.start = 1}, Slice{.step = -2}, none}][{ellipsis, 0, Slice{}}], {3, 1});
  check("x[:, :size(x, 1) // 2]",
        x[std::vector<Argument>{Slice{}, Slice{.stop = floor_divide(size(x, 1), 2)}}], {4, 3});
  check("reshape(x, [size(x, 0) * 2, -1])", reshape(x, {size(x, 0) * 2, -1}), {8, 3});
  check("x * arange(size(w)) / size(x)", x * arange(size(w)) / size(x));
  check("permute(x, [1, 0])", permute(x, Ints{1, 0}), {6, 4});
  check("flip(x) + flip(x, axes=[0])", flip(x) + flip(x, {0}));
  check("broadcast(w, [4, 6])", broadcast(w, {4, 6}));
  check("roll(x, 5) + roll(x, [1, 2], axis=[0, 1])", roll(x, 5) + roll(x, {1, 2}, {0, 1}));
  check("concat([x, -x], axis=1)", concat({x, -x}, 1), {4, 12});
  check("concat([x, x, x])", concat(std::vector(3, x)), {12, 6});
  check("pad(x, [[1, 2]])", pad(x, {{1, 2}}), {4, 9});
  check("pad(x, [[1, 0], [0, 3]], mode='reflect')", pad(x, {{1, 0}, {0, 3}}, {.mode = PadMode::reflect}),
        {5, 9});
  check("max(windows(pad(x, [[1, 1]], value=-inf), [3], axes=[1], strides=[2], dilations=[2]), axes=[-1])",
        max(windows(pad(x, {{1, 1}}, {.value = -inf}), {3}, {.axes = {1}, .strides = {2}, .dilations = {2}}),
            {-1}),
        {4, 2, 1});
  check("roll(x, 2, axis=0)", call("roll", {x, 2}, {{"axis", 0}}));
}

TEST_CASE_FIXTURE(Symbols, "indices from data") {
  check("take(w, i, axis=0)", take(w, i));
  check("take(x, i[0], axis=1, fill=eps)", take(x, i[0], 1, eps));
  check("take_along(x, i) + take_along(x, i, axis=0, fill=0)", take_along(x, i) + take_along(x, i, 0, 0));
  check("put(x, i[0], w)", put(x, i[0], w));
  check("put(x, i[0], w, axis=1, fn='min', drop=True)",
        put(x, i[0], w, {.axis = 1, .fn = PutFn::min, .drop = true}));
  check("put_along(x, i, 1, fn='add')", put_along(x, i, 1, {.fn = PutFn::add}));
  check("put_along(x, i, x, axis=0, fn='max')", put_along(x, i, x, {.axis = 0, .fn = PutFn::max}));
  check_all("w = put(w, i, x)", {update(w, put(w, i, x))}, {});

  const auto is_deterministic = [&](const FusedOptions& options) {
    const Tensor tensor(nullptr, f32, {4});
    return ops::graph_of(Program({x}, {x + 1}, options).spec({tensor, tensor})).is_deterministic;
  };
  CHECK(is_deterministic({}));
  CHECK_FALSE(is_deterministic({.deterministic = false}));
}

TEST_CASE_FIXTURE(Symbols, "scans, order and random numbers") {
  check("cumsum(x)", cumsum(x));
  check("cumprod(x, axis=0)", cumprod(x, 0));
  check("cummax(x) + cummin(x, axis=0)", cummax(x) + cummin(x, 0));
  check("logcumsumexp(x)", logcumsumexp(x));
  check("sort(x) + argsort(x, axis=0, descending=True)", sort(x) + argsort(x, 0, true));
  check("topk(x, size(w) // 2) + argtopk(x, 3)", topk(x, floor_divide(size(w), 2)) + argtopk(x, 3), {4, 3});
  check("uniform([4, size(w)], k, stream=0)", uniform({4, size(w)}, k));
  check("normal([4, 6], 7, stream=i[0, 0])", normal({4, 6}, 7, i[{0, 0}]));
}

TEST_CASE_FIXTURE(Symbols, "gradients") {
  check("grad(x * detach(x) * w, x)", grad(x * detach(x) * w, x));
  check("grad(sin(x), x, w)", grad(sin(x), x, w));
}

TEST_CASE_FIXTURE(Symbols, "a number keeps its value and its kind") {
  check("i * 2", i * 2, {4, 6}, i64);
  check("i * 2.0", i * 2.0, {4, 6}, i64);
  check("i + 9007199254740993", i + 9'007'199'254'740'993, {4, 6}, i64);
  check("i + -9223372036854775808", i + std::numeric_limits<std::int64_t>::min(), {4, 6}, i64);
  check("(i > 0) & True", (i > 0) & true, {4, 6}, boolean);
  check("x * 0.100000001490116119384765625 + 1e22 + 5e-324",
        x * 0.1F + 1e22 + std::numeric_limits<double>::denorm_min(), {4, 6}, f64);
  check("copysign(x, -0.0) + nan - inf", copysign(x, -0.0) + std::numeric_limits<double>::quiet_NaN() - inf);
  check("3", 3);
  CHECK_REFUSES(SpecError, "past the 64-bit integers",
                check("i", i * std::numeric_limits<std::uint64_t>::max()));
}

TEST_CASE_FIXTURE(Symbols, "several results, and updates") {
  const Expr m = mean(x, {1});
  check_all("a = mean(x, axes=[1]); y = x - a", {{m, "a"}, {x - m, "y"}},
            {Tensor(nullptr, f32, {4, 1}), Tensor(nullptr, f32, {4, 6})});
  const Expr new_w = 0.9 * w + eps;
  check_all("w = 0.9 * w + eps; x = x - w", {update(w, new_w), update(x, x - new_w)}, {});
  check_all("t = w * 2; old = w; w = t; x = x - old", {update(w, w * 2), update(x, x - w)}, {});
}

TEST_CASE("the text and the stack stay small, however deep or shared an expression is") {
  const Expr x = parameter();
  const Tensor tensor(nullptr, f32, {4});
  const auto nodes_in = [&](const Expr& y) {
    const Program program({x}, {y});
    CHECK(program.text().size() < 2'000'000);
    return ops::graph_of(program.spec({tensor, tensor})).nodes.size();
  };
  Expr doubled = x, left = x, right = x, padded = x;
  for (int level = 0; level < 100'000; ++level) left = left * -2;
  CHECK(nodes_in(left) > 100'000);
  for (int level = 0; level < 200; ++level) {
    doubled = doubled + doubled;
    right = level % 2 == 0 ? -right : 2 - right;
    padded = pad(x, {{0, size(padded) * 0}});
  }
  CHECK(nodes_in(doubled) == 201);
  CHECK(nodes_in(right) > 200);
  CHECK(nodes_in(padded) == 1);
  for (int level = 0; level < 400'000; ++level) left = -left;
  CHECK_REFUSES(SpecError, "has 500000 operations, and the limit is 100000", Program({x}, {left}));
}

}  // namespace
}  // namespace hipkiln::expr
