// The backward ops take the result y in place of x, so they are formulas of their own.
#include "generator/graph/softmax.hpp"
#include "generator/ops/families.hpp"
#include "generator/ops/op_builder.hpp"

namespace hipkiln::ops {
namespace {

template <Value (*formula)(Value, Axes)>
void forward(OpBuilder& op) {
  const spec::Tensor& x = op.floating_input("x");
  op.write("y", x.shape, formula(op.read("x", x.shape), op.listed_axis(x.shape)), x.dtype);
}

Value log_softmax_gradient(Value y, Value dy, Axes row) {
  const Value total = sum(dy, row);
  return dy - call(Function::exp, y) * total;
}

template <Value (*formula)(Value, Value, Axes)>
void backward(OpBuilder& op) {
  const spec::Tensor& input = op.floating_input("y");
  const Axes row = op.listed_axis(input.shape);
  const Value y = op.read("y", input.shape);
  op.write("dx", input.shape, formula(y, op.read("dy", input.shape), row), input.dtype);
}

}  // namespace

std::vector<OpInfo> softmax_ops() {
  const AttributeInfo axis{"axis", AttributeType::integer, "the axis along which the probabilities sum to 1",
                           std::int64_t{-1}};
  const TensorInfo x = needed("x", "floating point");
  const TensorInfo y = result("y", "x's shape");
  const TensorInfo dy = needed("dy", "y's shape");
  const TensorInfo dx = result("dx", "y's shape");
  return {
      {.name = "softmax",
       .summary = "y = exp(x) / sum(exp(x)), without overflow",
       .attributes = {axis},
       .inputs = {x},
       .outputs = {y},
       .example = R"({"op":"softmax","tensors":{"x":{"dtype":"bf16","shape":[4,100]}}})",
       .formula = forward<graph::softmax>},
      {.name = "softmax_backward",
       .summary = "dx = y * (dy - sum(dy * y))",
       .attributes = {axis},
       .inputs = {needed("y", "the forward op's result", ValueHint::positive), dy},
       .outputs = {dx},
       .example =
           R"({"op":"softmax_backward","tensors":{"y":{"dtype":"f32","shape":[4,100]},"dy":{"dtype":"f32","shape":[4,100]}}})",
       .formula = backward<graph::softmax_gradient>},
      {.name = "log_softmax",
       .summary = "y = x - log(sum(exp(x))), without overflow",
       .attributes = {axis},
       .inputs = {x},
       .outputs = {y},
       .example = R"({"op":"log_softmax","tensors":{"x":{"dtype":"f32","shape":[4,100]}}})",
       .formula = forward<graph::log_softmax>},
      {.name = "log_softmax_backward",
       .summary = "dx = dy - exp(y) * sum(dy)",
       .attributes = {axis},
       .inputs = {needed("y", "the forward op's result", ValueHint::negative), dy},
       .outputs = {dx},
       .example =
           R"({"op":"log_softmax_backward","tensors":{"y":{"dtype":"f32","shape":[4,100]},"dy":{"dtype":"f32","shape":[4,100]}}})",
       .formula = backward<log_softmax_gradient>},
  };
}

}  // namespace hipkiln::ops
