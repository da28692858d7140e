#include "generator/plan/tunings.hpp"

#include <algorithm>
#include <bit>

#include "generator/plan/strategies.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::plan {
namespace {

void add_trials(std::vector<Tuning>& tunings, std::span<const Trial> trials) {
  for (const Trial& trial : trials) {
    Tuning tuning;
    for (const auto& [key, value] : {trial.first, trial.second}) {
      if (key) tuning.emplace(key->name, value);
    }
    if (std::ranges::count(tunings, tuning) == 0) tunings.push_back(std::move(tuning));
  }
}

// A name that several backends have has the same range in each.
std::vector<TuningKey> without_repeats(std::vector<TuningKey> keys) {
  std::ranges::stable_sort(keys, {}, &TuningKey::name);
  keys.erase(std::ranges::unique(keys, {}, &TuningKey::name).begin(), keys.end());
  return keys;
}

}  // namespace

bool TuningKey::Range::contains(std::int64_t value) const {
  return value >= least && value <= most &&
         (!powers_of_two || std::has_single_bit(static_cast<std::uint64_t>(value)));
}

std::string TuningKey::Range::text() const {
  return fmt::format("{}{} {} {}", powers_of_two ? "a power of two, " : "", least, most == 1 ? "or" : "to",
                     most);
}

std::vector<TuningKey> tuning_keys(const Backend& backend) {
  std::vector<TuningKey> keys;
  for (const TuningKey* key : backend.tunings) keys.push_back(*key);
  for (const Strategy& strategy : backend.strategies) {
    for (const TuningKey* key : strategy.tunings) keys.push_back(*key);
  }
  return without_repeats(std::move(keys));
}

void check_tuning(std::string_view name, std::int64_t value) {
  std::vector<TuningKey> keys;
  for (const Backend* backend : backends())
    std::ranges::copy(tuning_keys(*backend), std::back_inserter(keys));
  keys = without_repeats(std::move(keys));
  const auto key = std::ranges::find(keys, name, &TuningKey::name);
  if (key == keys.end()) throw SpecError(spec::unknown_name("tuning", name, spec::names_in(keys)));
  if (!key->range.contains(value))
    spec::refuse("the tuning '{}' ({}) is {}, but must be {}", name, key->meaning, value, key->range.text());
}

bool is_tuning_for(std::string_view name, const Target& target) {
  return std::ranges::count(tuning_keys(backend_of(target)), name, &TuningKey::name) > 0;
}

std::vector<Tuning> general_forms(const Target& target) {
  std::vector<Tuning> tunings{Tuning{}};
  add_trials(tunings, backend_of(target).general_forms);
  return tunings;
}

std::vector<Tuning> alternatives_to(const Schedule& schedule, const Target& target) {
  const Backend& backend = backend_of(target);
  std::vector<Tuning> tunings;
  add_trials(tunings, backend.trials);
  for (const Kernel& kernel : schedule.kernels) {
    for (const auto trials : strategy_named(backend, kernel.strategy).trials) add_trials(tunings, trials);
  }
  return tunings;
}

}  // namespace hipkiln::plan
