#include "runtime/api/overlap_sweep.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

namespace hipkiln::runtime {
namespace {

using device::Footprint;
using Footprints = std::span<const Footprint>;

// What one step of its largest stride covers.
std::uintptr_t row_bytes(const Footprint& footprint) {
  return footprint.end - footprint.begin - footprint.axes.front().stride * footprint.axes.front().last;
}

// Columns of one matrix all reach over each other, but not within a row. If the group is such, its reaches
// become those within a row.
void fold_rows(Footprints footprints, std::span<Reach> group) {
  std::uintptr_t period = 0;
  for (const Reach& reach : group)
    period = std::gcd(period, static_cast<std::uintptr_t>(footprints[reach.tensor].axes.front().stride));
  const auto folded = [&, origin = group.front().begin](const Reach& reach) {
    const std::uintptr_t begin = (reach.begin - origin) % period;
    return Reach{begin, begin + row_bytes(footprints[reach.tensor]), reach.tensor};
  };
  if (std::ranges::all_of(group, [&](const Reach& reach) { return folded(reach).end <= period; }))
    std::ranges::transform(group, group.begin(), folded);
}

// Of two reaches that meet, one begins within the other. Inputs are kept apart from outputs, so that those
// which share memory with each other cost nothing.
template <class Visit>
void sweep(Footprints footprints, std::span<Reach> group, const Visit& visit) {
  std::span<Reach> inputs =
      std::ranges::partition(group, [&](const Reach& reach) { return footprints[reach.tensor].is_output; });
  std::span<Reach> outputs = group.first(group.size() - inputs.size());
  std::ranges::sort(outputs, {}, &Reach::begin);
  std::ranges::sort(inputs, {}, &Reach::begin);
  while (!outputs.empty()) {
    const bool is_input = !inputs.empty() && inputs.front().begin < outputs.front().begin;
    std::span<Reach>& own = is_input ? inputs : outputs;
    const Reach& lowest = own.front();
    own = own.subspan(1);
    for (auto next = outputs.begin(); next != outputs.end() && next->begin < lowest.end; ++next)
      visit(next->tensor, lowest.tensor);
    for (auto next = inputs.begin(); !is_input && next != inputs.end() && next->begin < lowest.end; ++next)
      visit(lowest.tensor, next->tensor);
  }
}

}  // namespace

void for_each_close_pair(Footprints footprints, std::span<const void* const> buffers,
                         const std::function<void(std::size_t, std::size_t)>& visit) {
  std::array<Reach, most_swept> room;
  std::size_t count = 0;
  for (std::size_t tensor = 0; tensor < buffers.size(); ++tensor) {
    if (!footprints[tensor].empty()) room.at(count++).tensor = tensor;
  }
  for_each_close_pair(footprints, buffers, std::span(room).first(count), visit);
}

void for_each_close_pair(Footprints footprints, std::span<const void* const> buffers,
                         std::span<Reach> reaches,
                         const std::function<void(std::size_t, std::size_t)>& visit) {
  for (auto& [begin, end, tensor] : reaches) {
    const auto start = reinterpret_cast<std::uintptr_t>(buffers[tensor]);
    begin = start + footprints[tensor].begin;
    end = start + footprints[tensor].end;
  }
  if (!std::ranges::is_sorted(reaches, {}, &Reach::begin)) std::ranges::sort(reaches, {}, &Reach::begin);
  std::span<Reach> rest = reaches;
  while (!rest.empty()) {
    // A group ends at a gap that no tensor reaches over.
    std::size_t size = 1;
    for (std::uintptr_t end = rest.front().end; size < rest.size() && rest[size].begin < end; ++size)
      end = std::max(end, rest[size].end);
    if (size > 2) fold_rows(footprints, rest.first(size));
    if (size > 1) sweep(footprints, rest.first(size), visit);
    rest = rest.subspan(size);
  }
}

}  // namespace hipkiln::runtime
