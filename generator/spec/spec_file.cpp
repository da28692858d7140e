#include "generator/spec/spec_file.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "generator/ops/graph_of.hpp"
#include "generator/spec/case_reader.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"
#include "generator/spec/variation.hpp"

namespace hipkiln::spec {
namespace {

Case malformed(const Json& object, Case failed, const std::string& error) {
  failed.error = error;
  failed.malformed_json = one_line(object);
  const Json* name = find_member(object, "name");
  const Json* word = find_member(object, "refuse");
  if (name && name->is_string()) failed.spec.name = name->get<std::string>();
  if (word && word->is_string()) failed.refuse = word->get<std::string>();
  return failed;
}

Case case_of(const Json& object, int position, const Variation& variation, std::int64_t combination,
             const Dims& range_values) {
  Case next{.position = position};
  try {
    const Json::object_t values = variation.values_at(combination, range_values);
    Bindings bindings;
    for (const auto& [name, value] : values) {
      bindings[name] = &value;
      next.variant += fmt::format("{}{}={}", next.variant.empty() ? "" : ", ", excerpt(name),
                                  excerpt(value.is_string() ? value.get<std::string>() : one_line(value)));
    }
    read_case(object, bindings, next);
  } catch (const SpecError& error) {
    return malformed(object, std::move(next), error.what());
  }
  return next;
}

// Then every size has a kernel of its own, which no sample would find.
bool is_exact(const Json& object) {
  const Json* word = find_member(object, "specialize");
  return word && word->is_string() && same_name(word->get<std::string>(), "exact");
}

class FileReader {
 public:
  explicit FileReader(bool keeps_ranges) : keeps_ranges_(keeps_ranges) {}

  std::vector<Case> read(std::string_view text) {
    const Json document = parse_json(text, repeated_);
    if (!document.is_array()) add_spec(document, 0);
    for (int i = 0; document.is_array() && i < std::ssize(document); ++i) add_spec(document[i], i);
    return std::move(cases_);
  }

 private:
  void add_spec(const Json& object, int position) {
    std::shared_ptr<const Variation> variation;
    try {
      if (repeated_.contains(position)) refuse("key '{}' is given twice", excerpt(repeated_[position]));
      variation = std::make_shared<Variation>(object, keeps_ranges_ && !is_exact(object));
    } catch (const SpecError& error) {
      cases_.push_back(malformed(object, {.position = position}, error.what()));
      return;
    }
    reserve_room(object, variation->count());
    Dims greatest;
    for (const scalar::Range range : variation->ranges()) greatest.push_back(range.greatest);
    for (std::int64_t combination = 0; combination < variation->count(); ++combination) {
      Case& added = cases_.emplace_back(case_of(object, position, *variation, combination, greatest));
      if (greatest.empty()) continue;
      added.ranges = std::make_shared<VariedRanges>(VariedRanges{
          variation->ranges(),
          [=](const Dims& values) { return case_of(object, position, *variation, combination, values); }});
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

  bool keeps_ranges_;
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

std::vector<Case> parse_cases(std::string_view text, bool keeps_ranges) {
  return FileReader(keeps_ranges).read(text);
}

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
