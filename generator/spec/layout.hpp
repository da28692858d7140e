// The rules for one tensor's shape, strides and offset.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <string_view>

#include "generator/spec/tensor.hpp"

namespace hipkiln::spec {

inline constexpr int max_op_rank = 8;  // For the ops that have a name of their own.

// Refuses a rank above the limit, a negative extent, and extents whose product overflows.
// `owner` begins the message.
void check_shape(std::string_view owner, const Dims& shape, int most_rank = max_rank);

// These three take a shape that has passed `check_shape`.
std::int64_t element_count(const Dims& shape);
Dims row_major_strides(const Dims& shape);
Dims dense_strides_like(const Tensor& model);  // Largest absolute stride first, ties by axis.

// Refuses elements before the buffer or out of an i64's reach, and an output that overlaps itself.
void check_layout(const Tensor& tensor);

}  // namespace hipkiln::spec
