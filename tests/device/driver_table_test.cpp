// The driver table against the vendors' own headers, where those are installed.
#include <dlfcn.h>
#include <doctest/doctest.h>

#include <cstddef>
#include <type_traits>

#include "runtime/device/gpu/driver.hpp"

#ifdef HIP_TEST_DOUBLE
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT(bugprone-reserved-identifier): HIP's, against overloads.
#include <hip/hip_runtime_api.h>
#endif
#ifdef CUDA_TEST_DOUBLE
#include <cuda.h>
#endif

namespace hipkiln::device {
namespace {

// Whether the two are passed alike. What a typed pointer of ours points to must be laid out alike too.
template <class Ours, class Theirs>
constexpr bool alike() {
  using Pointee = std::remove_cv_t<std::remove_pointer_t<Ours>>;
  if constexpr (std::is_pointer_v<Ours> && std::is_scalar_v<Pointee>) {
    return std::is_pointer_v<Theirs> && alike<Pointee, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of a pointer is what is meant.
    return sizeof(Ours) == sizeof(Theirs) && std::is_scalar_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <class Result, class... Ours>
struct Signature {
  template <class TheirResult, class... Theirs>
  static constexpr bool matches(TheirResult (*)(Theirs...)) {
    return alike<Result, TheirResult>() && (alike<Ours, Theirs>() && ...);
  }
};

template <class Result, class... Ours>
Signature<Result, Ours...> signature_of(Result (*)(Ours...));

// Only the type of the symbol is used: its address would have to be linked in an unoptimised build.
#define MATCHES(member, symbol) decltype(signature_of(Driver::member))::matches(decltype(&(symbol)){})
#define CHECK_ENTRY(member, symbol, ...) CHECK_MESSAGE(MATCHES(member, symbol), #symbol);
#define CHECK_EXPORTED(member, symbol, ...) CHECK_MESSAGE(dlsym(library, #symbol), #symbol);

TEST_CASE("a wrong parameter or result doesn't match") {
  using Ours = Signature<int, Handle*, std::size_t>;
  CHECK(Ours::matches(static_cast<unsigned (*)(unsigned long long*, std::size_t)>(nullptr)));
  CHECK_FALSE(Ours::matches(static_cast<int (*)(void**, unsigned)>(nullptr)));
  CHECK_FALSE(Ours::matches(static_cast<int (*)(unsigned*, std::size_t)>(nullptr)));
  CHECK_FALSE(Ours::matches(static_cast<long (*)(void**, std::size_t)>(nullptr)));
}

#ifdef HIP_TEST_DOUBLE
TEST_CASE("the table matches HIP's header") {
  HIPKILN_SHARED_ENTRIES(CHECK_ENTRY)
  HIPKILN_MAPPING_ENTRIES(CHECK_ENTRY)
  HIPKILN_HIP_ENTRIES(CHECK_ENTRY)
  CHECK(host_memory_mapped == hipHostMallocMapped);
  CHECK(hip_host_memory_coherent == hipHostMallocCoherent);
  CHECK(capture_status_none == hipStreamCaptureStatusNone);
  CHECK(capture_mode_relaxed == hipStreamCaptureModeRelaxed);
  CHECK(stream_non_blocking == hipStreamNonBlocking);
  CHECK(stream_per_thread == reinterpret_cast<std::uintptr_t>(hipStreamPerThread));
#if HIP_VERSION_MAJOR < 6
  CHECK(offsetof(HipProperties, target) == offsetof(hipDeviceProp_t, gcnArchName));
  CHECK(sizeof(HipProperties) >= sizeof(hipDeviceProp_t));
#endif
}

TEST_CASE("the installed HIP runtime exports every entry") {
  void* library = dlopen("libamdhip64.so", RTLD_LAZY | RTLD_LOCAL);
  REQUIRE(library);
  HIPKILN_SHARED_ENTRIES(CHECK_EXPORTED)
  HIPKILN_MAPPING_ENTRIES(CHECK_EXPORTED)
  HIPKILN_HIP_ENTRIES(CHECK_EXPORTED)
}
#endif

#ifdef CUDA_TEST_DOUBLE
TEST_CASE("the table matches CUDA's header") {
#define CHECK_CUDA_ENTRY(member, hip, cuda, parameters) CHECK_ENTRY(member, cuda)
  HIPKILN_SHARED_ENTRIES(CHECK_CUDA_ENTRY)
  HIPKILN_MAPPING_ENTRIES(CHECK_CUDA_ENTRY)
  HIPKILN_CUDA_ENTRIES(CHECK_ENTRY)
  CHECK(host_memory_mapped == CU_MEMHOSTALLOC_DEVICEMAP);
  CHECK(capture_status_none == CU_STREAM_CAPTURE_STATUS_NONE);
  CHECK(capture_mode_relaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
  CHECK(stream_non_blocking == CU_STREAM_NON_BLOCKING);
  CHECK(stream_per_thread == reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
  CHECK(cuda::device_units == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CHECK(cuda::device_launches_cooperatively == CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
  CHECK(cuda::launch_cooperative == CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  CHECK(cuda::device_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  CHECK(cuda::device_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  CHECK(cuda::device_shared_bytes == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  CHECK(cuda::function_static_shared_bytes == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  CHECK(cuda::function_dynamic_shared_bytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  CHECK(cuda::function_allows_large_clusters == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  CHECK(cuda::launch_cluster_size == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  CHECK(cuda::launch_may_overlap == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  CHECK(sizeof(cuda::LaunchAttribute) == sizeof(CUlaunchAttribute));
  CHECK(offsetof(cuda::LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
  CHECK(sizeof(cuda::LaunchConfig) == sizeof(CUlaunchConfig));
  CHECK(offsetof(cuda::LaunchConfig, block) == offsetof(CUlaunchConfig, blockDimX));
  CHECK(offsetof(cuda::LaunchConfig, shared_bytes) == offsetof(CUlaunchConfig, sharedMemBytes));
  CHECK(offsetof(cuda::LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
  CHECK(offsetof(cuda::LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
  CHECK(offsetof(cuda::LaunchConfig, attribute_count) == offsetof(CUlaunchConfig, numAttrs));
}

TEST_CASE("the toolkit's stub of the driver exports every entry") {
  void* library = dlopen(CUDA_DRIVER_STUB, RTLD_LAZY | RTLD_LOCAL);
  REQUIRE(library);
#define CHECK_CUDA_EXPORTED(member, hip, cuda, parameters) CHECK_EXPORTED(member, cuda)
  HIPKILN_SHARED_ENTRIES(CHECK_CUDA_EXPORTED)
  HIPKILN_MAPPING_ENTRIES(CHECK_CUDA_EXPORTED)
  HIPKILN_CUDA_ENTRIES(CHECK_EXPORTED)
  dlclose(library);
}
#endif

}  // namespace
}  // namespace hipkiln::device
