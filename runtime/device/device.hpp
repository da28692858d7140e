// What the runtime asks of a device: memory, loading and launching kernels, and timing.
#pragma once

#include <hipkiln/context.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "generator/plan/schedule.hpp"
#include "runtime/compiler/kernel_store.hpp"
#include "runtime/device/faults.hpp"
#include "runtime/device/footprint.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::device {

struct Launch {
  const plan::Kernel& kernel;
  const std::byte* arguments;  // Kernel::arguments, with the pointers filled in.
  Stream stream;
  // What the kernel may touch, for `sim` to check.
  std::span<const Footprint> footprints;
  std::span<const void* const> buffers;
  Workspace workspace;
  bool is_first;  // Of its plan, so that the workspace holds nothing yet.
};

// It must not outlive its Device.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
  virtual void launch(const Launch& launch) const = 0;
  // Whether this device can keep all the blocks of one of `kernel`'s clusters running.
  [[nodiscard]] virtual bool fits_cluster(const plan::Kernel&) const { return true; }
  // The same for all the blocks of a cooperative launch.
  [[nodiscard]] virtual bool fits_grid(const plan::Kernel&) const { return true; }
};

// How the work that a caller queues on a stream is ordered against other callers' work on that handle.
enum class Ordering : std::uint8_t {
  by_stream,
  by_thread,  // The handle means something else in each thread, or calls finish before they return.
  captured,   // It goes into a graph, which may be replayed anywhere at any time.
};

class Device {
 public:
  Device(DeviceInfo info, std::optional<plan::Target> target)
      : info_(std::move(info)), target_(std::move(target)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  // Nothing for `reference`, which runs programs and not kernels.
  [[nodiscard]] const std::optional<plan::Target>& target() const { return target_; }

  [[nodiscard]] virtual compiler::Request compilation(const plan::Kernel& kernel) const;
  [[nodiscard]] virtual std::unique_ptr<LoadedKernel> load(const std::string& name,
                                                           std::span<const std::byte> code) const = 0;

  [[nodiscard]] virtual void* allocate(std::size_t bytes) const = 0;
  // Waits for the work that may still use `memory`.
  virtual void release(void* memory) const noexcept = 0;
  virtual void upload(void* to, const void* from, std::size_t bytes) const = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) const = 0;

  // The whole device, if `stream` is unset.
  virtual void synchronize(std::optional<Stream> stream) const = 0;
  [[nodiscard]] virtual Ordering ordering(Stream stream) const = 0;
  // Null where a launch has ended when it returns.
  [[nodiscard]] virtual LateFaults* late_faults() const { return nullptr; }
  // See runtime::time_launches.
  [[nodiscard]] virtual std::vector<double> time(const runtime::Launches& timed,
                                                 const runtime::Launches& before, int repeats) const = 0;

 private:
  DeviceInfo info_;
  std::optional<plan::Target> target_;
};

// Takes the names that Context does.
std::unique_ptr<Device> open(std::string_view name, const ContextOptions& options);

}  // namespace hipkiln::device
