#include "runtime/device/gpu/gpu.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <array>

#include "runtime/device/gpu/faults.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::device {
namespace {

int count_gpus(const Driver& driver) {
  int count = 0;
  driver.check(driver.device_count(&count), "counting the GPUs");
  if (count == 0) throw DeviceError("the driver finds no GPU");
  return count;
}

int device_at(const Driver& driver, int ordinal) {
  int device = 0;
  driver.check(driver.device_get(&device, ordinal), "finding the GPU");
  return device;
}

int cuda_attribute(const Driver& driver, int ordinal, int attribute) {
  int value = 0;
  driver.check(driver.cuda_device_attribute(&value, attribute, device_at(driver, ordinal)),
               "reading the GPU's properties");
  return value;
}

std::string target_name(const Driver& driver, int ordinal) {
  if (driver.is_cuda) {
    return fmt::format("sm_{}{}", cuda_attribute(driver, ordinal, cuda::device_major),
                       cuda_attribute(driver, ordinal, cuda::device_minor));
  }
  HipProperties properties{};
  driver.check(driver.hip_properties(&properties, ordinal), "reading the GPU's properties");
  return properties.target;
}

DeviceInfo describe(const Driver& driver, plan::Vendor vendor, int ordinal) {
  std::array<char, 256> model{};
  driver.check(driver.device_name(model.data(), model.size() - 1, device_at(driver, ordinal)),
               "reading the GPU's name");
  return {.name = fmt::format("{}:{}", family_of(vendor), ordinal),
          .target = target_name(driver, ordinal),
          .description = model.data()};
}

class GpuDevice final : public Device {
 public:
  GpuDevice(DeviceInfo info, plan::Target target, const Connection& connection)
      : Device(std::move(info), std::move(target)), connection_(connection), driver_(connection_.driver) {}

  compiler::Request compilation(const plan::Kernel& kernel) const override {
    compiler::Request request = Device::compilation(kernel);
    request.runtime_version = driver_.major_version;
    return request;
  }

  std::unique_ptr<LoadedKernel> load(const std::string& name,
                                     std::span<const std::byte> code) const override {
    return load_on_gpu(connection_, *target(), name, code);
  }

  void* allocate(std::size_t bytes) const override {
    const OutsideCapture guard(connection_);
    Handle memory = nullptr;
    if (const int status = driver_.allocate(&memory, bytes); status != 0) {
      driver_.fail(status, fmt::format("allocating {} bytes on {}", bytes, info().name));
    }
    return memory;
  }

  void release(void* memory) const noexcept override { connection_.own(memory, driver_.release).reset(); }

  // The copies are ordered against the default stream alone, and an upload may return before it has arrived.
  void upload(void* to, const void* from, std::size_t bytes) const override {
    const Current current(connection_);
    synchronize({});
    driver_.check(driver_.upload(to, from, bytes), "copying to the GPU");
    synchronize({});
  }

  void download(void* to, const void* from, std::size_t bytes) const override {
    const Current current(connection_);
    synchronize({});
    driver_.check(driver_.download(to, from, bytes), "copying from the GPU");
  }

  void synchronize(std::optional<Stream> stream) const override {
    const Current current(connection_);
    driver_.check(stream ? driver_.stream_synchronize(*stream) : driver_.synchronize(),
                  "waiting for the GPU");
    faults_.raise_after_waiting();
  }

  LateFaults* late_faults() const override { return &faults_; }

  Ordering ordering(Stream stream) const override {
    const Current current(connection_);
    if (!stream) return Ordering::by_stream;  // The default stream can't be captured.
    int status = capture_status_none;
    driver_.check(driver_.capture_status(stream, &status), "querying the stream");
    if (status != capture_status_none) return Ordering::captured;
    return reinterpret_cast<std::uintptr_t>(stream) == stream_per_thread ? Ordering::by_thread
                                                                         : Ordering::by_stream;
  }

  std::vector<double> time(const runtime::Launches& timed, const runtime::Launches& before,
                           int repeats) const override {
    std::vector<double> microseconds = time_on_gpu(connection_, timed, before, repeats);
    synchronize({});
    return microseconds;
  }

 private:
  Connection connection_;
  const Driver& driver_;
  mutable GpuFaults faults_{*this, connection_};
};

}  // namespace

std::vector<DeviceInfo> list_gpus(plan::Vendor vendor) {
  try {
    const Driver driver(vendor);
    std::vector<DeviceInfo> gpus(count_gpus(driver));
    for (int ordinal = 0; DeviceInfo & gpu : gpus) gpu = describe(driver, vendor, ordinal++);
    return gpus;
  } catch (const DeviceError& error) {
    return {{.name = std::string(family_of(vendor)), .why_missing = error.what()}};
  }
}

std::unique_ptr<Device> open_gpu(plan::Vendor vendor, int ordinal) {
  try {
    const Driver driver(vendor);
    if (const int count = count_gpus(driver); ordinal >= count) {
      throw DeviceError(fmt::format("the last GPU is {}:{}", family_of(vendor), count - 1));
    }
    DeviceInfo info = describe(driver, vendor, ordinal);
    plan::Target target = plan::parse_target(info.target);
    if (driver.is_cuda) {
      target.shared_bytes =
          std::min(target.shared_bytes, cuda_attribute(driver, ordinal, cuda::device_shared_bytes));
      const bool is_cooperative = cuda_attribute(driver, ordinal, cuda::device_launches_cooperatively) != 0;
      const int units = is_cooperative ? cuda_attribute(driver, ordinal, cuda::device_units) : 0;
      const int allowed = environment_count("HIPKILN_COOPERATIVE_SMS", "multiprocessors").value_or(units);
      // Kernels that use the whole chip are faster than a cooperative one on much less of it.
      target.cooperative_units =
          allowed < units * 3 / 4 ? 0 : std::min({target.cooperative_units, units, allowed});
    }
    return std::make_unique<GpuDevice>(std::move(info), std::move(target), Connection(driver, ordinal));
  } catch (const Error& error) {
    throw DeviceError(fmt::format("can't open {}:{}: {}", family_of(vendor), ordinal, error.what()));
  }
}

}  // namespace hipkiln::device
