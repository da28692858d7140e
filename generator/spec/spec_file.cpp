#include "generator/spec/spec_file.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "generator/ops/graph_of.hpp"
#include "generator/spec/case_reader.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::spec {
namespace {

struct Variable {
  std::string name;
  Json::array_t values;
};

[[noreturn]] void refuse_vary_count() {
  refuse("'vary' gives more than the limit of {} combinations", max_cases);
}

Json::array_t values_of(const std::string& name, const Json& given, std::int64_t limit) {
  if (given.is_array() && !given.empty()) {
    if (std::ssize(given) > limit) refuse_vary_count();
    return given.get<Json::array_t>();
  }
  const Json* min = find_member(given, "min");
  const Json* max = find_member(given, "max");
  if (!min || !max || given.size() != 2) {
    refuse(R"('vary': '{}' must be a list of values or {{"min": ..., "max": ...}}, not {})", excerpt(name),
           excerpt(one_line(given)));
  }
  const std::int64_t first = read_integer("vary", *min);
  const std::int64_t last = read_integer("vary", *max);
  if (first > last) refuse("'vary': '{}' has min {} above max {}", excerpt(name), first, last);
  std::int64_t steps = 0;
  if (__builtin_sub_overflow(last, first, &steps) || steps >= limit) refuse_vary_count();
  Json::array_t values;
  for (std::int64_t step = 0; step <= steps; ++step) values.emplace_back(first + step);
  return values;
}

// The combinations of one spec's `vary`, with the last name changing fastest.
class Variation {
 public:
  explicit Variation(const Json& object) {
    const Json* vary = find_member(object, "vary");
    if (!vary || vary->is_null()) return;
    if (!vary->is_object()) refuse("'vary' must be an object, not {}", excerpt(one_line(*vary)));
    for (const auto& [name, given] : vary->get_ref<const Json::object_t&>()) {
      variables_.push_back({name, values_of(name, given, max_cases / count_)});
      count_ *= std::ssize(variables_.back().values);
    }
  }

  std::int64_t count() const { return count_; }

  Bindings bind(std::int64_t combination, std::string& description) const {
    Bindings bindings;
    std::int64_t period = count_;
    for (const auto& [name, values] : variables_) {
      period /= std::ssize(values);
      const Json& value = values[combination / period % std::ssize(values)];
      bindings[name] = &value;
      description += fmt::format("{}{}={}", description.empty() ? "" : ", ", excerpt(name),
                                 excerpt(value.is_string() ? value.get<std::string>() : one_line(value)));
    }
    return bindings;
  }

 private:
  std::vector<Variable> variables_;
  std::int64_t count_ = 1;
};

Case malformed(const Json& object, Case failed, const std::string& error) {
  failed.error = error;
  failed.malformed_json = one_line(object);
  const Json* name = find_member(object, "name");
  const Json* word = find_member(object, "refuse");
  if (name && name->is_string()) failed.spec.name = name->get<std::string>();
  if (word && word->is_string()) failed.refuse = word->get<std::string>();
  return failed;
}

class FileReader {
 public:
  std::vector<Case> read(std::string_view text) {
    const Json document = parse_json(text, repeated_);
    if (!document.is_array()) add_spec(document, 0);
    for (int i = 0; document.is_array() && i < std::ssize(document); ++i) add_spec(document[i], i);
    return std::move(cases_);
  }

 private:
  void add_spec(const Json& object, int position) {
    std::optional<Variation> variation;
    try {
      if (repeated_.contains(position)) refuse("key '{}' is given twice", excerpt(repeated_[position]));
      variation.emplace(object);
    } catch (const SpecError& error) {
      cases_.push_back(malformed(object, {.position = position}, error.what()));
      return;
    }
    reserve_room(object, variation->count());
    for (std::int64_t combination = 0; combination < variation->count(); ++combination) {
      Case next{.position = position};
      try {
        read_case(object, variation->bind(combination, next.variant), next);
      } catch (const SpecError& error) {
        next = malformed(object, std::move(next), error.what());
      }
      cases_.push_back(std::move(next));
    }
  }

  void reserve_room(const Json& object, std::int64_t combinations) {
    if (std::ssize(cases_) + combinations > max_cases) {
      refuse("with 'vary' written out, the file has more than the limit of {} specs", max_cases);
    }
    if (combinations > 1) expanded_bytes_ += combinations * one_line(object).size();
    if (expanded_bytes_ > max_file_bytes) {
      refuse("with 'vary' written out, the file's size is above the limit of {} MiB", max_file_bytes >> 20);
    }
  }

  RepeatedKeys repeated_;
  std::vector<Case> cases_;
  std::size_t expanded_bytes_ = 0;
};

void check_count(const Tensor& tensor, std::string_view key, const std::optional<Values>& values) {
  const std::int64_t count = element_count(tensor.shape);
  if (values && values->is_list && std::ssize(values->numbers) != count) {
    refuse("tensor '{}': '{}' has {} values, but shape {} has {} elements", excerpt(tensor.name), key,
           values->numbers.size(), show(tensor.shape), count);
  }
}

void check_range(const Tensor& tensor, const TestData& test) {
  if (test.data) refuse("tensor '{}': it has both 'data' and 'range'", excerpt(tensor.name));
  if (!test.range || is_floating(tensor.dtype)) return;
  const scalar::Range held = scalar::whole_numbers_of(tensor.dtype);
  for (const scalar::Number& end : test.range->numbers) {
    const auto* whole = std::get_if<std::int64_t>(&end);
    if (whole && held.holds({*whole, *whole})) continue;
    refuse("tensor '{}': 'range' takes whole numbers from {} to {}", excerpt(tensor.name), held.least,
           held.greatest);
  }
}

}  // namespace

std::vector<Case> parse_cases(std::string_view text) { return FileReader().read(text); }

graph::Graph graph_of(const Case& test_case) {
  if (test_case.error) throw SpecError(*test_case.error);
  graph::Graph graph = ops::graph_of(test_case.spec);
  for (const Tensor& tensor : graph.tensors) {
    const auto test = test_case.test_data.find(tensor.name);
    if (test == test_case.test_data.end()) continue;
    check_count(tensor, "data", test->second.data);
    check_count(tensor, "expect", test->second.expect);
    if (test->second.range) check_range(tensor, test->second);
    if (test->second.expect && !tensor.is_output) {
      refuse("tensor '{}': 'expect' is for outputs, and this is an input", excerpt(tensor.name));
    }
  }
  return graph;
}

std::string label_of(const Case& test_case) {
  const Spec& spec = test_case.spec;
  std::string label = spec.name.empty() ? fmt::format("#{}", test_case.position + 1) : excerpt(spec.name);
  if (spec.name.empty() && !spec.op.empty()) label += " " + excerpt(spec.op);
  return test_case.variant.empty() ? label : fmt::format("{} [{}]", label, test_case.variant);
}

}  // namespace hipkiln::spec

namespace hipkiln {

Spec parse_spec(std::string_view json) {
  const DefaultFloatMode mode;
  std::vector<spec::Case> cases = spec::parse_cases(json);
  if (cases.size() != 1) {
    spec::refuse("one spec is needed, but the text stands for {}, as a list or through 'vary'", cases.size());
  }
  if (cases[0].error) throw SpecError(*cases[0].error);
  return std::move(cases[0].spec);
}

}  // namespace hipkiln
