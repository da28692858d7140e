// The table of tunings, against the manual and the command line.
#include "generator/plan/tunings.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "cache/scratch.hpp"
#include "cli/cases.hpp"
#include "cli/files.hpp"
#include "cli/options.hpp"
#include "generator/make_schedule.hpp"
#include "generator/plan/strategies.hpp"
#include "runtime/api/tuning.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

bool manual_has(const std::string& rows) {
  return read_file(SOURCE_FOLDER "/docs/cli.md").find("| --- |\n" + rows + '\n') != std::string::npos;
}

std::string names_of(plan::TuningKeys keys) {
  std::string text;
  for (const plan::TuningKey* key : keys) text += fmt::format("{}`{}`", text.empty() ? "" : ", ", key->name);
  return text;
}

TEST_CASE("the manual has the table of tunings") {
  std::string rows;
  for (const plan::Backend* backend : plan::backends()) {
    for (const plan::TuningKey& key : plan::tuning_keys(*backend))
      rows +=
          fmt::format("| `{}` | {} | {} | {} |\n", key.name, backend->name, key.range.text(), key.meaning);
  }
  CHECK_MESSAGE(manual_has(rows), rows);
}

TEST_CASE("the manual says which strategy takes which tunings") {
  std::string rows;
  for (const plan::Backend* backend : plan::backends()) {
    rows += fmt::format("| {} | all | {} |\n", backend->name, names_of(backend->tunings));
    for (const plan::Strategy& strategy : backend->strategies) {
      if (!std::empty(strategy.tunings))
        rows += fmt::format("| {} | `{}` | {} |\n", backend->name, strategy.name, names_of(strategy.tunings));
    }
  }
  CHECK_MESSAGE(manual_has(rows), rows);
}

TEST_CASE("--tuning takes whatever tune may choose") {
  const std::vector<Entry> entries = load_entries({SOURCE_FOLDER "/bench/workloads/speed.json"});
  for (const char* target : {"cpu", "gfx90a", "sm_90"}) {
    for (const Entry& entry : entries) {
      for (const plan::Tuning& tuning : plan::tuning_candidates(entry.graph(), plan::parse_target(target)))
        CHECK((parse_tuning(tuning_text(tuning)) == tuning));
    }
  }
}

TEST_CASE("a machine that compiles nothing takes a winner only with its kernels") {
  const testing::Scratch scratch;
  const graph::Graph graph =
      parse_entries(R"({"op": "log", "tensors": {"x": {"dtype": "f32", "shape": [4096]}}})", "")
          .at(0)
          .graph();
  const plan::Target target = plan::parse_target("cpu");
  const plan::Tuning winner{{"stream", 1}};
  const plan::Kernel untuned = plan::make_schedule(graph, target).kernels.at(0);
  const plan::Kernel tuned = plan::make_schedule(graph, target, winner).kernels.at(0);
  REQUIRE(tuned.definition != untuned.definition);
  compiler::KernelStore builder({.cache_folder = scratch / "cache"});
  compiler::KernelStore strict({.cache_folder = scratch / "cache", .strict = true});
  const auto chosen_by = [&](compiler::KernelStore& store) {
    return runtime::stored_schedule(store, graph, target).kernels.at(0).definition;
  };
  builder.get(runtime::request_for(untuned, target));
  runtime::store_tuning(builder, graph, target, winner);
  CHECK(chosen_by(builder) == tuned.definition);
  CHECK(chosen_by(strict) == untuned.definition);
  builder.get(runtime::request_for(tuned, target));
  CHECK(chosen_by(strict) == tuned.definition);
}

}  // namespace
}  // namespace hipkiln::cli
