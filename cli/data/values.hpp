// The values that a spec's tensors start with.
#pragma once

#include <cstdint>
#include <string_view>

#include "cli/data/host_tensor.hpp"
#include "cli/random/dice.hpp"
#include "generator/ops/op_table.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::cli {

enum class DataKind : std::uint8_t {
  plain,
  ties,     // A few distinct values, 0 among them.
  special,  // Plain, with a few NaNs, infinities and zeros of both signs.
  mixed,    // One of the others, chosen by the spec's name.
};

DataKind parse_data_kind(std::string_view name);

struct DataOptions {
  std::int64_t seed = 1;
  DataKind kind = DataKind::plain;
  bool has_odd_indices =
      false;  // A few count from the end, and a few are out of range where that is allowed.
};

void fill_random(HostTensor& host, ops::ValueHint hint, DataKind kind, Dice& dice);

// Whether the tensor needs more than random values of its dtype that suit the op.
bool has_own_values(const spec::Case& test_case, const graph::Graph& graph, spec::TensorId tensor);

// Sets the elements to the tensor's `data`, or else to random values if the program reads it. Gives false,
// and sets nothing, for an output with neither.
bool fill_values(HostTensor& host, const spec::Case& test_case, const graph::Graph& graph,
                 spec::TensorId tensor, const DataOptions& options);

// The tensor's test data, which is empty if the case has none.
const spec::TestData& test_data_of(const spec::Case& test_case, const std::string& tensor);

}  // namespace hipkiln::cli
