// Group norm. The channel dimension is two loop axes: the group, and the channel within it.
#include "generator/ops/families.hpp"
#include "generator/ops/normalize.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

constexpr int least_image_summed_first = 512;

struct Groups {
  const spec::Tensor& x;
  View all;
  View channels;
  View statistics;
  AxisSet batch;
  AxisSet members;
  AxisSet space;
};

Groups groups_of(Lowering& op) {
  const spec::Tensor& x = op.floating_input("x");
  if (x.shape.size() < 2)
    spec::refuse("tensor 'x': group norm needs rank 2 or more, not shape {}", spec::show(x.shape));
  const auto groups = op.attribute<std::int64_t>("groups");
  if (x.shape[1] % groups != 0) {
    spec::refuse("'groups' {} does not divide the {} channels of x's shape {}", groups, x.shape[1],
                 spec::show(x.shape));
  }
  const View statistics = op.loop_over({x.shape[0], groups});
  const View members = op.loop_over({x.shape[1] / groups});
  const View space = op.loop_over(Dims(x.shape.begin() + 2, x.shape.end()));

  const ir::Affine channel{
      .terms = {{statistics.index[1].terms[0].axis, members.shape[0]}, members.index[0].terms[0]}};
  View all{x.shape, {statistics.index[0], channel}};
  all.index.insert(all.index.end(), space.index.begin(), space.index.end());
  return {x, all, {{x.shape[1]}, {channel}}, statistics, statistics.axes_at(0), members.axes(), space.axes()};
}

void forward(Lowering& op) {
  const Groups groups = groups_of(op);
  const Population group(op, groups.members | groups.space);
  const Value x = op.read("x", groups.all);
  const Value mean = group.mean(x);
  const Value rstd = group.reciprocal_deviation(x);
  const Value factor = scaled(op, rstd, groups.channels);
  op.write("y", groups.all, shifted(op, (x - mean) * factor, groups.channels), groups.x.dtype);
  op.write("mean", groups.statistics, mean, statistics_dtype(groups.x));
  op.write("rstd", groups.statistics, rstd, statistics_dtype(groups.x));
}

void backward(Lowering& op) {
  const Groups groups = groups_of(op);
  const Population group(op, groups.members | groups.space);
  const Value x = op.read("x", groups.all);
  const Value dy = op.read("dy", groups.all);
  const Value centred = x - op.read("mean", groups.statistics);
  const Value rstd = op.read("rstd", groups.statistics);

  // One pass over the data gives these for each sample and channel, and every other sum is over them. But for
  // a small image they would be a large workspace, and the other sums go over the data themselves.
  const bool is_small = op.points_in(groups.space) < least_image_summed_first;
  const AxisSet later = is_small ? groups.space : 0;
  const Value dshift = is_small ? dy : sum(dy, groups.space);
  const Value dscale = (is_small ? dy * centred : sum(dy * centred, groups.space)) * rstd;
  op.write("dscale", groups.channels, sum(dscale, groups.batch | later), parameter_dtype(op));
  op.write("dshift", groups.channels, sum(dshift, groups.batch | later), parameter_dtype(op));

  const auto group_average = [&](Value value) {
    return group.average(sum(scaled(op, value, groups.channels), groups.members | later));
  };
  const Value through_mean = group_average(dshift);
  const Value through_variance = centred * (rstd * group_average(dscale));
  op.write("dx", groups.all, rstd * (scaled(op, dy, groups.channels) - through_mean - through_variance),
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
       .lower = forward},
      {.name = "group_norm_backward",
       .summary = "the gradients of group_norm",
       .attributes = attributes,
       .inputs = {x, needed("dy", "x's shape"), scale, needed("mean", "[batch, groups]"),
                  needed("rstd", "[batch, groups]", ValueHint::positive)},
       .outputs = {result("dx", "x's shape"), result("dscale", "[channels]"), result("dshift", "[channels]")},
       .example =
           R"({"op":"group_norm_backward","groups":2,"tensors":{"x":{"dtype":"f32","shape":[3,6,8]},"dy":{"dtype":"f32","shape":[3,6,8]},)"
           R"("mean":{"dtype":"f32","shape":[3,2]},"rstd":{"dtype":"f32","shape":[3,2]}}})",
       .lower = backward},
  };
}

}  // namespace hipkiln::ops
