// Device names, the cpu device's threads, and the overlap test.
#include <sched.h>
#include <hipkiln/hipkiln.hpp>

#include <algorithm>
#include <random>
#include <set>

#include "device/support.hpp"
#include "runtime/device/footprint.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

TEST_CASE("device names") {
  CHECK(Context("SIM:GFX90A").device().name == "sim:gfx90a");
  for (const char* name : {"gpu", "", "cuda:", "cuda:-1", "hip:1x", "hipster", "cpu:0"}) {
    CHECK_REFUSES(SpecError, "unknown device", Context(name));
  }
  CHECK_REFUSES(SpecError, "gfx9", Context("sim:mi300"));
  const test::Variable missing("HIPKILN_CUDA_DRIVER", "/no/such/libcuda.so");
  CHECK_REFUSES(DeviceError, "/no/such/libcuda.so", Context("cuda"));
}

TEST_CASE("cpu: the thread count is settable, and stays within the affinity") {
  CHECK(Context("cpu", {.threads = 1}).device().description == "1 thread");
  CHECK(test::holds_in_child([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 &&
           Context("cpu", {.threads = 64}).device().description == "1 thread";
  }));
  const test::Variable threads("HIPKILN_THREADS", "many");
  CHECK_REFUSES(SpecError, "\"many\"", Context("cpu"));
}

TEST_CASE("cpu: each task runs once with scratch of its thread's own, after a fork too") {
  constexpr int tasks = 10'000;
  const plan::Kernel kernel{.name = "count",
                            .definition = R"(
extern "C" void count(int* const* y, long task, long end, volatile long* scratch, bool) {
  for (; task < end; ++task) {
    for (int word = 0; word < 512; ++word) scratch[word] = task;
    (*y)[task] += scratch[0] == task && (long)scratch % 64 == 0;
  }
})",
                            .grid_x = tasks,
                            .shared_bytes = 4096,
                            .arguments = std::vector<std::byte>(8),
                            .pointers = {{}}};
  const Plan plan = runtime::prepare_schedule(
      Context("cpu"), {.tensors = {{"y", DType::i32, {tasks}, {1}, 0, 4, true}}}, {.kernels = {kernel}});
  const auto counts_once = [&] {
    std::vector<int> y(tasks);
    plan.launch({y.data()});
    return y == std::vector<int>(tasks, 1);
  };
  CHECK(counts_once());
  CHECK(test::holds_in_child(counts_once));
}

std::set<std::int64_t> bytes_of(const spec::Tensor& tensor) {
  std::set<std::int64_t> bytes;
  const int size = size_of(tensor.dtype);
  for (std::int64_t i = 0; i < tensor.shape[0]; ++i) {
    for (std::int64_t j = 0; j < tensor.shape[1] * size; ++j) {
      bytes.insert((tensor.offset + i * tensor.strides[0] + j / size * tensor.strides[1]) * size + j % size);
    }
  }
  return bytes;
}

TEST_CASE("the overlap test is exact for small random views") {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution<std::int64_t>(low, high)(random);
  };
  const auto view = [&] {
    return spec::Tensor{"",
                        between(0, 1) ? DType::f32 : DType::f16,
                        {between(0, 3), between(1, 3)},
                        {between(-12, 12), between(-4, 4)},
                        between(32, 48)};
  };
  int overlapping = 0, wrong = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const spec::Tensor a = view(), b = view();
    const std::set<std::int64_t> in_a = bytes_of(a);
    const bool shares =
        std::ranges::any_of(bytes_of(b), [&](std::int64_t byte) { return in_a.contains(byte); });
    const device::Footprint first = device::footprint_of(a), second = device::footprint_of(b);
    overlapping += shares;
    wrong += device::may_overlap(first, second, second.begin - first.begin) != shares;
  }
  CHECK(overlapping > 1000);
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace hipkiln
