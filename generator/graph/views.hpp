// NumPy's ways to rearrange a value. Their callers have checked that the arguments fit its shape.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/graph/builder.hpp"

namespace hipkiln::graph {

inline Value reshape(Value x, const Dims& shape) { return x.builder->reshape(x, shape); }
inline Value concat(const std::vector<Value>& parts, int dimension) {
  return parts.front().builder->concat(parts, dimension);
}

Value permute(Value x, const std::vector<int>& order);
Value flip(Value x, Axes axes);
Value broadcast(Value x, const Dims& shape);

// `count` elements of one dimension, `step` apart.
Value slice(Value x, int dimension, std::int64_t start, std::int64_t count, std::int64_t step = 1);
// x[..., index, ...], without that dimension.
Value pick(Value x, int dimension, std::int64_t index);
Value roll(Value x, int dimension, std::int64_t shift);

struct Window {
  int dimension = 0;
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};
// Each window's dimension becomes its position, and its own is appended.
Value windows(Value x, const std::vector<Window>& shapes);

struct Padding {
  int dimension = 0;
  std::int64_t before = 0;
  std::int64_t after = 0;
};
Value pad_with(Value x, Padding padding, Value filler);
// These need a dimension that isn't empty.
Value pad_with_edge(Value x, Padding padding);
Value pad_by_reflecting(Value x, Padding padding);
Value pad_by_wrapping(Value x, Padding padding);

}  // namespace hipkiln::graph
