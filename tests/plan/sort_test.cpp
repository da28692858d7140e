// The GPU's sorts on `sim`, bit for bit against std::stable_sort, and where their plans change.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <hipkiln/hipkiln.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

struct Job {
  std::int64_t rows = 1;
  std::int64_t length = 0;
  std::int64_t top = 0;  // Or 0 for all ranks.
  bool descends = false;
  bool has_places = true;

  [[nodiscard]] Spec spec(DType dtype) const {
    const std::string call = top > 0 ? fmt::format("topk(x, {})", top)
                                     : fmt::format("sort(x, descending={})", descends ? "True" : "False");
    Spec spec{.op = "fused",
              .attributes = {{"program", "y = " + call + (has_places ? "; z = arg" + call : "")}}};
    spec.tensors["x"] = TensorSpec{dtype, Dims{rows, length}};
    spec.tensors["y"] = TensorSpec{dtype};
    if (has_places) spec.tensors["z"] = TensorSpec{DType::i64};
    return spec;
  }
};

std::string summary_of(const plan::Schedule& schedule) {
  return fmt::format("{} x{}", schedule.kernels.front().strategy, schedule.kernels.size());
}

std::string planned(const std::string& target, DType dtype, const Job& job) {
  return summary_of(plan::make_schedule(ops::graph_of(job.spec(dtype)), plan::parse_target(target)));
}

// A quarter are the type's corners, so there are ties, and keys that equal a kernel's padding.
template <class T>
std::vector<T> awkward_keys(std::int64_t count) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> corners{0, 1, Limits::lowest(), Limits::max()};
  if constexpr (Limits::has_infinity) {
    corners.insert(corners.end(), {-T{0}, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(),
                                   -Limits::quiet_NaN(), Limits::denorm_min(), -Limits::denorm_min()});
  }
  std::mt19937_64 random(count);
  std::vector<T> keys(count);
  for (T& key : keys) {
    const std::uint64_t bits = random();
    std::memcpy(&key, &bits, sizeof key);
    if (random() % 4 == 0) key = corners[random() % corners.size()];
  }
  return keys;
}

template <class T>
bool is_less(T a, T b) {
  return !std::isnan(a) && (std::isnan(b) || a < b);
}

// Returns the plan's summary.
template <class T>
std::string check(const std::string& target, DType dtype, const Job& job, const std::vector<T>& x,
                  const plan::Tuning& tuning = {}) {
  const std::int64_t ranks = job.top > 0 ? job.top : job.length;
  std::vector<T> values;
  std::vector<std::int64_t> places;
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const T* keys = &x[row * job.length];
    std::vector<std::int64_t> order(job.length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
      return job.descends || job.top > 0 ? is_less(keys[b], keys[a]) : is_less(keys[a], keys[b]);
    });
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      places.push_back(order[rank]);
      values.push_back(keys[order[rank]]);
    }
  }

  const Context context("sim:" + target);
  const Plan plan = runtime::prepare(context, job.spec(dtype), tuning);
  const Buffer workspace = context.allocate(plan.workspace_bytes());
  std::vector<T> y(values.size());
  std::vector<std::int64_t> z(places.size());
  std::vector<const void*> buffers{x.data(), y.data()};
  if (job.has_places) buffers.push_back(z.data());
  plan.launch(buffers, workspace.as_workspace());
  CHECK((std::memcmp(y.data(), values.data(), y.size() * sizeof(T)) == 0));
  if (job.has_places) CHECK((z == places));
  return summary_of(runtime::schedule_of(plan));
}

template <class T>
std::string check(const std::string& target, DType dtype, const Job& job, const plan::Tuning& tuning = {}) {
  return check(target, dtype, job, awkward_keys<T>(job.rows * job.length), tuning);
}

TEST_CASE("a block sorts rows within a thread, a wave or all its waves") {
  for (const std::int64_t length : {2, 3, 4, 5, 128, 129, 256, 257, 1025}) {
    CAPTURE(length);
    CHECK(check<float>("sm_90", DType::f32, {.rows = 3, .length = length}) == "sort_rows x1");
    check<double>("gfx90a", DType::f64, {.rows = 3, .length = length, .descends = true});
    check<std::int16_t>("gfx1030", DType::i16, {.rows = 3, .length = length}, {{"unroll", 16}});
  }
}

TEST_CASE("zeros and NaNs keep their order and their bits where no places are wanted") {
  for (const bool descends : {false, true}) {
    const Job job{.rows = 3, .length = 700, .descends = descends, .has_places = false};
    check<float>("sm_90", DType::f32, job);
  }
}

TEST_CASE("a block skips only the passes in which its integers don't differ") {
  // A pass takes 22 bits of the keys of a row of 1,000.
  for (const int bits : {0, 22, 23, 44, 45}) {
    CAPTURE(bits);
    std::vector<std::int64_t> keys = awkward_keys<std::int64_t>(1000);
    for (std::int64_t& key : keys) key = (key & ((std::int64_t{1} << bits) - 1)) - (std::int64_t{1} << 50);
    check("gfx90a", DType::i64, {.length = 1000}, keys);
  }
}

TEST_CASE("a radix sort is stable from tile to tile") {
  // Tiles of 256, so that the last looks back further than its loads in flight reach.
  const plan::Tuning small_tiles{{"radix", 1}, {"block", 256}, {"unroll", 1}};
  for (const std::int64_t length : {2, 256, 257, 2600}) {
    CAPTURE(length);
    const Job job{.rows = 2, .length = length, .descends = true};
    CHECK(check<float>("gfx90a", DType::f32, job, small_tiles) == "sort_long_rows x5");
  }
  CHECK(check<std::int64_t>("gfx1030", DType::i64, {.length = 600}, small_tiles) == "sort_long_rows x9");
}

TEST_CASE("one row goes from a block to a radix sort") {
  CHECK(check<std::uint16_t>("sm_90", DType::u16, {.length = 8192}) == "sort_rows x1");
  CHECK(check<std::uint16_t>("sm_90", DType::u16, {.length = 8193}) == "sort_long_rows x3");
}

TEST_CASE("the first ranks come from registers, a whole sort, or a tree of any height") {
  const std::array<std::pair<std::int64_t, std::string>, 6> plans{{{31, "sort_rows x1"},
                                                                   {32, "select_top x1"},
                                                                   {512, "select_top x1"},
                                                                   {513, "select_top x2"},
                                                                   {8192, "select_top x2"},
                                                                   {8193, "select_top x3"}}};
  for (const auto& [length, plan] : plans) {
    CAPTURE(length);
    CHECK(check<float>("sm_90", DType::f32, {.rows = 2, .length = length, .top = 8}) == plan);
  }
  const Job tall{.rows = 2, .length = 5003, .top = 50};
  CHECK(check<std::uint32_t>("gfx90a", DType::u32, tall, {{"group", 4}}) == "select_top x4");
}

TEST_CASE("the first ranks may lie in one group, in the last, or be all alike") {
  const Job job{.length = 8193, .top = 8};
  std::vector<float> keys(job.length, -std::numeric_limits<float>::infinity());
  check("sm_90", DType::f32, job, keys);
  std::iota(keys.begin(), keys.end(), 0.0F);
  check("sm_90", DType::f32, job, keys);
  std::ranges::reverse(keys);
  check("sm_90", DType::f32, job, keys);
}

TEST_CASE("shared memory bounds the rows that a block sorts, and the ranks that it selects") {
  CHECK(planned("gfx90a", DType::f32, {.rows = 500, .length = 4096}) == "sort_rows x1");
  CHECK(planned("gfx90a", DType::f32, {.rows = 500, .length = 4097}) == "sort_long_rows x5");
  CHECK(planned("sm_90", DType::f64, {.rows = 500, .length = 16384}) == "sort_rows x1");
  CHECK(planned("sm_90", DType::f64, {.rows = 500, .length = 16385}) == "sort_long_rows x9");
  CHECK(check<float>("gfx90a", DType::f32, {.length = 8200, .top = 1024}) == "select_top x2");
  CHECK(planned("gfx90a", DType::f32, {.length = 8200, .top = 1025}) == "sort_long_rows x5");
}

TEST_CASE("sorts of more than 2^31 points can be launched") {
  constexpr std::int64_t many = std::int64_t{5} << 30;
  for (const std::string name : {"gfx90a", "sm_75", "sm_90"}) {
    const plan::Target target = plan::parse_target(name);
    for (const Job& job : {Job{.length = many}, Job{.length = many, .top = 50},
                           Job{.rows = many, .length = 3}, Job{.rows = many, .length = 16, .top = 2}}) {
      for (const plan::Kernel& kernel :
           plan::make_schedule(ops::graph_of(job.spec(DType::f32)), target).kernels) {
        CHECK(kernel.index_bits == 64);
        CHECK(target.can_launch(kernel.grid_x, kernel.grid_y, kernel.block, kernel.shared_bytes));
      }
    }
  }
}

}  // namespace
}  // namespace hipkiln
