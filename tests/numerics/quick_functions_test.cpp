// The activations of 16-bit values take shorter ways than the math libraries do. Here they meet every bf16.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <hipkiln/hipkiln.hpp>

#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace hipkiln {
namespace {

struct Activation {
  const char* formula;
  double (*exact)(double);
  double (*exponent)(double);  // The size of the power that it takes: rounding that counts so many times.
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double size_of(double x) { return std::fabs(x); }
double square_of(double x) { return x * x; }

bool is_close(const Activation& activation, double x, float got) {
  const double wanted = activation.exact(x);
  if (std::isnan(wanted)) return std::isnan(got);
  if (static_cast<float>(wanted) == got) return true;
  const double roundings = 12 + 4 * std::fmin(activation.exponent(x), 104);
  // A reciprocal gives 0 where its operand has overflowed.
  return std::fabs(got - wanted) <= roundings * 0x1p-24 * std::fabs(wanted) + 0x1p-127;
}

TEST_CASE("the quick functions keep their relative accuracy in the tails, and the special values") {
  const Activation activations[] = {{"sigmoid(x)", logistic, size_of},
                                    {"exp(x)", [](double x) { return std::exp(x); }, size_of},
                                    {"1 + tanh(x)", [](double x) { return 2 * logistic(2 * x); }, size_of},
                                    {"erf(x) + 1", [](double x) { return std::erfc(-x); }, square_of},
                                    {"erfc(x)", [](double x) { return std::erfc(x); }, square_of}};
  std::vector<std::uint16_t> x(std::size_t{1} << 16);
  std::iota(x.begin(), x.end(), 0);
  std::vector<float> y(x.size());
  for (const char* device : {"cpu", "sim:gfx90a"}) {
    const Context context(device);
    for (const Activation& activation : activations) {
      const Spec spec = parse_spec(fmt::format(
          R"({{"op": "fused", "program": "y = {}", "tensors": {{"x": {{"dtype": "bf16", "shape": [{}]}}, "y": {{"dtype": "f32"}}}}}})",
          activation.formula, x.size()));
      context.run(context.prepare(spec), {x.data(), y.data()});
      int faults = 0;
      for (std::size_t at = 0; at < x.size() && faults < 3; ++at) {
        const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(at << 16));
        if (is_close(activation, value, y[at])) continue;
        ++faults;
        MESSAGE(fmt::format("{} on {} is {} at {}", activation.formula, device, y[at], value));
      }
      CHECK(faults == 0);
    }
  }
}

}  // namespace
}  // namespace hipkiln
