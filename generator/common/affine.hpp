// Index arithmetic that both IRs use.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "generator/scalar/numbers.hpp"

namespace hipkiln {

// constant + the sum of coefficient * (index along axis).
struct Affine {
  struct Term {
    int axis = 0;
    std::int64_t coefficient = 1;
    bool operator==(const Term&) const = default;
  };
  std::vector<Term> terms;  // By ascending axis, and none is 0.
  std::int64_t constant = 0;
  bool operator==(const Affine&) const = default;

  static Affine along(int axis) { return {.terms = {{.axis = axis}}}; }

  // Adds `factor * other`.
  Affine& add(const Affine& other, std::int64_t factor = 1);
  // With `indices[a]` for the index along each axis a.
  [[nodiscard]] Affine at(std::span<const Affine> indices) const;
  // While each index runs from 0 to below its extent, none of which is 0.
  [[nodiscard]] scalar::Range range(std::span<const std::int64_t> extents) const;
};

// "3i0 - i1 + 5".
std::string text_of(const Affine& index);

}  // namespace hipkiln
