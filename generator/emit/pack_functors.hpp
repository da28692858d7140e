#pragma once

#include <string>

#include "generator/plan/cpu/config.hpp"
#include "generator/plan/nest.hpp"

namespace hipkiln::emit {

// The text of `struct Op` for templates/cpu: the steps of op_text, with every value a pack of lanes, so that
// no kernel depends on the compiler finding its vectors. Each step has
//   Totals<n>                           its accumulators
//   run(io, arguments, kept, totals)    loads, computes and stores one pack of Io::lanes
std::string pack_op_text(const plan::Body& body, const plan::Nest& nest,
                         const plan::cpu::KernelConfig& config);

}  // namespace hipkiln::emit
