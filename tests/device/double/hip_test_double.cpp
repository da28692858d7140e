#include "hip_test_double.hpp"

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#pragma GCC visibility pop
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/compiler/code_object.hpp"

using hip_test_double::current_device;
using hip_test_double::state;

hip_test_double::State& hip_test_double::state() {
  static State one;
  return one;
}

int& hip_test_double::current_device() {
  thread_local int ordinal = 0;
  return ordinal;
}

struct ihipModuleSymbol_t {
  hipkiln::compiler::KernelResources resources;
  int device;
};

struct ihipModule_t {
  std::vector<ihipModuleSymbol_t> functions;
};

namespace {

thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

thread_local hipError_t last_error = hipSuccess;

// As from ROCm 7, a later success leaves a failure where it is.
template <class Body>
hipError_t entry(const char* name, const Body& body) {
  const std::lock_guard lock(state().mutex);
  ++state().calls[name];
  auto status = static_cast<hipError_t>(state().failures[name]);
  if constexpr (std::is_void_v<decltype(body())>) {
    if (status == hipSuccess) body();
  } else {
    if (status == hipSuccess) status = body();
  }
  if (status != hipSuccess) last_error = status;
  return status;
}

void unsafe_in_capture() {
  if (state().capturing && capture_mode != hipStreamCaptureModeRelaxed) state().capture_is_spoiled = true;
}

template <class Handle>
hipError_t make(const char* name, Handle* handle, std::size_t bytes = 1) {
  return entry(name, [&] {
    unsafe_in_capture();
    *handle = static_cast<Handle>(std::aligned_alloc(256, (bytes + 255) / 256 * 256));
    std::memset(static_cast<void*>(*handle), 0xff,
                std::min<std::size_t>(bytes, 256));  // Nothing starts as 0.
    ++state().live_handles;
  });
}

hipError_t destroy(const char* name, void* handle) {
  return entry(name, [&] {
    unsafe_in_capture();
    std::free(handle);
    --state().live_handles;
  });
}

hipError_t nothing(const char* name) {
  return entry(name, [] {});
}

}  // namespace

const char* hipGetErrorString(hipError_t status) {
  return status == hipErrorOutOfMemory ? "out of memory" : "refused by the test double";
}
hipError_t hipInit(unsigned) { return nothing(__func__); }
hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }
hipError_t hipRuntimeGetVersion(int* version) {
  return entry(__func__, [&] { *version = state().major_version * 10'000'000 + 200'000; });
}
hipError_t hipGetDeviceCount(int* count) {
  return entry(__func__, [&] { *count = 2; });
}
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return entry(__func__, [&] { *device = ordinal; });
}
hipError_t hipDeviceGetName(char* name, int size, hipDevice_t) {
  return entry(__func__, [&] { std::snprintf(name, size, "HIP test double"); });
}
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  return entry(__func__, [&] {
    *properties = {};
    std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", hip_test_double::target);
  });
}
hipError_t hipGetDevice(int* ordinal) {
  return entry(__func__, [&] { *ordinal = current_device(); });
}
hipError_t hipSetDevice(int ordinal) {
  return entry(__func__, [&] { current_device() = ordinal; });
}
hipError_t hipDeviceSynchronize() { return nothing(__func__); }

hipError_t hipMalloc(void** memory, size_t bytes) { return make(__func__, memory, bytes); }
hipError_t hipFree(void* memory) { return destroy(__func__, memory); }
hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned) { return make(__func__, memory, bytes); }
hipError_t hipHostFree(void* memory) { return destroy(__func__, memory); }
hipError_t hipHostGetDevicePointer(void** device, void* host, unsigned) {
  return entry(__func__, [&] { *device = host; });
}
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t) {
  return entry(__func__, [&] { std::fill_n(static_cast<int*>(to), count, value); });
}
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void* from, size_t bytes) {
  return entry(__func__, [&] { std::memcpy(to, from, bytes); });
}
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes) {
  return entry(__func__, [&] { std::memcpy(to, from, bytes); });
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) try {
  return entry(__func__, [&] {
    unsafe_in_capture();
    const auto code = hipkiln::compiler::read_code_object(hipkiln::compiler::elf_at(image));
    if (!code.target.starts_with("gfx90a") || code.target.find("xnack+") != std::string::npos) {
      return hipErrorNoBinaryForGpu;
    }
    if (hipkiln::compiler::amd_code_version(hipkiln::compiler::elf_at(image)) > state().newest_code_version) {
      return hipErrorSharedObjectInitFailed;
    }
    *module = new ihipModule_t;
    for (const auto& kernel : code.kernels) (*module)->functions.push_back({kernel, current_device()});
    ++state().live_handles;
    return hipSuccess;
  });
} catch (const hipkiln::Error&) {
  return last_error = hipErrorInvalidImage;
}
hipError_t hipModuleUnload(hipModule_t module) {
  delete module;
  return destroy(__func__, nullptr);
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return entry(__func__, [&] {
    const auto found =
        std::ranges::find(module->functions, name, [](auto& one) { return one.resources.name; });
    if (found == module->functions.end()) return hipErrorNotFound;
    *function = &*found;
    return hipSuccess;
  });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void** parameters, void** extra) {
  return entry(__func__, [&] {
    const auto& kernel = function->resources;
    if (function->device != current_device()) return hipErrorInvalidDevice;
    const std::uint64_t threads = std::uint64_t{grid_x} * block_x;
    if (threads == 0 || threads >> 32 != 0 || grid_y == 0 || grid_z != 1 || block_y != 1 || block_z != 1 ||
        std::cmp_greater(block_x, kernel.max_block) || shared_bytes + kernel.shared_bytes > 65536) {
      return hipErrorInvalidConfiguration;
    }
    const auto explicit_arguments = std::ranges::count_if(
        kernel.arguments, [](const auto& argument) { return !argument.kind.starts_with("hidden_"); });
    if (!parameters || extra || explicit_arguments != 1) return hipErrorInvalidValue;
    const auto* bytes = static_cast<const std::byte*>(parameters[0]);
    state().launches.push_back({kernel.name, current_device(), grid_x, grid_y, block_x, shared_bytes, stream,
                                std::vector(bytes, bytes + kernel.arguments.front().size)});
    return hipSuccess;
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) { return make(__func__, stream); }
hipError_t hipStreamDestroy(hipStream_t stream) { return destroy(__func__, stream); }
hipError_t hipStreamSynchronize(hipStream_t) { return nothing(__func__); }
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return entry(__func__, [&] {
    *status = stream == state().capturing ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  });
}
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
  return entry(__func__, [&] { state().capturing = stream; });
}
hipError_t hipStreamEndCapture(hipStream_t, hipGraph_t* graph) {
  state().capturing = nullptr;
  return make(__func__, graph);
}
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return entry(__func__, [&] { std::swap(*mode, capture_mode); });
}
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t, unsigned long long) {
  return make(__func__, instance);
}
hipError_t hipGraphDestroy(hipGraph_t graph) { return destroy(__func__, graph); }
hipError_t hipGraphLaunch(hipGraphExec_t, hipStream_t) { return nothing(__func__); }
hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return destroy(__func__, instance); }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return make(__func__, event); }
hipError_t hipEventDestroy(hipEvent_t event) { return destroy(__func__, event); }
hipError_t hipEventRecord(hipEvent_t, hipStream_t) { return nothing(__func__); }
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t, hipEvent_t) {
  return entry(__func__, [&] { *milliseconds = 0.25F; });
}
