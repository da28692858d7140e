#include "runtime/api/entry_overlaps.hpp"

#include <algorithm>
#include <numeric>

namespace hipkiln::runtime {
namespace {

using device::Footprint;
using Clash = EntryOverlaps::Clash;
using Reach = EntryOverlaps::Reach;

// So many tensors are compared in pairs as quickly as they are folded and sorted again.
constexpr std::size_t most_paired = 8;

std::uintptr_t lowest_byte(const void* buffer, const Footprint& footprint) {
  return reinterpret_cast<std::uintptr_t>(buffer) + footprint.begin;
}

// Calls `search` on each cluster, which is two or more reaches that are chained by overlaps, until it finds a
// clash.
template <class Search>
std::optional<Clash> in_clusters(std::span<Reach> reaches, const Search& search) {
  if (!std::ranges::is_sorted(reaches, {}, &Reach::begin)) std::ranges::sort(reaches, {}, &Reach::begin);
  while (!reaches.empty()) {
    std::size_t count = 1;
    for (std::uintptr_t end = reaches.front().end; count < reaches.size() && reaches[count].begin < end;
         ++count)
      end = std::max(end, reaches[count].end);
    if (count > 1) {
      if (const std::optional<Clash> clash = search(reaches.first(count))) return clash;
    }
    reaches = reaches.subspan(count);
  }
  return std::nullopt;
}

struct Search {
  std::span<const Footprint> footprints;
  std::span<const void* const> buffers;
  std::size_t tensors_an_entry;

  [[nodiscard]] std::optional<Clash> among(std::span<Reach> reaches) const {
    for (Reach& reach : reaches) {
      const Footprint& footprint = footprints[reach.buffer];
      reach.begin = lowest_byte(buffers[reach.buffer], footprint);
      reach.end = reach.begin + (footprint.end - footprint.begin);
    }
    const auto is_output = [&](const Reach& reach) { return footprints[reach.buffer].is_output; };
    const auto by_pairs = [&](std::span<Reach> cluster) { return in_pairs(cluster); };
    return in_clusters(reaches, [&](std::span<Reach> cluster) -> std::optional<Clash> {
      if (std::ranges::none_of(cluster, is_output)) return std::nullopt;
      return cluster.size() > most_paired && fold(cluster) ? in_clusters(cluster, by_pairs)
                                                           : in_pairs(cluster);
    });
  }

  // An entry's own tensors are its plan's to check.
  [[nodiscard]] std::optional<Clash> in_pairs(std::span<const Reach> cluster) const {
    for (const Reach& output : cluster) {
      const Footprint& written = footprints[output.buffer];
      if (!written.is_output) continue;
      for (const Reach& other : cluster) {
        if (other.buffer / tensors_an_entry == output.buffer / tensors_an_entry) continue;
        const Footprint& beside = footprints[other.buffer];
        const std::uintptr_t apart =
            lowest_byte(buffers[other.buffer], beside) - lowest_byte(buffers[output.buffer], written);
        if (device::may_overlap(written, beside, static_cast<std::int64_t>(apart)))
          return Clash{output.buffer, other.buffer};
      }
    }
    return std::nullopt;
  }

  // Columns of one matrix all reach across each other. This makes each reach the place of its tensor within a
  // row, unless one would pass a row's end. Tensors whose reaches then don't meet share no byte.
  [[nodiscard]] bool fold(std::span<Reach> cluster) const {
    std::int64_t row = 0;
    for (const Reach& reach : cluster) row = std::gcd(row, footprints[reach.buffer].axes.front().stride);
    const std::uintptr_t origin = cluster.front().begin;
    for (Reach& reach : cluster) {
      reach.begin = (reach.begin - origin) % row;
      reach.end = reach.begin + 1;
      for (const auto& [stride, last] : footprints[reach.buffer].axes) reach.end += stride % row * last;
    }
    return std::ranges::all_of(
        cluster, [&](const Reach& reach) { return reach.end <= static_cast<std::uintptr_t>(row); });
  }
};

}  // namespace

EntryOverlaps::EntryOverlaps(std::vector<Footprint> footprints, std::size_t tensors_an_entry)
    : footprints_(std::move(footprints)), tensors_an_entry_(tensors_an_entry), reaches_(unplaced_reaches()) {}

std::vector<Reach> EntryOverlaps::unplaced_reaches() const {
  std::vector<Reach> reaches;
  for (std::size_t buffer = 0; buffer < footprints_.size(); ++buffer) {
    if (!footprints_[buffer].empty()) reaches.push_back({.buffer = buffer});
  }
  return reaches;
}

std::optional<Clash> EntryOverlaps::find(std::span<const void* const> buffers) const {
  const Search search{footprints_, buffers, tensors_an_entry_};
  if (is_taken_.test_and_set(std::memory_order_acquire)) {
    std::vector<Reach> own = unplaced_reaches();
    return search.among(own);
  }
  const std::optional<Clash> clash = search.among(reaches_);
  is_taken_.clear(std::memory_order_release);
  return clash;
}

std::optional<std::size_t> EntryOverlaps::find_in(Workspace workspace,
                                                  std::span<const void* const> buffers) const {
  const auto begin = reinterpret_cast<std::uintptr_t>(workspace.data);
  for (std::size_t buffer = 0; workspace.bytes > 0 && buffer < buffers.size(); ++buffer) {
    const Footprint& footprint = footprints_[buffer];
    const std::uintptr_t lowest = lowest_byte(buffers[buffer], footprint);
    if (!footprint.empty() && lowest < begin + workspace.bytes &&
        begin < lowest + (footprint.end - footprint.begin))
      return buffer;
  }
  return std::nullopt;
}

}  // namespace hipkiln::runtime
