#include "runtime/device/gpu/driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "runtime/compiler/libraries.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::device {
namespace {

constexpr int open_flags = RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE;

void* open_named(const std::string& name) {
  void* library = dlopen(name.c_str(), open_flags);
  if (!library) throw DeviceError(dlerror());
  return library;
}

constexpr const char* hip_variable = "HIPKILN_HIP_RUNTIME";
constexpr const char* cuda_variable = "HIPKILN_CUDA_DRIVER";
constexpr const char* amd_device_file = "/dev/kfd";

bool exists(const char* path) { return access(path, F_OK) == 0; }

void* open_hip() {
  if (const std::string name = environment(hip_variable); !name.empty()) return open_named(name);
  // The runtime is slow to load and brings a compiler with it, so look for the kernel's driver first.
  if (!exists("/dev/dxg") && access(amd_device_file, R_OK | W_OK) != 0) {
    throw DeviceError(errno == ENOENT ? "no AMD GPU driver is loaded: /dev/kfd doesn't exist"
                                      : "this user may not open /dev/kfd: join its group, usually `render`");
  }
  // The caller's streams and memory belong to the one that it has loaded already.
  compiler::Paths candidates = compiler::loaded_libraries("libamdhip64");
  const compiler::Paths names = compiler::names_of(compiler::Kit::rocm, "libamdhip64");
  std::ranges::move(compiler::files_in(compiler::folders_of(compiler::Kit::rocm), names),
                    std::back_inserter(candidates));
  std::string causes;
  for (const std::string& path : candidates) {
    if (void* library = dlopen(path.c_str(), open_flags)) return library;
    causes += fmt::format("; {}", dlerror());
  }
  for (const std::string& name : names) {  // In the folders that only the loader's own cache knows.
    if (void* library = dlopen(name.c_str(), open_flags)) return library;
  }
  throw DeviceError(fmt::format("found no libamdhip64.so that loads: install ROCm, or set {} to its path{}",
                                hip_variable, causes));
}

void* open_cuda() {
  const std::string name = environment(cuda_variable);
  return open_named(name.empty() ? "libcuda.so.1" : name);
}

template <class Function>
bool find(void* library, const char* symbol, Function*& entry) {
  entry = reinterpret_cast<Function*>(dlsym(library, symbol));
  return entry != nullptr;
}

template <class Function>
void resolve(void* library, const char* symbol, Function*& entry) {
  if (!find(library, symbol, entry))
    throw DeviceError(fmt::format("the driver is too old (ROCm 5.2 or CUDA 12 is needed): {}", dlerror()));
}

}  // namespace

std::string_view family_of(plan::Vendor vendor) { return vendor == plan::Vendor::nvidia ? "cuda" : "hip"; }

bool has_gpu(plan::Vendor vendor) {
  const auto hides_all = [](const char* variable) {
    const char* list = std::getenv(variable);
    return list != nullptr && (*list == '\0' || *list == '-');
  };
  if (hides_all("CUDA_VISIBLE_DEVICES")) return false;  // HIP obeys it too.
  if (vendor == plan::Vendor::nvidia) {
    return !environment(cuda_variable).empty() || exists("/dev/nvidiactl") ||
           exists("/usr/lib/wsl/lib/libcuda.so.1");
  }
  if (hides_all("HIP_VISIBLE_DEVICES") || hides_all("ROCR_VISIBLE_DEVICES")) return false;
  return !environment(hip_variable).empty() || exists(amd_device_file);
}

Driver::Driver(plan::Vendor vendor) : is_cuda(vendor == plan::Vendor::nvidia) {
  void* library = is_cuda ? open_cuda() : open_hip();
#define RESOLVE_SHARED(member, hip, cuda, parameters) resolve(library, is_cuda ? #cuda : #hip, member);
#define RESOLVE_VENDOR(member, symbol, type) resolve(library, #symbol, member);
#define FIND_MAPPING(member, hip, cuda, parameters) \
  maps_memory &= find(library, is_cuda ? #cuda : #hip, member);
  HIPKILN_SHARED_ENTRIES(RESOLVE_SHARED)
  HIPKILN_MAPPING_ENTRIES(FIND_MAPPING)
  if (is_cuda) {
    HIPKILN_CUDA_ENTRIES(RESOLVE_VENDOR)
  } else {
    HIPKILN_HIP_ENTRIES(RESOLVE_VENDOR)
  }
  check(init(0), "starting the driver");
  check(get_version(&major_version), "reading the driver's version");
  major_version /= is_cuda ? 1000 : 10'000'000;
}

void Driver::fail(int status, std::string_view what) const {
  const char* text = nullptr;
  if (is_cuda) {
    cuda_error_text(status, &text);
  } else {
    text = hip_error_text(status);
  }
  forget(status);
  throw DeviceError(fmt::format("{} failed: {} ({} error {})", what, text ? text : "unknown error",
                                is_cuda ? "CUDA" : "HIP", status));
}

}  // namespace hipkiln::device
