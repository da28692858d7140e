// Batch norm's gradient: whole, or as its two steps with room for an all-reduce between them. It takes the
// saved statistics and mask, so it is a formula of its own.
#include "generator/ops/families.hpp"
#include "generator/ops/normalize.hpp"

namespace hipkiln::ops {
namespace {

struct Sums {
  Value dshift;
  Value dscale;
};

class Gradient {
 public:
  explicit Gradient(OpBuilder& op) : op_(op), channels_(channels_of(op, op.floating_input("x"))) {
    const Value x = op.read("x", channels_.x.shape);
    centred_ = x - channels_.channel.read(op, "mean");
    r_ = reciprocal_deviation(op, channels_.channel.read(op, "variance"));
    g_ = op.read("dy", channels_.x.shape);
    if (op.has("mask")) undo_activation();
  }

  Sums write_sums() {
    const Value dshift = sum(g_, channels_.others);
    const Value products = sum(centred_ * g_, channels_.others);
    // An empty batch's variance is 0, so r may be infinite.
    const Sums sums{dshift,
                    graph::points_in(channels_.x.shape, channels_.others) == 0 ? products : r_ * products};
    op_.write("dscale", channels_.channel.own, sums.dscale, statistics_dtype(channels_.x));
    op_.write("dshift", channels_.channel.own, sums.dshift, statistics_dtype(channels_.x));
    return sums;
  }

  Sums local_averages(Sums sums) const {
    const Population batch(op_, channels_.x.shape, channels_.others);
    return {batch.average(sums.dshift), batch.average(sums.dscale)};
  }

  Sums given_averages() const {
    const Value count = op_.read("count", single_value(op_, "count"), Dims{});
    return {channels_.channel.read(op_, "dshift") / count, channels_.channel.read(op_, "dscale") / count};
  }

  // Without `averages`, the statistics don't depend on x.
  void write_dx(std::optional<Sums> averages) {
    Value inner = g_;
    if (averages) {
      const Value through_variance = centred_ * (r_ * averages->dscale);
      inner = g_ - averages->dshift - through_variance;
    }
    op_.write("dx", channels_.x.shape, scaled(op_, r_, channels_.channel) * inner, channels_.x.dtype);
    op_.write("dresidual", channels_.x.shape, g_, channels_.x.dtype);
  }

 private:
  void undo_activation() {
    const Value passed = op_.fetch("mask", channels_.x.shape).to(DType::boolean);
    const Value slope = op_.attribute_argument("slope");
    // A slope of 0 gives 0 even for an infinite dy, and is still the same kernel as any other slope.
    const Value is_flat = is_zero(slope);
    g_ = select(passed, g_, select(is_flat, slope, slope * g_));
  }

  OpBuilder& op_;
  Channels channels_;
  Value centred_;
  Value r_;
  Value g_;
};

void backward(OpBuilder& op) {
  Gradient gradient(op);
  const Sums sums = gradient.write_sums();
  gradient.write_dx(op.is("stats", "batch") ? std::optional(gradient.local_averages(sums)) : std::nullopt);
}

void backward_apply(OpBuilder& op) {
  Gradient gradient(op);
  gradient.write_dx(gradient.given_averages());
}

}  // namespace

std::vector<OpInfo> batch_norm_backward_ops() {
  const AttributeInfo slope = launch_scalar("slope", "the activation's slope where mask is 0", 0);
  const TensorInfo x = needed("x", "floating point, rank 2 or more");
  const TensorInfo dy = needed("dy", "x's shape, in any layout");
  const TensorInfo mean = needed("mean", "[channels], as the forward op used");
  const TensorInfo variance = needed("variance", "[channels], as the forward op used", ValueHint::positive);
  const TensorInfo scale = if_named("scale", "[channels]");
  const TensorInfo mask = if_named("mask", "the forward op's mask", ValueHint::mask);
  const TensorInfo dx = result("dx", "x's shape");
  const TensorInfo dscale = result("dscale", "[channels]");
  const TensorInfo dshift = result("dshift", "[channels]");
  const TensorInfo dresidual = if_named("dresidual", "x's shape");
  return {
      {.name = "batch_norm_backward",
       .summary = "the gradients of batch_norm",
       .attributes = {eps_attribute(),
                      channel_axis_attribute(),
                      {.name = "stats",
                       .type = AttributeType::choice,
                       .summary = "as in the forward op",
                       .default_value = "batch",
                       .choices = {"batch", "given"}},
                      slope},
       .inputs = {x, dy, mean, variance, scale, mask},
       .outputs = {dx, dscale, dshift, dresidual},
       .example =
           R"({"op":"batch_norm_backward","tensors":{"x":{"dtype":"f32","shape":[8,3]},"dy":{"dtype":"f32","shape":[8,3]},)"
           R"("mean":{"dtype":"f32","shape":[3]},"variance":{"dtype":"f32","shape":[3]}}})",
       .formula = backward},
      {.name = "batch_norm_backward_reduce",
       .summary = "this device's part of dscale and dshift, to be summed across devices",
       .attributes = {eps_attribute(), channel_axis_attribute(), slope},
       .inputs = {x, dy, mean, variance, mask},
       .outputs = {dscale, dshift},
       .example =
           R"({"op":"batch_norm_backward_reduce","tensors":{"x":{"dtype":"f32","shape":[8,3]},"dy":{"dtype":"f32","shape":[8,3]},)"
           R"("mean":{"dtype":"f32","shape":[3]},"variance":{"dtype":"f32","shape":[3]}}})",
       .formula = [](OpBuilder& op) { Gradient(op).write_sums(); }},
      {.name = "batch_norm_backward_apply",
       .summary = "batch norm's dx, from dscale and dshift summed across devices",
       .attributes = {eps_attribute(), channel_axis_attribute(), slope},
       .inputs = {x, dy, mean, variance, needed("dscale", "[channels], summed across devices"),
                  needed("dshift", "[channels], summed across devices"),
                  needed("count", "[1] or []: the elements in a channel across devices",
                         ValueHint::element_count),
                  scale, mask},
       .outputs = {dx, dresidual},
       .example =
           R"({"op":"batch_norm_backward_apply","tensors":{"x":{"dtype":"f32","shape":[8,3]},"dy":{"dtype":"f32","shape":[8,3]},)"
           R"("mean":{"dtype":"f32","shape":[3]},"variance":{"dtype":"f32","shape":[3]},"dscale":{"dtype":"f32","shape":[3]},)"
           R"("dshift":{"dtype":"f32","shape":[3]},"count":{"dtype":"i64","shape":[1]}}})",
       .formula = backward_apply},
  };
}

}  // namespace hipkiln::ops
