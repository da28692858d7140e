#include "generator/ops/normalize.hpp"

#include <algorithm>

#include "generator/spec/messages.hpp"

namespace hipkiln::ops {

using graph::SumOfSquares;

Value Population::count() const { return op_.count("count", op_.real(), std::max<std::int64_t>(1, size())); }

Value Population::unbiased_variance(Value x) const {
  const SumOfSquares squares = deviations(x);
  return squares.divided_by(op_.count("count less 1", op_.real(), std::max<std::int64_t>(1, size() - 1)));
}

Value Population::reciprocal_deviation(Value x) const {
  const SumOfSquares squares = deviations(x);
  const Value divisor = count();
  return squares.reciprocal_root(divisor, op_.attribute_argument("eps"));
}

Value Population::reciprocal_root_mean_square(Value x) const {
  const SumOfSquares squares = SumOfSquares::of_values(x, source(), axes_);
  const Value divisor = count();
  return squares.reciprocal_root(divisor, op_.attribute_argument("eps"));
}

Value reciprocal_deviation(OpBuilder& op, Value variance) {
  return call(Function::rsqrt, variance + op.attribute_argument("eps"));
}

Value scaled(OpBuilder& op, Value value, const Spread& parameters) {
  return op.has("scale") ? value * parameters.read(op, "scale") : value;
}

Value shifted(OpBuilder& op, Value value, const Spread& parameters) {
  return op.has("shift") ? value + parameters.read(op, "shift") : value;
}

DType statistics_dtype(const spec::Tensor& x) { return x.dtype == DType::f64 ? DType::f64 : DType::f32; }

DType parameter_dtype(OpBuilder& op) { return op.floating_input(op.has("scale") ? "scale" : "x").dtype; }

Channels channels_of(OpBuilder& op, const spec::Tensor& x) {
  if (x.shape.size() < 2)
    spec::refuse("tensor 'x': {} needs rank 2 or more, not shape {}", op.spec().op, spec::show(x.shape));
  op.lay_out_like(x);
  const Axes channel = op.listed_axis(x.shape);
  return {x, Spread::along(x.shape, channel), graph::all_axes(x.shape) & ~channel};
}

Dims single_value(const OpBuilder& op, const std::string& name) { return op.either(name, {1}, {}); }

}  // namespace hipkiln::ops
