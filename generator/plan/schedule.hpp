// The planner's result: kernels to launch in order, with everything but the buffers' addresses filled in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "generator/ir/program.hpp"
#include "generator/plan/target.hpp"

namespace hipkiln::plan {

using ir::fault_buffer;
using ir::workspace_buffer;

// No kernel's arguments are longer, so a launch can fill them in on the stack.
inline constexpr std::size_t max_argument_bytes = 16384;
inline constexpr std::size_t max_gpu_argument_bytes = 4096;

// A launch writes (start of `buffer`) + `byte_offset` into the arguments at `position`.
struct PointerSlot {
  std::size_t position = 0;
  ir::TensorId buffer = 0;
  std::int64_t byte_offset = 0;
};

// A launch that is given the binding's scalar writes its value, as `type`, into the arguments at `position`.
struct ScalarSlot {
  std::size_t position = 0;
  DType type = DType::f32;
  scalar::Binding binding;
};

// A strategy that was asked before the chosen one. Both texts are static.
struct Declined {
  std::string_view strategy;
  std::string_view reason;
};

// On a GPU: `extern "C" __global__ void name(Arguments)`, one struct by value, with dynamic shared memory.
// On `cpu`: `extern "C" void name(const void* arguments, long first_task, long end_task, void* scratch, bool
// one_stretch)`, for `grid_x` independent tasks. `block` of them are worth handing to another thread.
// `scratch` is `shared_bytes` of the calling thread's own, aligned to 64. `one_stretch` says that the core
// reads one stretch of memory at a time faster than several.
struct Kernel {
  std::string name;
  // The text particular to this kernel. It includes its templates by name (see emit::source_of), and two
  // kernels of one target are the same code exactly when their definitions are equal.
  std::string definition;

  std::int64_t grid_x = 1;
  std::int64_t grid_y = 1;
  int block = 1;
  int shared_bytes = 0;
  // Consecutive blocks along x that run together. Where above 1 it is set at launch, not in the source.
  int cluster = 1;
  // Consecutive blocks that wait for each other through the workspace. Where above 1, the launch is
  // cooperative: all its blocks run together.
  int group = 1;
  // The kernel waits for the one before it by itself, so it may be launched to overlap with that one's end.
  bool waits_for_previous = false;

  std::vector<std::byte> arguments;
  std::vector<PointerSlot> pointers;
  std::vector<ScalarSlot> scalars;

  // For `explain` and for tests.
  std::string strategy;  // One of strategy_names().
  std::vector<Declined> declined;
  Dims kept_extents;  // The merged axes, outermost first.
  Dims reduced_extents;
  int vector_width = 1;  // Elements a thread accesses at once.
  int access_bytes = 0;  // The widest global access of a large operand.
  int index_bits = 32;
  std::int64_t bytes_moved = 0;
  std::vector<std::pair<std::string, std::string>> details;
};

// Overrides of the planner's choices, by name. Any values give a correct schedule: what a strategy can't
// honour, it ignores.
using Tuning = std::map<std::string, int>;

struct Schedule {
  Tuning tuning;                // That it was made with.
  std::vector<Kernel> kernels;  // None if there is nothing to write.
  std::int64_t workspace_bytes = 0;
  // The (output, input) pairs that may be the very same view, sorted.
  ir::TensorPairs in_place;
};

}  // namespace hipkiln::plan
