// Replaces the extents of a spec, wherever it writes them.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <functional>

namespace hipkiln::cli {

struct Extent {
  std::int64_t value = 0;
  int axis = 0;
  int rank = 0;  // 0 for one that is in no shape, such as a slice's end.
};

using Replacement = std::function<std::int64_t(const Extent&)>;

// Strides keep their order, their signs and their gaps.
Spec with_extents(Spec spec, const Replacement& replacement);

// The same for one tensor that has a shape.
void set_shape(TensorSpec& tensor, Dims shape);

}  // namespace hipkiln::cli
