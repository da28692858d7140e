// Lays out a kernel's one parameter: `Launch` of templates/axes.hip.
#pragma once

#include <hipkiln/error.hpp>

#include <cstdint>
#include <span>
#include <vector>

#include "generator/plan/geometry.hpp"
#include "generator/plan/schedule.hpp"

namespace hipkiln::plan {

// The members of Op::Arguments, in order.
struct Parameter {
  enum class Kind : std::uint8_t { value, divisor, gather, scatter, faults };
  Kind kind = Kind::value;
  ir::NodeId node = 0;  // For a scatter, the store.
};
std::vector<Parameter> parameters_of(const Body& body);
// Null unless it is a gather's or a scatter's, which is a pointer and strides.
const ir::Access* access_of(const ir::Program& program, const Parameter& parameter);

struct ArgumentsTooLong : SpecError {
  using SpecError::SpecError;
};

// Fills in the kernel's `arguments` and `pointers`, for its `index_bits`. Throws ArgumentsTooLong.
void write_arguments(Kernel& kernel, const Body& body, std::span<const Operand> operands,
                     const Geometry& geometry, std::size_t most_bytes);

}  // namespace hipkiln::plan
