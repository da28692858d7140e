// Group norm. Its backward op takes the saved statistics, so it is a formula of its own.
#include "generator/ops/families.hpp"
#include "generator/ops/normalize.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

constexpr int least_image_summed_first = 512;

// The formulas see x as [batch, group, channel of the group, ...].
constexpr Axes batch = graph::axis(0);
constexpr Axes members = graph::axis(2);

struct Groups {
  const spec::Tensor& x;
  Spread all;
  Spread channels;
  Spread statistics;
  Axes space;
};

Groups groups_of(OpBuilder& op) {
  const spec::Tensor& x = op.floating_input("x");
  if (x.shape.size() < 2)
    spec::refuse("tensor 'x': group norm needs rank 2 or more, not shape {}", spec::show(x.shape));
  const auto groups = op.attribute<std::int64_t>("groups");
  if (x.shape[1] % groups != 0) {
    spec::refuse("'groups' {} does not divide the {} channels of x's shape {}", groups, x.shape[1],
                 spec::show(x.shape));
  }
  Dims shape = x.shape;
  shape[1] /= groups;
  shape.insert(shape.begin() + 1, groups);
  spec::check_shape("tensor 'x'", shape);
  const Axes group = graph::axis(1);
  return {x,
          {x.shape, shape},
          {{x.shape[1]}, collapsed(shape, ~(group | members))},
          Spread::along(shape, batch | group),
          graph::all_axes(shape) & ~(batch | group | members)};
}

void forward(OpBuilder& op) {
  const Groups groups = groups_of(op);
  const Population group(op, groups.all.beside_x, members | groups.space);
  const Value x = groups.all.read(op, "x");
  const Value mean = group.mean(x);
  const Value rstd = group.reciprocal_deviation(x);
  const Value factor = scaled(op, rstd, groups.channels);
  op.write("y", groups.x.shape, shifted(op, (x - mean) * factor, groups.channels), groups.x.dtype);
  op.write("mean", groups.statistics.own, mean, statistics_dtype(groups.x));
  op.write("rstd", groups.statistics.own, rstd, statistics_dtype(groups.x));
}

void backward(OpBuilder& op) {
  const Groups groups = groups_of(op);
  const Population group(op, groups.all.beside_x, members | groups.space);
  const Value x = groups.all.read(op, "x");
  const Value dy = groups.all.read(op, "dy");
  const Value centred = x - groups.statistics.read(op, "mean");
  const Value rstd = groups.statistics.read(op, "rstd");

  // One pass over the data gives these for each sample and channel, and every other sum is over them. But for
  // a small image they would be a large workspace, and the other sums go over the data themselves.
  const bool is_small = graph::points_in(groups.all.beside_x, groups.space) < least_image_summed_first;
  const Axes later = is_small ? groups.space : 0;
  const Value dshift = is_small ? dy : sum(dy, groups.space);
  const Value dscale = (is_small ? dy * centred : sum(dy * centred, groups.space)) * rstd;
  op.write("dscale", groups.channels.own, sum(dscale, batch | later), parameter_dtype(op));
  op.write("dshift", groups.channels.own, sum(dshift, batch | later), parameter_dtype(op));

  const auto group_average = [&](Value value) {
    return group.average(sum(scaled(op, value, groups.channels), members | later));
  };
  const Value through_mean = group_average(dshift);
  const Value through_variance = centred * (rstd * group_average(dscale));
  op.write("dx", groups.x.shape, rstd * (scaled(op, dy, groups.channels) - through_mean - through_variance),
           groups.x.dtype);
}

}  // namespace

std::vector<OpInfo> group_norm_ops() {
  const std::vector<AttributeInfo> attributes{{.name = "groups",
                                               .summary = "the number of groups, which divides the channels",
                                               .required = true,
                                               .minimum = 1},
                                              eps_attribute()};
  const TensorInfo x = needed("x", "floating point, [batch, channels, ...]");
  const TensorInfo scale = if_named("scale", "[channels]");
  return {
      {.name = "group_norm",
       .summary = "layer norm over each group of a sample's channels, with scale and shift by channel",
       .attributes = attributes,
       .inputs = {x, scale, if_named("shift", "[channels]")},
       .outputs = {result("y", "x's shape"), if_named("mean", "[batch, groups]"),
                   if_named("rstd", "[batch, groups]")},
       .example =
           R"({"op":"group_norm","groups":2,"tensors":{"x":{"dtype":"f32","shape":[2,6,8,8]},"scale":{"dtype":"f32","shape":[6]}}})",
       .formula = forward},
      {.name = "group_norm_backward",
       .summary = "the gradients of group_norm",
       .attributes = attributes,
       .inputs = {x, needed("dy", "x's shape"), scale, needed("mean", "[batch, groups]"),
                  needed("rstd", "[batch, groups]", ValueHint::positive)},
       .outputs = {result("dx", "x's shape"), result("dscale", "[channels]"), result("dshift", "[channels]")},
       .example =
           R"({"op":"group_norm_backward","groups":2,"tensors":{"x":{"dtype":"f32","shape":[3,6,8]},"dy":{"dtype":"f32","shape":[3,6,8]},)"
           R"("mean":{"dtype":"f32","shape":[3,2]},"rstd":{"dtype":"f32","shape":[3,2]}}})",
       .formula = backward},
  };
}

}  // namespace hipkiln::ops
