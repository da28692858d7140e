#include "generator/ops/families.hpp"
#include "generator/ops/normalize.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

using spec::refuse;

struct Statistics {
  Value mean;
  Value rstd;
};

Value write_moments(OpBuilder& op, const Channels& channels, const Population& batch) {
  const Value x = op.read("x", channels.x.shape);
  op.write("mean", channels.channel.own, batch.mean(x), statistics_dtype(channels.x));
  op.write("variance", channels.channel.own, batch.variance(x), statistics_dtype(channels.x));
  return x;
}

void update_running(OpBuilder& op, const Channels& channels, const std::string& name, Value batch) {
  if (!op.has(name)) return;
  const TensorSpec& given = *op.spec().tensors.at(name);
  if (given.alpha != 1 || given.beta != 0) {
    refuse("tensor '{}': a running statistic takes 'momentum', not alpha {} and beta {}", name, given.alpha,
           given.beta);
  }
  const spec::Tensor& running = op.output(name, channels.channel.own, statistics_dtype(channels.x));
  if (graph::points_in(channels.x.shape, channels.others) == 0) return;
  const Value old = reshape(op.elements(running), channels.channel.beside_x).to(op.real());
  const Value kept = op.attribute_argument("momentum", {.is_complement = true}) * old;
  op.write(name, running.shape, kept + op.attribute_argument("momentum") * batch, running.dtype);
}

Statistics statistics_of(OpBuilder& op, const Channels& channels) {
  if (op.is("stats", "given")) {
    for (const std::string name : {"running_mean", "running_variance"}) {
      if (op.has(name)) refuse("tensor '{}' is updated only when 'stats' is 'batch', not 'given'", name);
    }
    const Value mean = channels.channel.read(op, "mean");
    return {mean, reciprocal_deviation(op, channels.channel.read(op, "variance"))};
  }
  if (!is_floating(channels.x.dtype)) {
    refuse("tensor 'x': the integer dtype {} needs 'stats' to be 'given', not 'batch'",
           name_of(channels.x.dtype));
  }
  const Population batch(op, channels.x.shape, channels.others);
  const Value x = write_moments(op, channels, batch);
  update_running(op, channels, "running_mean", batch.mean(x));
  update_running(op, channels, "running_variance", batch.unbiased_variance(x));
  return {batch.mean(x), batch.reciprocal_deviation(x)};
}

Value activate(OpBuilder& op, Value z) {
  if (op.is("activation", "none")) return z;
  if (op.is("activation", "relu")) return relu(z);
  const Value leaked = op.attribute_argument("slope") * z;
  return select(is_positive(z), z, leaked);
}

void batch_norm(OpBuilder& op) {
  const Channels channels = channels_of(op, op.input("x"));
  const auto& [x, channel, others] = channels;
  op.set_real(op.real_for(x.dtype));
  const auto [mean, rstd] = statistics_of(op, channels);
  const Value factor = scaled(op, rstd, channel);
  Value z = shifted(op, (op.read("x", x.shape) - mean) * factor, channel);
  if (op.has("residual")) z = z + op.read("residual", x.shape);

  Value y = activate(op, z);
  if (op.has("y") && !is_floating(op.output("y", x.shape, x.dtype).dtype)) y = call(Function::round_even, y);
  op.write("y", x.shape, y, x.dtype);
  op.write("mask", x.shape, is_positive(z), DType::u8);
}

void batch_norm_stats(OpBuilder& op) {
  const Channels channels = channels_of(op, op.floating_input("x"));
  const Population batch(op, channels.x.shape, channels.others);
  write_moments(op, channels, batch);
  if (!op.has("count")) return;
  const Dims shape = single_value(op, "count");
  // A wide float rounds the count no more than it does the sums that are divided by it.
  const DType dtype = op.output("count", shape, DType::i64).dtype;
  if (dtype != DType::f32) op.check_holds("count", "the count", batch.size());
  op.write("count", shape, op.argument(DType::i64, {"whole count", batch.size()}), dtype);
}

}  // namespace

std::vector<OpInfo> batch_norm_ops() {
  using enum AttributeType;
  return {
      {.name = "batch_norm",
       .summary = "y = activation(scale * (x - mean) / sqrt(variance + eps) + shift + residual), by channel",
       .attributes = {eps_attribute(),
                      channel_axis_attribute(),
                      {.name = "stats",
                       .type = choice,
                       .summary = "whether mean and variance are measured or are inputs",
                       .default_value = "batch",
                       .choices = {"batch", "given"}},
                      {.name = "activation",
                       .type = choice,
                       .summary = "applied last",
                       .default_value = "none",
                       .choices = {"none", "relu", "leaky_relu"}},
                      launch_scalar("slope", "of leaky_relu below 0", 0.01),
                      launch_scalar("momentum", "the batch's weight in the running statistics", 0.1)},
       .inputs = {needed("x", "rank 2 or more; an integer dtype needs given statistics"),
                  if_named("scale", "[channels]"), if_named("shift", "[channels]"),
                  if_named("residual", "x's shape"),
                  if_named("mean", "[channels]; needed when stats is given"),
                  if_named("variance", "[channels]; needed when stats is given", ValueHint::positive)},
       .outputs = {result("y", "x's shape; an integer y rounds to nearest even and saturates"),
                   result("mean", "[channels]; when stats is batch"),
                   result("variance", "[channels], biased; when stats is batch"),
                   if_named("mask", "u8, x's shape: 1 where the activation's input is above 0"),
                   if_named("running_mean", "[channels], updated in place"),
                   if_named("running_variance", "[channels], updated in place with the unbiased variance",
                            ValueHint::positive)},
       .example =
           R"({"op":"batch_norm","activation":"relu","tensors":{"x":{"dtype":"f16","shape":[2,3,8,8]},"scale":{"dtype":"f32","shape":[3]},"mask":{}}})",
       .formula = batch_norm},
      {.name = "batch_norm_stats",
       .summary = "batch norm's statistics alone, to be merged across devices",
       .attributes = {channel_axis_attribute()},
       .inputs = {needed("x", "floating point, rank 2 or more")},
       .outputs = {result("mean", "[channels]"), result("variance", "[channels], biased"),
                   result("count", "i64, [1] or []: the elements in a channel")},
       .example = R"({"op":"batch_norm_stats","tensors":{"x":{"dtype":"f16","shape":[2,3,8,8]}}})",
       .formula = batch_norm_stats},
  };
}

}  // namespace hipkiln::ops
