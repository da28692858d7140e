// What the GPU planner promises, whatever the shapes.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <string>

#include "cli/cases.hpp"
#include "generator/lower/lower.hpp"
#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/plan/strategies.hpp"

namespace hipkiln {
namespace {

plan::Schedule schedule_of(const graph::Graph& graph, const char* target) {
  return plan::make_schedule(graph, plan::parse_target(target));
}

std::int64_t bytes_of(const graph::Graph& graph, bool outputs) {
  std::int64_t bytes = 0;
  for (const spec::Tensor& tensor : graph.tensors) {
    std::int64_t own = size_of(tensor.dtype);
    for (const std::int64_t extent : tensor.shape) own *= extent;
    bytes += tensor.is_output == outputs ? own : 0;
  }
  return bytes;
}

TEST_CASE("each spec of strategies.json gets the strategy that it names, and they reach all") {
  std::set<std::string, std::less<>> reached;
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    const std::vector<plan::Kernel> kernels = schedule_of(entry.graph(), "gfx90a").kernels;
    const plan::Kernel& named = kernels.at(kernels.at(0).name.starts_with("clear") ? 1 : 0);
    CHECK_MESSAGE(entry.label.starts_with(named.strategy + "/"), entry.label, " gets ", named.strategy);
    for (const plan::Kernel& kernel : kernels) reached.insert(kernel.strategy);
  }
  for (const std::string_view strategy : plan::strategy_names(plan::parse_target("gfx90a"))) {
    CHECK_MESSAGE(reached.contains(strategy), std::string(strategy));
  }
}

TEST_CASE("a kernel waits for the one before it at its start, unless it reads nothing that was written") {
  const auto last_definition = [](std::string_view program) {
    const std::string spec = fmt::format(
        R"({{"op": "fused", "program": "{}", "tensors": {{"x": {{"dtype": "f32", "shape": [32, 4096]}}, "c": {{}}, "y": {{}}}}}})",
        program);
    const std::vector<plan::Kernel> kernels =
        schedule_of(cli::parse_entries(spec, "").at(0).graph(), "sm_90").kernels;
    REQUIRE(kernels.size() == 2);
    return kernels.back().definition;
  };
  CHECK(last_definition("c = sum(x, axes=[0]); y = x / sum(x, axes=[1])").find("awaiting_step = 3;") !=
        std::string::npos);
  CHECK(last_definition("c = sum(x, axes=[0]); y = x / sum(x * c, axes=[1])").find("awaiting_step = 0;") !=
        std::string::npos);
}

TEST_CASE("the rearrangements and windows of layers.json are one kernel each") {
  for (const cli::Entry& entry : cli::load_entries({WORKLOADS "/layers.json"})) {
    if (!entry.label.starts_with("views/") && !entry.label.starts_with("windows/")) continue;
    const plan::Schedule schedule = schedule_of(entry.graph(), "gfx942");
    CHECK_MESSAGE(schedule.kernels.size() == 1, entry.label);
    CHECK_MESSAGE(schedule.workspace_bytes == 0, entry.label);
  }
}

TEST_CASE("images of other sizes share the kernel of a padded filter, pool or concat") {
  for (const char* program :
       {"y = sum(windows(pad(x, [[1, 1], [1, 1]]), [3, 3], axes=[1, 2]), axes=[-2, -1])",
        "y = max(windows(pad(x, [[1, 1], [1, 1]], value=-inf), [3, 3], axes=[1, 2], strides=[2, 2]), "
        "axes=[-2, -1])",
        "y = concat([x, x[:, :, 8:]], axis=2)"}) {
    std::set<std::string> definitions;
    for (const char* shape : {"3, 224, 224", "17, 1088, 1920", "64, 96, 160"}) {
      const std::string spec = fmt::format(
          R"({{"op": "fused", "program": "{}", "tensors": {{"x": {{"dtype": "f32", "shape": [{}]}}, "y": {{}}}}}})",
          program, shape);
      definitions.insert(
          schedule_of(cli::parse_entries(spec, "").at(0).graph(), "gfx90a").kernels.at(0).definition);
    }
    CHECK_MESSAGE(definitions.size() == 1, std::string(program));
  }
}

TEST_CASE(
    "ring.json gets the rings that it names when they are asked for, and only where blocks can run "
    "together") {
  for (const cli::Entry& entry : cli::load_entries({RINGS})) {
    const auto first_kernel = [&](const char* target) {
      return plan::make_schedule(entry.graph(), plan::parse_target(target), {{"ring", 1}}).kernels.at(0);
    };
    CHECK_MESSAGE(entry.label.starts_with(first_kernel("sm_90").strategy + "/"), entry.label);
    CHECK_FALSE_MESSAGE(first_kernel("gfx90a").strategy.starts_with("ring"), entry.label);
  }
}

TEST_CASE("the blocks of a kernel that wait for each other all fit on the chip") {
  const plan::Target target = plan::parse_target("sm_90");
  const cli::RandomOptions large{
      .ops = {"batch_norm", "batch_norm_backward", "softmax"}, .min_size = {1 << 20}, .max_size = {1 << 30}};
  int seen = 0;
  for (const cli::Entry& entry : cli::random_entries(large, 500)) {
    for (const plan::Kernel& kernel : plan::make_schedule(entry.graph(), target).kernels) {
      if (kernel.group == 1) continue;
      ++seen;
      CHECK_MESSAGE(
          kernel.grid_x * kernel.grid_y <= target.blocks_together(kernel.block, kernel.shared_bytes),
          entry.label);
    }
  }
  CHECK(seen > 20);
}

TEST_CASE("a product with several users is rounded for all, and one with a single user may be fused") {
  const auto is_rounded = [](const std::string& text, bool is_users = false) {
    const std::string tensor = R"({"dtype": "f32", "shape": [64, 1]})";
    graph::Graph graph = ops::graph_of(parse_spec(
        fmt::format(R"({{"op": "fused", "program": "{0}", "tensors": {{"x": {1}, "w": {1}, "y": {{}}}}}})",
                    text, tensor)));
    graph.rounds_before_adding &= is_users;
    return std::ranges::any_of(lower::lower(graph).programs.at(0).nodes, [](const ir::Node& node) {
      const auto* argument = std::get_if<ir::Argument>(&node.op);
      return argument != nullptr && argument->name == "-0";
    });
  };
  CHECK(is_rounded("y = x * w - x * w"));
  CHECK(is_rounded("y = var(x * w, axes=[1])"));
  CHECK(is_rounded("p = -abs(x * w); y = max(p) - p"));
  CHECK(is_rounded("p = x * w; y = where(p >= x, sqrt(p - x), 0)"));
  CHECK(is_rounded("y = logsumexp(x * w)"));
  CHECK_FALSE(is_rounded("y = x * w + x"));
  CHECK_FALSE(is_rounded("y = sum(x * w)"));
  CHECK(is_rounded("y = exp(x * w + x)", true));
  CHECK(is_rounded("y = x * x + -w * w", true));
  CHECK_FALSE(is_rounded("y = x * w + x", true));
  CHECK(is_rounded("y = x - -(x * w)", true));
  CHECK_FALSE(is_rounded("y = sum(x * w)", true));
}

TEST_CASE("a row on chip is read once for a long chain of reductions, and for many side by side") {
  std::string chain = "t0 = x";
  std::string side_by_side = "t20 = x";
  for (int i = 0; i < 20; ++i) {
    chain += fmt::format("; t{0} = t{1} / l2(t{1}, axes=[1]) + 1", i + 1, i);
    side_by_side += fmt::format(" + sum(x > {0}, axes=[1]) + sum(x < {0}, axes=[1])", i);
  }
  for (const std::string& text : {chain, side_by_side}) {
    const graph::Graph graph = ops::graph_of(parse_spec(fmt::format(
        R"({{"op": "fused", "program": "{}", "tensors": {{"x": {{"dtype": "f32", "shape": [16384, 1024]}}, "t20": {{}}}}}})",
        text)));
    const std::vector<plan::Kernel> kernels = schedule_of(graph, "gfx90a").kernels;
    REQUIRE(kernels.size() == 1);
    CHECK(kernels[0].bytes_moved == bytes_of(graph, false) + bytes_of(graph, true));
  }
}

TEST_CASE("a tuning can't make a column's threads step past 32-bit indices") {
  const Spec tall = parse_spec(
      R"({"op":"reduce","fn":"max","axes":[0],"tensors":{"x":{"dtype":"u8","shape":[134217728,2]}}})");
  const plan::Tuning tuning{{"parts", 1 << 20}, {"unroll", 16}, {"vector", 1}, {"fold", 0}};
  const plan::Kernel kernel =
      plan::make_schedule(ops::graph_of(tall), plan::parse_target("gfx90a"), tuning).kernels.at(0);
  REQUIRE(kernel.index_bits == 32);
  const std::int64_t rows_a_turn = kernel.grid_x * kernel.block / 2;
  CHECK(134'217'728 + 16 * rows_a_turn <= std::numeric_limits<std::int32_t>::max());
}

std::size_t kernels_for_all_batches(Spec spec, const char* target) {
  const std::size_t rank = spec.tensors.at("x")->shape.value().size();
  std::set<std::string> definitions;
  for (std::int64_t batch = 1; batch <= 512; ++batch) {
    for (auto& [name, tensor] : spec.tensors) {
      if (tensor && tensor->shape && tensor->shape->size() == rank) tensor->shape->front() = batch;
    }
    for (const plan::Kernel& kernel : schedule_of(ops::graph_of(spec), target).kernels)
      definitions.insert(kernel.definition);
  }
  return definitions.size();
}

TEST_CASE("batch sizes 1 to 512 of one batch norm need at most 8 kernels") {
  std::vector<Spec> specs;
  for (const cli::Entry& entry : cli::load_entries({WORKLOADS})) {
    if (entry.test_case.spec.op.starts_with("batch_norm")) specs.push_back(entry.test_case.spec);
  }
  for (const std::int64_t channels : {3, 16, 24, 96, 144}) {
    for (const std::int64_t side : {19, 28, 32, 56}) {
      const TensorSpec x{.dtype = DType::f16, .shape = Dims{1, channels, side, side}};
      const TensorSpec each{.dtype = DType::f32, .shape = Dims{channels}};
      specs.push_back({.op = "batch_norm", .tensors = {{"x", x}, {"scale", each}, {"shift", each}}});
      specs.push_back(
          {.op = "batch_norm_backward",
           .tensors = {{"x", x}, {"dy", x}, {"mean", each}, {"variance", each}, {"scale", each}}});
    }
  }
  for (const char* target : {"sm_90", "gfx90a", "gfx942"}) {
    for (const Spec& spec : specs)
      CHECK_MESSAGE(kernels_for_all_batches(spec, target) <= 8, to_json(spec), " on ", std::string(target));
  }
}

TEST_CASE("the workspace is at most 2% of the inputs, or 1 MB, beside what sorts and scans keep") {
  std::vector<cli::Entry> entries = cli::load_entries({WORKLOADS});
  // One reduction passes its results to another there, which the limit doesn't cover.
  std::erase_if(entries, [](const cli::Entry& entry) { return entry.label == "large/nearest-centre"; });
  const cli::RandomOptions large{.min_size = {1 << 20}, .max_size = {1 << 30}, .portable = true};
  for (const cli::Entry& entry : cli::random_entries(large, 1000)) entries.push_back(entry);
  for (const char* target : {"sm_90", "gfx90a"}) {
    for (const cli::Entry& entry : entries) {
      const graph::Graph graph = entry.graph();
      const plan::Schedule schedule = schedule_of(graph, target);
      const auto uses = [&](std::string_view strategy) {
        return std::ranges::count(schedule.kernels, strategy, &plan::Kernel::strategy) > 0;
      };
      const std::int64_t inputs = bytes_of(graph, false);
      std::int64_t limit = std::max<std::int64_t>(1 << 20, inputs / 50);
      if (uses("select_top") || uses("split_scan_columns")) limit += inputs / 20;
      if (uses("sort_long_rows")) limit += 2 * bytes_of(graph, true) + inputs / 20;
      CHECK_MESSAGE(schedule.workspace_bytes <= limit, std::string(target), " ",
                    to_json(entry.test_case.spec));
    }
  }
}

TEST_CASE("a row that fits on chip is read once, by every norm and its gradient") {
  for (const char* target : {"sm_90", "gfx90a"}) {
    for (const cli::Entry& entry : cli::load_entries({WORKLOADS "/norms.json"})) {
      if (entry.label.find("50257") != std::string::npos) continue;
      const graph::Graph graph = entry.graph();
      std::int64_t moved = 0;
      for (const plan::Kernel& kernel : schedule_of(graph, target).kernels) moved += kernel.bytes_moved;
      CHECK_MESSAGE(moved <= (bytes_of(graph, false) + bytes_of(graph, true)) * 102 / 100, entry.label);
    }
  }
}

}  // namespace
}  // namespace hipkiln
