// What both IRs know of indices that come from data.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "generator/scalar/reductions.hpp"

namespace hipkiln::scalar {

// How an update joins the element that it goes to: `sum`, `max` or `min`. With none it replaces it.
using Fold = std::optional<Reduction>;

inline std::string_view fold_name(Fold fold) { return fold ? info_of(*fold).name : "set"; }

// Of updates that go to one element.
enum class Collisions : std::uint8_t {
  in_order,
  atomic,  // In any order. The updates have the elements' type.
  none,
};

// Throws IndexError.
[[noreturn]] void refuse_index(std::int64_t index, std::int64_t length);

inline std::int64_t admitted(std::int64_t is_in_range, std::int64_t index, std::int64_t length) {
  if (is_in_range == 0) refuse_index(index, length);
  return 1;
}

}  // namespace hipkiln::scalar
