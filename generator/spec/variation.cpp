#include "generator/spec/variation.hpp"

#include "generator/spec/case_reader.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::spec {

double Variation::Variable::count() const {
  if (!range) return static_cast<double>(list.size());
  return static_cast<double>(static_cast<std::uint64_t>(range->greatest) -
                             static_cast<std::uint64_t>(range->least)) +
         1;
}

Variation::Variable Variation::read(const std::string& name, const Json& given) {
  if (given.is_array() && !given.empty()) return {name, given.get<Json::array_t>()};
  const Json* min = find_member(given, "min");
  const Json* max = find_member(given, "max");
  if (!min || !max || given.size() != 2) {
    refuse(R"('vary': '{}' must be a list of values or {{"min": ..., "max": ...}}, not {})", excerpt(name),
           excerpt(one_line(given)));
  }
  const scalar::Range range{read_integer("vary", *min), read_integer("vary", *max)};
  if (range.least > range.greatest)
    refuse("'vary': '{}' has min {} above max {}", excerpt(name), range.least, range.greatest);
  return {.name = name, .range = range};
}

Variation::Variation(const Json& object, bool keeps_ranges) {
  const Json* vary = find_member(object, "vary");
  if (!vary || vary->is_null()) return;
  if (!vary->is_object()) refuse("'vary' must be an object, not {}", excerpt(one_line(*vary)));
  double all = 1;
  for (const auto& [name, given] : vary->get_ref<const Json::object_t&>())
    all *= variables_.emplace_back(read(name, given)).count();
  double written_out = 1;
  for (const Variable& variable : variables_) {
    if (variable.range && keeps_ranges && all > most_listed) {
      ranges_.push_back(*variable.range);
    } else {
      written_out *= variable.count();
    }
  }
  if (written_out > max_cases) refuse("'vary' gives more than the limit of {} combinations", max_cases);
  count_ = static_cast<std::int64_t>(written_out);
}

Json::object_t Variation::values_at(std::int64_t combination, const Dims& range_values) const {
  Json::object_t values;
  std::int64_t period = count_;
  for (auto kept = range_values.begin(); const Variable& variable : variables_) {
    if (variable.range && !ranges_.empty()) {
      values.emplace_back(variable.name, *kept++);
      continue;
    }
    const auto count = static_cast<std::int64_t>(variable.count());
    period /= count;
    const std::int64_t place = combination / period % count;
    values.emplace_back(variable.name,
                        variable.range ? Json(variable.range->least + place) : variable.list[place]);
  }
  return values;
}

}  // namespace hipkiln::spec
