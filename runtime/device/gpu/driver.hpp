// The HIP runtime or the CUDA driver, opened at run time as one table of functions.
//
// The entries use plain types, so that hipkiln builds without the vendors' headers. tests/device checks them,
// and the constants and structs here, against those headers.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "generator/plan/target.hpp"

namespace hipkiln::device {

using Handle = void*;  // A context, module, function, stream, event, graph or device address.

inline constexpr int capture_status_none = 0;
inline constexpr int capture_mode_relaxed = 2;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr std::size_t stream_per_thread = 2;
inline constexpr unsigned host_memory_mapped = 2;
inline constexpr unsigned hip_host_memory_coherent = 0x40000000;  // Seen while a kernel runs.

namespace cuda {

inline constexpr int device_units = 16;
inline constexpr int device_major = 75;
inline constexpr int device_minor = 76;
inline constexpr int device_launches_cooperatively = 95;
inline constexpr int device_shared_bytes = 97;
inline constexpr int function_static_shared_bytes = 1;
inline constexpr int function_dynamic_shared_bytes = 8;
inline constexpr int function_allows_large_clusters = 14;
inline constexpr int launch_cooperative = 2;
inline constexpr int launch_cluster_size = 4;
inline constexpr int launch_may_overlap = 6;

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace cuda

// ROCm 6 changed hipDeviceProp_t under a new function name. The plain name keeps this older layout.
struct alignas(8) HipProperties {
  std::byte before[396];
  char target[256];
  std::byte after[2048];
};

// ENTRY(member, HIP's symbol, CUDA's symbol, parameters). Each returns a status, which is 0 for success.
// clang-format off
#define HIPKILN_SHARED_ENTRIES(ENTRY)                                                                         \
  ENTRY(init, hipInit, cuInit, (unsigned))                                                                    \
  ENTRY(get_version, hipRuntimeGetVersion, cuDriverGetVersion, (int*))                                        \
  ENTRY(device_count, hipGetDeviceCount, cuDeviceGetCount, (int*))                                            \
  ENTRY(device_get, hipDeviceGet, cuDeviceGet, (int*, int))                                                   \
  ENTRY(device_name, hipDeviceGetName, cuDeviceGetName, (char*, int, int))                                    \
  ENTRY(synchronize, hipDeviceSynchronize, cuCtxSynchronize, ())                                              \
  ENTRY(allocate, hipMalloc, cuMemAlloc_v2, (Handle*, std::size_t))                                           \
  ENTRY(release, hipFree, cuMemFree_v2, (Handle))                                                             \
  ENTRY(upload, hipMemcpyHtoD, cuMemcpyHtoD_v2, (Handle, const void*, std::size_t))                           \
  ENTRY(download, hipMemcpyDtoH, cuMemcpyDtoH_v2, (void*, const void*, std::size_t))                          \
  ENTRY(module_load, hipModuleLoadData, cuModuleLoadData, (Handle*, const void*))                             \
  ENTRY(module_unload, hipModuleUnload, cuModuleUnload, (Handle))                                             \
  ENTRY(module_function, hipModuleGetFunction, cuModuleGetFunction, (Handle*, Handle, const char*))           \
  ENTRY(launch, hipModuleLaunchKernel, cuLaunchKernel,                                                        \
        (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**)) \
  ENTRY(stream_create, hipStreamCreateWithFlags, cuStreamCreate, (Handle*, unsigned))                         \
  ENTRY(stream_destroy, hipStreamDestroy, cuStreamDestroy_v2, (Handle))                                       \
  ENTRY(stream_synchronize, hipStreamSynchronize, cuStreamSynchronize, (Handle))                              \
  ENTRY(capture_status, hipStreamIsCapturing, cuStreamIsCapturing, (Handle, int*))                            \
  ENTRY(capture_begin, hipStreamBeginCapture, cuStreamBeginCapture_v2, (Handle, int))                         \
  ENTRY(capture_end, hipStreamEndCapture, cuStreamEndCapture, (Handle, Handle*))                              \
  ENTRY(capture_mode_swap, hipThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, (int*))     \
  ENTRY(graph_instantiate, hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags,                         \
        (Handle*, Handle, unsigned long long))                                                                \
  ENTRY(graph_destroy, hipGraphDestroy, cuGraphDestroy, (Handle))                                             \
  ENTRY(instance_launch, hipGraphLaunch, cuGraphLaunch, (Handle, Handle))                                     \
  ENTRY(instance_destroy, hipGraphExecDestroy, cuGraphExecDestroy, (Handle))                                  \
  ENTRY(event_create, hipEventCreateWithFlags, cuEventCreate, (Handle*, unsigned))                            \
  ENTRY(event_destroy, hipEventDestroy, cuEventDestroy_v2, (Handle))                                          \
  ENTRY(event_record, hipEventRecord, cuEventRecord, (Handle, Handle))                                        \
  ENTRY(event_elapsed, hipEventElapsedTime, cuEventElapsedTime, (float*, Handle, Handle))

// The same, for host memory that kernels can write. The runtime of an instruction simulator may lack these.
#define HIPKILN_MAPPING_ENTRIES(ENTRY)                                                                        \
  ENTRY(allocate_on_host, hipHostMalloc, cuMemHostAlloc, (Handle*, std::size_t, unsigned))                    \
  ENTRY(release_on_host, hipHostFree, cuMemFreeHost, (Handle))                                                \
  ENTRY(address_on_device, hipHostGetDevicePointer, cuMemHostGetDevicePointer_v2, (Handle*, Handle, unsigned)) \
  ENTRY(set_words, hipMemsetD32Async, cuMemsetD32Async, (Handle, unsigned, std::size_t, Handle))

// ENTRY(member, symbol, function type), for what one vendor has.
#define HIPKILN_HIP_ENTRIES(ENTRY)                                                                            \
  ENTRY(hip_error_text, hipGetErrorString, const char*(int))                                                  \
  ENTRY(hip_take_error, hipGetLastError, int())                                                               \
  ENTRY(hip_properties, hipGetDeviceProperties, int(HipProperties*, int))                                     \
  ENTRY(hip_get_device, hipGetDevice, int(int*))                                                              \
  ENTRY(hip_set_device, hipSetDevice, int(int))

#define HIPKILN_CUDA_ENTRIES(ENTRY)                                                                           \
  ENTRY(cuda_error_text, cuGetErrorString, int(int, const char**))                                            \
  ENTRY(cuda_device_attribute, cuDeviceGetAttribute, int(int*, int, int))                                     \
  ENTRY(cuda_retain_context, cuDevicePrimaryCtxRetain, int(Handle*, int))                                     \
  ENTRY(cuda_get_context, cuCtxGetCurrent, int(Handle*))                                                      \
  ENTRY(cuda_set_context, cuCtxSetCurrent, int(Handle))                                                       \
  ENTRY(cuda_function_attribute, cuFuncGetAttribute, int(int*, int, Handle))                                  \
  ENTRY(cuda_set_function_attribute, cuFuncSetAttribute, int(Handle, int, int))                               \
  ENTRY(cuda_launch, cuLaunchKernelEx, int(const cuda::LaunchConfig*, Handle, void**, void**))                \
  ENTRY(cuda_active_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, int(int*, Handle, int, std::size_t)) \
  ENTRY(cuda_active_clusters, cuOccupancyMaxActiveClusters, int(int*, Handle, const cuda::LaunchConfig*))
// clang-format on

// "hip" or "cuda".
std::string_view family_of(plan::Vendor vendor);

// Whether this machine has one of the vendor's GPUs, usable or not, and the user hasn't hidden them all.
bool has_gpu(plan::Vendor vendor);

struct Driver {
  // Opens and initialises the vendor's library, which then stays loaded. Throws DeviceError with the reason.
  explicit Driver(plan::Vendor vendor);

  // Throws DeviceError, saying that `what` failed and why, unless `status` is success.
  void check(int status, std::string_view what) const {
    if (status != 0) fail(status, what);
  }
  [[noreturn]] void fail(int status, std::string_view what) const;

  // For a call whose failure is not reported. From ROCm 7 a failure stays the thread's last error until it is
  // read, and the caller's next launch would take it for its own.
  void forget(int status) const noexcept {
    if (status != 0 && !is_cuda) hip_take_error();
  }

  bool is_cuda;
  bool maps_memory = true;  // It has all of HIPKILN_MAPPING_ENTRIES.
  int major_version = 0;    // Of ROCm's runtime, or of the CUDA that the driver serves.

  // NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define HIPKILN_SHARED_MEMBER(member, hip, cuda, parameters) int(*member) parameters = nullptr;
#define HIPKILN_VENDOR_MEMBER(member, symbol, type) std::add_pointer_t<type> member = nullptr;
  // NOLINTEND(bugprone-macro-parentheses)
  HIPKILN_SHARED_ENTRIES(HIPKILN_SHARED_MEMBER)
  HIPKILN_MAPPING_ENTRIES(HIPKILN_SHARED_MEMBER)
  HIPKILN_HIP_ENTRIES(HIPKILN_VENDOR_MEMBER)
  HIPKILN_CUDA_ENTRIES(HIPKILN_VENDOR_MEMBER)
#undef HIPKILN_SHARED_MEMBER
#undef HIPKILN_VENDOR_MEMBER
};

}  // namespace hipkiln::device
