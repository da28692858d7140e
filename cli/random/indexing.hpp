// Random gathers, scatters, scans, sorts and draws for random fused programs. They add the tensors that they
// need. Indices come only from exact values, so that rounding can't change which element is meant.
#pragma once

#include <string>

#include "cli/random/spec_builder.hpp"
#include "cli/random/views.hpp"

namespace hipkiln::cli {

// A value that has a name, some dimensions and some elements.
struct Operand : Viewed {
  DType dtype = DType::f32;  // For the tensors that meet it.
  bool is_whole = false;
};

// These keep x's shape. The result is at most a sum of x's elements, or of such as a tensor has.
std::string gathered(RandomSpecBuilder& builder, const Operand& x);
std::string scattered(RandomSpecBuilder& builder, const Operand& x);
std::string scanned(RandomSpecBuilder& builder, const Operand& x);
std::string sorted(RandomSpecBuilder& builder, const Operand& x);
std::string with_noise(RandomSpecBuilder& builder, const Operand& x);

// Any of them.
std::string indexed(RandomSpecBuilder& builder, const Operand& x);
Viewed indexed_to_another_shape(RandomSpecBuilder& builder, const Operand& x);

// The places of a tensor's elements in their order, or the first of those.
Viewed ranked(RandomSpecBuilder& builder, const Viewed& tensor);

}  // namespace hipkiln::cli
