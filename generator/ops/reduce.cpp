// Reductions, the broadcast that undoes a sum of replicas, and the gradients of both.
#include "generator/graph/gradient.hpp"
#include "generator/graph/statistics.hpp"
#include "generator/ops/families.hpp"
#include "generator/ops/op_builder.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

using graph::OfIntegers;
using graph::Sample;
using graph::Statistic;
using graph::statistic_named;
using spec::refuse;
using spec::show;

constexpr Axes replicas = graph::axis(0);

// A sum or product of integers doesn't wrap on its way to a float.
Value statistic_for(OpBuilder& op, const std::string& name, const Dims& shape, const Statistic& statistic,
                    const Sample& sample) {
  const Value value = statistic.of(sample);
  if (!op.has(name)) return value;
  const DType dtype = op.output(name, shape, statistic.result_dtype(sample.x.type)).dtype;
  if (statistic.of_integers == OfIntegers::index) op.check_holds(name, "indices up to", sample.size() - 1);
  return statistic.unwrapped && !is_floating(sample.x.type) && is_floating(dtype)
             ? statistic.unwrapped(sample)
             : value;
}

void reduce(OpBuilder& op) {
  const Value x = op.elements(op.input("x"));
  const Sample sample{x, op.listed_axes(x.shape()), op.attribute<double>("correction")};
  const Dims shape = (op.attribute<bool>("keepdims") ? collapsed : without)(x.shape(), sample.over);
  op.write("y", shape,
           statistic_for(op, "y", shape, statistic_named(op.attribute<std::string>("fn")), sample), x.type);
}

void reduce_backward(OpBuilder& op) {
  const Dims& shape = op.required_shape("dx");
  const Axes over = op.listed_axes(shape);
  const Value dy = op.fetch("dy", op.either("dy", without(shape, over), collapsed(shape, over)));
  const Statistic& statistic = statistic_named(op.attribute<std::string>("fn"));
  const Value x = op.unknown(op.real_for(dy.type), shape);
  const Value dx = gradient(statistic.of({x, over}), x, reshape(dy, collapsed(shape, over)));
  op.write("dx", shape, dx,
           statistic.of_integers == OfIntegers::real ? statistic.result_dtype(dy.type) : dy.type);
}

Dims with_replicas(const std::string& name, const Dims& shape) {
  if (shape.empty()) refuse("tensor '{}': shape [] has rank 0, so no leading axis of replicas", name);
  return shape;
}

Value replicated(Value x, std::int64_t count) {
  Dims shape = x.shape();
  shape.insert(shape.begin(), count);
  spec::check_shape("tensor 'y'", shape);
  return broadcast(x, shape);
}

void replicate(OpBuilder& op) {
  const Value y = replicated(op.elements(op.input("x")), op.attribute<std::int64_t>("count"));
  op.write("y", y.shape(), y, y.type);
}

void replicate_backward(OpBuilder& op) {
  const Value dy = op.elements(op.input("dy"));
  const Dims shape = without(with_replicas("dy", dy.shape()), replicas);
  const std::int64_t count = dy.shape().front();
  if (op.has_attribute("count") && op.attribute<std::int64_t>("count") != count)
    refuse("'count' is {}, but tensor 'dy' has shape {}", op.attribute<std::int64_t>("count"),
           show(dy.shape()));
  const Statistic& total = statistic_named("sum");
  const auto add_up = [&](Value terms, Axes over) {
    return statistic_for(op, "dx", shape, total, {terms, over});
  };
  const Value x = op.unknown(op.real(), shape);
  op.write("dx", shape, gradient(replicated(x, count), x, dy, add_up), total.result_dtype(dy.type));
}

void replica_sum(OpBuilder& op) {
  const Value x = op.elements(op.input("x"));
  const Dims shape = without(with_replicas("x", x.shape()), replicas);
  op.write("y", shape, statistic_for(op, "y", shape, statistic_named("sum"), {x, replicas}), x.type);
}

void replica_sum_backward(OpBuilder& op) {
  const Dims& shape = with_replicas("dx", op.required_shape("dx"));
  const Value dy = op.fetch("dy", without(shape, replicas));
  const Value x = op.unknown(op.real(), shape);
  op.write("dx", shape, gradient(sum(x, replicas), x, dy), dy.type);
}

}  // namespace

std::vector<OpInfo> reduce_ops() {
  using enum AttributeType;
  const AttributeInfo axes{"axes", integers, "the axes to reduce; all if left out, none if []"};
  return {
      {.name = "reduce",
       .summary = "one function of the elements along some axes",
       .attributes = {{.name = "fn",
                       .type = choice,
                       .summary = "the function",
                       .required = true,
                       .choices = spec::names_in(graph::statistic_table())},
                      axes,
                      {"keepdims", boolean, "whether y keeps the reduced axes, at size 1", false},
                      {"correction", real, "var divides by the element count less this", 0.0}},
       .inputs = {needed("x", "any dtype and layout")},
       .outputs = {result(
           "y",
           "i64 for an index and an integer sum, prod or l1; f32 for an integer mean, var, l2 or logsumexp")},
       .example =
           R"({"op":"reduce","fn":"mean","axes":[0,2,3],"tensors":{"x":{"dtype":"f16","shape":[2,3,8,8]},"y":{"dtype":"f32"}}})",
       .formula = reduce},
      {.name = "reduce_backward",
       .summary = "the gradient of a sum or a mean",
       .attributes = {{.name = "fn",
                       .type = choice,
                       .summary = "the forward function",
                       .required = true,
                       .choices = {"sum", "mean"}},
                      axes},
       .inputs = {needed("dy", "with or without the reduced axes")},
       .outputs = {result("dx", "needs its shape")},
       .example =
           R"({"op":"reduce_backward","fn":"mean","axes":[1],"tensors":{"dy":{"dtype":"f32","shape":[4]},"dx":{"shape":[4,6]}}})",
       .formula = reduce_backward},
      {.name = "replica_sum",
       .summary = "the sum over the leading axis",
       .inputs = {needed("x", "rank 1 or more")},
       .outputs = {result("y", "i64 for integer x")},
       .example = R"({"op":"replica_sum","tensors":{"x":{"dtype":"f32","shape":[3,4,6]}}})",
       .formula = replica_sum},
      {.name = "replicate_backward",
       .summary = "the gradient of replicate: the sum over the leading axis",
       .attributes = {{.name = "count",
                       .summary = "the number of replicas; dy's first extent if left out",
                       .minimum = 0}},
       .inputs = {needed("dy", "the gradient of y")},
       .outputs = {result("dx", "i64 for integer dy")},
       .example =
           R"({"op":"replicate_backward","tensors":{"dy":{"dtype":"f32","shape":[3,4,6]},"dx":{"beta":1}}})",
       .formula = replicate_backward},
      {.name = "replicate",
       .summary = "y[r] = x for each r below count",
       .attributes = {{.name = "count", .summary = "the number of replicas", .required = true, .minimum = 0}},
       .inputs = {needed("x", "any dtype and layout")},
       .outputs = {result("y", "x's shape after a new leading axis")},
       .example = R"({"op":"replicate","count":3,"tensors":{"x":{"dtype":"f32","shape":[4,6]}}})",
       .formula = replicate},
      {.name = "replica_sum_backward",
       .summary = "the gradient of replica_sum: dx[r] = dy",
       .inputs = {needed("dy", "the gradient of y")},
       .outputs = {result("dx", "needs its shape")},
       .example =
           R"({"op":"replica_sum_backward","tensors":{"dy":{"dtype":"f32","shape":[6]},"dx":{"shape":[3,6]}}})",
       .formula = replica_sum_backward},
  };
}

}  // namespace hipkiln::ops
