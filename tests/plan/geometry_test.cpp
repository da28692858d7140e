// A kernel compiles only with a template whose fields are where the planner puts them.
#include <doctest/doctest.h>
#include <hipkiln/error.hpp>

#include <string>

#include "cache/scratch.hpp"
#include "cli/cases.hpp"
#include "generator/make_schedule.hpp"
#include "runtime/compiler/kernel_store.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

TEST_CASE("a template that has two fields of its geometry the other way round doesn't compile") {
  const testing::Scratch scratch;
  compiler::KernelStore store({.cache_folder = scratch / "cache"});
  const graph::Graph graph =
      cli::parse_entries(R"({"op": "log", "tensors": {"x": {"dtype": "f32", "shape": [4096]}}})", "")
          .at(0)
          .graph();
  for (const char* name : {"cpu", "gfx90a", "sm_90"}) {
    const plan::Target target = plan::parse_target(name);
    compiler::Request request =
        runtime::request_for(plan::make_schedule(graph, target).kernels.at(0), target);
    if (!store.find_compiler(request.backend).available) continue;
    CHECK_NOTHROW(store.get(request));
    const std::string fields = "Index multiplier;\n  Index shift;";
    request.source.replace(request.source.find(fields), fields.size(), "Index shift, multiplier;");
    CHECK_THROWS_WITH_AS(store.get(request), doctest::Contains(".multiplier elsewhere"), CompileError);
  }
}

}  // namespace
}  // namespace hipkiln
