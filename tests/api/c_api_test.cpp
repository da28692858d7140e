#include <doctest/doctest.h>
#include <hipkiln/dlpack.h>

#include <array>
#include <string>

namespace {

struct Opened {
  Opened() { REQUIRE(hipkiln_context_create("reference", &context) == HIPKILN_OK); }
  ~Opened() { hipkiln_context_destroy(context); }

  hipkiln_context* context = nullptr;
  alignas(16) std::array<float, 8> x = {0, 0, 1, 2, 3, 4, 5, 6};
  alignas(16) std::array<float, 3> y = {10, 20, 30};
  std::array<std::int64_t, 2> shape = {2, 3};
};

void check_refused(hipkiln_status status, const char* words) {
  CHECK(status == HIPKILN_SPEC_ERROR);
  CHECK(hipkiln_last_error() == doctest::Contains(words));
}

TEST_CASE_FIXTURE(Opened, "C: a call on DLPack tensors") {
  const DLTensor input{x.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 8};
  const auto call = [&](const DLTensor& given, std::size_t count = 2) {
    const hipkiln_tensor tensors[] = {{"y", y.data(), HIPKILN_F32, 1, &shape[1]},
                                      hipkiln_from_dlpack("x", &given)};
    return hipkiln_call(context,
                        R"({"op": "reduce", "fn": "sum", "axes": [0], "tensors": {"y": {"beta": 1}}})",
                        &tensors[2 - count], count, nullptr);
  };
  CHECK(call(input) == HIPKILN_OK);
  CHECK(call(input) == HIPKILN_OK);
  CHECK((y == std::array<float, 3>{20, 34, 48}));

  check_refused(call(input, 1), "'y' is in the spec, but isn't given");
  DLTensor wrong = input;
  SUBCASE("dtype") { wrong.dtype.code = kDLComplex; }
  SUBCASE("lanes") { wrong.dtype.lanes = 4; }
  SUBCASE("device") { wrong.device.device_type = kDLCUDA; }
  SUBCASE("rank") { wrong.ndim = 17; }
  check_refused(call(wrong), "tensor 'x'");
}

TEST_CASE_FIXTURE(Opened, "C: an op's tensors may be named in any letter case") {
  const hipkiln_tensor tensors[] = {{"X", &x[2], HIPKILN_F32, 1, &shape[1]},
                                    {"Y", y.data(), HIPKILN_F32, 1, &shape[1]}};
  CHECK(hipkiln_call(context, R"({"op": "copy", "tensors": {"y": {"beta": 1}}})", tensors, 2, nullptr) ==
        HIPKILN_OK);
  CHECK((y == std::array<float, 3>{11, 22, 33}));
}

TEST_CASE_FIXTURE(Opened, "C: prepare and launch") {
  hipkiln_plan* plan = nullptr;
  REQUIRE(hipkiln_prepare(
              context, R"({"op": "reverse", "tensors": {"x": {"dtype": "f32", "shape": [3], "offset": 2}}})",
              &plan) == HIPKILN_OK);
  hipkiln_layout layout;
  REQUIRE(hipkiln_plan_tensor(plan, hipkiln_plan_tensor_count(plan) - 1, &layout) == HIPKILN_OK);
  CHECK(std::string(layout.name) == "y");
  CHECK(layout.dtype == HIPKILN_F32);
  CHECK(layout.buffer_bytes == 12);
  CHECK(layout.is_output);
  void* buffers[] = {x.data(), y.data()};
  CHECK(hipkiln_launch(plan, buffers, 2, nullptr, 0, nullptr) == HIPKILN_OK);
  CHECK((y == std::array<float, 3>{3, 2, 1}));
  check_refused(hipkiln_launch(plan, nullptr, 2, nullptr, 0, nullptr), "buffers is NULL");
  check_refused(hipkiln_plan_tensor(plan, 2, &layout), "index is 2");
  hipkiln_plan_destroy(plan);

  check_refused(hipkiln_prepare(context, "{", &plan), "line 1");
  CHECK(plan == nullptr);
  check_refused(hipkiln_prepare(nullptr, "{}", &plan), "context is NULL");
}

TEST_CASE_FIXTURE(Opened, "C: scalars are given at launch") {
  hipkiln_plan* plan = nullptr;
  REQUIRE(hipkiln_prepare(context,
                          R"({"op": "fused", "program": "y = a * x + b", "scalars": {"a": 1.0, "b": 1},
                              "tensors": {"x": {"dtype": "f32", "shape": [3]}, "y": {}}})",
                          &plan) == HIPKILN_OK);
  void* const buffers[] = {&x[4], y.data()};
  const hipkiln_scalar scalars[] = {{"b", 0, 100, 1}, {"a", 0.5, 0, 0}, {"c", 1, 0, 0}};
  CHECK(hipkiln_launch_with_scalars(plan, buffers, 2, nullptr, 0, nullptr, scalars, 2) == HIPKILN_OK);
  CHECK((y == std::array<float, 3>{101.5, 102, 102.5}));
  check_refused(hipkiln_launch_with_scalars(plan, buffers, 2, nullptr, 0, nullptr, scalars, 3),
                "unknown scalar 'c'");
  hipkiln_plan_destroy(plan);
  CHECK(hipkiln_free_workspaces(context, 1) == HIPKILN_OK);
}

TEST_CASE("C: each kind of failure has its status") {
  hipkiln_context* context = nullptr;
  check_refused(hipkiln_context_create("tpu", &context), "unknown device");
  CHECK(hipkiln_context_create("cuda:999", &context) == HIPKILN_DEVICE_ERROR);
  CHECK(context == nullptr);
}

}  // namespace
