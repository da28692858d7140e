// How gathers, scatters, scans, sorts and gradients are lowered, and what they cost.
#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/cases.hpp"
#include "generator/make_schedule.hpp"
#include "plan/printed.hpp"

namespace hipkiln::test {
namespace {

graph::Graph program(std::string_view text, std::string_view tensors, bool is_deterministic = true) {
  return graph_of(fmt::format(R"({{"op": "fused", "program": "{}", "deterministic": {}, "tensors": {{{}}}}})",
                              text, is_deterministic, tensors));
}

std::string tensor(std::string_view name, std::string_view dtype, const Dims& shape) {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": [{}]}})", name, dtype, fmt::join(shape, ", "));
}

std::string listed(std::initializer_list<std::string> tensors) {
  return fmt::format("{}", fmt::join(tensors, ", "));
}

plan::Schedule planned(const graph::Graph& graph, std::string_view target = "gfx942") {
  return plan::make_schedule(graph, plan::parse_target(target));
}

std::string strategies_of(const graph::Graph& graph) {
  std::string text;
  for (const plan::Kernel& kernel : planned(graph).kernels)
    text += (text.empty() ? "" : " ") + kernel.strategy;
  return text;
}

TEST_CASE("a gather's source is computed at the index") {
  CHECK(lowered(program("y = take(exp(x), i)",
                        listed({tensor("x", "f32", {300}), tensor("i", "u8", {5}), R"("y": {})"}))) ==
        "for i1 < 5; %0: u8 = i[i1]; %1: i32 = convert(%0); %2: f32 = x[%1] by strides [1]; %3: f32 = "
        "exp(%2); y[i1] = %3");
}

TEST_CASE("a scan between flips counts down, and one sort gives values and places") {
  CHECK(lowered(fused("y = -flip(cumsum(flip(x)))", {6})) ==
        "for i0 < 6; %0: f32 = x[i0]; %1: f32 = sum(%0) up to -i0 + 5; %2: f32 = negate(%1); y[i0] = %2");
  CHECK(strategies_of(fused("y = sort(x) + argsort(x)", {64, 300})) == "sort_rows");
}

TEST_CASE("updates that may collide go in order, by atomics, or sorted") {
  const auto putting = [](std::string_view fn, std::string_view dtype, bool is_deterministic = true) {
    return strategies_of(program(
        fmt::format("x = put(x, i, v, fn='{}')", fn),
        listed({tensor("x", dtype, {300, 64}), tensor("i", "u8", {50}), tensor("v", dtype, {50, 64})}),
        is_deterministic));
  };
  CHECK(putting("set", "f32") == "replace_rows");
  CHECK(putting("max", "i32") == "map");
  CHECK(putting("add", "f32", false) == "map");
  CHECK(putting("add", "f32") == "sort_rows scan_columns");
}

TEST_CASE("an update in place costs only the places written") {
  const std::string rest = listed({tensor("i", "i64", {8}), tensor("v", "f32", {8, 64})});
  const auto check = [&](std::string_view text, const std::string& own) {
    for (const char* target : {"gfx942", "cpu"}) {
      CAPTURE(text);
      const plan::Schedule schedule = planned(program(text, listed({own, rest})), target);
      CHECK(schedule.workspace_bytes < 1 << 16);
      for (const plan::Kernel& kernel : schedule.kernels) CHECK(kernel.bytes_moved < 1 << 16);
    }
  };
  check("x = put(x, i, v)", tensor("x", "bf16", {65536, 64}));
  check("x = put(x, i, round(v * 10))", tensor("x", "i8", {65536, 64}));
  check("old = take(x, i); x = put(x, i, v)", listed({tensor("x", "f32", {65536, 64}), R"("old": {})"}));
  for (const char* dtype : {"f32", "f8e4m3"})
    check("x = reshape(put(reshape(x, [-1, 64]), i, v), [-1, 16, 64])", tensor("x", dtype, {4096, 16, 64}));
}

TEST_CASE("the layers that index or draw as they go are one kernel each") {
  int count = 0;
  for (const cli::Entry& entry : cli::load_entries({WORKLOADS})) {
    const std::string& name = entry.test_case.spec.name;
    if (!name.starts_with("noise/") &&
        (!name.starts_with("indices/") || name.starts_with("indices/table-gradient")))
      continue;
    ++count;
    CHECK_MESSAGE(planned(entry.graph(), "sm_90").kernels.size() == 1, name);
  }
  CHECK(count == 9);
}

TEST_CASE("a gradient is the graph that one would write, and two of one value share their work") {
  CHECK(printed(fused("t = tanh(x * w); y = grad(t, x) - grad(t, w)", {4}, "xw")) ==
        "%0: f32[4] = x; %1: f32[4] = w; %2: f32[4] = multiply(%0, %1); %3: f32[4] = tanh(%2); %4: f32[] = "
        "1; %5: f32[4] = multiply(%3, %3); %6: f32[4] = subtract(%4, %5); %7: f32[4] = multiply(%4, %6); %8: "
        "f32[4] = multiply(%1, %7); %9: f32[4] = multiply(%0, %7); %10: f32[4] = subtract(%8, %9); y = %10");
  CHECK(strategies_of(program("y = grad(logsumexp(x, axes=[1]) - take_along(x, i), x)",
                              listed({tensor("x", "bf16", {4096, 8192}), tensor("i", "i64", {4096, 1}),
                                      R"("y": {})"}))) == "register_rows");
}

}  // namespace
}  // namespace hipkiln::test
