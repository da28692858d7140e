// What only the cuda device does, against the test double, with CUBINs from the real NVRTC.
#include <hipkiln/hipkiln.hpp>

#include <algorithm>

#include "device/double/cuda_test_double.hpp"
#include "device/support.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

using cuda_test_double::current_context;
using cuda_test_double::Launch;

// Its rows fit on chip only in the largest clusters.
const char* const long_softmax = R"({"op":"softmax","tensors":{"x":{"dtype":"f32","shape":[256,700000]}}})";

// Its channels fit on chip only in groups larger than a cluster.
const char* const norm = R"({"op":"batch_norm","tensors":{"x":{"dtype":"f32","shape":[50,16,12544]}}})";

struct CudaDouble {
  CudaDouble() {
    driver.largest_cluster = 16;
    driver.units = 132;
    driver.most_blocks_a_unit = 32;
  }
  ~CudaDouble() { CHECK(driver.live_modules == 0); }

  // No kernel runs, so the buffers are addresses far apart with no memory behind them.
  const std::vector<Launch>& launch(const char* device, const char* spec,
                                    const std::optional<plan::Tuning>& tuning = {}) {
    const Plan plan = runtime::prepare(Context(device), parse_spec(spec), tuning);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto address = [](std::uintptr_t index) { return reinterpret_cast<void*>(index << 40); };
    driver.launches.clear();
    std::vector<const void*> buffers;
    while (buffers.size() < plan.tensors().size()) buffers.push_back(address(buffers.size() + 2));
    plan.launch(buffers, {address(1), plan.workspace_bytes()}, &driver);

    REQUIRE(driver.launches.size() == plan.kernel_count());
    for (std::size_t index = 0; const plan::Kernel& kernel : runtime::schedule_of(plan).kernels) {
      const Launch& seen = driver.launches[index++];
      CHECK(seen.kernel == kernel.name);
      CHECK(seen.argument_bytes == kernel.arguments.size());
      CHECK(seen.grid_x == kernel.grid_x);
      CHECK(seen.shared_bytes == kernel.shared_bytes);
      CHECK(seen.cluster == kernel.cluster);
      CHECK(seen.is_cooperative == (kernel.group > 1));
      CHECK(seen.may_overlap == kernel.waits_for_previous);
      CHECK(seen.stream == &driver);
    }
    return driver.launches;
  }

  test::Variable library{"HIPKILN_CUDA_DRIVER", CUDA_TEST_DOUBLE};
  cuda_test_double::State& driver = cuda_test_double::state();
};

TEST_CASE_FIXTURE(CudaDouble, "cuda: large clusters with large shared memory, or the largest that fit") {
  const Launch whole = launch("cuda", long_softmax).front();
  CHECK(whole.cluster > 8);
  CHECK(whole.shared_bytes > 48 << 10);
  for (const unsigned largest : {4, 1}) {
    driver.largest_cluster = largest;
    CHECK(std::ranges::max(launch("cuda", long_softmax), {}, &Launch::cluster).cluster <= largest);
  }
}

TEST_CASE_FIXTURE(CudaDouble, "cuda: a cooperative launch has only the blocks that can run together") {
  for (const int units : {132, 114, 42}) {
    driver.units = units;
    REQUIRE(launch("cuda", norm, plan::Tuning{{"ring", 1}}).size() == 1);
    CHECK(driver.launches.front().is_cooperative);
    CHECK(driver.launches.front().grid_x > units);
  }
  driver.units = 132;
  CHECK(launch("cuda", norm).front().is_cooperative);
  driver.most_blocks_a_unit = 1;
  CHECK(std::ranges::none_of(launch("cuda", norm), &Launch::is_cooperative));
}

TEST_CASE_FIXTURE(CudaDouble, "cuda: cooperative launches can be kept to some multiprocessors, or none") {
  const auto launch_with = [&](const char* setting) {
    const test::Variable allowed("HIPKILN_COOPERATIVE_SMS", setting);
    return launch("cuda", norm);
  };
  const Launch limited = launch_with("100").front();
  CHECK(limited.is_cooperative);
  CHECK(limited.grid_x <= 200);
  for (const char* few : {"0", "8"}) CHECK(std::ranges::none_of(launch_with(few), &Launch::is_cooperative));
  CHECK_REFUSES(DeviceError, "HIPKILN_COOPERATIVE_SMS is \"half\"", launch_with("half"));
}

TEST_CASE_FIXTURE(CudaDouble, "cuda: a finishing kernel overlaps, and the caller's context stays current") {
  int callers = 0;
  for (void* context : {static_cast<void*>(&callers), static_cast<void*>(nullptr)}) {
    current_context() = context;
    const char* sum = R"({"op":"reduce","fn":"sum","tensors":{"x":{"dtype":"f32","shape":[2097152]}}})";
    CHECK(launch("cuda:1", sum).back().may_overlap);
    CHECK(current_context() == context);
  }
}

}  // namespace
}  // namespace hipkiln
