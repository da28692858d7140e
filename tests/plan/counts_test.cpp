// GPU kernels divide by a count through its reciprocal. The tolerances of spec files would hide a last bit.
#include <doctest/doctest.h>
#include <hipkiln/hipkiln.hpp>

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace hipkiln {
namespace {

// The gradient of a mean over rows of `count` is each value divided by it.
std::vector<float> quotients(const Context& context, std::vector<float> values, std::int64_t count) {
  const std::int64_t size = std::ssize(values);
  std::vector<float> spread(size * count);
  context.reduce_backward({values.data(), DType::f32, {size}}, {spread.data(), DType::f32, {count, size}},
                          {.fn = ReduceFn::mean, .axes = Ints{0}});
  spread.resize(size);
  return spread;
}

TEST_CASE("dividing by a count gives the bits of a division, for exact quotients and special values") {
  using Limits = std::numeric_limits<float>;
  const Context context("sim:gfx90a");
  for (std::int64_t count = 2; count <= 128; ++count) {
    const auto divisor = static_cast<float>(count);
    const std::vector<float> values{divisor,
                                    -3 * divisor,
                                    12'345 * divisor,
                                    Limits::denorm_min() * divisor,
                                    0x1p120F * divisor,
                                    -0.0F,
                                    0.0F,
                                    Limits::infinity(),
                                    -Limits::infinity(),
                                    Limits::quiet_NaN()};
    const std::vector<float> found = quotients(context, values, count);
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      CHECK_MESSAGE(std::bit_cast<int>(found[i]) == std::bit_cast<int>(values[i] / divisor), values[i], " / ",
                    count);
    }
    CHECK(std::isnan(found.back()));
  }
}

TEST_CASE("any other quotient is a division's or its neighbour, subnormals included") {
  const Context context("sim:gfx90a");
  const float least = std::numeric_limits<float>::denorm_min();
  const std::vector<float> values{1, -0.7F, 3.4e38F, 1e-37F, 9 * least, 123'457 * least};
  for (const std::int64_t count : {3, 6, 7, 49, 1001, 65'537}) {
    const std::vector<float> found = quotients(context, values, count);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const int wanted = std::bit_cast<int>(values[i] / static_cast<float>(count));
      CHECK_MESSAGE(std::abs(std::bit_cast<int>(found[i]) - wanted) <= 1, values[i], " / ", count);
    }
  }
}

}  // namespace
}  // namespace hipkiln
