#include <hipkiln/hipkiln.hpp>
#include <hipkiln/program.hpp>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <vector>

using namespace hipkiln;
using Floats = std::vector<float>;

const Context context("cpu");
const Stream stream = nullptr;

bool is_near(const Floats& got, const Floats& want) {
  return std::ranges::equal(got, want, [](float a, float b) { return std::abs(a - b) < 1e-4F; });
}

void one_line_calls() {
  const std::int64_t n = 1, c = 2, h = 1, w = 2;
  std::uint16_t x_data[] = {0x3c00, 0x4000, 0x4200, 0x4600};  // 1, 2, 3 and 6, as f16.
  Floats permuted(4), totals(2), means(2), variances(2), scales = {1, 10}, gradient(4, 1), result(4);
  const Floats ramp = {1, 2, 3, 4};
  const Tensor nhwc(permuted.data(), DType::f32, {n, h, w, c}), sums(totals.data(), DType::f32, {c});
  const Tensor mean(means.data(), DType::f32, {c}), variance(variances.data(), DType::f32, {c});
  const Tensor scale(scales.data(), DType::f32, {c}), dx(gradient.data(), DType::f32, {2, 2});
  const Tensor y(result.data(), DType::f32, {n, c, h, w});
  const ConstTensor dy(ramp.data(), DType::f32, {4}), b(ramp.data(), DType::f32, {w});
  // @ context.permute
  assert(is_near(permuted, {1, 2, 3, 6}) && is_near(totals, {4, 8}));
  assert(is_near(means, {2, 4}) && is_near(variances, {1, 4}));
  assert(is_near(gradient, {2, 3, 4, 5}) && is_near(result, {-1, 4, -19, 22}));
}

void expressions() {
  Floats values = {1, 7}, weights = {1, 2}, result(2);
  const Tensor x_tensor(values.data(), DType::f32, {1, 2}), w_tensor(weights.data(), DType::f32, {2});
  const Tensor y_tensor(result.data(), DType::f32, {1, 2});
  // @ rms_norm.run
  assert(is_near(result, {0.2F, 2.8F}));
}

void plans() {
  const char* json = R"({"op": "softmax", "tensors": {"x": {"dtype": "f32", "shape": [2]}}})";
  Floats values = {5, 5}, result(2);
  void *x = values.data(), *y = result.data(), *workspace = nullptr;
  // @ parse_spec
  assert(is_near(result, {0.5F, 0.5F}));
}

void scalars() {
  const Plan plan = context.prepare(parse_spec(R"({
    "op": "fused", "program": "p -= lr * g / step", "scalars": {"lr": 0.5, "step": 1},
    "tensors": {"g": {"dtype": "f32", "shape": [2]}, "p": {"dtype": "f32", "shape": [2]}}})"));
  Floats gradient = {7000, 14000}, values = {5, 5};
  void *g = gradient.data(), *p = values.data();
  const Workspace workspace;
  // @ "lr"
  assert(is_near(values, {4, 3}));
}

int main() {
  one_line_calls();
  expressions();
  plans();
  scalars();
}
