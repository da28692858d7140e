// A variance starts from a centre that a few of the values choose, and those may lie far from the others.
#include <doctest/doctest.h>
#include <hipkiln/hipkiln.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

#include "exact_variance.hpp"

namespace hipkiln {
namespace {

struct Layout {
  std::int64_t outer;  // Reduced, as `inner` is.
  std::int64_t kept;
  std::int64_t inner;
};

// Each kept index has an outlier of another size, as its first or its last value.
double worst_error(const Layout& layout, bool is_first) {
  const auto [outer, kept, inner] = layout;
  const std::int64_t count = outer * inner;
  const auto value = [&](std::int64_t index, std::int64_t channel) {
    const bool is_apart = index == (is_first ? 0 : count - 1);
    return static_cast<float>(is_apart ? 1e6 + 7919.0 * static_cast<double>(channel) : std::sin(index));
  };
  std::vector<float> x(count * kept), y(kept);
  for (std::int64_t at = 0; at < std::ssize(x); ++at)
    x[at] = value(at / (kept * inner) * inner + at % inner, at / inner % kept);
  const Context context("cpu");
  context.reduce({x.data(), DType::f32, {outer, kept, inner}}, {y.data(), DType::f32, {kept}},
                 {.fn = ReduceFn::var, .axes = Ints{0, 2}});

  double worst = 0;
  for (std::int64_t channel = 0; channel < kept; ++channel) {
    const double exact = exact_variance(count, [&](std::int64_t index) { return value(index, channel); });
    const double error = std::abs(y[channel] / exact - 1);
    worst = std::isnan(error) ? 1 : std::max(worst, error);
  }
  return worst;
}

TEST_CASE("a variance stays accurate when its first or last value is far from the others") {
  for (const Layout& layout : {Layout{1, 128, 4000}, Layout{1, 128, 512}, Layout{5, 128, 496},
                               Layout{500, 128, 1}, Layout{32, 128, 1}}) {
    for (const bool is_first : {true, false})
      CHECK_MESSAGE(worst_error(layout, is_first) < 1e-5, layout.outer, " x ", layout.inner);
  }
}

}  // namespace
}  // namespace hipkiln
