#include "runtime/device/footprint.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <map>
#include <span>

namespace hipkiln::device {
namespace {

// Two spans together can pass 63 bits.
__extension__ using Wide = __int128;

// stride * (a's index - b's index) along the axes of that stride: any multiple from -below to above.
struct Term {
  std::int64_t stride = 0;
  std::int64_t below = 0;
  std::int64_t above = 0;
};

// Whether the terms can add up to `sum`. Together they reach from `least` to `most`.
bool can_make(std::span<const Term> terms, Wide sum, Wide least, Wide most, int& steps_left) {
  if (terms.empty()) return sum == 0;
  const Term& term = terms.front();
  least += Wide{term.stride} * term.below;
  most -= Wide{term.stride} * term.above;
  // Division truncates, so each end may be one too wide; the next term then finds nothing.
  const Wide first = std::max<Wide>(-term.below, (sum - most) / term.stride);
  const Wide last = std::min<Wide>(term.above, (sum - least) / term.stride);
  for (Wide count = first; count <= last; ++count) {
    if (--steps_left < 0) return true;
    if (can_make(terms.subspan(1), sum - count * term.stride, least, most, steps_left)) return true;
  }
  return false;
}

}  // namespace

Footprint footprint_of(const spec::Tensor& tensor) {
  Footprint footprint{.is_output = tensor.is_output};
  if (std::ranges::count(tensor.shape, 0) > 0) return footprint;
  const std::int64_t size = size_of(tensor.dtype);
  footprint.begin = tensor.offset * size;
  footprint.end = footprint.begin + size;
  std::map<std::int64_t, std::int64_t, std::greater<>> last_by_stride = {{1, size - 1}};
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const std::int64_t last = tensor.shape[axis] - 1;
    if (last == 0 || tensor.strides[axis] == 0) continue;
    const std::int64_t stride = tensor.strides[axis] * size;
    (stride < 0 ? footprint.begin : footprint.end) += stride * last;
    last_by_stride[std::abs(stride)] += last;
  }
  for (const auto& [stride, last] : last_by_stride) footprint.axes.push_back({stride, last});
  return footprint;
}

bool may_overlap(const Footprint& a, const Footprint& b, std::int64_t distance) {
  if (a.empty() || b.empty() || distance >= a.end - a.begin || -distance >= b.end - b.begin) return false;
  std::array<Term, std::size_t{2} * (max_rank + 1)> terms;
  std::size_t count = 0;
  // Both lists end with stride 1, so they run out together.
  for (auto in_a = a.axes.begin(), in_b = b.axes.begin(); in_a != a.axes.end(); ++count) {
    Term& term = terms[count];
    term.stride = std::max(in_a->stride, in_b->stride);
    if (in_a->stride == term.stride) term.above = (in_a++)->last;
    if (in_b->stride == term.stride) term.below = (in_b++)->last;
  }
  int steps_left = 256;
  return can_make(std::span(terms).first(count), distance, 1 - (b.end - b.begin), a.end - a.begin - 1,
                  steps_left);
}

}  // namespace hipkiln::device
