#include "generator/graph/views.hpp"

#include <algorithm>

namespace hipkiln::graph {
namespace {

std::int64_t modulo(std::int64_t a, std::int64_t b) { return a % b < 0 ? a % b + b : a % b; }

Dims with_extent(Dims shape, int dimension, std::int64_t extent) {
  shape[dimension] = extent;
  return shape;
}

Value between(Value before, Value x, Value after, Padding padding) {
  const auto [dimension, count_before, count_after] = padding;
  return concat({broadcast(before, with_extent(x.shape(), dimension, count_before)), x,
                 broadcast(after, with_extent(x.shape(), dimension, count_after))},
                dimension);
}

// `count` elements of x repeated without end, from `start` on.
Value cycled(Value x, int dimension, std::int64_t start, std::int64_t count) {
  Dims shape = x.shape();
  const std::int64_t period = shape[dimension];
  start = modulo(start, period);
  if (start + count <= period) return slice(x, dimension, start, count);
  const std::int64_t copies = (start + count + period - 1) / period;
  shape.insert(shape.begin() + dimension, 1);
  const Value repeated = broadcast(reshape(x, shape), with_extent(shape, dimension, copies));
  return slice(reshape(repeated, with_extent(x.shape(), dimension, copies * period)), dimension, start,
               count);
}

}  // namespace

Value permute(Value x, const std::vector<int>& order) {
  const Dims from = x.shape();
  Dims shape;
  std::vector<Affine> index(order.size());
  for (const int d : order) {
    index[d] = Affine::along(static_cast<int>(shape.size()));
    shape.push_back(from[d]);
  }
  return x.builder->view(x, shape, std::move(index));
}

Value flip(Value x, Axes axes) {
  for (const int d : dimensions_in(axes)) x = slice(x, d, x.shape()[d] - 1, x.shape()[d], -1);
  return x;
}

Value broadcast(Value x, const Dims& shape) {
  const Dims from = x.shape();
  std::vector<Affine> index(from.size());
  for (std::size_t d = 0; d < from.size(); ++d) {
    if (from[d] != 1) index[d] = Affine::along(static_cast<int>(d + shape.size() - from.size()));
  }
  return x.builder->view(x, shape, std::move(index));
}

Value slice(Value x, int dimension, std::int64_t start, std::int64_t count, std::int64_t step) {
  const Dims shape = with_extent(x.shape(), dimension, count);
  std::vector<Affine> index = index_in_order(shape);
  index[dimension] = Affine{.constant = count == 0 ? 0 : start}.add(index[dimension], count > 1 ? step : 0);
  return x.builder->view(x, shape, std::move(index));
}

Value pick(Value x, int dimension, std::int64_t index) {
  return reshape(slice(x, dimension, index, 1), without(x.shape(), axis(dimension)));
}

Value roll(Value x, int dimension, std::int64_t shift) {
  const std::int64_t extent = x.shape()[dimension];
  if (extent == 0) return x;
  const std::int64_t moved = modulo(shift, extent);
  return concat({slice(x, dimension, extent - moved, moved), slice(x, dimension, 0, extent - moved)},
                dimension);
}

Value windows(Value x, const std::vector<Window>& shapes) {
  Dims shape = x.shape();
  std::vector<Affine> index = index_in_order(shape);
  for (const auto& [dimension, size, stride, dilation] : shapes) {
    shape[dimension] = (shape[dimension] - (size - 1) * dilation - 1) / stride + 1;
    index[dimension] = Affine{}
                           .add(Affine::along(dimension), stride)
                           .add(Affine::along(static_cast<int>(shape.size())), dilation);
    shape.push_back(size);
  }
  return x.builder->view(x, shape, std::move(index));
}

Value pad_with(Value x, Padding padding, Value filler) { return between(filler, x, filler, padding); }

Value pad_with_edge(Value x, Padding padding) {
  const int d = padding.dimension;
  return between(slice(x, d, 0, 1), x, slice(x, d, x.shape()[d] - 1, 1), padding);
}

Value pad_by_reflecting(Value x, Padding padding) {
  const auto [d, before, after] = padding;
  const std::int64_t extent = x.shape()[d];
  if (extent == 1) return pad_with_edge(x, padding);
  if (std::max(before, after) < extent)
    return concat({slice(x, d, before, before, -1), x, slice(x, d, extent - 2, after, -1)}, d);
  const Value there_and_back = concat({x, slice(x, d, extent - 2, extent - 2, -1)}, d);
  return cycled(there_and_back, d, -before, before + extent + after);
}

Value pad_by_wrapping(Value x, Padding padding) {
  const auto [d, before, after] = padding;
  return concat({cycled(x, d, -before, before), x, cycled(x, d, 0, after)}, d);
}

}  // namespace hipkiln::graph
