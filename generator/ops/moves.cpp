// Ops that only move elements: copy, permute, reverse and reshape, and their gradients.
#include "generator/graph/gradient.hpp"
#include "generator/ops/families.hpp"
#include "generator/ops/op_builder.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

using spec::refuse;
using spec::show;

void move(OpBuilder& op, const std::string& target, Value value) {
  op.write(target, value.shape(), value, value.type);
}

template <Value (*forward)(OpBuilder&, Value)>
void move_forward(OpBuilder& op) {
  move(op, "y", forward(op, op.elements(op.input("x"))));
}

template <Value (*forward)(OpBuilder&, Value)>
void move_backward(OpBuilder& op, const Dims& x_shape) {
  const Value x = op.unknown(op.real(), x_shape);
  const Value y = forward(op, x);
  move(op, "dx", gradient(y, x, op.fetch("dy", y.shape())));
}

Value copied(OpBuilder& op, Value x) {
  const Dims shape = op.given_shape("y") ? op.required_shape("y") : x.shape();
  if (graph::broadcast_shape(x.shape(), shape) != shape)
    refuse("tensor 'x': shape {} does not broadcast to y's shape {}", show(x.shape()), show(shape));
  return broadcast(x, shape);
}

std::vector<int> permutation(const OpBuilder& op, const Dims& shape) {
  return graph::checked_permutation("perm", op.attribute<Dims>("perm"), shape);
}

Value permuted(OpBuilder& op, Value x) { return permute(x, permutation(op, x.shape())); }

void permute_backward(OpBuilder& op) {
  const Dims& y_shape = op.input("dy").shape;
  Dims x_shape(y_shape.size());
  for (int place = 0; const int d : permutation(op, y_shape)) x_shape[d] = y_shape[place++];
  move_backward<permuted>(op, x_shape);
}

Value reversed(OpBuilder& op, Value x) { return flip(x, op.listed_axes(x.shape())); }

Value reshaped(OpBuilder& op, Value x) {
  return reshape(x, graph::checked_new_shape(op.attribute<Dims>("shape"), x.shape()));
}

Value reshaped_like_dy(OpBuilder& op, Value x) {
  return reshape(x, graph::checked_new_shape(op.input("dy").shape, x.shape()));
}

}  // namespace

std::vector<OpInfo> move_ops() {
  const TensorInfo x = needed("x", "any dtype and layout");
  const TensorInfo dy = needed("dy", "the gradient of y");
  const TensorInfo dx = result("dx", "the gradient of x");
  const AttributeInfo perm{.name = "perm",
                           .type = AttributeType::integers,
                           .summary = "for each axis of y, the axis of x that it is",
                           .required = true};
  const AttributeInfo axes{"axes", AttributeType::integers, "the axes to flip; all if left out"};
  return {
      {.name = "copy",
       .summary = "y = x, between any two layouts and dtypes",
       .inputs = {x},
       .outputs = {result("y", "if it has a shape, x broadcasts to it as in NumPy")},
       .example =
           R"({"op":"copy","tensors":{"x":{"dtype":"f32","shape":[4,6],"strides":[1,4]},"y":{"dtype":"f16"}}})",
       .formula = move_forward<copied>},
      {.name = "permute",
       .summary = "numpy.transpose(x, perm), materialised",
       .attributes = {perm},
       .inputs = {x},
       .outputs = {result("y", "x's extents in the order of perm")},
       .example = R"({"op":"permute","perm":[0,2,3,1],"tensors":{"x":{"dtype":"f16","shape":[2,3,8,8]}}})",
       .formula = move_forward<permuted>},
      {.name = "permute_backward",
       .summary = "the gradient of permute",
       .attributes = {perm},
       .inputs = {dy},
       .outputs = {dx},
       .example =
           R"({"op":"permute_backward","perm":[0,2,3,1],"tensors":{"dy":{"dtype":"f16","shape":[2,8,8,3]}}})",
       .formula = permute_backward},
      {.name = "reverse",
       .summary = "numpy.flip(x, axes)",
       .attributes = {axes},
       .inputs = {x},
       .outputs = {result("y", "x's shape")},
       .example = R"({"op":"reverse","axes":[1],"tensors":{"x":{"dtype":"f32","shape":[4,6]}}})",
       .formula = move_forward<reversed>},
      {.name = "reverse_backward",
       .summary = "the gradient of reverse",
       .attributes = {axes},
       .inputs = {dy},
       .outputs = {dx},
       .example = R"({"op":"reverse_backward","axes":[1],"tensors":{"dy":{"dtype":"f32","shape":[4,6]}}})",
       .formula = [](OpBuilder& op) { move_backward<reversed>(op, op.input("dy").shape); }},
      {.name = "reshape",
       .summary = "the same elements in logical row-major order, for any strides of x and y",
       .attributes = {{.name = "shape",
                       .type = AttributeType::integers,
                       .summary = "y's shape; one extent may be -1, and 0 means 0",
                       .required = true}},
       .inputs = {needed("x", "any dtype and layout")},
       .outputs = {result("y", "as many elements as x")},
       .example =
           R"({"op":"reshape","shape":[3,-1],"tensors":{"x":{"dtype":"f32","shape":[4,6],"strides":[1,4]}}})",
       .formula = move_forward<reshaped>},
      {.name = "reshape_backward",
       .summary = "the gradient of reshape",
       .inputs = {needed("dy", "the gradient of y")},
       .outputs = {result("dx", "needs its shape")},
       .example =
           R"({"op":"reshape_backward","tensors":{"dy":{"dtype":"f32","shape":[3,8]},"dx":{"shape":[4,6],"beta":1}}})",
       .formula = [](OpBuilder& op) { move_backward<reshaped_like_dy>(op, op.required_shape("dx")); }},
  };
}

}  // namespace hipkiln::ops
