// The elements of a value that the interpreter holds: a tensor's, or computed ones. Views share them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "generator/graph/graph.hpp"
#include "runtime/reference/arithmetic.hpp"

namespace hipkiln::reference {

struct Array {
  // Dense and row-major, for values that are yet to be written.
  static Array of_values(const Dims& shape);
  static Array of_tensor(const spec::Tensor& tensor, void* buffer);

  [[nodiscard]] std::byte* element(std::int64_t place) const { return bytes + place * size_of(dtype); }
  [[nodiscard]] Value at(std::int64_t place) const;

  [[nodiscard]] Array viewed(const std::vector<Affine>& index, const Dims& new_shape) const;
  // Nothing if no strides give the elements in that shape.
  [[nodiscard]] std::optional<Array> reshaped(const Dims& new_shape) const;
  [[nodiscard]] Array dense_copy() const;

  // The place of the element at this row-major position.
  [[nodiscard]] std::int64_t place_of(std::int64_t position) const;
  [[nodiscard]] bool overlaps(const Array& other) const;

  Dims shape;
  Dims strides;
  std::int64_t offset = 0;
  DType dtype = DType::f32;
  std::byte* bytes = nullptr;  // Of that dtype, as in a tensor.
  Value* values = nullptr;     // In their place.
  std::shared_ptr<void> owner = {};
};

// Both have one shape, and bytes of one width or values.
void copy_elements(const Array& from, const Array& to);

}  // namespace hipkiln::reference
