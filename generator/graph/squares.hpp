// Sums of squares leave floating point's range long before the means and roots that are taken of them. So
// each is also added up at another scale, and the one that is in range is used.
#pragma once

#include <optional>

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

class SumOfSquares {
 public:
  // `source` is the dtype that the values came from, whose range may rule out an overflow.
  static SumOfSquares of_values(Value x, DType source, Axes over);
  static SumOfSquares of_deviations(Value x, DType source, Axes over);

  [[nodiscard]] Value divided_by(Value count) const;
  [[nodiscard]] Value root() const;
  // 1 / sqrt(sum / count + eps)
  [[nodiscard]] Value reciprocal_root(Value count, Value eps) const;

 private:
  explicit SumOfSquares(Value plain) : total_(plain) {}
  SumOfSquares(Value plain, Value shrunk);

  // What turns the root of `total_` into that of the sum, raised to `power`.
  [[nodiscard]] Value unit(int power) const;

  Value total_;
  std::optional<Value> is_shrunk_;
};

// sqrt(sum(x * x)), for values of any size.
Value euclidean_norm(Value x, DType source, Axes over);

}  // namespace hipkiln::graph
