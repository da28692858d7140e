// What the normalising ops share.
#pragma once

#include "generator/ops/squares.hpp"

namespace hipkiln::ops {

// The elements of the tensor x that share one mean and variance. Where there are none, both are 0.
class Population {
 public:
  Population(Lowering& op, AxisSet axes) : op_(op), axes_(axes) {}

  std::int64_t size() const { return op_.points_in(axes_); }
  Value average(Value total) const { return total / count(); }
  Value mean(Value x) const { return op_.reduce(Reduction::moments_mean, x, axes_); }
  Value variance(Value x) const { return deviations(x).divided_by(count()); }
  Value unbiased_variance(Value x) const;
  // 1 / sqrt(variance + eps), and the same for the mean of x * x.
  Value reciprocal_deviation(Value x) const;
  Value reciprocal_root_mean_square(Value x) const;

 private:
  Value count() const;
  DType source() const { return op_.input("x").dtype; }
  SumOfSquares deviations(Value x) const { return SumOfSquares::of_deviations(x, source(), axes_); }

  Lowering& op_;
  AxisSet axes_;
};

// 1 / sqrt(variance + eps)
Value reciprocal_deviation(Lowering& op, Value variance);

// The value with the optional input `scale` or `shift` applied.
Value scaled(Lowering& op, Value value, const View& parameters);
Value shifted(Lowering& op, Value value, const View& parameters);

// Statistics are f32, or f64 for f64 data.
DType statistics_dtype(const spec::Tensor& x);

// Layer, RMS and group norm give dscale and dshift the dtype of `scale`, or else that of x.
DType parameter_dtype(Lowering& op);

// Batch norm's tensor x, seen by channel.
struct Channels {
  const spec::Tensor& x;
  View all;
  View channel;
  AxisSet others;
};

Channels channels_of(Lowering& op, const spec::Tensor& x);

// The view of a tensor that holds one value, with shape [1] or [].
View single_value(const Lowering& op, const std::string& name);

}  // namespace hipkiln::ops
