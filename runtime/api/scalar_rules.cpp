#include "runtime/api/scalar_rules.hpp"

#include <algorithm>
#include <cmath>

#include "generator/spec/messages.hpp"

namespace hipkiln::runtime {

ScalarRules::ScalarRules(const graph::Graph& graph)
    : scalars_(graph.scalars), is_used_as_integer_(scalars_.size()) {
  for (const graph::Node& node : graph.nodes) {
    const auto* argument = std::get_if<graph::Argument>(&node.op);
    if (argument && argument->binding && !is_floating(node.type))
      is_used_as_integer_[argument->binding->scalar] = true;
  }
}

std::optional<std::size_t> ScalarRules::find(std::string_view name) const {
  const auto found = std::ranges::find(scalars_, name, &scalar::LaunchScalar::name);
  if (found == scalars_.end()) return std::nullopt;
  return found - scalars_.begin();
}

std::size_t ScalarRules::admit(std::string_view name, Scalar value) const {
  const std::optional<std::size_t> index = find(name);
  if (!index) {
    const bool can_be_idle = name.ends_with(".alpha") || name.ends_with(".beta") || name == "bias";
    spec::refuse(
        "{}{}", spec::unknown_name("scalar", name, spec::names_in(scalars_)),
        can_be_idle ? " (a plan has no alpha that its spec gave as 1, and no beta or bias of 0)" : "");
  }
  const scalar::LaunchScalar& scalar = scalars_[*index];
  const double real = value;
  if (is_used_as_integer_[*index] && !value.is_integer())
    spec::refuse("scalar '{}' was prepared as an integer, and is given the float {}", name, real);
  if (scalar.minimum && (std::isnan(real) || real < *scalar.minimum))
    spec::refuse("'{}' must be at least {}, not {}", name, *scalar.minimum, real);
  if (scalar.selects_kernel_at_zero && real == 0)
    spec::refuse("'{}' is 0, which needs a plan of its own that doesn't read the output", name);
  return *index;
}

}  // namespace hipkiln::runtime
