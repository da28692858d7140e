// The kernels that are loaded on one device. Of those that no plan holds, it keeps the last used.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "runtime/api/prepared_plan.hpp"
#include "runtime/compiler/kernel_store.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::runtime {

// Says which spec needs a kernel, for an error's message.
using Describe = std::function<std::string()>;

class KernelTable {
 public:
  static constexpr std::size_t most_idle = 256;

  KernelTable(const device::Device& device, compiler::KernelStore& store) : device_(device), store_(store) {}

  // Fetches those that aren't loaded yet in parallel. Throws MissingKernel where nothing may be compiled.
  Kernels load(const plan::Schedule& schedule, const Describe& describe);

  void count_into(Counters& counters) const;

 private:
  using Loaded = Kernels::value_type;
  using Entries = std::list<std::pair<std::string, Loaded>>;

  Loaded find(const plan::Kernel& kernel);
  Loaded fetch(const plan::Kernel& kernel, const Describe& describe);
  Loaded add(const plan::Kernel& kernel, const Loaded& loaded);

  const device::Device& device_;
  compiler::KernelStore& store_;
  device::ForkSafeMutex mutex_;
  Entries by_use_;  // The latest first.
  std::unordered_map<std::string_view, Entries::iterator> by_definition_;
  std::size_t next_sweep_ = most_idle;  // The number of kernels at which the idle ones are counted again.
  std::atomic<std::uint64_t> unloaded_ = 0;
  std::atomic<std::uint64_t> compiled_ = 0;
  std::atomic<std::uint64_t> from_cache_ = 0;
  std::atomic<std::uint64_t> reused_ = 0;
};

}  // namespace hipkiln::runtime
