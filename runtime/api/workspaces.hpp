// The workspaces of the calls that bring none: one for each stream, whose order keeps their uses apart.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "runtime/api/prepared_plan.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::runtime {

std::shared_ptr<void> allocate(std::shared_ptr<const device::Device> device, std::size_t bytes);

class Workspaces {
  struct Slot;

 public:
  // While it is held, no other thread queues work that uses this workspace.
  struct Lease {
    Workspace workspace;
    std::shared_ptr<Slot> slot;
    std::unique_lock<std::mutex> lock;
  };

  explicit Workspaces(std::shared_ptr<const device::Device> device) : device_(std::move(device)) {}

  // Inside a capture, the workspace is a new one, and is kept with the plan for the graph's replays.
  // With the caller's own workspace, only the plan is kept.
  Lease lease(const std::shared_ptr<const PreparedPlan>& plan, Stream stream,
              const Workspace* callers = nullptr);

  void free(bool of_graphs);

 private:
  struct Slot {
    std::mutex queueing;
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };
  using Owner = std::pair<Stream, std::thread::id>;
  using Slots = std::map<Owner, std::shared_ptr<Slot>>;

  std::shared_ptr<Slot> slot_of(const Owner& owner);

  std::shared_ptr<const device::Device> device_;
  device::ForkSafeMutex mutex_;
  Slots slots_;
  std::set<std::shared_ptr<const void>> of_graphs_;
};

}  // namespace hipkiln::runtime
