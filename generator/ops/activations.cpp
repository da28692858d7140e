#include "generator/graph/gradient.hpp"
#include "generator/ops/families.hpp"
#include "generator/ops/op_builder.hpp"

namespace hipkiln::ops {
namespace {

struct Prelu {
  explicit Prelu(OpBuilder& op) : input(op.floating_input("x")), weights(op.floating_input("weight")) {
    op.lay_out_like(input);
    const Dims& shape = input.shape;
    const bool is_shared = weights.shape == Dims{1};
    const Axes others = graph::all_axes(shape) & ~(is_shared ? 0 : op.listed_axis(shape));
    x = op.read("x", shape);
    weight = op.read("weight", is_shared ? Dims{1} : without(shape, others), collapsed(shape, others));
    const Value passes = is_positive(x);
    y = select(passes, x, weight * x);
  }

  const spec::Tensor& input;
  const spec::Tensor& weights;
  Value x;
  Value weight;
  Value y;
};

void prelu(OpBuilder& op) {
  const Prelu forward(op);
  op.write("y", forward.input.shape, forward.y, forward.input.dtype);
}

void prelu_backward(OpBuilder& op) {
  const auto [input, weights, x, weight, y] = Prelu(op);
  const std::vector<Value> results = gradients(y, {x, weight}, op.read("dy", input.shape));
  op.write("dx", input.shape, results[0], input.dtype);
  op.write("dweight", weights.shape, results[1], weights.dtype);
}

// With n = e^x (e^x + 2), tanh(log(1 + e^x)) is n / (n + 2): one exponential, and nothing cancels.
void mish(OpBuilder& op) {
  const spec::Tensor& input = op.floating_input("x");
  op.lay_out_like(input);
  const Value x = op.read("x", input.shape);
  // In f64 too, the ratio rounds to 1 above the one and to 0 below the other.
  const Value saturates = x.constant(20);
  const Value vanishes = x.constant(-1000);
  const Value clamped = maximum(minimum(x, saturates), vanishes);
  const Value two = x.constant(2);
  const Value power = call(Function::exp, clamped);
  const Value n = power * (power + two);
  const Value ratio = n / (n + two);
  op.write("y", input.shape, select(less(saturates, x), x, clamped * ratio), input.dtype);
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
       .formula = prelu},
      {.name = "prelu_backward",
       .summary = "the gradients of prelu, in one pass over x and dy",
       .attributes = {channel_axis_attribute()},
       .inputs = {x, weight, needed("dy", "x's shape")},
       .outputs = {result("dx", "x > 0 ? dy : weight * dy"),
                   result("dweight", "sum(x > 0 ? 0 : x * dy), in weight's shape and dtype")},
       .example =
           R"({"op":"prelu_backward","tensors":{"x":{"dtype":"f32","shape":[2,3,8]},"weight":{"dtype":"f32","shape":[3]},)"
           R"("dy":{"dtype":"f32","shape":[2,3,8]}}})",
       .formula = prelu_backward},
      {.name = "mish",
       .summary = "y = x * tanh(softplus(x))",
       .inputs = {x},
       .outputs = {result("y", "x's shape")},
       .example = R"({"op":"mish","tensors":{"x":{"dtype":"f32","shape":[2,3,8]}}})",
       .formula = mish},
  };
}

}  // namespace hipkiln::ops
