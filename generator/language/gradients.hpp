// Sets apart the values that a program takes gradients with respect to. Otherwise the builder would merge
// them with equal values, and skip them between two views.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "generator/language/parser.hpp"
#include "generator/language/values.hpp"

namespace hipkiln::language {

class Variables {
 public:
  // It gives the builder a tape if the program calls `grad`.
  Variables(const Syntax& syntax, graph::Builder& builder);

  // Each returns what the name then stands for.
  [[nodiscard]] Shaped assigned(const Assignment& assignment, Shaped value) const;
  Shaped given(std::string_view tensor_or_scalar, Shaped value);

 private:
  const Syntax& syntax_;
  std::unordered_set<std::string_view> names_;
  std::unordered_map<std::string_view, Shaped> given_;
};

}  // namespace hipkiln::language
