#include "runtime/api/buffer_rules.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>

namespace hipkiln::runtime {
namespace {

using device::Footprint;

// Out of line, so that the checks stay short.
template <class... Values>
[[noreturn, gnu::noinline, gnu::cold]] void refuse(fmt::format_string<const Values&...> format,
                                                   const Values&... values) {
  throw SpecError(fmt::format(format, values...));
}

bool is_aligned(const void* address, int alignment) {
  return (reinterpret_cast<std::uintptr_t>(address) & (alignment - 1)) == 0;
}

// From a's lowest byte to b's.
std::int64_t distance(const void* a_start, const Footprint& a, const void* b_start, const Footprint& b) {
  return static_cast<std::int64_t>((reinterpret_cast<std::uintptr_t>(b_start) + b.begin) -
                                   (reinterpret_cast<std::uintptr_t>(a_start) + a.begin));
}

bool same_layout(const spec::Tensor& a, const spec::Tensor& b) {
  if (size_of(a.dtype) != size_of(b.dtype) || a.shape != b.shape) return false;
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace

BufferRules::BufferRules(const graph::Graph& graph, const plan::Schedule& schedule)
    : workspace_(
          device::footprint_of({.dtype = DType::u8, .shape = {schedule.workspace_bytes}, .strides = {1}})) {
  const std::vector<spec::Tensor>& tensors = graph.tensors;
  for (const spec::Tensor& tensor : tensors) {
    footprints_.push_back(device::footprint_of(tensor));
    tensors_.push_back({tensor.name, tensor.dtype, tensor.shape, tensor.strides, tensor.offset,
                        std::max(tensor.alignment, size_of(tensor.dtype)), tensor.is_output,
                        static_cast<std::size_t>(footprints_.back().end)});
  }
  const std::vector<bool> is_read = tensors_read(graph);
  for (std::size_t output = 0; output < tensors.size(); ++output) {
    if (!tensors[output].is_output) continue;
    const graph::Output* written = output_to(graph, static_cast<spec::TensorId>(output));
    tensors_[output].is_updated =
        is_read[output] || (written ? written->when.has_value() : tensors_[output].buffer_bytes > 0);
    for (std::size_t other = 0; other < tensors.size(); ++other) {
      if (tensors[other].is_output && other >= output) continue;
      const bool in_place = std::ranges::binary_search(
          schedule.in_place, std::pair<spec::TensorId, spec::TensorId>(output, other));
      pairs_.push_back({output, other, in_place && same_layout(tensors[output], tensors[other])});
    }
  }
}

void BufferRules::check(std::span<const void* const> buffers, Workspace workspace) const {
  if (buffers.size() != tensors_.size()) {
    refuse("the plan takes {} buffers ({}), but is given {}", tensors_.size(), names_of(tensors_),
           buffers.size());
  }
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    const TensorLayout& tensor = tensors_[index];
    if (tensor.buffer_bytes == 0) continue;
    if (!buffers[index]) refuse("tensor '{}': its buffer is a null pointer", tensor.name);
    if (!is_aligned(buffers[index], tensor.alignment)) {
      refuse("tensor '{}': its buffer at {} is not aligned to {} bytes, the 'alignment' it was prepared with",
             tensor.name, buffers[index], tensor.alignment);
    }
  }
  for (const auto& [output, other, may_coincide] : pairs_) {
    const Footprint &written = footprints_[output], &beside = footprints_[other];
    const std::int64_t apart = distance(buffers[output], written, buffers[other], beside);
    if ((may_coincide && apart == 0) || !device::may_overlap(written, beside, apart)) continue;
    refuse("output '{}' may overlap tensor '{}': {}", tensors_[output].name, tensors_[other].name,
           may_coincide ? "to work in place they must be the very same view"
                        : "with this op and these layouts they can't share memory");
  }
  if (!workspace_.empty()) check_workspace(buffers, workspace);
}

void BufferRules::check_workspace(std::span<const void* const> buffers, Workspace workspace) const {
  if (!workspace.data || workspace.bytes < static_cast<std::size_t>(workspace_.end)) {
    refuse("the plan needs a workspace of {} bytes, but is given {}", workspace_.end,
           workspace.data ? workspace.bytes : 0);
  }
  if (!is_aligned(workspace.data, full_alignment)) {
    refuse("the workspace at {} is not aligned to {} bytes", workspace.data, full_alignment);
  }
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    const Footprint& tensor = footprints_[index];
    if (device::may_overlap(workspace_, tensor,
                            distance(workspace.data, workspace_, buffers[index], tensor))) {
      refuse("the workspace may overlap tensor '{}'", tensors_[index].name);
    }
  }
}

std::string names_of(const std::vector<TensorLayout>& tensors) {
  std::string names;
  for (const TensorLayout& tensor : tensors) names += (names.empty() ? "" : ", ") + tensor.name;
  return names;
}

}  // namespace hipkiln::runtime
