#include "generator/ops/normalize.hpp"

#include <algorithm>

#include "generator/spec/messages.hpp"

namespace hipkiln::ops {

Value Population::count() const {
  return op_.count_argument("count", op_.real(), std::max<std::int64_t>(1, size()));
}

Value Population::unbiased_variance(Value x) const {
  const SumOfSquares squares = deviations(x);
  return squares.divided_by(
      op_.count_argument("count less 1", op_.real(), std::max<std::int64_t>(1, size() - 1)));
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

Value reciprocal_deviation(Lowering& op, Value variance) {
  return call(Function::rsqrt, variance + op.attribute_argument("eps"));
}

Value scaled(Lowering& op, Value value, const View& parameters) {
  return op.has("scale") ? value * op.read("scale", parameters) : value;
}

Value shifted(Lowering& op, Value value, const View& parameters) {
  return op.has("shift") ? value + op.read("shift", parameters) : value;
}

DType statistics_dtype(const spec::Tensor& x) { return x.dtype == DType::f64 ? DType::f64 : DType::f32; }

DType parameter_dtype(Lowering& op) { return op.floating_input(op.has("scale") ? "scale" : "x").dtype; }

Channels channels_of(Lowering& op, const spec::Tensor& x) {
  if (x.shape.size() < 2)
    spec::refuse("tensor 'x': {} needs rank 2 or more, not shape {}", op.spec().op, spec::show(x.shape));
  op.lay_out_like(x);
  const View all = op.loop_over(x.shape);
  const AxisSet others = all.axes() & ~op.listed_axis(all);
  return {x, all, all.without(others), others};
}

View single_value(const Lowering& op, const std::string& name) {
  return op.either(name, {.shape = {1}, .index = {ir::Affine{}}}, {});
}

}  // namespace hipkiln::ops
