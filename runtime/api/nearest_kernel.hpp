// Why the kernels that a machine has don't serve a spec.
#pragma once

#include <hipkiln/spec.hpp>

#include <string>

#include "runtime/compiler/kernel_store.hpp"
#include "runtime/device/device.hpp"

namespace hipkiln::runtime {

// One sentence. `wanted` is the request for one of the spec's kernels.
std::string difference_from_nearest(const Spec& spec, const compiler::Request& wanted,
                                    const device::Device& device, compiler::KernelStore& store);

}  // namespace hipkiln::runtime
