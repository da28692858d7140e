// The bytes of its buffer that a tensor covers, in the form that makes overlap cheap to test at each launch.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/spec/tensor.hpp"

namespace hipkiln::device {

struct Footprint {
  struct Axis {
    std::int64_t stride = 0;  // In bytes, above 0.
    std::int64_t last = 0;    // The largest index.
  };

  // From the buffer's start: the lowest byte, and the one after the highest. Both 0 if there is no element.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  bool is_output = false;
  std::vector<Axis> axes;  // Largest stride first, each stride once. The bytes of an element are an axis too.

  [[nodiscard]] bool empty() const { return begin == end; }
};

Footprint footprint_of(const spec::Tensor& tensor);

// False only if the two share no byte when b's lowest byte is `distance` after a's. It allocates nothing, and
// gives up with true after a few hundred steps.
bool may_overlap(const Footprint& a, const Footprint& b, std::int64_t distance);

}  // namespace hipkiln::device
