// The test runner must fail what is wrong. Each fault here is planted after a correct launch.
#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <string>

#include "cli/runner/check.hpp"
#include "cli/timing/agreement.hpp"
#include "generator/make_schedule.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

constexpr std::string_view padded_copy = R"({"op": "copy", "tensors": {
    "x": {"dtype": "f32", "shape": [3, 4]}, "y": {"strides": [5, 1]}}})";
constexpr std::string_view row_sums = R"({"op": "reduce", "fn": "sum", "axes": [1], "tensors": {
    "x": {"dtype": "f32", "shape": [3, 1000]}}})";

using doctest::Contains;
using Sabotage = std::function<void(float* x, float* y, Workspace workspace)>;

doctest::String fault_of(std::string_view spec, const Sabotage& sabotage = {}, int repeat = 1) {
  const auto floats = [](const void* buffer) { return static_cast<float*>(const_cast<void*>(buffer)); };
  const auto after_launch = [&](std::span<const void* const> buffers, Workspace workspace) {
    if (sabotage) sabotage(floats(buffers[0]), floats(buffers[1]), workspace);
  };
  const CheckOptions options{.repeat = repeat, .after_launch = after_launch};
  return check_case(Context("reference"), spec::parse_cases(spec).at(0), options).value_or("none").c_str();
}

TEST_CASE("the runner passes a right result") {
  CHECK(fault_of(padded_copy) == "none");
  CHECK(fault_of(row_sums, {}, 3) == "none");
}

TEST_CASE("a copy that is one bit off fails, and the element is named") {
  const auto fault =
      fault_of(padded_copy, [](float*, float* y, Workspace) { y[7] = std::nextafter(y[7], 9.F); });
  CHECK(fault == Contains("y[1, 2] is"));
  CHECK(fault == Contains("1 of 12 elements"));
}

TEST_CASE("a sum may round otherwise, but may not lack a term") {
  CHECK(fault_of(row_sums, [](float*, float* y, Workspace) { y[1] = std::nextafter(y[1], 0.F); }) == "none");
  CHECK(fault_of(row_sums, [](float*, float* y, Workspace) { y[1] -= 0.5F; }) == Contains("y[1] is"));
}

TEST_CASE("where the error has no bound, only the interpreter's value passes") {
  // In f32, some orders of summing overflow.
  constexpr std::string_view huge = R"({"op": "reduce", "fn": "sum", "tensors": {
      "x": {"dtype": "f32", "shape": [3], "data": [3e38, 3e38, -3e38]}}})";
  const auto giving = [](std::string_view spec, float value) {
    return fault_of(spec, [=](float*, float* y, Workspace) { y[0] = value; });
  };
  CHECK(giving(huge, std::nextafter(3e38F, 0.F)) == "none");
  for (const float wrong : {NAN, INFINITY, -INFINITY, 0.F, 2.99e38F}) {
    CAPTURE(wrong);
    CHECK(giving(huge, wrong) == Contains("without a bound"));
  }
  // Rounding leaves the sign of the root's operand open. In f64 it is negative.
  constexpr std::string_view edge = R"json({"op": "fused", "program": "y = sqrt(1 - x * 0.1)", "tensors": {
      "x": {"dtype": "f32", "shape": [1], "data": 10}, "y": {}}})json";
  CHECK(giving(edge, NAN) == "none");
  CHECK(giving(edge, 77) == Contains("without a bound"));
}

TEST_CASE("an element that was never written fails, even where NaN is expected") {
  const auto unwrite = [](float*, float* y, Workspace) { std::memset(y, int(poison_byte), sizeof(float)); };
  CHECK(fault_of(padded_copy, unwrite) == Contains("never written"));
  constexpr std::string_view expects_nan = R"({"op": "log", "tensors": {
      "x": {"dtype": "f32", "shape": [2], "data": -1}, "y": {"expect": "nan"}}})";
  CHECK(fault_of(expects_nan) == "none");
  CHECK(fault_of(expects_nan, unwrite) == Contains("never written"));
}

TEST_CASE("a write before, between or after the output's elements fails") {
  for (const int place : {-1, 4, 14}) {
    CAPTURE(place);
    CHECK(fault_of(padded_copy, [&](float*, float* y, Workspace) { y[place] = 0; }) ==
          Contains("stray write"));
  }
}

TEST_CASE("a write to an input or past the workspace fails") {
  CHECK(fault_of(padded_copy, [](float* x, float*, Workspace) { x[2] = 77; }) == Contains("the input x"));
  const auto overrun = [](float*, float*, Workspace space) {
    static_cast<char*>(space.data)[space.bytes] = 0;
  };
  CHECK(fault_of(padded_copy, overrun) == Contains("outside the workspace"));
}

TEST_CASE("an output that may be its input's very view is also run in that buffer") {
  const auto shared_launches = [](const std::string& op, const std::string& y) {
    int count = 0;
    const std::string spec =
        R"({"op": )" + op + R"(, "tensors": {"x": {"dtype": "f32", "shape": [4, 4]}, "y": {)" + y + "}}}";
    CHECK(fault_of(spec, [&](float* x, float* y, Workspace) { count += x == y; }, 2) == "none");
    return count;
  };
  CHECK(shared_launches(R"("softmax")", "") == 2);
  CHECK(shared_launches(R"("softmax")", R"("beta": 0.5)") == 2);
  CHECK(shared_launches(R"("softmax")", R"("beta": 0.5, "data": 1)") == 0);
  CHECK(shared_launches(R"("softmax")", R"("strides": [1, 4])") == 0);
  CHECK(shared_launches(R"("softmax")", R"("dtype": "f16")") == 0);
  CHECK(shared_launches(R"("permute", "perm": [1, 0])", "") == 0);
}

TEST_CASE("a float that is added to never starts as an integer's bits, which may be the poison") {
  CHECK(fault_of(R"({"op": "copy", "tensors": {"x": {"dtype": "i32", "shape": [4], "data": -1},
                                               "y": {"dtype": "f32", "beta": 1}}})") == "none");
}

TEST_CASE("a kernel that is wrong only in place fails") {
  const spec::Case reversal =
      spec::parse_cases(
          R"({"op": "reverse", "axes": [0], "tensors": {"x": {"dtype": "f32", "shape": [65536]}}})")
          .at(0);
  const Context context("sim:gfx90a");
  const auto graph = spec::graph_of(reversal);
  plan::Schedule schedule = plan::make_schedule(graph, *runtime::target_of(context));
  const auto check = [&] {
    const Plan plan = runtime::prepare_schedule(context, graph, schedule);
    return doctest::String(check_plan(context, reversal, plan, {}).value_or("none").c_str());
  };
  CHECK(check() == "none");
  // Its last blocks read what its first ones have overwritten.
  schedule.in_place = {{1, 0}};
  CHECK(check() == Contains("in place, y over x: y["));
}

TEST_CASE("runs that differ within the tolerance still fail --repeat") {
  int run = 0;
  const auto drift = [&](float*, float* y, Workspace) {
    if (++run == 3) y[0] = std::nextafter(y[0], 0.F);
  };
  CHECK(fault_of(row_sums, drift, 3) == Contains("run 3 differs from run 1"));
}

TEST_CASE("expected values hold only within their tolerance, and integers are compared exactly") {
  const auto expecting = [](const std::string& dtype, const std::string& data, const std::string& y) {
    return fault_of(R"({"op": "copy", "tensors": {"x": {"dtype": ")" + dtype +
                    R"(", "shape": [1], "data": )" + data + R"(}, "y": {)" + y + "}}}");
  };
  CHECK(expecting("f32", "1", R"("expect": 1.25, "atol": 0.25)") == "none");
  CHECK(expecting("f32", "1", R"("expect": 1.25, "rtol": 0.25)") == "none");
  CHECK(expecting("f32", "1", R"("expect": 1.25, "atol": 0.125, "rtol": 0.05)") != "none");
  CHECK(expecting("f32", "0.1", R"("expect": 0.1)") != "none");
  CHECK(expecting("f32", R"("nan")", R"("expect": 1, "atol": 1e30)") != "none");
  CHECK(expecting("f32", "1", R"("expect": "inf", "rtol": 1)") != "none");
  CHECK(expecting("i64", "9007199254740993", R"("expect": 9007199254740993)") == "none");
  CHECK(expecting("i64", "9007199254740993", R"("expect": 9007199254740992)") != "none");
}

TEST_CASE("a spec that must be refused fails if it is accepted, or refused for another cause") {
  const auto refusing = [](const std::string& dtype, const std::string& word) {
    return fault_of(R"({"op": "copy", "refuse": ")" + word + R"(", "tensors": {"x": {"dtype": ")" + dtype +
                    R"(", "shape": [1]}}})");
  };
  CHECK(refusing("f33", "f33") == "none");
  CHECK(refusing("f32", "f33") == Contains("was accepted"));
  CHECK(refusing("f33", "stride") == Contains("without the word"));
}

TEST_CASE("tune lets a schedule sum in another order, but not give another result") {
  for (const std::string_view spec : {row_sums, padded_copy}) {
    const graph::Graph graph = spec::graph_of(spec::parse_cases(spec).at(0));
    const auto agrees = [&](double value) {
      HostTensor want(graph.tensors[1]);
      HostTensor got(graph.tensors[1]);
      for (HostTensor* host : {&want, &got}) host->fill_bytes(std::byte{0});
      want.fill_elements(500.0);
      got.fill_elements(value);
      return !compare_schedules(graph, got, want);
    };
    CHECK(agrees(500));
    CHECK(agrees(500.01) == (spec == row_sums));
    CHECK_FALSE(agrees(500.5));
    CHECK_FALSE(agrees(std::nan("")));
  }
}

TEST_CASE("tune's tolerance stays finite for values near the largest") {
  const graph::Graph graph = spec::graph_of(
      spec::parse_cases(R"({"op": "copy", "tensors": {"x": {"dtype": "f64", "shape": [4]}}})").at(0));
  HostTensor want(graph.tensors[1]);
  HostTensor got(graph.tensors[1]);
  want.fill_elements(1e308);
  for (const double wrong : {0.0, HUGE_VAL}) {
    got.fill_elements(wrong);
    CHECK(compare_schedules(graph, got, want));
  }
}

}  // namespace
}  // namespace hipkiln::cli
