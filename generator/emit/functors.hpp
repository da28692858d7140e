#pragma once

#include <string>
#include <string_view>

#include "generator/plan/gpu/config.hpp"

namespace hipkiln::emit {

// The text of `struct Op`: a body's arithmetic, which any skeleton can run. For each step it has
//   Totals, Inputs<n>, Outputs<n>    the accumulators, and a Vec for each operand read and written
//   load(io, in), store(io, out)     call io.load<k>, io.store<k> or io.store_where<k> for operand k,
//                                    and io.recall for a memo, which the first sweep outputs
//   gather(arguments, kept, in)      after the loads, does the work that there is once a piece
//   apply(arguments, kept, totals, in, out, i, turn)   computes element i; an even step reads the totals of
//                                                      the sweep before it
//   accumulate(arguments, kept, totals, in, i, turn)   of a scan: only adds element i to the totals
std::string op_text(const plan::Body& body, const plan::Nest& nest, const plan::gpu::KernelConfig& config);

// The lines that include what only some kernels need, from this folder of the templates.
std::string function_includes(const plan::Body& body, std::string_view folder);

// The members of Op::Arguments.
std::string argument_members(const plan::Body& body);

// The templates' name for elements in memory.
std::string_view storage_type(DType dtype);

}  // namespace hipkiln::emit
