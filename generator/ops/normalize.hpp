// What the normalising ops share.
#pragma once

#include "generator/graph/squares.hpp"
#include "generator/ops/op_builder.hpp"

namespace hipkiln::ops {

// The elements of the tensor x that share one mean and variance. Where there are none, both are 0.
class Population {
 public:
  Population(OpBuilder& op, const Dims& shape, Axes axes)
      : op_(op), axes_(axes), size_(graph::points_in(shape, axes)) {}

  std::int64_t size() const { return size_; }
  Value average(Value total) const { return total / count(); }
  Value mean(Value x) const { return reduce(Reduction::moments_mean, x, axes_); }
  Value variance(Value x) const { return deviations(x).divided_by(count()); }
  Value unbiased_variance(Value x) const;
  // 1 / sqrt(variance + eps), and the same for the mean of x * x.
  Value reciprocal_deviation(Value x) const;
  Value reciprocal_root_mean_square(Value x) const;

 private:
  Value count() const;
  DType source() const { return op_.input("x").dtype; }
  graph::SumOfSquares deviations(Value x) const {
    return graph::SumOfSquares::of_deviations(x, source(), axes_);
  }

  OpBuilder& op_;
  Axes axes_;
  std::int64_t size_;
};

// The shape of a tensor that has a value for each place along some of x's dimensions.
struct Spread {
  Dims own;
  Dims beside_x;  // With the others, at size 1.

  static Spread along(const Dims& shape, Axes axes) {
    return {without(shape, ~axes), collapsed(shape, ~axes)};
  }
  Value read(OpBuilder& op, const std::string& name) const { return op.read(name, own, beside_x); }
};

// 1 / sqrt(variance + eps)
Value reciprocal_deviation(OpBuilder& op, Value variance);

// The value with the optional input `scale` or `shift` applied.
Value scaled(OpBuilder& op, Value value, const Spread& parameters);
Value shifted(OpBuilder& op, Value value, const Spread& parameters);

// Statistics are f32, or f64 for f64 data.
DType statistics_dtype(const spec::Tensor& x);

// Layer, RMS and group norm give dscale and dshift the dtype of `scale`, or else that of x.
DType parameter_dtype(OpBuilder& op);

// Batch norm's tensor x, seen by channel.
struct Channels {
  const spec::Tensor& x;
  Spread channel;
  Axes others;
};

Channels channels_of(OpBuilder& op, const spec::Tensor& x);

// The shape of a tensor that holds one value: [1] or [].
Dims single_value(const OpBuilder& op, const std::string& name);

}  // namespace hipkiln::ops
