// The kernels that `hipkiln build` makes for some specs.
#pragma once

#include <vector>

#include "cli/sizes/search.hpp"
#include "generator/plan/schedule.hpp"
#include "runtime/compiler/kernel_store.hpp"

namespace hipkiln::cli {

struct Need {
  plan::Kernel kernel;
  const plan::Target* target = nullptr;
  const Entry* entry = nullptr;  // One that needs the kernel.
  bool is_general = false;
};

// Each kernel once, in an order that doesn't depend on the entries', so that every shard agrees on it.
std::vector<Need> needs_of(const std::vector<Entry>& entries, const std::vector<plan::Target>& targets,
                           const RecordedRanges& ranges, bool with_general, compiler::KernelStore& store,
                           int jobs);

}  // namespace hipkiln::cli
