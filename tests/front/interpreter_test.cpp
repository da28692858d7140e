// The interpreter's error bounds admit honest f32 arithmetic, and not the usual faults.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>

#include "front/sandbox.hpp"

namespace hipkiln::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Sandbox run_on(const std::string& keys, const Numbers& x, const std::string& dtype = "f32") {
  Sandbox sandbox(fmt::format("{{{}, 'tensors': {{'x': {{'dtype': '{}', 'shape': [{}]}}, 'y': {{}}}}}}", keys,
                              dtype, x.size()));
  return std::move(sandbox.set("x", x).run());
}

Sandbox reduction(const std::string& fn, const Numbers& x, const std::string& dtype = "f32") {
  return run_on("'op': 'reduce', 'fn': '" + fn + "'", x, dtype);
}

float serial_sum(std::span<const double> terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0F,
                         [](float total, double term) { return total + static_cast<float>(term); });
}

float tree_sum(std::span<const double> terms) {
  const std::size_t half = terms.size() / 2;
  return terms.size() <= 32 ? serial_sum(terms) : tree_sum(terms.first(half)) + tree_sum(terms.subspan(half));
}

TEST_CASE("a sum may be taken in any tree, but may not lose an element") {
  for (const std::size_t count : {2, 100, 10'000}) {
    Sandbox sum = reduction("sum", random_numbers(count, 1, 1, 2));
    const Numbers x = sum.get("x");
    CHECK(sum.accepts("y", 0, tree_sum(x)));
    CHECK(!sum.accepts("y", 0, tree_sum(std::span(x).subspan(1))));
  }
}

TEST_CASE("a long sum in one f32 accumulator is outside the bound") {
  Sandbox sum = reduction("sum", Numbers(1'000'000, 0.1));
  CHECK(sum.accepts("y", 0, tree_sum(sum.get("x"))));
  CHECK(!sum.accepts("y", 0, serial_sum(sum.get("x"))));
}

TEST_CASE("a variance far from zero admits two passes, and not the mean of squares") {
  Sandbox variance = reduction("var", random_numbers(4096, 2, 9998, 10002));
  const Numbers x = variance.get("x");
  const float mean = tree_sum(x) / 4096;
  const auto mean_square_from = [&](float centre) {
    Numbers squares = x;
    for (double& value : squares) value = std::pow(static_cast<float>(value) - centre, 2.0F);
    return tree_sum(squares) / 4096;
  };
  CHECK(variance.accepts("y", 0, mean_square_from(mean)));
  CHECK(!variance.accepts("y", 0, mean_square_from(0) - mean * mean));
  CHECK(variance.bound("y") < 1e-3 * variance.get("y")[0]);
}

TEST_CASE("the bound of a sine covers the crests between the ends of its operand's interval") {
  // Each product is off by up to about a period, so the sines at both ends are near the one in the middle.
  Sandbox sine = run_on("'op': 'fused', 'program': 'y = sin(x * x)'", {10267});
  CHECK(sine.accepts("y", 0, 1));
  CHECK(sine.accepts("y", 0, -1));
  Sandbox exact = run_on("'op': 'fused', 'program': 'y = sin(x)'", {1e9});
  CHECK(exact.accepts("y", 0, std::sin(1e9F)));
  CHECK(!exact.accepts("y", 0, std::sin(1e9F) + 1e-5));
}

TEST_CASE("log1p admits the library's, and not log(1 + x)") {
  Sandbox log1p = run_on("'op': 'log1p'", {1e-6, -3e-5, 1e-20});
  for (std::size_t i = 0; const double x : log1p.get("x")) {
    CHECK(log1p.accepts("y", i, std::log1p(static_cast<float>(x))));
    CHECK(!log1p.accepts("y", i++, std::log(1 + static_cast<float>(x))));
  }
}

TEST_CASE("a narrow output is rounded once") {
  // In f16, 2048 + 1 is 2048.
  Sandbox sum = reduction("sum", {2048, 1, 1, 1, 1}, "f16");
  CHECK(sum.get("y")[0] == 2052);
  CHECK(sum.bound("y") == 0);
}

TEST_CASE("moves, integers, extremes and indices have no tolerance") {
  const Numbers x = random_numbers(100, 3, -100, 100);
  for (const char* fn : {"min", "max", "argmin", "argmax"}) CHECK(reduction(fn, x).bound("y") == 0);
  CHECK(reduction("sum", x, "i32").bound("y") == 0);
  CHECK(run_on("'op': 'reverse'", x).bound("y", 7) == 0);
  constexpr std::int64_t beyond_f64 = (std::int64_t{1} << 60) + 1;
  CHECK(!reference::agrees(DType::i64, beyond_f64, beyond_f64 - 1, 0));
}

TEST_CASE("NaN and each infinity match only themselves") {
  const Numbers values{std::nan(""), infinity, -infinity, 1};
  for (std::size_t got = 0; got < values.size(); ++got) {
    for (std::size_t want = 0; want < values.size(); ++want) {
      CHECK(reference::agrees(DType::f32, values[got], values[want], 1e30) == (got == want));
    }
  }
}

TEST_CASE("a comparison may go either way only within rounding of a tie") {
  Sandbox step = run_on("'op': 'fused', 'program': 'y = where(x * 0.1 > 0.3, 5, 7)'", {3, 4});
  CHECK(step.accepts("y", 0, 5));
  CHECK(step.accepts("y", 0, 7));
  CHECK(!step.accepts("y", 1, 7));
}

TEST_CASE("a move keeps the payload of a signalling NaN") {
  Sandbox copy("{'op': 'copy', 'tensors': {'x': {'dtype': 'f32', 'shape': []}}}");
  constexpr std::uint32_t bits = 0x7f800123;
  std::memcpy(copy.element("x", 0), &bits, sizeof bits);
  CHECK(std::memcmp(copy.run().element("y", 0), &bits, sizeof bits) == 0);
}

TEST_CASE("an output may be the input") {
  Sandbox reverse("{'op': 'reverse', 'tensors': {'x': {'dtype': 'i16', 'shape': [3], 'data': [1, 2, 3]}}}");
  const std::vector<void*> buffers(2, reverse.element("x", 0));
  reference::run(reverse.graph(), buffers);
  CHECK(reverse.get("x") == Numbers{3, 2, 1});
}

}  // namespace
}  // namespace hipkiln::test
