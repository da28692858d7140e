#include "runtime/device/host.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <hipkiln/error.hpp>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace hipkiln::device {
namespace {

// dlopen takes an equal path to mean the same library, even if the descriptor has since been reused. So this
// spells the file's inode, in steps that lead nowhere. A counter would repeat in a second copy of hipkiln.
std::string fresh_path_to(int descriptor) {
  struct stat file = {};
  if (fstat(descriptor, &file) != 0)
    throw DeviceError(fmt::format("can't load a kernel: {}", std::strerror(errno)));
  std::string path = "/proc/self/fd/";
  for (ino_t bits = file.st_ino; bits != 0; bits /= 2) path += bits % 2 == 0 ? "./" : ".//";
  return path + std::to_string(descriptor);
}

void* load_from_memory(std::span<const std::byte> code) {
  const int descriptor = memfd_create("hipkiln-kernel", MFD_CLOEXEC);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      descriptor < 0 ? nullptr : fdopen(descriptor, "w"), std::fclose);
  if (!file || std::fwrite(code.data(), 1, code.size(), file.get()) != code.size() ||
      std::fflush(file.get()) != 0) {
    throw DeviceError(fmt::format("can't put a kernel into memory: {}", std::strerror(errno)));
  }
  void* handle = dlopen(fresh_path_to(descriptor).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) throw DeviceError(fmt::format("can't load a kernel: {}", dlerror()));
  return handle;
}

}  // namespace

std::unique_ptr<LoadedKernel> HostDevice::load(const std::string& name, std::span<const std::byte>) const {
  throw InternalError(fmt::format("{} can't load kernel {}", info().name, name));
}

void* HostDevice::allocate(std::size_t bytes) const {
  void* memory = nullptr;
  if (posix_memalign(&memory, 256, bytes) != 0) {
    throw DeviceError(fmt::format("{}: out of memory, for {} bytes", info().name, bytes));
  }
  // As NumPy does: a kernel that strides through a large tensor otherwise waits on the TLB.
  constexpr std::size_t page = 4096;
  constexpr std::size_t large = std::size_t{4} << 20;
  if (bytes >= large) {
    const std::size_t lead = page - reinterpret_cast<std::uintptr_t>(memory) % page;
    madvise(static_cast<std::byte*>(memory) + lead, (bytes - lead) / page * page, MADV_HUGEPAGE);
  }
  return memory;
}

void HostDevice::release(void* memory) const noexcept { std::free(memory); }

void HostDevice::upload(void* to, const void* from, std::size_t bytes) const { std::memcpy(to, from, bytes); }

std::vector<double> HostDevice::time(const runtime::Launches& timed, const runtime::Launches& before,
                                     int repeats) const {
  using Clock = std::chrono::steady_clock;
  timed(nullptr);
  std::vector<double> microseconds;
  for (int run = 0; run < repeats; ++run) {
    if (before) before(nullptr);
    const Clock::time_point start = Clock::now();
    timed(nullptr);
    microseconds.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  return microseconds;
}

SharedObject::SharedObject(std::span<const std::byte> code) : handle_(load_from_memory(code), dlclose) {}

void* SharedObject::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (!address) throw DeviceError(fmt::format("a compiled kernel lacks its function {}", name));
  return address;
}

}  // namespace hipkiln::device
