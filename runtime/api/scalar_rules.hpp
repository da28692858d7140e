// The scalars of a plan, and the values that a launch may give them.
#pragma once

#include <hipkiln/scalar.hpp>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "generator/graph/graph.hpp"

namespace hipkiln::runtime {

// For each of a plan's scalars, its value at this launch, or null for the spec's. It is empty if all are
// null.
using GivenScalars = std::span<const Scalar* const>;

class ScalarRules {
 public:
  explicit ScalarRules(const graph::Graph& graph);

  [[nodiscard]] const std::vector<scalar::LaunchScalar>& scalars() const { return scalars_; }
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

  // The scalar's place. Throws SpecError if the plan has none of this name, or it can't take the value.
  [[nodiscard]] std::size_t admit(std::string_view name, Scalar value) const;

 private:
  std::vector<scalar::LaunchScalar> scalars_;
  std::vector<bool> is_used_as_integer_;
};

}  // namespace hipkiln::runtime
