// What the specs of ring.json can't say.
#include <doctest/doctest.h>
#include <hipkiln/hipkiln.hpp>

#include <numeric>
#include <vector>

#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

TEST_CASE("a ring that reads part of its input twice works in place") {
  const Spec norm = parse_spec(R"({"op":"batch_norm","tensors":{"x":{"dtype":"f32","shape":[2000,64]}}})");
  const Context context("sim:sm_90");
  const plan::Tuning wrapping{{"ring", 1}, {"parts", 2}, {"items", 16}, {"unit_kib", 128}};
  const Plan plan = runtime::prepare(context, norm, wrapping);
  const plan::Kernel& kernel = runtime::schedule_of(plan).kernels.at(0);
  std::vector<float> x(128'000), apart(x.size()), mean(64), variance(64);
  REQUIRE(kernel.strategy == "ring_columns");
  REQUIRE(kernel.bytes_moved > std::ssize(x) * 9);

  std::iota(x.begin(), x.end(), 0.0F);
  const Buffer workspace = context.allocate(plan.workspace_bytes());
  plan.launch({x.data(), apart.data(), mean.data(), variance.data()}, workspace.as_workspace());
  plan.launch({x.data(), x.data(), mean.data(), variance.data()}, workspace.as_workspace());
  CHECK((x == apart));
}

}  // namespace
}  // namespace hipkiln
