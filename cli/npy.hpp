// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace hipkiln::cli {

inline constexpr std::size_t max_npy_header_bytes = 10'000;  // NumPy's own default limit.

// A view of the bytes that it was parsed from.
struct NpyArray {
  char kind = 'f';  // As in NumPy: b, i, u, f or c.
  int item_bytes = 4;
  bool swapped = false;  // The byte order is not this machine's.
  Dims shape;
  Dims strides;                 // In elements.
  std::int64_t data_bytes = 0;  // As the header has it.
  std::span<const std::byte> data;

  // Converts the element at `offset` by the rules of a copy. Throws SpecError for an imaginary part.
  void read(std::int64_t offset, DType dtype, std::byte* element) const;
};

// Throws SpecError for a malformed or cut file, and for one that holds no numbers.
NpyArray parse_npy(std::span<const std::byte> file);

// The same for the start of a file, whose data may be cut.
NpyArray parse_npy_header(std::span<const std::byte> start);

// The type in which a tensor of `dtype` is saved: NumPy has no bf16 and no 8-bit floats.
constexpr DType saved_dtype(DType dtype) {
  return dtype == DType::bf16 || (is_floating(dtype) && size_of(dtype) == 1) ? DType::f32 : dtype;
}

// What precedes the row-major elements.
std::string npy_header(DType dtype, const Dims& shape);

}  // namespace hipkiln::cli
