// The hip device against the test double, with code objects from the real hipRTC.
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <hipkiln/hipkiln.hpp>

#include <algorithm>
#include <cstring>
#include <functional>
#include <set>
#include <thread>

#include "cache/folder.hpp"
#include "cache/upkeep.hpp"
#include "device/double/hip_test_double.hpp"
#include "device/support.hpp"
#include "runtime/api/engine.hpp"
#include "runtime/device/gpu/faults.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

using enum DType;
using hip_test_double::current_device;

constexpr std::int64_t length = 1 << 21;  // A sum of so many takes several blocks, and so a workspace.
const char* const long_sum =
    R"({"op":"reduce","fn":"sum","tensors":{"x":{"dtype":"f32","shape":[2097152]}}})";

struct Double {
  Double() {
    driver.launches.clear();
    driver.calls.clear();
    driver.failures.clear();
    driver.capturing = nullptr;
    driver.capture_is_spoiled = false;
    driver.major_version = 7;
    driver.newest_code_version = 6;
  }
  ~Double() {
    CHECK_MESSAGE(driver.live_handles == 0, "handles leaked");
    CHECK_MESSAGE(hipGetLastError() == hipSuccess, "an error is left for the caller's next launch");
  }

  test::Variable library{"HIPKILN_HIP_RUNTIME", HIP_TEST_DOUBLE};
  hip_test_double::State& driver = hip_test_double::state();
};

struct Sum {
  void operator()(Stream stream) const {
    context.reduce({x.data(), f32, {length}}, {y.data(), f32, {}}, {}, stream);
  }
  void launch(const Plan& plan, Stream stream = nullptr) const {
    plan.launch({x.data(), y.data()}, workspace.as_workspace(), stream);
  }

  Context context{"hip"};
  Buffer x = context.allocate(4 * length);
  Buffer y = context.allocate(4);
  Buffer workspace = context.allocate(1 << 20);
};

const std::byte* pointer_in(const hip_test_double::Launch& launch, const plan::PointerSlot& slot) {
  const std::byte* address = nullptr;
  std::memcpy(static_cast<void*>(&address), &launch.arguments.at(slot.position), sizeof address);
  return address - slot.byte_offset;
}

const void* workspace_of(const hip_test_double::Launch& launch, const plan::Kernel& kernel) {
  const auto slot = std::ranges::find(kernel.pointers, plan::workspace_buffer, &plan::PointerSlot::buffer);
  REQUIRE((slot != kernel.pointers.end()));
  return pointer_in(launch, *slot);
}

TEST_CASE_FIXTURE(Double, "hip: devices are listed and opened") {
  const std::vector<DeviceInfo> devices = list_devices();
  CHECK(devices.at(1).name == "hip:1");
  CHECK(devices.at(1).target == hip_test_double::target);
  CHECK(devices.at(1).description == "HIP test double");
  CHECK(Context().device().name == "hip:0");
  CHECK_REFUSES(DeviceError, "the last GPU is hip:1", Context("hip:2"));
  driver.failures["hipInit"] = 100;
  CHECK_REFUSES(DeviceError, "HIP error 100", Context("hip"));
  CHECK_FALSE(list_devices().front().why_missing.empty());
}

TEST_CASE_FIXTURE(Double, "hip: each launch has the sizes and arguments of its code object") {
  const Context context("hip:1");
  int stream = 0;
  for (const std::string spec :
       {long_sum, R"({"op":"copy","tensors":{"x":{"dtype":"f16","shape":[7,1000]},"y":{"dtype":"f32"}}})",
        R"({"op":"permute","perm":[1,0],"tensors":{"x":{"dtype":"f32","shape":[300,200]}}})",
        R"({"op":"reduce","fn":"argmax","axes":[0],"tensors":{"x":{"dtype":"f32","shape":[300,200]}}})",
        R"({"op":"batch_norm","tensors":{"x":{"dtype":"f16","shape":[8,3,64,64]}}})"}) {
    CAPTURE(spec);
    const Plan plan = context.prepare(parse_spec(spec));
    const Buffer workspace = context.allocate(plan.workspace_bytes());
    std::vector<Buffer> memory;
    std::vector<const void*> buffers;
    for (const TensorLayout& tensor : plan.tensors()) {
      buffers.push_back(memory.emplace_back(context.allocate(tensor.buffer_bytes)).data());
    }
    driver.launches.clear();
    driver.calls.clear();
    plan.launch(buffers, workspace.as_workspace(), &stream);

    CHECK(driver.calls.size() == 3);  // The launch, and getting and setting the device.
    CHECK(current_device() == 0);
    REQUIRE(driver.launches.size() == plan.kernel_count());
    for (std::size_t index = 0; const plan::Kernel& kernel : runtime::schedule_of(plan).kernels) {
      hip_test_double::Launch seen = driver.launches[index++];
      CHECK(seen.kernel == kernel.name);
      CHECK(seen.device == 1);
      CHECK(seen.stream == &stream);
      CHECK(seen.grid_x == kernel.grid_x);
      CHECK(seen.grid_y == kernel.grid_y);
      CHECK(seen.block == kernel.block);
      CHECK(seen.shared_bytes == kernel.shared_bytes);
      REQUIRE(seen.arguments.size() == kernel.arguments.size());
      for (const plan::PointerSlot& slot : kernel.pointers) {
        const void* start = slot.buffer == plan::workspace_buffer ? workspace.data() : buffers[slot.buffer];
        CHECK(static_cast<const void*>(pointer_in(seen, slot)) == start);
        std::memcpy(&seen.arguments[slot.position], &kernel.arguments[slot.position], sizeof(void*));
      }
      CHECK((seen.arguments == kernel.arguments));
    }
  }
}

// What a thread does in templates/gpu/faults.hip.
void report(device::Faults* faults, std::int64_t index) {
  if (faults->reported != faults->taken || *faults->claims != faults->taken) return;
  faults->index = index;
  faults->length = 5;
  faults->reported = ++*faults->claims;
}

struct Take {
  // Gives the record that the kernel was given.
  device::Faults* operator()(Stream stream = nullptr) const {
    plan.launch({x.data(), i.data(), y.data()}, {}, stream);
    const auto& slots = runtime::schedule_of(plan).kernels.at(0).pointers;
    const auto slot = std::ranges::find(slots, plan::fault_buffer, &plan::PointerSlot::buffer);
    return reinterpret_cast<device::Faults*>(
        const_cast<std::byte*>(pointer_in(hip_test_double::state().launches.back(), *slot)));
  }

  Context context;
  Plan plan = context.prepare(parse_spec(R"json({"op": "fused", "program": "y = take(x, i)", "tensors": {
      "x": {"dtype": "f32", "shape": [5]}, "i": {"dtype": "i32", "shape": [8]}, "y": {}}})json"));
  Buffer x = context.allocate(20), i = context.allocate(32), y = context.allocate(32);
};

TEST_CASE_FIXTURE(Double, "hip: a bad index is raised once, by the next call that waits or launches") {
  const Sum sum;
  sum(nullptr);
  CHECK(driver.calls["hipHostMalloc"] == 0);
  const Take take{sum.context};
  const Take other{sum.context};
  CHECK(driver.calls["hipHostMalloc"] == 1);

  float value = 0;
  const std::function<void()> later_calls[] = {
      [&] { sum.context.synchronize(); }, [&] { sum.context.synchronize(&value); },
      [&] { sum.y.download(&value, sizeof value); }, [&] { sum(nullptr); }, [&] { other(); }};
  for (const auto& later_call : later_calls) {
    device::Faults* running = take();
    report(running, 4711);
    report(running, -6);
    const std::size_t launches = driver.launches.size();
    CHECK_REFUSES(IndexError, "index 4711 is out of range for an axis of length 5", later_call());
    CHECK(driver.launches.size() == launches);
    report(running, 9);  // The same kernel, which nobody has waited for.
    later_call();
  }

  report(take(), 7);
  driver.calls.clear();
  CHECK_THROWS_AS(take(), IndexError);
  take();
  std::erase_if(driver.calls, [](const auto& call) { return call.first == "hipGetDevice"; });
  CHECK((driver.calls == std::map<std::string, int>{{"hipModuleLaunchKernel", 1}}));
}

TEST_CASE_FIXTURE(Double, "hip: each replay of a graph can report a bad index, and none spoils a capture") {
  int stream = 0;
  driver.capturing = &stream;
  const Take take{Context("hip")};
  report(take(), 11);
  device::Faults* captured = take(&stream);
  driver.capturing = nullptr;
  CHECK_FALSE(driver.capture_is_spoiled);
  CHECK(driver.calls["hipDeviceSynchronize"] + driver.calls["hipMemcpyHtoD"] == 0);
  CHECK_REFUSES(IndexError, "index 11 ", take.context.synchronize());
  for (int replay = 0; replay < 3; ++replay) {
    report(captured, 12);
    CHECK_REFUSES(IndexError, "index 12 ", take.context.synchronize());
    report(take(), 13);
    CHECK_REFUSES(IndexError, "index 13 ", take());
    take.context.synchronize();
  }
}

TEST_CASE_FIXTURE(Double, "hip: a runtime that maps no memory raises a bad index after waiting") {
  const std::unique_ptr<device::Device> gpu = device::open("hip", {});
  device::Connection connection(device::Driver(plan::Vendor::amd), 0);
  connection.driver.maps_memory = false;
  device::GpuFaults faults(*gpu, connection);
  faults.reserve();
  CHECK(driver.calls["hipHostMalloc"] == 0);
  for (int round = 0; round < 3; ++round) {
    report(faults.record_for(nullptr), 4711);
    faults.raise_before_launch(nullptr);
    CHECK_REFUSES(IndexError, "index 4711 ", faults.raise_after_waiting());
    faults.raise_after_waiting();
  }
}

TEST_CASE_FIXTURE(Double, "hip: the driver's errors say what failed, and the next call works") {
  const Sum sum;
  for (const char* function : {"hipModuleLoadData", "hipModuleGetFunction"}) {
    driver.failures = {{function, 200}};
    CHECK_REFUSES(DeviceError, "loading kernel", sum(nullptr));
  }
  driver.failures = {{"hipMalloc", 2}};
  CHECK_REFUSES(DeviceError, "out of memory", sum(nullptr));
  driver.failures = {{"hipModuleLaunchKernel", 9}};
  CHECK_REFUSES(DeviceError, "launching", sum(nullptr));
  driver.failures = {{"hipStreamSynchronize", 700}};
  CHECK_REFUSES(DeviceError, "HIP error 700", sum.context.synchronize(nullptr));
  CHECK(driver.launches.empty());
  driver.failures.clear();
  sum(nullptr);
  CHECK_FALSE(driver.launches.empty());
}

TEST_CASE_FIXTURE(Double,
                  "hip: a failure that is not reported is not left behind, and the caller's own stays") {
  {
    const Context context("hip:1");
    const Buffer buffer = context.allocate(4);
    driver.failures = {{"hipFree", 1}};
  }
  --driver.live_handles;
  CHECK(hipGetLastError() == hipSuccess);

  driver.failures = {{"hipDeviceSynchronize", 700}};
  CHECK(hipDeviceSynchronize() == 700);
  driver.failures.clear();
  Sum{}(nullptr);
  CHECK(hipGetLastError() == 700);
}

TEST_CASE_FIXTURE(Double, "hip: without a compiler, the cached code that the runtime loads is used") {
  const test::Folder folder;
  const test::Variable own_cache("HIPKILN_CACHE_DIR", folder.path);
  const Spec copy = parse_spec(R"({"op":"copy","tensors":{"x":{"dtype":"f16","shape":[7000]}}})");
  (void)Context("hip").prepare(copy);
  // A newer compiler's entry, which comes first by its name.
  cache::Entry newer = cache::scan(folder.path).entries.at(0).read().value();
  newer.id.maker = std::string(cache::maker_digits - 1, '0') + '1';
  newer.payload[EI_ABIVERSION] = 4;
  cache::store(folder.path, newer, 1 << 30);

  const test::Variable no_compiler("HIPKILN_WORKER_DIR", folder.path);
  const auto loads = [&](int runtime, int newest_code) {
    driver.calls.clear();
    driver.major_version = runtime;
    driver.newest_code_version = newest_code;
    (void)Context("hip").prepare(copy);
    return driver.calls["hipModuleLoadData"];
  };
  CHECK(loads(7, 6) == 1);
  CHECK(loads(6, 5) == 1);
  CHECK(loads(7, 5) == 2);
  CHECK_REFUSES(DeviceError, "loading kernel", loads(6, 3));
  CHECK(driver.calls["hipModuleLoadData"] == 2);
}

TEST_CASE_FIXTURE(Double, "hip: work that may run at the same time never shares a workspace") {
  const Sum sum;
  int streams[2];
  driver.capturing = &streams[0];
  sum(&streams[0]);
  CHECK_FALSE(driver.capture_is_spoiled);

  const Plan plan = sum.context.prepare(parse_spec(long_sum));
  const auto latest = [&] {
    return workspace_of(driver.launches.back(), runtime::schedule_of(plan).kernels.back());
  };
  std::set<const void*> workspaces = {latest()};
  driver.capturing = nullptr;
  for (int* stream : {&streams[0], &streams[1], &streams[0]}) {
    sum(stream);
    workspaces.insert(latest());
  }
  CHECK(workspaces.size() == 3);
}

TEST_CASE_FIXTURE(Double, "hip: workspaces are freed when they are outgrown, and when the caller asks") {
  const Context context("hip");
  const Buffer memory = context.allocate(1);
  // No kernel runs, so the tensors need no memory.
  const auto sum_columns = [&](std::int64_t columns, Stream stream) {
    auto* far = reinterpret_cast<float*>(std::uintptr_t{1} << 40);  // NOLINT(performance-no-int-to-ptr)
    context.reduce({far + columns, f32, {length, columns}}, {far, f32, {columns}}, {.axes = Ints{0}}, stream);
  };
  const auto workspaces = [&] { return driver.calls["hipMalloc"] - driver.calls["hipFree"] - 1; };
  for (const std::int64_t columns : {4, 64, 1024}) sum_columns(columns, nullptr);
  CHECK(driver.calls["hipFree"] > 0);
  CHECK(workspaces() == 1);

  std::vector<char> streams(1000);
  for (char& stream : streams) sum_columns(4, &stream);
  CHECK(workspaces() <= 256);

  driver.capturing = streams.data();
  sum_columns(4, streams.data());
  driver.capturing = nullptr;
  context.free_workspaces();
  CHECK(workspaces() == 1);
  context.free_workspaces(true);
  CHECK(workspaces() == 0);
}

TEST_CASE_FIXTURE(Double, "hip: the context keeps the plan of a call that is captured") {
  const Context context("hip");
  const Buffer memory = context.allocate(64);
  const Tensor x(memory.data(), f32, {16});
  std::weak_ptr<const runtime::PreparedPlan> watched;
  {
    const Plan plan =
        context.prepare(parse_spec(R"({"op":"log","tensors":{"x":{"dtype":"f32","shape":[16]}}})"));
    watched = runtime::Access::owner(plan);
    driver.capturing = &driver;
    context.run(plan, {x.data, x.data}, &driver);
    driver.capturing = nullptr;
  }
  context.free_workspaces();
  CHECK(!watched.expired());
  context.free_workspaces(true);
  CHECK(watched.expired());
}

TEST_CASE_FIXTURE(Double, "hip: threads on one stream don't interleave their kernels") {
  const Sum sum;
  sum(nullptr);
  const std::size_t kernels = driver.launches.size();
  REQUIRE(kernels > 1);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int call = 0; call < 2000; ++call) sum(nullptr);
    });
  }
  threads.clear();
  REQUIRE(driver.launches.size() == 8001 * kernels);
  CHECK(std::equal(driver.launches.begin() + std::ssize(driver.launches) / 8001, driver.launches.end(),
                   driver.launches.begin(),
                   [](const auto& one, const auto& earlier) { return one.arguments == earlier.arguments; }));
}

TEST_CASE_FIXTURE(Double, "hip: timing replays one captured graph") {
  const Sum sum;
  const Plan plan = sum.context.prepare(parse_spec(long_sum));
  int displaced = 0;
  const std::vector<double> times = runtime::time_launches(
      sum.context, [&](Stream stream) { sum.launch(plan, stream); }, [&](Stream) { ++displaced; }, 5);
  CHECK((times == std::vector<double>(5, 250)));
  CHECK(driver.launches.size() == plan.kernel_count());
  CHECK(driver.calls["hipGraphLaunch"] == displaced);
}

TEST_CASE_FIXTURE(Double, "hip: a forked child gets an error, and never reaches the driver") {
  const Sum sum;
  sum(nullptr);
  CHECK(test::holds_in_child([&] {
    driver.calls.clear();
    try {
      sum(nullptr);
    } catch (const DeviceError& error) {
      return std::strstr(error.what(), "fork") && driver.calls.empty();
    }
    return false;
  }));
}

}  // namespace
}  // namespace hipkiln
