// The interpreter's unit of work: neighbouring elements along one dimension of a shape. It is long enough to
// hide the cost of dispatching on a node, and short enough that elementwise steps aren't held in full.
#pragma once

#include <algorithm>
#include <cstdint>

#include "generator/graph/graph.hpp"
#include "runtime/reference/array.hpp"

namespace hipkiln::reference {

// A quantity that changes evenly along a strip.
struct Progression {
  std::int64_t first = 0;
  std::int64_t step = 0;

  std::int64_t operator[](int lane) const { return first + step * lane; }
};

class Strip {
 public:
  static constexpr std::int64_t max_length = 256;

  // Runs along the last dimension that is long, or else along the longest. None is empty.
  explicit Strip(const Dims& shape) : shape_(shape), start_(shape.size()) {
    std::int64_t longest = 2;
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (shape[d] < longest) continue;
      longest = std::min(shape[d], max_length / 8);
      dimension_ = d;
    }
  }

  bool runs_along(graph::Axes axes) const { return dimension_ >= 0 && graph::contains(axes, dimension_); }
  int length() const {
    return dimension_ < 0 ? 1
                          : static_cast<int>(std::min(max_length, shape_[dimension_] - start_[dimension_]));
  }

  // Calls `visit` at each of the strip's places along `axes`. Calls may nest.
  template <class Visit>
  void sweep(graph::Axes axes, Visit visit) {
    do visit();
    while (advance(axes));
  }

  // Of an array whose shape broadcasts to the strip's.
  Progression places_in(const Array& array) const {
    Progression places{array.offset};
    for (std::size_t own = 0, d = shape_.size() - array.shape.size(); d < shape_.size(); ++own, ++d) {
      if (array.shape[own] == 1) continue;
      places.first += start_[d] * array.strides[own];
      if (static_cast<int>(d) == dimension_) places.step = array.strides[own];
    }
    return places;
  }

  // The row-major position among the points of `axes`.
  Progression position_in(graph::Axes axes) const {
    Progression position;
    for (int d = 0; d < std::ssize(shape_); ++d) {
      if (!graph::contains(axes, d)) continue;
      position = {position.first * shape_[d] + start_[d], d == dimension_ ? 1 : position.step * shape_[d]};
    }
    return position;
  }

 private:
  bool advance(graph::Axes axes) {
    for (auto d = static_cast<int>(shape_.size()); d-- > 0;) {
      if (!graph::contains(axes, d)) continue;
      start_[d] += d == dimension_ ? length() : 1;
      if (start_[d] < shape_[d]) return true;
      start_[d] = 0;
    }
    return false;
  }

  const Dims& shape_;
  Dims start_;
  int dimension_ = -1;
};

}  // namespace hipkiln::reference
