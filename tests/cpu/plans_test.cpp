// What the planner chooses for the cpu, and which machines share its kernels.
#include <doctest/doctest.h>

#include <set>
#include <string>
#include <utility>

#include "cli/cases.hpp"
#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/plan/strategies.hpp"
#include "runtime/compiler/instruction_sets.hpp"
#include "runtime/compiler/job.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

std::vector<plan::Kernel> kernels_of(const graph::Graph& graph) {
  return plan::make_schedule(graph, plan::parse_target("cpu")).kernels;
}

plan::Kernel transpose_of(std::int64_t rows, std::int64_t columns) {
  return kernels_of(ops::graph_of(
                        {.op = "permute",
                         .attributes = {{"perm", Dims{1, 0}}},
                         .tensors = {{"x", TensorSpec{.dtype = DType::f32, .shape = Dims{rows, columns}}}}}))
      .at(0);
}

TEST_CASE("each spec of strategies.json gets the strategy that it names, and they reach all") {
  std::set<std::string, std::less<>> reached;
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    const std::string strategy = kernels_of(entry.graph()).at(0).strategy;
    CHECK_MESSAGE(entry.label.starts_with(strategy + "/"), entry.label, " gets ", strategy);
    reached.insert(strategy);
  }
  for (const std::string_view strategy : plan::strategy_names(plan::parse_target("cpu"))) {
    CHECK_MESSAGE(reached.contains(strategy), std::string(strategy));
  }
}

TEST_CASE("the specs that are named for bands get them, once their output is streamed") {
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    if (!entry.label.starts_with("tiles/bands")) continue;
    const plan::Schedule schedule =
        plan::make_schedule(entry.graph(), plan::parse_target("cpu"), {{"stream", 1}});
    CHECK_MESSAGE(schedule.kernels.at(0).definition.find("run_tasks<Bands<") != std::string::npos,
                  entry.label);
  }
}

TEST_CASE("the specs that are named for cursors get them without a tuning") {
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    if (!entry.label.ends_with("/cursors")) continue;
    CHECK_MESSAGE(kernels_of(entry.graph()).at(0).definition.find("cursors = 4") != std::string::npos,
                  entry.label);
  }
}

TEST_CASE("the specs that are named for planes or rows abreast take them in turns, without a tuning") {
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    if (!entry.label.starts_with("map/planes") && entry.label.find("/abreast") == std::string::npos) continue;
    CHECK_MESSAGE(kernels_of(entry.graph()).at(0).definition.find("Abreast<") != std::string::npos,
                  entry.label);
  }
}

TEST_CASE("the specs that are named for a way with views get it") {
  for (const auto& [word, text] :
       {std::pair{"/parts", "ByRegion<Op, Config, 3>"}, std::pair{"interior", "ByRegion<Op, Config, 1>"},
        std::pair{"/folded", "Role::folded_border"}, std::pair{"/zipped", "store_zipped<"},
        std::pair{"by-lines", "settles_lines = true"}}) {
    int named = 0;
    for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
      if (entry.label.find(word) == std::string::npos) continue;
      ++named;
      CHECK_MESSAGE(kernels_of(entry.graph()).at(0).definition.find(text) != std::string::npos, entry.label);
    }
    CHECK(named > 0);
  }
}

TEST_CASE("a filter of bytes has no 64-bit value, and one kernel for images of many sizes") {
  const auto box_filter = [](std::int64_t height, std::int64_t width) {
    const char* program =
        "y = sum(windows(pad(x, [[1, 1], [1, 1], [0, 0]], mode=\"edge\"), [3, 3], axes=[0, 1]), "
        "axes=[-2, -1], keepdims=False) // 9";
    const Spec spec{.op = "fused",
                    .attributes = {{"program", program}},
                    .tensors = {{"x", TensorSpec{.dtype = DType::u8, .shape = Dims{height, width, 3}}},
                                {"y", TensorSpec{.dtype = DType::u8}}}};
    return kernels_of(ops::graph_of(spec)).at(0).definition;
  };
  CHECK(box_filter(100, 150).find("Pack<i64") == std::string::npos);
  CHECK(box_filter(100, 150) == box_filter(333, 517));
}

TEST_CASE("a small tensor is too little work to share, and a large one makes work for many threads") {
  for (const cli::Entry& entry : cli::random_entries({.max_size = {1024}}, 500)) {
    for (const plan::Kernel& kernel : kernels_of(entry.graph())) {
      CHECK_MESSAGE(kernel.grid_x <= 2 * kernel.block, to_json(entry.test_case.spec));
    }
  }
  const plan::Kernel small = transpose_of(100, 100);
  CHECK(small.grid_x <= 2 * small.block);
  const plan::Kernel large = transpose_of(4000, 4000);
  CHECK(large.grid_x >= 64 * large.block);
}

TEST_CASE("each instruction set has a cache key of its own") {
  const compiler::Request request = runtime::request_for(transpose_of(100, 100), plan::parse_target("cpu"));
  const auto levels = compiler::usable_instruction_sets("");
  std::set<std::string> keys;
  for (const std::string_view level : levels) {
    const compiler::Job job = compiler::job_for(request, {.cpu_level = std::string(level)});
    CHECK(job.target == "cpu:" + std::string(level));
    keys.insert(job.key());
  }
  CHECK(keys.size() == levels.size());
}

}  // namespace
}  // namespace hipkiln
