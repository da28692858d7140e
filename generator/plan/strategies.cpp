#include "generator/plan/strategies.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace hipkiln::plan {

std::span<const Backend* const> backends() {
  static constexpr std::array all{&gpu::backend, &cpu::backend};
  return all;
}

const Backend& backend_of(const Target& target) {
  return target.vendor == Vendor::cpu ? cpu::backend : gpu::backend;
}

const Strategy& strategy_named(const Backend& backend, std::string_view name) {
  const auto found = std::ranges::find(backend.strategies, name, &Strategy::name);
  if (found == backend.strategies.end()) throw std::out_of_range("no strategy is named " + std::string(name));
  return *found;
}

std::vector<std::string_view> strategy_names(const Target& target) {
  std::vector<std::string_view> names;
  for (const Strategy& strategy : backend_of(target).strategies) {
    if (strategy.name == list_strategy) continue;
    if (!strategy.needs_cooperative_launch || target.cooperative_units > 0) names.push_back(strategy.name);
  }
  return names;
}

}  // namespace hipkiln::plan
