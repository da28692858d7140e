#include "runtime/api/entry_overlaps.hpp"

#include <algorithm>
#include <memory>

#include "generator/spec/messages.hpp"
#include "runtime/api/engine.hpp"

namespace hipkiln::runtime {
namespace {

using device::Footprint;

std::uintptr_t lowest_byte(const void* buffer, const Footprint& footprint) {
  return reinterpret_cast<std::uintptr_t>(buffer) + footprint.begin;
}

bool may_overlap(const void* a_start, const Footprint& a, const void* b_start, const Footprint& b) {
  return device::may_overlap(a, b,
                             static_cast<std::int64_t>(lowest_byte(b_start, b) - lowest_byte(a_start, a)));
}

}  // namespace

EntryOverlaps::EntryOverlaps(std::span<const Plan> entries) {
  if (entries.empty()) return;
  for (const TensorLayout& tensor : entries.front().tensors()) names_.push_back(tensor.name);
  for (const Plan& entry : entries)
    std::ranges::copy(Access::prepared(entry).buffer_rules().footprints(), std::back_inserter(footprints_));
  reaches_ = new_reaches();
}

std::vector<Reach> EntryOverlaps::new_reaches() const {
  std::vector<Reach> reaches;
  for (std::size_t buffer = 0; buffer < footprints_.size(); ++buffer) {
    if (!footprints_[buffer].empty()) reaches.push_back({.begin = 0, .end = 0, .tensor = buffer});
  }
  return reaches;
}

std::string EntryOverlaps::name_of(std::size_t buffer) const {
  return fmt::format("'{}' of entry {}", names_[buffer % names_.size()], buffer / names_.size());
}

void EntryOverlaps::check_pairs(std::span<const void* const> buffers, std::span<Reach> reaches) const {
  const auto check_pair = [&](std::size_t output, std::size_t other) {
    if (output / names_.size() == other / names_.size() ||
        !may_overlap(buffers[output], footprints_[output], buffers[other], footprints_[other]))
      return;
    spec::refuse("output {} may overlap tensor {}, so the result would depend on their order",
                 name_of(output), name_of(other));
  };
  // A function that holds only a reference never allocates.
  for_each_close_pair(footprints_, buffers, reaches, std::cref(check_pair));
}

void EntryOverlaps::check_workspace(std::span<const void* const> buffers, Workspace workspace) const {
  const auto begin = reinterpret_cast<std::uintptr_t>(workspace.data);
  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) {
    const Footprint& footprint = footprints_[buffer];
    const std::uintptr_t lowest = lowest_byte(buffers[buffer], footprint);
    if (!footprint.empty() && lowest < begin + workspace.bytes &&
        begin < lowest + (footprint.end - footprint.begin))
      spec::refuse("the workspace may overlap tensor {}", name_of(buffer));
  }
}

void EntryOverlaps::check(std::span<const void* const> buffers, Workspace workspace) const {
  if (workspace.bytes > 0) check_workspace(buffers, workspace);
  if (is_taken_.test_and_set(std::memory_order_acquire)) {
    std::vector<Reach> own = new_reaches();
    return check_pairs(buffers, own);
  }
  const auto clear = [](std::atomic_flag* flag) { flag->clear(std::memory_order_release); };
  const std::unique_ptr<std::atomic_flag, decltype(clear)> taken(&is_taken_);
  check_pairs(buffers, reaches_);
}

}  // namespace hipkiln::runtime
