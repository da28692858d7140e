// Spec files: specs together with their test data, and `vary` expanded.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generator/graph/graph.hpp"

namespace hipkiln::spec {

inline constexpr std::size_t max_file_bytes = std::size_t{64} << 20;
inline constexpr std::size_t max_nesting = 16;
inline constexpr std::size_t max_keys = 2048;       // In one object.
inline constexpr std::int64_t max_cases = 100'000;  // In one file, after `vary`.
inline constexpr std::int64_t most_listed = 4096;

// Elements in logical row-major order, or one for all. A JSON integer that fits an i64 is kept as one.
struct Values {
  std::vector<scalar::Number> numbers;
  bool is_list = true;  // False for one value that stands for every element.

  const scalar::Number& operator[](std::int64_t element) const { return numbers[is_list ? element : 0]; }
};

struct TestData {
  std::optional<Values> data;
  std::optional<Values> expect;
  std::optional<Values> range;  // The least and the greatest of random values.
  double rtol = 0;
  double atol = 0;
};

struct Case;

// The ranges of a `vary` that were not written out.
struct VariedRanges {
  std::vector<scalar::Range> ranges;
  std::function<Case(const Dims& values)> case_at;  // One value a range.
};

// One spec of a file, for one combination of its `vary`.
struct Case {
  Spec spec;
  std::map<std::string, TestData> test_data;  // By tensor name, for those that have any.
  std::optional<std::string> refuse;
  std::optional<std::string> error;  // Why the spec is malformed. Then only `spec.name` is reliable.
  std::string malformed_json;        // The spec's text, where `error` is set.
  int position = 0;                  // Of the spec in its file, from 0.
  std::string variant;               // "N=3, T=f16" under `vary`, otherwise empty.
  std::shared_ptr<const VariedRanges> ranges;  // If it has any, the spec is that of their greatest values.
};

// Throws SpecError only for what spoils the whole file: its syntax (with line and column) or a limit.
// With `keeps_ranges`, a spec with more than `most_listed` combinations has only its lists written out.
std::vector<Case> parse_cases(std::string_view text, bool keeps_ranges = false);

// Throws the case's `error` if it has one, builds its graph, and checks that `data` and `expect` fit their
// tensors.
graph::Graph graph_of(const Case& test_case);

// "name [N=3]", or "#4 reduce" for a spec without a name.
std::string label_of(const Case& test_case);

// One line of JSON that `parse_cases` reads back as this case.
std::string to_json(const Case& test_case);
std::string to_json(const Attribute& value);

}  // namespace hipkiln::spec
