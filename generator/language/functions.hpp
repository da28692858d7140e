// The elementwise functions and operators of fused programs.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "generator/language/values.hpp"

namespace hipkiln::language {

using Operands = std::span<const Typed>;

// What a function does with what is kept beside its operands: see exactness.hpp.
enum class Role : std::uint8_t {
  usual,
  adds,           // Or subtracts.
  chooses,        // By its first operand.
  takes_wrapped,  // It has no counterpart in floats that would be of use.
};

struct Elementwise {
  std::string_view name;
  std::size_t arity = 1;
  Typed (*apply)(const Values&, Operands) = nullptr;
  Role role = Role::usual;
};

const std::vector<Elementwise>& elementwise_functions();

// `sign` is one that the parser takes with this many operands.
const Elementwise& operator_for(std::string_view sign, std::size_t arity);

// A value each of whose elements is one of theirs. `combine` is given them in one type.
using Combination = std::function<Value(std::vector<Value>)>;
Typed chosen_among(const Values& values, Operands choices, const Combination& combine);

}  // namespace hipkiln::language
