// The records in which a GPU's kernels leave a bad index, for a later call to raise.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/device/device.hpp"
#include "runtime/device/gpu/connection.hpp"

namespace hipkiln::device {

// A kernel may still be running, and meeting more bad indices, when its first is raised. So its record then
// stays full, and later launches get the other of a pair. Graphs keep the address that they were captured
// with, and share a third.
class GpuFaults final : public LateFaults {
 public:
  GpuFaults(const Device& device, const Connection& connection) : device_(device), connection_(connection) {}

  void reserve() override;
  Faults* record_for(Stream stream) override;
  void raise_before_launch(Stream stream) override;
  void raise_after_waiting();

 private:
  static constexpr int of_graphs = 2;
  static constexpr int record_count = 3;

  // In the device's memory.
  struct Memory {
    std::array<unsigned, record_count> claims;
    std::array<Faults, record_count> records;  // Only where the host's memory can't be mapped.
  };

  bool map_records();
  void copy_records_to_device() const;
  [[nodiscard]] bool is_mapped() const { return mapped_ != nullptr; }
  [[nodiscard]] bool is_full(int record) const;
  void empty(int record) const;
  void raise();

  const Device& device_;
  const Connection& connection_;
  std::mutex mutex_;
  std::atomic<bool> is_reserved_ = false;
  std::atomic<int> current_ = 0;

  Connection::Owned mapped_;
  Connection::Owned memory_;  // Freed first, which waits for the kernels.
  std::array<Faults, record_count> copies_ = {};
  Faults* on_host_ = nullptr;  // In `mapped_`, or else in `copies_`.
  Faults* on_device_ = nullptr;
};

}  // namespace hipkiln::device
