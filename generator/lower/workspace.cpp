#include "generator/lower/workspace.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>

#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::lower {
namespace {

// The free stretches of the workspace. The last has no end.
class Gaps {
 public:
  std::int64_t take(scalar::Wide bytes) {
    const auto gap =
        std::ranges::find_if(ends_, [&](const auto& entry) { return entry.second - entry.first >= bytes; });
    if (gap == ends_.end())
      spec::refuse("the values that pass between its kernels have more bytes than an i64 counts");
    const auto [start, end] = *gap;
    ends_.erase(gap);
    if (start + bytes < end) ends_[static_cast<std::int64_t>(start + bytes)] = end;
    return start;
  }

  void give_back(std::int64_t start, std::int64_t end) {
    if (const auto next = ends_.extract(end)) end = next.mapped();
    const auto after = ends_.lower_bound(start);
    if (after != ends_.begin() && std::prev(after)->second == start) start = std::prev(after)->first;
    ends_[start] = end;
  }

 private:
  std::map<std::int64_t, std::int64_t> ends_{{0, std::numeric_limits<std::int64_t>::max() / 2}};
};

struct Temporary {
  std::size_t last_program = 0;
  std::int64_t start = 0;
  std::int64_t end = 0;
};

}  // namespace

std::int64_t place_temporaries(const graph::Graph& graph, std::span<ir::Program> programs) {
  std::unordered_map<spec::TensorId, Temporary> temporaries;
  for (std::size_t number = 0; number < programs.size(); ++number) {
    for (const spec::TensorId buffer : programs[number].buffers) {
      if (buffer >= std::ssize(graph.tensors)) temporaries[buffer].last_program = number;
    }
  }

  Gaps gaps;
  std::int64_t workspace_bytes = 0;
  for (std::size_t number = 0; number < programs.size(); ++number) {
    ir::Program& program = programs[number];
    std::vector<Temporary> finished;
    for (std::size_t id = 0; id < program.buffers.size(); ++id) {
      if (program.buffers[id] < std::ssize(graph.tensors)) continue;
      Temporary& temporary = temporaries.at(program.buffers[id]);
      spec::Tensor& tensor = program.tensors[id];
      if (temporary.end == 0) {
        scalar::Wide bytes = scalar::Wide{spec::element_count(tensor.shape)} * size_of(tensor.dtype);
        bytes += -bytes & (full_alignment - 1);
        temporary.start = gaps.take(bytes);
        temporary.end = temporary.start + static_cast<std::int64_t>(bytes);
        workspace_bytes = std::max(workspace_bytes, temporary.end);
      }
      tensor.offset = temporary.start / size_of(tensor.dtype);
      program.buffers[id] = ir::workspace_buffer;
      if (temporary.last_program == number) finished.push_back(temporary);
    }
    for (const Temporary& temporary : finished) gaps.give_back(temporary.start, temporary.end);
  }
  return workspace_bytes;
}

}  // namespace hipkiln::lower
