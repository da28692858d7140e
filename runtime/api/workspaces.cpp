#include "runtime/api/workspaces.hpp"

#include <algorithm>

namespace hipkiln::runtime {

std::shared_ptr<void> allocate(std::shared_ptr<const device::Device> device, std::size_t bytes) {
  void* memory = device->allocate(std::max<std::size_t>(bytes, 1));
  return {memory, [device = std::move(device)](void* unused) { device->release(unused); }};
}

Workspaces::Lease Workspaces::lease(const std::shared_ptr<const PreparedPlan>& plan, Stream stream,
                                    const Workspace* callers) {
  using enum device::Ordering;
  const std::size_t bytes = callers ? 0 : plan->schedule().workspace_bytes;
  const device::Ordering ordering = device_->ordering(stream);
  if (ordering == captured) {
    const std::shared_ptr<void> memory = bytes == 0 ? nullptr : allocate(device_, bytes);
    const std::lock_guard lock(mutex_);
    of_graphs_.insert({plan, memory});
    if (!callers) return {.workspace = {memory.get(), bytes}};
  }
  if (callers) return {.workspace = *callers};
  if (bytes == 0) return {};

  Lease lease{.slot = slot_of(ordering == by_stream ? Owner{stream, {}}
                                                    : Owner{nullptr, std::this_thread::get_id()})};
  Slot& slot = *lease.slot;
  if (ordering == by_stream) lease.lock = std::unique_lock(slot.queueing);
  if (slot.bytes < bytes) {
    // Freeing the outgrown one waits for the device, which doubling makes rare.
    // Room to spare is bounded, so that it isn't what exhausts the device.
    constexpr std::size_t most_spare = std::size_t{16} << 20;
    const std::size_t larger = std::clamp(2 * std::exchange(slot.bytes, 0), bytes, bytes + most_spare);
    slot.memory.reset();
    slot.memory = allocate(device_, larger);
    slot.bytes = larger;
  }
  lease.workspace = {slot.memory.get(), slot.bytes};
  return lease;
}

std::shared_ptr<Workspaces::Slot> Workspaces::slot_of(const Owner& owner) {
  // Nothing says when a stream or a thread has ended. Past this many, those that live get new slots.
  constexpr std::size_t most_slots = 256;
  Slots dropped;  // Freed after the lock, since that waits.
  const std::lock_guard lock(mutex_);
  if (const auto found = slots_.find(owner); found != slots_.end()) return found->second;
  if (slots_.size() == most_slots) dropped.swap(slots_);
  return slots_[owner] = std::make_shared<Slot>();
}

void Workspaces::free(bool of_graphs) {
  Slots slots;
  decltype(of_graphs_) captured;
  const std::lock_guard lock(mutex_);
  slots.swap(slots_);
  if (of_graphs) captured.swap(of_graphs_);
}

}  // namespace hipkiln::runtime
