// What the table of strategies says about tunings.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "generator/plan/schedule.hpp"
#include "generator/plan/tuning_key.hpp"

namespace hipkiln::plan {

struct Backend;

// Those of the backend and of all its strategies, in the order of their names.
std::vector<TuningKey> tuning_keys(const Backend& backend);

// Throws SpecError for a name that no strategy takes, or a value outside its range.
void check_tuning(std::string_view name, std::int64_t value);

bool is_tuning_for(std::string_view name, const Target& target);

// The trials of the strategies that `schedule` uses.
std::vector<Tuning> alternatives_to(const Schedule& schedule, const Target& target);

// The tunings under which a general spec has each of its kernels, for rows and for columns alike.
std::vector<Tuning> general_forms(const Target& target);

}  // namespace hipkiln::plan
