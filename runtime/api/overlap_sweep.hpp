// Finds which of many tensors lie close enough to overlap, by sorting them. It allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "runtime/device/footprint.hpp"

namespace hipkiln::runtime {

inline constexpr std::size_t most_swept = 1024;  // Tensors, which it lists on the stack.

// The addresses between which a tensor lies.
struct Reach {
  std::uintptr_t begin;
  std::uintptr_t end;
  std::size_t tensor;
};

// Calls `visit(output, other)` for every pair of tensors that share a byte, of which the first is an output.
// It may call it for other pairs whose ranges of addresses meet.
void for_each_close_pair(std::span<const device::Footprint> footprints, std::span<const void* const> buffers,
                         const std::function<void(std::size_t output, std::size_t other)>& visit);

// The same for any number of tensors. `reaches` names each that isn't empty, and is left in an order from
// which the next call on the same buffers needn't sort.
void for_each_close_pair(std::span<const device::Footprint> footprints, std::span<const void* const> buffers,
                         std::span<Reach> reaches,
                         const std::function<void(std::size_t output, std::size_t other)>& visit);

}  // namespace hipkiln::runtime
