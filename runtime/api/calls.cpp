// The typed one-line calls. Each only names its op's tensors and attributes.
#include <hipkiln/context.hpp>

#include <array>

#include "runtime/api/engine.hpp"

namespace hipkiln {
namespace {

using runtime::Call;
using Name = std::string_view;

Name name_of(ReduceFn fn) {
  static constexpr std::array<Name, 11> names = {"sum", "mean", "prod",      "min",    "max",   "var",
                                                 "l1",  "l2",   "logsumexp", "argmin", "argmax"};
  return names.at(static_cast<std::size_t>(fn));
}

Name name_of(Activation activation) {
  static constexpr std::array<Name, 3> names = {"none", "relu", "leaky_relu"};
  return names.at(static_cast<std::size_t>(activation));
}

Call& forward(Call&& call, const ConstTensor& x, const Tensor& y) {
  return call.input("x", x).output("y", y);
}

Call& backward(Call&& call, const ConstTensor& dy, const Tensor& dx) {
  return call.input("dy", dy).output("dx", dx);
}

Call& reducing(Call& call, const ReduceOptions& options) {
  if (options.axes) call.integers("axes", *options.axes);
  return call.text("fn", name_of(options.fn));
}

Call& logarithm(Call& call, const LogOptions& options) {
  if (options.avoid_zero) call.flag("avoid_zero", true);
  return call.input("roi", options.roi).launch_scalar("bias", options.bias).flag("abs", options.abs);
}

template <class Arguments>
Call& normalizing_batch(Call&& call, const Arguments& op) {
  call.input("x", op.x).input("scale", op.scale).input("shift", op.shift).input("residual", op.residual);
  call.output("y", op.y).output("mask", op.mask).launch_scalar("eps", op.eps).integer("axis", op.axis);
  return call.text("activation", name_of(op.activation)).launch_scalar("slope", op.slope);
}

Call& normalizing(Call&& call, const Norm& op) {
  call.input("x", op.x).input("scale", op.scale).input("shift", op.shift);
  return call.output("y", op.y).output("mean", op.mean).output("rstd", op.rstd).launch_scalar("eps", op.eps);
}

Call& normalizing(Call&& call, const NormBackward& op) {
  call.input("x", op.x).input("dy", op.dy).input("scale", op.scale).input("mean", op.mean);
  return call.input("rstd", op.rstd)
      .output("dx", op.dx)
      .output("dscale", op.dscale)
      .output("dshift", op.dshift);
}

Call& batch_gradient(Call&& call, const BatchNormBackward& op) {
  call.input("x", op.x).input("dy", op.dy).input("mean", op.mean).input("variance", op.variance);
  return call.input("mask", op.mask)
      .launch_scalar("eps", op.eps)
      .integer("axis", op.axis)
      .launch_scalar("slope", op.slope);
}

}  // namespace

void Context::copy(const ConstTensor& x, const Tensor& y, Stream stream) const {
  engine_->run(forward(Call("copy"), x, y), stream);
}

void Context::permute(const ConstTensor& x, const Tensor& y, const Ints& perm, Stream stream) const {
  engine_->run(forward(Call("permute"), x, y).integers("perm", perm), stream);
}

void Context::reshape(const ConstTensor& x, const Tensor& y, Stream stream) const {
  engine_->run(forward(Call("reshape"), x, y).integers("shape", y.shape), stream);
}

void Context::reverse(const ConstTensor& x, const Tensor& y, const Ints& axes, Stream stream) const {
  engine_->run(forward(Call("reverse"), x, y).integers("axes", axes), stream);
}

void Context::replicate(const ConstTensor& x, const Tensor& y, Stream stream) const {
  engine_->run(forward(Call("replicate"), x, y).integer("count", y.shape.empty() ? 1 : y.shape[0]), stream);
}

void Context::replica_sum(const ConstTensor& x, const Tensor& y, Stream stream) const {
  engine_->run(forward(Call("replica_sum"), x, y), stream);
}

void Context::reduce(const ConstTensor& x, const Tensor& y, const ReduceOptions& options,
                     Stream stream) const {
  Call call("reduce");
  reducing(call, options).input("x", x).output("y", y).flag("keepdims", options.keepdims);
  if (options.correction != 0) call.real("correction", options.correction);
  engine_->run(call, stream);
}

void Context::permute_backward(const ConstTensor& dy, const Tensor& dx, const Ints& perm,
                               Stream stream) const {
  engine_->run(backward(Call("permute_backward"), dy, dx).integers("perm", perm), stream);
}

void Context::reshape_backward(const ConstTensor& dy, const Tensor& dx, Stream stream) const {
  engine_->run(backward(Call("reshape_backward"), dy, dx), stream);
}

void Context::reverse_backward(const ConstTensor& dy, const Tensor& dx, const Ints& axes,
                               Stream stream) const {
  engine_->run(backward(Call("reverse_backward"), dy, dx).integers("axes", axes), stream);
}

void Context::replicate_backward(const ConstTensor& dy, const Tensor& dx, Stream stream) const {
  engine_->run(backward(Call("replicate_backward"), dy, dx), stream);
}

void Context::replica_sum_backward(const ConstTensor& dy, const Tensor& dx, Stream stream) const {
  engine_->run(backward(Call("replica_sum_backward"), dy, dx), stream);
}

void Context::reduce_backward(const ConstTensor& dy, const Tensor& dx, const ReduceOptions& options,
                              Stream stream) const {
  engine_->run(reducing(backward(Call("reduce_backward"), dy, dx), options), stream);
}

void Context::log(const ConstTensor& x, const Tensor& y, const LogOptions& options, Stream stream) const {
  engine_->run(logarithm(forward(Call("log"), x, y), options), stream);
}

void Context::log1p(const ConstTensor& x, const Tensor& y, const LogOptions& options, Stream stream) const {
  engine_->run(logarithm(forward(Call("log1p"), x, y), options), stream);
}

void Context::batch_norm(const BatchNorm& arguments, Stream stream) const {
  engine_->run(normalizing_batch(Call("batch_norm"), arguments)
                   .output("mean", arguments.mean)
                   .output("variance", arguments.variance)
                   .output("running_mean", arguments.running_mean)
                   .output("running_variance", arguments.running_variance)
                   .launch_scalar("momentum", arguments.momentum),
               stream);
}

void Context::batch_norm_given(const BatchNormGiven& arguments, Stream stream) const {
  engine_->run(normalizing_batch(Call("batch_norm"), arguments)
                   .input("mean", arguments.mean)
                   .input("variance", arguments.variance)
                   .text("stats", "given"),
               stream);
}

void Context::batch_norm_backward(const BatchNormBackward& arguments, Stream stream) const {
  engine_->run(batch_gradient(Call("batch_norm_backward"), arguments)
                   .input("scale", arguments.scale)
                   .output("dx", arguments.dx)
                   .output("dscale", arguments.dscale)
                   .output("dshift", arguments.dshift)
                   .output("dresidual", arguments.dresidual)
                   .text("stats", arguments.stats == Stats::batch ? "batch" : "given"),
               stream);
}

void Context::batch_norm_stats(const BatchNormStats& arguments, Stream stream) const {
  engine_->run(Call("batch_norm_stats")
                   .input("x", arguments.x)
                   .output("mean", arguments.mean)
                   .output("variance", arguments.variance)
                   .output("count", arguments.count)
                   .integer("axis", arguments.axis),
               stream);
}

void Context::batch_norm_backward_reduce(const BatchNormBackward& arguments, Stream stream) const {
  engine_->run(batch_gradient(Call("batch_norm_backward_reduce"), arguments)
                   .output("dscale", arguments.dscale)
                   .output("dshift", arguments.dshift),
               stream);
}

void Context::batch_norm_backward_apply(const BatchNormBackward& arguments, const ConstTensor& count,
                                        Stream stream) const {
  engine_->run(batch_gradient(Call("batch_norm_backward_apply"), arguments)
                   .input("scale", arguments.scale)
                   .input("dscale", arguments.dscale)
                   .input("dshift", arguments.dshift)
                   .input("count", count)
                   .output("dx", arguments.dx)
                   .output("dresidual", arguments.dresidual),
               stream);
}

void Context::prelu(const ConstTensor& x, const ConstTensor& weight, const Tensor& y, std::int64_t axis,
                    Stream stream) const {
  engine_->run(forward(Call("prelu"), x, y).input("weight", weight).integer("axis", axis), stream);
}

void Context::prelu_backward(const PreluBackward& arguments, Stream stream) const {
  engine_->run(backward(Call("prelu_backward"), arguments.dy, arguments.dx)
                   .input("x", arguments.x)
                   .input("weight", arguments.weight)
                   .output("dweight", arguments.dweight)
                   .integer("axis", arguments.axis),
               stream);
}

void Context::mish(const ConstTensor& x, const Tensor& y, Stream stream) const {
  engine_->run(forward(Call("mish"), x, y), stream);
}

void Context::softmax(const ConstTensor& x, const Tensor& y, std::int64_t axis, Stream stream) const {
  engine_->run(forward(Call("softmax"), x, y).integer("axis", axis), stream);
}

void Context::log_softmax(const ConstTensor& x, const Tensor& y, std::int64_t axis, Stream stream) const {
  engine_->run(forward(Call("log_softmax"), x, y).integer("axis", axis), stream);
}

void Context::softmax_backward(const ConstTensor& y, const ConstTensor& dy, const Tensor& dx,
                               std::int64_t axis, Stream stream) const {
  engine_->run(backward(Call("softmax_backward"), dy, dx).input("y", y).integer("axis", axis), stream);
}

void Context::log_softmax_backward(const ConstTensor& y, const ConstTensor& dy, const Tensor& dx,
                                   std::int64_t axis, Stream stream) const {
  engine_->run(backward(Call("log_softmax_backward"), dy, dx).input("y", y).integer("axis", axis), stream);
}

void Context::layer_norm(const Norm& arguments, const Ints& axes, Stream stream) const {
  engine_->run(normalizing(Call("layer_norm"), arguments).integers("axes", axes), stream);
}

void Context::rms_norm(const Norm& arguments, const Ints& axes, Stream stream) const {
  engine_->run(normalizing(Call("rms_norm"), arguments).integers("axes", axes), stream);
}

void Context::group_norm(const Norm& arguments, std::int64_t groups, Stream stream) const {
  engine_->run(normalizing(Call("group_norm"), arguments).integer("groups", groups), stream);
}

void Context::layer_norm_backward(const NormBackward& arguments, const Ints& axes, Stream stream) const {
  engine_->run(normalizing(Call("layer_norm_backward"), arguments).integers("axes", axes), stream);
}

void Context::rms_norm_backward(const NormBackward& arguments, const Ints& axes, Stream stream) const {
  engine_->run(normalizing(Call("rms_norm_backward"), arguments).integers("axes", axes), stream);
}

void Context::group_norm_backward(const NormBackward& arguments, std::int64_t groups, Stream stream) const {
  engine_->run(normalizing(Call("group_norm_backward"), arguments).integer("groups", groups), stream);
}

void Context::fused(std::string_view program, ListOf<Named<ConstTensor>> inputs,
                    ListOf<Named<Tensor>> outputs, ScalarValues scalars, Stream stream,
                    const FusedOptions& options) const {
  Call call("fused");
  call.text("program", program);
  if (!options.deterministic) call.flag("deterministic", false);
  for (const auto& [name, tensor] : inputs) call.input(name, tensor);
  for (const auto& [name, tensor] : outputs) call.output(name, tensor);
  for (const auto& [name, value] : scalars) call.scalar(name, value);
  engine_->run(call, stream);
}

}  // namespace hipkiln
