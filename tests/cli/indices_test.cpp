// The data, the refusals and the floor of specs whose tensors serve as indices.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <set>

#include "cli/data/values.hpp"
#include "cli/runner/check.hpp"
#include "cli/timing/floor.hpp"
#include "device/support.hpp"
#include "runtime/reference/elements.hpp"

namespace hipkiln::cli {
namespace {

using doctest::Contains;

// x has 64 rows of 4, and i has 2,000 elements unless `of_i` says otherwise.
spec::Case case_of(std::string_view program, std::string_view of_i = R"("shape": [2000])",
                   std::string_view more = "") {
  constexpr std::string_view pattern = R"({{"op": "fused", "program": "{}", "tensors": {{
      "i": {{"dtype": "i32", {}}}, "x": {{"dtype": "f32", "shape": [64, 4]}}{}}}{}}})";
  return spec::parse_cases(
             fmt::format(pattern, program, of_i, program.starts_with("y") ? R"(, "y": {})" : "", more))
      .at(0);
}

std::set<double> values_of_i(const spec::Case& test_case, const DataOptions& options = {}) {
  const graph::Graph graph = spec::graph_of(test_case);
  REQUIRE(graph.tensors[0].name == "i");
  HostTensor host(graph.tensors[0]);
  fill_values(host, test_case, graph, 0, options);
  std::set<double> values;
  host.for_each_element([&](std::int64_t, const std::byte* element) {
    values.insert(reference::to_double(reference::read_element(DType::i32, element)));
  });
  return values;
}

void check_spans(const std::set<double>& values, double least, double greatest) {
  CHECK(*values.begin() == least);
  CHECK(*values.rbegin() == greatest);
}

TEST_CASE("random indices fill their axis, and stay in it") {
  check_spans(values_of_i(case_of("y = take(x, i)")), 0, 63);
  check_spans(values_of_i(case_of("x = put(x, i[::-1], 1)")), 0, 63);
  check_spans(values_of_i(case_of("y = take(x, where(i == -100, 0, i), fill=0)")), 0, 63);
  check_spans(values_of_i(case_of("y = take(take(x, i), i[:3], axis=1)")), 0, 3);
  check_spans(values_of_i(case_of("y = take(x, i * 16 + arange(2000) % 16)")), 0, 3);
  check_spans(values_of_i(case_of("y = take(x, i // 2 + 4)")), 0, 119);
  CHECK(*values_of_i(case_of("y = take(x, i % 64)")).rbegin() > 1 << 20);
  CHECK(values_of_i(case_of("y = take(x, i)"), {.kind = DataKind::ties}).size() <= 3);
}

TEST_CASE("a test's indices also count from the end, and leave the axis where they may") {
  const DataOptions odd{.has_odd_indices = true};
  const std::set<double> checked = values_of_i(case_of("y = take(x, i) + take(x, i, fill=0)"), odd);
  CHECK(*checked.begin() < 0);
  CHECK(*checked.begin() >= -64);
  CHECK(*checked.rbegin() == 63);
  const std::set<double> filled = values_of_i(case_of("y = take(x, i, fill=0)"), odd);
  CHECK((filled.contains(64) && filled.contains(-65)));
}

TEST_CASE("`range` bounds a tensor's values") {
  const auto with = [](const std::string& keys) {
    return case_of("y = take(x, i)", R"("shape": [2000], )" + keys);
  };
  check_spans(values_of_i(with(R"("range": [-3, 15])")), -3, 15);
  CHECK(spec::to_json(with(R"("range": [-3, 15])")).find("[-3,15]") != std::string::npos);
  for (const char* wrong : {"3", "[1]", "[2, 1]", R"([0, "inf"])", R"(["nan", 1])"})
    CHECK_REFUSES(SpecError, "two finite numbers",
                  spec::graph_of(with(fmt::format(R"("range": {})", wrong))));
  for (const char* wrong : {"[0, 1.5]", "[0, 2147483648]"})
    CHECK_REFUSES(SpecError, "whole numbers from",
                  spec::graph_of(with(fmt::format(R"("range": {})", wrong))));
  CHECK_REFUSES(SpecError, "both 'data' and 'range'", spec::graph_of(with(R"("range": [0, 1], "data": 0)")));
}

TEST_CASE("a case that is to be refused for an index is run") {
  const auto fault_with = [](int index) -> doctest::String {
    const spec::Case refused = case_of("y = take(x, i)", fmt::format(R"("shape": [2], "data": {})", index),
                                       R"(, "refuse": "index 70")");
    return check_case(Context("reference"), refused, {}).value_or("none").c_str();
  };
  CHECK(fault_with(70) == "none");
  CHECK(fault_with(64) == Contains("without the word"));
  CHECK(fault_with(63) == Contains("but was accepted"));
}

TEST_CASE("the floor counts the places that indices name") {
  const auto floor_of = [](std::string_view program, int count) {
    return floor_bytes(spec::graph_of(case_of(program, fmt::format(R"("shape": [{}])", count)))) - 4 * count;
  };
  constexpr int row = 16;
  CHECK(floor_of("y = take(x * 2, i)", 5) == (5 + 5) * row);
  CHECK(floor_of("y = take(x, i)", 100) == (64 + 100) * row);
  CHECK(floor_of("y = take(x, i) + sum(x)", 5) == (64 + 5) * row);
  CHECK(floor_of("y = put(x, i, 1)", 5) == (64 + 64) * row);
  CHECK(floor_of("x = put(x, i, 1)", 5) == 5 * row);
  CHECK(floor_of("x = put(x, i, 1, fn='add')", 5) == (5 + 5) * row);
}

}  // namespace
}  // namespace hipkiln::cli
