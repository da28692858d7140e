// Layer norm, and RMS norm, which is layer norm without the mean. The backward ops take the saved
// statistics, so they are formulas of their own.
#include "generator/ops/families.hpp"
#include "generator/ops/normalize.hpp"

namespace hipkiln::ops {
namespace {

struct Rows {
  explicit Rows(OpBuilder& op)
      : x(op.floating_input("x")),
        normalized(op.listed_axes(x.shape)),
        parameters(Spread::along(x.shape, normalized)) {}

  Spread statistic(const OpBuilder& op, const std::string& name) const {
    const Spread spread = Spread::along(x.shape, ~normalized);
    return {op.either(name, spread.beside_x, spread.own), spread.beside_x};
  }

  const spec::Tensor& x;
  Axes normalized;
  Spread parameters;
};

template <bool has_mean>
void forward(OpBuilder& op) {
  const Rows rows(op);
  const Dims& shape = rows.x.shape;
  const Population row(op, shape, rows.normalized);
  Value x = op.read("x", shape);
  const Value rstd = has_mean ? row.reciprocal_deviation(x) : row.reciprocal_root_mean_square(x);
  if constexpr (has_mean) {
    op.write("mean", rows.statistic(op, "mean").own, row.mean(x), statistics_dtype(rows.x));
    x = x - row.mean(x);
  }
  op.write("rstd", rows.statistic(op, "rstd").own, rstd, statistics_dtype(rows.x));
  op.write("y", shape, shifted(op, scaled(op, x * rstd, rows.parameters), rows.parameters), rows.x.dtype);
}

template <bool has_mean>
void backward(OpBuilder& op) {
  const Rows rows(op);
  const Dims& shape = rows.x.shape;
  const Population row(op, shape, rows.normalized);
  Value x = op.read("x", shape);
  if constexpr (has_mean) x = x - rows.statistic(op, "mean").read(op, "mean");
  const Value rstd = rows.statistic(op, "rstd").read(op, "rstd");
  const Value normal = x * rstd;
  const Value dy = op.read("dy", shape);
  const Value g = scaled(op, dy, rows.parameters);

  Value inner = g - normal * row.average(sum(g * normal, rows.normalized));
  if constexpr (has_mean) inner = inner - row.average(sum(g, rows.normalized));
  op.write("dx", shape, rstd * inner, rows.x.dtype);
  const Axes batch = graph::all_axes(shape) & ~rows.normalized;
  op.write("dscale", rows.parameters.own, sum(dy * normal, batch), parameter_dtype(op));
  if constexpr (has_mean) op.write("dshift", rows.parameters.own, sum(dy, batch), parameter_dtype(op));
}

}  // namespace

std::vector<OpInfo> layer_norm_ops() {
  const std::vector<AttributeInfo> attributes{
      {"axes", AttributeType::integers, "the axes to normalise over", Dims{-1}}, eps_attribute()};
  constexpr std::string_view per_parameter = "x's extents along axes";
  constexpr std::string_view per_row = "x's shape with axes at size 1, or without them";
  const TensorInfo x = needed("x", "floating point");
  const TensorInfo dy = needed("dy", "x's shape");
  const TensorInfo scale = if_named("scale", per_parameter);
  const TensorInfo y = result("y", "x's shape");
  const TensorInfo dx = result("dx", "x's shape");
  const TensorInfo saved_rstd = needed("rstd", per_row, ValueHint::positive);
  return {
      {.name = "layer_norm",
       .summary = "y = (x - mean) * rstd * scale + shift, with rstd = 1 / sqrt(variance + eps)",
       .attributes = attributes,
       .inputs = {x, scale, if_named("shift", per_parameter)},
       .outputs = {y, if_named("mean", per_row), if_named("rstd", per_row)},
       .example =
           R"({"op":"layer_norm","tensors":{"x":{"dtype":"bf16","shape":[4,96]},"scale":{"dtype":"bf16","shape":[96]},"mean":{},"rstd":{}}})",
       .formula = forward<true>},
      {.name = "layer_norm_backward",
       .summary = "the gradients of layer_norm",
       .attributes = attributes,
       .inputs = {x, dy, scale, needed("mean", per_row), saved_rstd},
       .outputs = {dx, result("dscale", per_parameter), result("dshift", per_parameter)},
       .example =
           R"({"op":"layer_norm_backward","tensors":{"x":{"dtype":"f32","shape":[4,96]},"dy":{"dtype":"f32","shape":[4,96]},)"
           R"("mean":{"dtype":"f32","shape":[4,1]},"rstd":{"dtype":"f32","shape":[4,1]}}})",
       .formula = backward<true>},
      {.name = "rms_norm",
       .summary = "y = x * rstd * scale, with rstd = 1 / sqrt(mean(x * x) + eps)",
       .attributes = attributes,
       .inputs = {x, scale},
       .outputs = {y, if_named("rstd", per_row)},
       .example =
           R"({"op":"rms_norm","tensors":{"x":{"dtype":"bf16","shape":[4,96]},"scale":{"dtype":"bf16","shape":[96]}}})",
       .formula = forward<false>},
      {.name = "rms_norm_backward",
       .summary = "the gradients of rms_norm",
       .attributes = attributes,
       .inputs = {x, dy, scale, saved_rstd},
       .outputs = {dx, result("dscale", per_parameter)},
       .example =
           R"({"op":"rms_norm_backward","tensors":{"x":{"dtype":"f32","shape":[4,96]},"dy":{"dtype":"f32","shape":[4,96]},)"
           R"("rstd":{"dtype":"f32","shape":[4,1]}}})",
       .formula = backward<false>},
  };
}

}  // namespace hipkiln::ops
