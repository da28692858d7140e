#include "runtime/api/buffer_rules.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>

#include "generator/language/translator.hpp"
#include "runtime/api/overlap_sweep.hpp"

namespace hipkiln::runtime {
namespace {

using device::Footprint;

// Sorting costs about as much for each tensor as checking this many pairs.
constexpr std::size_t pairs_per_sorted_tensor = 8;
static_assert(most_swept >= language::max_program_tensors);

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
  const std::size_t count = tensors.size();
  may_coincide_.resize(count * count);
  for (const auto& [output, other] : schedule.in_place)
    may_coincide_[output * count + other] = same_layout(tensors[output], tensors[other]);
  const std::size_t outputs = std::ranges::count_if(tensors, &spec::Tensor::is_output);
  const std::size_t pairs = outputs * (count - outputs) + outputs * (outputs - 1) / 2;
  has_many_pairs_ = pairs > pairs_per_sorted_tensor * count && count <= most_swept;

  const std::vector<bool> is_read = tensors_read(graph);
  for (std::size_t output = 0; output < count; ++output) {
    if (!tensors[output].is_output) continue;
    const graph::Output* written = output_to(graph, static_cast<spec::TensorId>(output));
    tensors_[output].is_updated =
        is_read[output] || (written ? written->when.has_value() : tensors_[output].buffer_bytes > 0);
    for (std::size_t other = 0; other < count && !has_many_pairs_; ++other) {
      if (!tensors[other].is_output || other < output)
        pairs_.push_back({output, other, may_coincide_[output * count + other]});
    }
  }
}

inline void BufferRules::check_pair(std::span<const void* const> buffers, const Pair& pair) const {
  const auto& [output, other, may_coincide] = pair;
  const Footprint &written = footprints_[output], &beside = footprints_[other];
  const std::int64_t apart = distance(buffers[output], written, buffers[other], beside);
  if ((may_coincide && apart == 0) || !device::may_overlap(written, beside, apart)) return;
  refuse("output '{}' may overlap tensor '{}': {}", tensors_[output].name, tensors_[other].name,
         may_coincide ? "to work in place they must be the very same view"
                      : "with this op and these layouts they can't share memory");
}

[[gnu::noinline]] void BufferRules::check_in_address_order(std::span<const void* const> buffers) const {
  const auto check_close_pair = [&](std::size_t output, std::size_t other) {
    check_pair(buffers, {output, other, may_coincide_[output * buffers.size() + other]});
  };
  // A function that holds only a reference never allocates.
  for_each_close_pair(footprints_, buffers, std::cref(check_close_pair));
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
  for (const Pair& pair : pairs_) check_pair(buffers, pair);
  if (has_many_pairs_) check_in_address_order(buffers);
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
