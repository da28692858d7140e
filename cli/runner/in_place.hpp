// Which of a case's outputs the runner writes over which inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/plan/schedule.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::cli {

struct SharedBuffer {
  spec::TensorId output = 0;
  spec::TensorId input = 0;
};

// As many of the schedule's in-place pairs as fit together, among those that are the very same view. Where an
// output has several inputs to choose from, the seed and the spec's name decide.
std::vector<SharedBuffer> choose_shared_buffers(const spec::Case& test_case, const graph::Graph& graph,
                                                const plan::Schedule& schedule, std::int64_t seed);

}  // namespace hipkiln::cli
