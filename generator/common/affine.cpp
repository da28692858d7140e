#include "generator/common/affine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace hipkiln {

Affine& Affine::add(const Affine& other, std::int64_t factor) {
  constant += factor * other.constant;
  for (const auto& [axis, coefficient] : other.terms) {
    auto place = std::ranges::lower_bound(terms, axis, {}, &Term::axis);
    if (place == terms.end() || place->axis != axis) place = terms.insert(place, {axis, 0});
    place->coefficient += factor * coefficient;
    if (place->coefficient == 0) terms.erase(place);
  }
  return *this;
}

Affine Affine::at(std::span<const Affine> indices) const {
  Affine result{.constant = constant};
  for (const auto& [axis, coefficient] : terms) result.add(indices[axis], coefficient);
  return result;
}

scalar::Range Affine::range(std::span<const std::int64_t> extents) const {
  scalar::Range range{constant, constant};
  for (const auto& [axis, coefficient] : terms)
    (coefficient < 0 ? range.least : range.greatest) += coefficient * (extents[axis] - 1);
  return range;
}

std::string text_of(const Affine& index) {
  std::string text;
  const auto append = [&](std::int64_t factor, const std::string& axis) {
    text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    if (axis.empty() || std::abs(factor) != 1) text += fmt::format("{}", std::abs(factor));
    text += axis;
  };
  for (const auto& [axis, coefficient] : index.terms) append(coefficient, fmt::format("i{}", axis));
  if (index.constant != 0 || text.empty()) append(index.constant, "");
  return text;
}

}  // namespace hipkiln
