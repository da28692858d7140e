// What the general strategies of both backends share. Their source follows from a stage's arithmetic and
// dtypes alone.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/plan/geometry.hpp"

namespace hipkiln::plan {

// One launch: templates/phase.hip.
struct Phase {
  int step = 0;
  bool merges = false;
  std::int64_t parts = 1;

  [[nodiscard]] Geometry geometry() const;
};

// The launches of a stage whose items have so many parts.
std::vector<Phase> phases_of(const Body& body, std::int64_t parts);

// Whether neighbouring items lie closer in memory than an item's terms do, or it has too few of those to fill
// `width`.
bool is_better_across(const Nest& nest, int width);

// The kept and the reduced axes that a general kernel has room for, unless its stage has more.
std::size_t general_rank(const Body& body);

}  // namespace hipkiln::plan
