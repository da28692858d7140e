// Random views for random fused programs.
#pragma once

#include <string>

#include "cli/random/spec_builder.hpp"

namespace hipkiln::cli {

struct Viewed {
  std::string text;
  Dims shape;
};

// Both take a value that has a name, some dimensions and some elements. The first keeps its shape, so that
// the result can meet any other value of the program.
std::string rearranged(RandomSpecBuilder& builder, const Viewed& x);
Viewed in_another_shape(RandomSpecBuilder& builder, const Viewed& x);

}  // namespace hipkiln::cli
