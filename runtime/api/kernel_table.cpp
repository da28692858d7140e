#include "runtime/api/kernel_table.hpp"

#include <future>
#include <map>
#include <span>

#include "runtime/api/misses.hpp"

namespace hipkiln::runtime {

Kernels KernelTable::load(const plan::Schedule& schedule, const Describe& describe) {
  std::map<std::string_view, Loaded> found;
  std::vector<std::pair<Loaded*, std::future<Loaded>>> fetches;
  for (const plan::Kernel& kernel : schedule.kernels) {
    const auto [entry, is_new] = found.emplace(kernel.definition, find(kernel));
    if (entry->second || !is_new) {
      ++reused_;
      continue;
    }
    // This thread takes the first one itself.
    const std::launch where = fetches.empty() ? std::launch::deferred : std::launch::async;
    fetches.emplace_back(
        &entry->second, std::async(where, &KernelTable::fetch, this, std::cref(kernel), std::cref(describe)));
  }
  try {
    for (auto& [loaded, fetched] : fetches) *loaded = fetched.get();
  } catch (const CompileError& error) {
    const compiler::Backend backend = device_.compilation(schedule.kernels.front()).backend;
    if (!store_.options().strict && store_.find_compiler(backend).available) throw;
    throw MissingKernel(error.what(), schedule);
  }

  Kernels kernels;
  for (const plan::Kernel& kernel : schedule.kernels) kernels.push_back(found.at(kernel.definition));
  return kernels;
}

KernelTable::Loaded KernelTable::find(const plan::Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  const auto found = by_definition_.find(kernel.definition);
  if (found == by_definition_.end()) return nullptr;
  by_use_.splice(by_use_.begin(), by_use_, found->second);
  return by_use_.front().second;
}

// Threads that want the same kernel meet in the store, which compiles it once.
KernelTable::Loaded KernelTable::fetch(const plan::Kernel& kernel, const Describe& describe) {
  Loaded loaded;
  compiler::Request request = device_.compilation(kernel);
  request.describe = describe;
  request.load = [&](std::string_view code) {
    loaded = find(kernel);
    if (!loaded) loaded = add(kernel, device_.load(kernel.name, std::as_bytes(std::span(code))));
  };
  ++(store_.get(request).was_compiled() ? compiled_ : from_cache_);
  return loaded;
}

// Only a call that loads a kernel unloads any, so no other waits for that.
KernelTable::Loaded KernelTable::add(const plan::Kernel& kernel, const Loaded& loaded) {
  Entries dropped;  // Unloaded after the lock.
  const std::lock_guard lock(mutex_);
  if (by_definition_.contains(kernel.definition)) return by_definition_.at(kernel.definition)->second;
  by_use_.emplace_front(kernel.definition, loaded);
  by_definition_.emplace(by_use_.front().first, by_use_.begin());
  if (by_use_.size() <= next_sweep_) return loaded;
  std::size_t idle = 0;
  for (auto next = by_use_.begin(); next != by_use_.end();) {
    const auto entry = next++;
    if (entry->second.use_count() > 1 || ++idle <= most_idle) continue;
    by_definition_.erase(entry->first);
    dropped.splice(dropped.end(), by_use_, entry);
  }
  unloaded_ += dropped.size();
  next_sweep_ = by_use_.size() + by_use_.size() / 8;
  return loaded;
}

void KernelTable::count_into(Counters& counters) const {
  counters.kernels_compiled = compiled_;
  counters.kernels_from_cache = from_cache_;
  counters.kernels_reused = reused_;
  counters.kernels_unloaded = unloaded_;
}

}  // namespace hipkiln::runtime
