// An index that is out of range, on the devices whose launches have ended when they return.
#include <hipkiln/hipkiln.h>
#include <hipkiln/hipkiln.hpp>

#include <array>
#include <future>
#include <numeric>

#include "device/support.hpp"

namespace hipkiln {
namespace {

using enum DType;

struct LookUp {
  explicit LookUp(std::size_t count) : indices(count, -1), taken(count) {}

  // The message of the IndexError, if there is one.
  std::string run(const Context& context) try {
    const auto count = std::ssize(indices);
    context.fused("y = take(x, i)", {{"x", {table.data(), f32, {3}}}, {"i", {indices.data(), i32, {count}}}},
                  {{"y", {taken.data(), f32, {count}}}});
    return "";
  } catch (const IndexError& error) {
    return error.what();
  }

  std::array<float, 3> table = {10, 20, 30};
  std::vector<std::int32_t> indices;
  std::vector<float> taken;
};

std::string message_for(int index) {
  return "index " + std::to_string(index) + " is out of range for an axis of length 3";
}

TEST_CASE("a bad index is raised by its own call, and the next call works") {
  for (const char* device : {"reference", "cpu", "sim:gfx90a"}) {
    CAPTURE(device);
    const Context context(device);
    LookUp look_up(100);
    look_up.indices.back() = -4;
    CHECK(look_up.run(context) == message_for(-4));
    context.synchronize();
    look_up.indices.back() = -3;
    CHECK(look_up.run(context).empty());
    CHECK(look_up.taken.front() == 30);
    CHECK(look_up.taken.back() == 10);
  }
}

TEST_CASE("cpu: the same index is named, whatever the threads do") {
  LookUp look_up(1 << 20);
  std::iota(look_up.indices.rbegin(), look_up.indices.rend(), 50);
  for (const int threads : {1, 2, 2, 2})
    CHECK(look_up.run(Context("cpu", {.threads = threads})) == message_for(50));
}

TEST_CASE("cpu: each of several threads gets its own error") {
  const Context context("cpu");
  const auto wrong_answers = [&](int index) {
    LookUp look_up(5000);
    look_up.indices[index] = index;
    int wrong = 0;
    for (int round = 0; round < 200; ++round)
      wrong += look_up.run(context) == (index < 3 ? "" : message_for(index)) ? 0 : 1;
    return wrong;
  };
  std::vector<std::future<int>> threads;
  for (const int index : {2, 7, 4999})
    threads.push_back(std::async(std::launch::async, wrong_answers, index));
  for (std::future<int>& thread : threads) CHECK(thread.get() == 0);
}

TEST_CASE("C: a bad index has a status of its own") {
  hipkiln_context* context = nullptr;
  REQUIRE(hipkiln_context_create("reference", &context) == HIPKILN_OK);
  LookUp look_up(3);
  look_up.indices[1] = 3;
  const std::int64_t count = 3;
  const hipkiln_tensor tensors[] = {{"x", look_up.table.data(), HIPKILN_F32, 1, &count},
                                    {"i", look_up.indices.data(), HIPKILN_I32, 1, &count},
                                    {"y", look_up.taken.data(), HIPKILN_F32, 1, &count}};
  CHECK(hipkiln_call(context, R"json({"op": "fused", "program": "y = take(x, i)"})json", tensors, 3,
                     nullptr) == HIPKILN_INDEX_ERROR);
  CHECK(hipkiln_last_error() == message_for(3));
  hipkiln_context_destroy(context);
}

TEST_CASE("`deterministic` selects another plan") {
  const Context context("reference");
  LookUp look_up(3);
  const auto add = [&](const FusedOptions& options) {
    context.fused("x = put(x, i, 1, fn='add')", {{"i", {look_up.indices.data(), i32, {3}}}},
                  {{"x", {look_up.table.data(), f32, {3}}}}, {}, nullptr, options);
    return context.counters().plans_prepared;
  };
  CHECK(add({}) == 1);
  CHECK(add({.deterministic = false}) == 2);
  CHECK(add({.deterministic = true}) == 2);
  CHECK(look_up.table.back() == 39);
}

}  // namespace
}  // namespace hipkiln
