#include "generator/ops/families.hpp"
#include "generator/ops/lowering.hpp"

namespace hipkiln::ops {
namespace {

struct Operands {
  DType dtype;
  View all;
  View weights;
  Value x;
  Value weight;
};

Operands read_operands(Lowering& op) {
  const spec::Tensor& x = op.floating_input("x");
  op.lay_out_like(x);
  const View all = op.loop_over(x.shape);
  const bool is_shared = op.floating_input("weight").shape == Dims{1};
  const View weights =
      is_shared ? View{.shape = {1}, .index = {ir::Affine{}}} : all.without(~op.listed_axis(all));
  return {x.dtype, all, weights, op.read("x", all), op.read("weight", weights)};
}

void prelu(Lowering& op) {
  const auto [dtype, all, weights, x, weight] = read_operands(op);
  const Value passes = is_positive(x);
  op.write("y", all, select(passes, x, weight * x), dtype);
}

void prelu_backward(Lowering& op) {
  const auto [dtype, all, weights, x, weight] = read_operands(op);
  const Value dy = op.read("dy", all);
  const Value passes = is_positive(x);
  op.write("dx", all, select(passes, dy, weight * dy), dtype);
  const Value dweight = sum(select(passes, x.constant(0), x * dy), all.axes() & ~weights.axes());
  op.write("dweight", weights, dweight, op.input("weight").dtype);
}

// With n = e^x (e^x + 2), tanh(log(1 + e^x)) is n / (n + 2): one exponential, and nothing cancels.
void mish(Lowering& op) {
  const spec::Tensor& input = op.floating_input("x");
  op.lay_out_like(input);
  const View all = op.loop_over(input.shape);
  const Value x = op.read("x", all);
  // In f64 too, the ratio rounds to 1 above the one and to 0 below the other.
  const Value saturates = x.constant(20);
  const Value vanishes = x.constant(-1000);
  const Value clamped = maximum(minimum(x, saturates), vanishes);
  const Value two = x.constant(2);
  const Value power = call(Function::exp, clamped);
  const Value n = power * (power + two);
  const Value ratio = n / (n + two);
  op.write("y", all, select(less(saturates, x), x, clamped * ratio), input.dtype);
}

}  // namespace

std::vector<OpInfo> activation_ops() {
  const TensorInfo x = needed("x", "floating point");
  const TensorInfo weight = needed("weight", "[channels], or [1] for all, and then axis is ignored");
  return {
      {.name = "prelu",
       .summary = "y = x > 0 ? x : weight * x",
       .attributes = {channel_axis_attribute()},
       .inputs = {x, weight},
       .outputs = {result("y", "x's shape")},
       .example =
           R"({"op":"prelu","tensors":{"x":{"dtype":"f32","shape":[2,3,8]},"weight":{"dtype":"f32","shape":[3]}}})",
       .lower = prelu},
      {.name = "prelu_backward",
       .summary = "the gradients of prelu, in one pass over x and dy",
       .attributes = {channel_axis_attribute()},
       .inputs = {x, weight, needed("dy", "x's shape")},
       .outputs = {result("dx", "x > 0 ? dy : weight * dy"),
                   result("dweight", "sum(x > 0 ? 0 : x * dy), in weight's shape and dtype")},
       .example =
           R"({"op":"prelu_backward","tensors":{"x":{"dtype":"f32","shape":[2,3,8]},"weight":{"dtype":"f32","shape":[3]},)"
           R"("dy":{"dtype":"f32","shape":[2,3,8]}}})",
       .lower = prelu_backward},
      {.name = "mish",
       .summary = "y = x * tanh(softplus(x))",
       .inputs = {x},
       .outputs = {result("y", "x's shape")},
       .example = R"({"op":"mish","tensors":{"x":{"dtype":"f32","shape":[2,3,8]}}})",
       .lower = mish},
  };
}

}  // namespace hipkiln::ops
