#include "generator/spec/layout.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>

#include "generator/spec/messages.hpp"

namespace hipkiln::spec {
namespace {

using Wide = __int128;
constexpr Wide largest = std::numeric_limits<std::int64_t>::max();

// Looks for two indices with one address: steps along each dimension, not all zero, that cancel out.
// Nested strides leave one candidate a dimension. Interleaved ones make it a search, which is cut short.
class OverlapSearch {
 public:
  explicit OverlapSearch(const Tensor& tensor) {
    for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
      if (tensor.shape[d] > 1) dimensions_.push_back({std::abs(tensor.strides[d]), tensor.shape[d] - 1});
    }
    std::ranges::sort(dimensions_, std::greater{}, &Dimension::stride);
    for (std::size_t d = dimensions_.size(); d-- > 1;) {
      dimensions_[d - 1].inner_reach =
          dimensions_[d].inner_reach + dimensions_[d].stride * dimensions_[d].last;
    }
  }

  bool may_overlap() {
    return !dimensions_.empty() && (dimensions_.back().stride == 0 || cancels(0, 0, false));
  }
  bool gave_up() const { return budget_ < 0; }

 private:
  struct Dimension {
    Wide stride;
    Wide last;
    Wide inner_reach = 0;
  };

  bool cancels(std::size_t d, Wide distance, bool moved) {
    if (d == dimensions_.size()) return moved && distance == 0;
    const auto [stride, last, inner_reach] = dimensions_[d];
    const Wide lowest = moved ? std::max(-last, (-inner_reach - distance) / stride) : 0;
    const Wide highest = std::min(last, (inner_reach - distance) / stride);
    for (Wide step = lowest; step <= highest; ++step) {
      if (--budget_ < 0 || cancels(d + 1, distance + step * stride, moved || step != 0)) return true;
    }
    return false;
  }

  std::vector<Dimension> dimensions_;
  int budget_ = 100'000;
};

void check_span(const Tensor& tensor) {
  const Wide limit = largest / size_of(tensor.dtype);
  const bool empty = element_count(tensor.shape) == 0;
  Wide lowest = tensor.offset;
  Wide highest = tensor.offset;
  bool fits = true;
  for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
    const Wide stride = tensor.strides[d];
    fits = fits && stride >= -limit && stride <= limit;
    if (fits && !empty) (stride < 0 ? lowest : highest) += stride * (tensor.shape[d] - 1);
  }
  if (!fits || highest >= limit) {
    refuse("tensor '{}': with shape {}, strides {} and offset {}, its span in bytes overflows an i64",
           excerpt(tensor.name), show(tensor.shape), show(tensor.strides), tensor.offset);
  }
  if (lowest < 0) {
    refuse("tensor '{}': offset {} puts an element before the buffer's start, with shape {} and strides {}",
           excerpt(tensor.name), tensor.offset, show(tensor.shape), show(tensor.strides));
  }
}

}  // namespace

void check_shape(std::string_view owner, const Dims& shape, int most_rank) {
  if (std::ssize(shape) > most_rank) {
    refuse("{}: shape {} has rank {}, and the limit is {}", owner, show(shape), shape.size(), most_rank);
  }
  Wide product = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) refuse("{}: shape {} has a negative extent", owner, show(shape));
    product *= std::max<std::int64_t>(extent, 1);
    if (product > largest) refuse("{}: the element count of shape {} overflows an i64", owner, show(shape));
  }
}

std::int64_t element_count(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

Dims row_major_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (std::size_t d = shape.size(); d-- > 1;)
    strides[d - 1] = strides[d] * std::max<std::int64_t>(shape[d], 1);
  return strides;
}

Dims dense_strides_like(const Tensor& model) {
  std::vector<std::size_t> order(model.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t d) { return std::pair(-std::abs(model.strides[d]), d); });
  Dims strides(order.size());
  std::int64_t stride = 1;
  for (auto d = order.rbegin(); d != order.rend(); ++d) {
    strides[*d] = stride;
    stride *= std::max<std::int64_t>(model.shape[*d], 1);
  }
  return strides;
}

void check_layout(const Tensor& tensor) {
  if (tensor.strides.size() != tensor.shape.size()) {
    refuse("tensor '{}': strides {} need one entry for each dimension of shape {}", excerpt(tensor.name),
           show(tensor.strides), show(tensor.shape));
  }
  if (tensor.alignment < size_of(tensor.dtype) ||
      !std::has_single_bit(static_cast<unsigned>(tensor.alignment))) {
    refuse("tensor '{}': alignment {} must be a power of two, and at least the element's {} bytes",
           excerpt(tensor.name), tensor.alignment, size_of(tensor.dtype));
  }
  check_span(tensor);
  if (!tensor.is_output || element_count(tensor.shape) == 0) return;
  if (OverlapSearch search(tensor); search.may_overlap()) {
    refuse("tensor '{}': an output must not overlap itself, and shape {} with strides {} {}",
           excerpt(tensor.name), show(tensor.shape), show(tensor.strides),
           search.gave_up() ? "is too interleaved to tell" : "does");
  }
}

}  // namespace hipkiln::spec
