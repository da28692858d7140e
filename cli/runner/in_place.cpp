#include "cli/runner/in_place.hpp"

#include <algorithm>

#include "cli/data/values.hpp"

namespace hipkiln::cli {
namespace {

bool is_same_view(const spec::Tensor& a, const spec::Tensor& b) {
  if (size_of(a.dtype) != size_of(b.dtype) || a.shape != b.shape || a.offset != b.offset) return false;
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return element_count(a.shape) > 0;
}

}  // namespace

std::vector<SharedBuffer> choose_shared_buffers(const spec::Case& test_case, const graph::Graph& graph,
                                                const plan::Schedule& schedule, std::int64_t seed) {
  std::vector<SharedBuffer> shared;
  const std::vector<bool> is_read = tensors_read(graph);
  for (const std::int64_t pair : dice_for(seed, test_case.spec.name).permutation(schedule.in_place.size())) {
    const SharedBuffer next{schedule.in_place[pair].first, schedule.in_place[pair].second};
    const spec::Tensor& output = graph.tensors[next.output];
    const auto clashes = [&](const SharedBuffer& other) {
      return other.output == next.output || other.input == next.input;
    };
    // An output with `data` can't start as its input too. Nor can one that may hold indices, or a float that
    // would start as an integer's bits: those of -1 are the poison.
    const bool are_floats = is_floating(output.dtype) && is_floating(graph.tensors[next.input].dtype);
    if ((is_read[next.output] && !are_floats) || test_data_of(test_case, output.name).data ||
        std::ranges::any_of(shared, clashes))
      continue;
    if (is_same_view(output, graph.tensors[next.input])) shared.push_back(next);
  }
  return shared;
}

}  // namespace hipkiln::cli
