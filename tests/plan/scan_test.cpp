// What the specs of tests/specs/cases/scans.json can't say.
#include <doctest/doctest.h>
#include <fmt/ranges.h>
#include <hipkiln/hipkiln.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

Spec cumsum_of(const Dims& shape, int axis, std::string_view dtype = "f32") {
  return parse_spec(fmt::format(R"json({{"op": "fused", "program": "y = cumsum(x, axis={})",
      "tensors": {{"x": {{"dtype": "{}", "shape": [{}]}}, "y": {{}}}}}})json",
                                axis, dtype, fmt::join(shape, ", ")));
}

plan::Schedule schedule_of(const Dims& shape, int axis) {
  return plan::make_schedule(ops::graph_of(cumsum_of(shape, axis)), plan::parse_target("sm_90"));
}

std::string strategy_of(const Dims& shape, int axis) {
  return schedule_of(shape, axis).kernels.back().strategy;
}

// Tiles of 64 values or 16 rows, so that short scans have several levels of spans.
plan::Tuning small_tiles() { return {{"block", 64}, {"vector", 1}, {"unroll", 1}, {"items", 4}}; }

// Runs in place, and checks that each value is read once and written once.
template <class T>
std::vector<T> scanned(const Context& context, const Spec& spec, std::vector<T> values) {
  const Plan plan = runtime::prepare(context, spec, small_tiles());
  const Buffer workspace = context.allocate(plan.workspace_bytes());
  const runtime::KernelTraffic traffic =
      runtime::count_traffic([&](Stream stream) {
        plan.launch({values.data(), values.data()}, workspace.as_workspace(), stream);
      }).back();
  CHECK(traffic.tensors.at(0).read == values.size() * sizeof(T));
  CHECK(traffic.tensors.at(1).written == values.size() * sizeof(T));
  return values;
}

TEST_CASE("a scan is split where it is long, or where its blocks would leave the chip idle") {
  CHECK(strategy_of({3, 24576}, 1) == "scan_rows");
  CHECK(strategy_of({3, 24580}, 1) == "split_scan_rows");
  CHECK(strategy_of({1055, 24580}, 1) == "split_scan_rows");
  CHECK(strategy_of({1056, 24580}, 1) == "scan_rows");
  CHECK(strategy_of({1056, 262144}, 1) == "scan_rows");
  CHECK(strategy_of({1056, 262148}, 1) == "split_scan_rows");
  CHECK(strategy_of({384, 72}, 0) == "scan_columns");
  CHECK(strategy_of({385, 72}, 0) == "split_scan_columns");
  CHECK(strategy_of({4096, 131072}, 0) == "scan_columns");
  CHECK(strategy_of({4097, 131072}, 0) == "split_scan_columns");
}

TEST_CASE("a split scan's workspace is at most 2% of its input") {
  for (const Dims& shape : {Dims{1 << 28, 1}, {16384, 16384}, {1 << 25, 3}, {1 << 21, 64}})
    CHECK(schedule_of(shape, 0).workspace_bytes <= shape[0] * shape[1] * 4 / 50);
}

TEST_CASE("long scans of any length share their kernels") {
  const plan::Schedule shorter = schedule_of({100'000}, 0), longer = schedule_of({1 << 28}, 0);
  REQUIRE(shorter.kernels.size() == 2);
  CHECK(shorter.kernels[0].definition == longer.kernels.at(0).definition);
  CHECK(shorter.kernels[1].definition == longer.kernels.at(1).definition);
  CHECK(schedule_of({std::int64_t{1} << 33}, 0).kernels.back().index_bits == 64);
}

TEST_CASE("every tile gets the total of all before it, through several levels of spans") {
  const Context context("sim:gfx1030");
  for (const std::int64_t columns : {1, 7}) {
    for (const std::int64_t rows : {4096, 4097, 20'000}) {
      std::vector<std::int64_t> x(rows * columns), sums(x.size());
      for (std::int64_t i = 0; i < std::ssize(x); ++i) {
        x[i] = (i * i + 1) * 1'000'003 % 999'999'999'989;
        sums[i] = x[i] + (i >= columns ? sums[i - columns] : 0);
      }
      CHECK_MESSAGE((scanned(context, cumsum_of({rows, columns}, 0, "i64"), x) == sums), rows, " x ",
                    columns);
    }
  }
}

TEST_CASE("a split scan's bits don't depend on which block starts first") {
  std::vector<float> x(10'000);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = 1.0F / static_cast<float>(1 + i % 97);
  const Spec spec = cumsum_of({std::ssize(x)}, 0);
  CHECK((scanned(Context("sim:gfx90a"), spec, x) ==
         scanned(Context("sim:gfx90a", {.sim_reverse = true}), spec, x)));
}

TEST_CASE("lanes that stream their rows add up runs of every length") {
  constexpr int rows = 1500, columns = 40, places = 30;
  const Spec spec =
      parse_spec(R"json({"op": "fused", "program": "t = put(t, i, g, fn='add', drop=True)", "tensors": {
      "t": {"dtype": "f32", "shape": [30, 40]}, "i": {"dtype": "i32", "shape": [1500]},
      "g": {"dtype": "f32", "shape": [1500, 40]}}})json");
  std::vector<int> i(rows);
  std::vector<float> g(rows * columns), sums(places * columns, 1);
  for (int row = 0; row < rows; ++row) {
    i[row] = rows / (1 + row * 7 % rows);
    for (int column = 0; column < columns; ++column) {
      g[row * columns + column] = static_cast<float>((row + 3 * column) % 11 - 4);
      if (i[row] < places) sums[i[row] * columns + column] += g[row * columns + column];
    }
  }
  const Context context("sim:gfx90a");
  for (const int parts : {1, 2}) {
    const Plan plan = runtime::prepare(context, spec, plan::Tuning{{"rounds", 3}, {"parts", parts}});
    const plan::Kernel& kernel = runtime::schedule_of(plan).kernels.back();
    REQUIRE(kernel.strategy == (parts == 1 ? "scan_columns" : "split_scan_columns"));
    REQUIRE(kernel.definition.find("StreamedScan") != std::string::npos);
    std::vector<float> t(sums.size(), 1);
    std::vector<const void*> buffers;
    for (const TensorLayout& tensor : plan.tensors())
      buffers.push_back(tensor.name == "i"   ? static_cast<void*>(i.data())
                        : tensor.name == "g" ? g.data()
                                             : t.data());
    const Buffer workspace = context.allocate(plan.workspace_bytes());
    plan.launch(buffers, workspace.as_workspace());
    CHECK((t == sums));
  }
}

}  // namespace
}  // namespace hipkiln
