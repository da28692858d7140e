#include "runtime/api/nearest_kernel.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "cache/upkeep.hpp"
#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/spec/messages.hpp"
#include "runtime/api/misses.hpp"
#include "runtime/compiler/instruction_sets.hpp"
#include "runtime/compiler/job.hpp"
#include "runtime/compiler/settings.hpp"

namespace hipkiln::runtime {
namespace {

constexpr int most_read_entries = 10'000;  // Of a folder, the last used.

std::vector<std::string> folders_of(const compiler::StoreOptions& options) {
  std::vector<std::string> folders = options.layers;
  if (!options.cache_folder.empty()) folders.push_back(options.cache_folder);
  return folders;
}

// The names of the stored kernels, by their targets.
std::map<std::string, std::set<std::string>> stock_of(const compiler::StoreOptions& options) {
  std::map<std::string, std::set<std::string>> stock;
  for (const std::string& folder : folders_of(options)) {
    const cache::Contents contents = cache::scan(folder);
    for (const cache::StoredFile& file :
         contents.entries | std::views::reverse | std::views::take(most_read_entries)) {
      const std::optional<cache::Entry> entry = file.read();
      if (entry && !entry->name.starts_with('(')) stock[spec::excerpt(entry->target)].insert(entry->name);
    }
  }
  return stock;
}

// Both are as in a listing: "cpu:x86-64-v3", "gfx90a:xnack-".
bool serves(const std::string& stored, const std::string& machine, const compiler::StoreOptions& options) {
  std::vector<std::string> fitting = compiler::split_paths(machine);
  if (fitting.front() == "cpu" || fitting.front() == "sim") {
    for (const std::string_view level : compiler::usable_instruction_sets(options.cpu_level))
      fitting.emplace_back(level);
  }
  return std::ranges::all_of(compiler::split_paths(stored),
                             [&](const std::string& part) { return std::ranges::count(fitting, part) > 0; });
}

bool has_kernels(const Spec& spec, const device::Device& device, compiler::KernelStore& store) try {
  const auto has_own = [&](const Spec& form) {
    return std::ranges::all_of(
        plan::make_schedule(ops::graph_of(form), device.target().value()).kernels,
        [&](const plan::Kernel& kernel) { return store.is_on_disk(device.compilation(kernel)); });
  };
  const std::optional<Spec> general = general_form_of(spec);
  return has_own(spec) || (general && has_own(*general));
} catch (const SpecError&) {
  return false;
}

// Tries each other dtype in place of one of the spec's.
std::optional<std::string> difference_in_dtype(const Spec& spec, const device::Device& device,
                                               compiler::KernelStore& store) {
  std::set<DType> own;
  for (const auto& [name, tensor] : spec.tensors) {
    if (tensor && tensor->dtype) own.insert(*tensor->dtype);
  }
  for (const DType given : own) {
    for (const dtypes::Row& row : dtypes::table) {
      Spec other = spec;
      for (auto& [name, tensor] : other.tensors) {
        if (tensor && tensor->dtype == given) tensor->dtype = row.dtype;
      }
      if (row.dtype != given && has_kernels(other, device, store)) {
        return fmt::format("The nearest kernels here differ in dtype: they take {} where this spec has {}.",
                           name_of(row.dtype), name_of(given));
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::string difference_from_nearest(const Spec& spec, const compiler::Request& wanted,
                                    const device::Device& device, compiler::KernelStore& store) {
  const auto stock = stock_of(store.options());
  if (stock.empty())
    return fmt::format("There is no kernel at all in {}.", fmt::join(folders_of(store.options()), " or "));
  if (const auto difference = difference_in_dtype(spec, device, store)) return *difference;

  const std::string machine = compiler::job_for(wanted, store.options()).target;
  const std::string label = ops::graph_of(spec).label + "_";
  std::set<std::string> other_targets;
  std::set<std::string> namesakes;
  for (const auto& [target, names] : stock) {
    for (const std::string& name : names) {
      if (!name.starts_with(label)) continue;
      serves(target, machine, store.options()) ? namesakes.insert(name) : other_targets.insert(target);
    }
  }
  if (namesakes.empty() && other_targets.empty())
    return fmt::format("No kernel here is for the op {}.", spec.op);
  if (namesakes.empty()) {
    const bool is_level =
        machine.starts_with("cpu:") && std::ranges::any_of(other_targets, [](const std::string& target) {
          return target.starts_with("cpu:");
        });
    return fmt::format("The nearest kernels here differ in {}: they are for {}, and this machine takes {}.",
                       is_level ? "CPU level" : "target", fmt::join(other_targets, ", "), machine);
  }
  if (spec.batch_invariant)
    return "The nearest kernels here are for other sizes or programs, and a batch invariant spec takes no "
           "general kernel.";
  const std::string& nearest = namesakes.contains(wanted.name) ? wanted.name : *namesakes.begin();
  return fmt::format(
      "The nearest kernel here is {}, which differs in its program, attributes or layout, or is from another "
      "version of hipkiln.",
      spec::excerpt(nearest));
}

}  // namespace hipkiln::runtime
