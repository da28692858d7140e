// The combinations of one spec's `vary`, with the last name changing fastest.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generator/spec/json_text.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::spec {

class Variation {
 public:
  // Throws SpecError. `keeps_ranges` is as in `parse_cases`.
  Variation(const Json& object, bool keeps_ranges);

  [[nodiscard]] std::int64_t count() const { return count_; }
  // Those that are kept, and so count as one combination.
  [[nodiscard]] const std::vector<scalar::Range>& ranges() const { return ranges_; }

  [[nodiscard]] Json::object_t values_at(std::int64_t combination, const Dims& range_values) const;

 private:
  struct Variable {
    std::string name;
    Json::array_t list;
    std::optional<scalar::Range> range = {};

    [[nodiscard]] double count() const;
  };

  static Variable read(const std::string& name, const Json& given);

  std::vector<Variable> variables_;
  std::vector<scalar::Range> ranges_;
  std::int64_t count_ = 1;
};

}  // namespace hipkiln::spec
