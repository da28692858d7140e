#include "runtime/device/gpu/faults.hpp"

namespace hipkiln::device {
namespace {

constexpr std::string_view reserving = "making room to report a bad index";

// On a stream of its own, since the default one would wait for others, and may not during a capture.
void clear_words(const Connection& connection, Handle words, std::size_t count) {
  const Driver& driver = connection.driver;
  Handle stream = nullptr;
  driver.check(driver.stream_create(&stream, stream_non_blocking), reserving);
  const Connection::Owned owner = connection.own(stream, driver.stream_destroy);
  driver.check(driver.set_words(words, 0, count, stream), reserving);
  driver.check(driver.stream_synchronize(stream), reserving);
}

}  // namespace

void GpuFaults::reserve() {
  const OutsideCapture guard(connection_);
  const std::lock_guard lock(mutex_);
  if (is_reserved_) return;
  const Driver& driver = connection_.driver;
  memory_ = connection_.own(device_.allocate(sizeof(Memory)), driver.release);
  auto* memory = static_cast<Memory*>(memory_.get());
  if (map_records()) {
    clear_words(connection_, memory, record_count);
  } else {
    const Memory zeros{};
    driver.check(driver.upload(memory, &zeros, sizeof zeros), reserving);
    on_host_ = copies_.data();
    on_device_ = memory->records.data();
  }
  for (int record = 0; record < record_count; ++record)
    on_host_[record] = {.claims = &memory->claims[record]};
  copy_records_to_device();
  is_reserved_ = true;
}

bool GpuFaults::map_records() {
  const Driver& driver = connection_.driver;
  mapped_.reset();
  if (!driver.maps_memory) return false;
  Handle host = nullptr;
  Handle device = nullptr;
  const unsigned flags = driver.is_cuda ? host_memory_mapped : host_memory_mapped | hip_host_memory_coherent;
  driver.check(driver.allocate_on_host(&host, sizeof copies_, flags), reserving);
  mapped_ = connection_.own(host, driver.release_on_host);
  driver.check(driver.address_on_device(&device, host, 0), reserving);
  on_host_ = static_cast<Faults*>(host);
  on_device_ = static_cast<Faults*>(device);
  return true;
}

void GpuFaults::copy_records_to_device() const {
  if (is_mapped()) return;
  const Driver& driver = connection_.driver;
  driver.check(driver.upload(on_device_, on_host_, sizeof copies_), "copying to the GPU");
  driver.check(driver.synchronize(), "waiting for the GPU");
}

Faults* GpuFaults::record_for(Stream stream) {
  return on_device_ + (device_.ordering(stream) == Ordering::captured ? of_graphs : current_.load());
}

bool GpuFaults::is_full(int record) const {
  return std::atomic_ref(on_host_[record].reported).load() != std::atomic_ref(on_host_[record].taken).load();
}

void GpuFaults::empty(int record) const {
  std::atomic_ref(on_host_[record].taken) = std::atomic_ref(on_host_[record].reported).load();
}

void GpuFaults::raise_before_launch(Stream stream) {
  if (!is_reserved_ || !is_mapped() || (!is_full(current_) && !is_full(of_graphs))) return;
  // The graph would be left without this launch.
  if (device_.ordering(stream) == Ordering::captured) return;
  // A thread that holds it is about to raise the error itself, or else a later call does.
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) raise();
}

void GpuFaults::raise_after_waiting() {
  if (!is_reserved_) return;
  const std::lock_guard lock(mutex_);
  if (!is_mapped()) {
    const Driver& driver = connection_.driver;
    driver.check(driver.synchronize(), "waiting for the GPU");
    driver.check(driver.download(on_host_, on_device_, sizeof copies_), "copying from the GPU");
  }
  raise();
}

// One error stands for all that has been reported.
void GpuFaults::raise() {
  const int current = current_;
  const int record = is_full(current) ? current : of_graphs;
  if (!is_full(record)) return;
  const std::int64_t index = on_host_[record].index;
  const std::int64_t length = on_host_[record].length;
  empty(of_graphs);
  if (record == current) {
    empty(1 - current);
    current_ = 1 - current;
  }
  copy_records_to_device();
  scalar::refuse_index(index, length);
}

}  // namespace hipkiln::device
