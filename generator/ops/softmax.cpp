#include "generator/ops/families.hpp"
#include "generator/ops/lowering.hpp"

namespace hipkiln::ops {
namespace {

enum class Form : std::uint8_t { plain, logarithm };

template <Form form>
void forward(Lowering& op) {
  const spec::Tensor& input = op.floating_input("x");
  const View all = op.loop_over(input.shape);
  const AxisSet row = op.listed_axis(all);
  const Value x = op.read("x", all);
  const Value largest = op.reduce(Reduction::max, x, row);
  const Value exp_sum = op.reduce(Reduction::exp_sum, x, row);
  // As in PyTorch, an infinite maximum makes the whole row NaN.
  const Value total = exp_sum + (largest + -largest);
  if constexpr (form == Form::plain) {
    const Value reciprocal = x.constant(1) / total;
    op.write("y", all, call(Function::exp, x - largest) * reciprocal, input.dtype);
  } else {
    const Value log_total = call(Function::log, total);
    op.write("y", all, x - largest - log_total, input.dtype);
  }
}

template <Form form>
void backward(Lowering& op) {
  const spec::Tensor& input = op.floating_input("y");
  const View all = op.loop_over(input.shape);
  const AxisSet row = op.listed_axis(all);
  const Value y = op.read("y", all);
  const Value dy = op.read("dy", all);
  if constexpr (form == Form::plain) {
    op.write("dx", all, y * (dy - sum(dy * y, row)), input.dtype);
  } else {
    const Value total = sum(dy, row);
    op.write("dx", all, dy - call(Function::exp, y) * total, input.dtype);
  }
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
       .lower = forward<Form::plain>},
      {.name = "softmax_backward",
       .summary = "dx = y * (dy - sum(dy * y))",
       .attributes = {axis},
       .inputs = {needed("y", "the forward op's result", ValueHint::positive), dy},
       .outputs = {dx},
       .example =
           R"({"op":"softmax_backward","tensors":{"y":{"dtype":"f32","shape":[4,100]},"dy":{"dtype":"f32","shape":[4,100]}}})",
       .lower = backward<Form::plain>},
      {.name = "log_softmax",
       .summary = "y = x - log(sum(exp(x))), without overflow",
       .attributes = {axis},
       .inputs = {x},
       .outputs = {y},
       .example = R"({"op":"log_softmax","tensors":{"x":{"dtype":"f32","shape":[4,100]}}})",
       .lower = forward<Form::logarithm>},
      {.name = "log_softmax_backward",
       .summary = "dx = dy - exp(y) * sum(dy)",
       .attributes = {axis},
       .inputs = {needed("y", "the forward op's result", ValueHint::negative), dy},
       .outputs = {dx},
       .example =
           R"({"op":"log_softmax_backward","tensors":{"y":{"dtype":"f32","shape":[4,100]},"dy":{"dtype":"f32","shape":[4,100]}}})",
       .lower = backward<Form::logarithm>},
  };
}

}  // namespace hipkiln::ops
