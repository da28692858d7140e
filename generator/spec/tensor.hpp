#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <string>

namespace hipkiln::spec {

using TensorId = int;  // Index into a list of tensors.

// A tensor of the spec, with everything inferred.
struct Tensor {
  std::string name;
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;
  std::int64_t offset = 0;
  int alignment = full_alignment;
  bool is_output = false;  // One that is updated in place is read too.
};

}  // namespace hipkiln::spec
