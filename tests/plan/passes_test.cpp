// Each pass over loop programs, by what it prints for a small one, and the verifier.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <string>

#include "cli/cases.hpp"
#include "generator/make_schedule.hpp"
#include "generator/plan/expand.hpp"
#include "plan/printed.hpp"

namespace hipkiln::test {
namespace {

ir::Program program_of(const graph::Graph& graph) { return lower::lower(graph).programs.at(0); }

std::vector<plan::Stage> stages_of(const ir::Program& program, bool chains) {
  return plan::partition(program, 0, [&](const plan::Stage&) { return chains; }).stages;
}

constexpr const char* gathering =
    R"({"op":"reshape","shape":[2,3],"tensors":{"x":{"dtype":"f16","shape":[3,2],"strides":[1,3]},"y":{"strides":[1,2]}}})";

TEST_CASE("a program prints its loops, indices and stores") {
  CHECK(lowered(graph_of(R"({"op":"reverse","axes":[1],"tensors":{"x":{"dtype":"u8","shape":[4,6]}}})")) ==
        "for i0 < 4, i1 < 6; %0: u8 = x[i0, -i1 + 5]; y[i0, i1] = %0");
  CHECK(lowered(graph_of(gathering)) ==
        "for i2 < 2, i3 < 3; %0: i32 = 3i2 + i3; %1: i32 = argument 2; %2: i32 = quotient(%0, %1); "
        "%3: i32 = multiply(%1, %2); %4: i32 = subtract(%0, %3); %5: f16 = x[%2, %4] by strides [1, 3]; "
        "y[i2, i3] = %5");
}

TEST_CASE("a stage that isn't worth chaining passes its result through the workspace") {
  const ir::Program program = program_of(fused("y = x - max(x, axes=[1])", {4, 6}));
  REQUIRE(stages_of(program, true).size() == 1);
  CHECK(printed(stages_of(program, true)[0].program) == printed(program));
  const std::vector<plan::Stage> stages = stages_of(program, false);
  REQUIRE(stages.size() == 2);
  CHECK(printed(stages[0].program) ==
        "for i0 < 4, i1 < 6; %0: f32 = x[i0, i1]; %1: f32 = max(%0) over [i1]; workspace@0[i0] = %1");
  CHECK(printed(stages[1].program) ==
        "for i0 < 4, i1 < 6; %0: f32 = x[i0, i1]; %1: f32 = workspace@0[i0]; %2: f32 = subtract(%0, %1); "
        "y[i0, i1] = %2");
}

TEST_CASE("a short reduction is written out term by term") {
  const plan::Stage stage = stages_of(program_of(fused("y = sum(x, axes=[1])", {4, 2})), true).at(0);
  CHECK(printed(plan::expand(stage).program) ==
        "for i0 < 4; %0: f32 = x[i0, 0]; %1: f32 = x[i0, 1]; %2: f32 = 0; "
        "%3: f32 = add(%2, %0); %4: f32 = add(%3, %1); y[i0, 0] = %4");
}

TEST_CASE("a gather's bytes count as moved") {
  for (const char* target : {"gfx90a", "cpu"})
    CHECK(plan::make_schedule(graph_of(gathering), plan::parse_target(target)).kernels.at(0).bytes_moved ==
          24);
}

TEST_CASE("the verifier names the rule that a program breaks") {
  ir::Program program = program_of(fused("y = exp(x)", {4, 6}));
  const char* message = "";
  SUBCASE("order") {
    std::get<ir::Apply>(program.nodes[1].op).operands = {1};
    message = "node 1: an operand doesn't come before it";
  }
  SUBCASE("types") {
    program.nodes[1].type = DType::i32;
    message = "node 1: its function doesn't give this type";
  }
  SUBCASE("axes") {
    program.nodes[1].axes = 1;
    message = "node 1: it varies along an axis that it doesn't list";
  }
  SUBCASE("bounds") {
    std::get<ir::Load>(program.nodes[0].op).index[1].constant = 1;
    message = "node 0: its index leaves the tensor";
  }
  SUBCASE("stores") {
    program.stores[0].index[1] = {};
    program.stores[0].axes = 1;
    message = "store 0: several values go to one element";
  }
  CHECK_THROWS_WITH_AS(ir::verify(program), doctest::Contains(message), InternalError);
}

TEST_CASE("the stages of random specs verify") {
  for (const cli::Entry& entry : cli::random_entries({.min_size = {1}, .max_size = {1 << 26}}, 300)) {
    INFO(entry.label);
    for (const ir::Program& program : lower::lower(entry.graph()).programs) {
      for (const bool chains : {false, true}) {
        for (const plan::Stage& stage : stages_of(program, chains)) CHECK_NOTHROW(ir::verify(stage.program));
      }
    }
  }
}

}  // namespace
}  // namespace hipkiln::test
