#include "runtime/api/misses.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <mutex>
#include <utility>

#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "runtime/api/nearest_kernel.hpp"
#include "runtime/compiler/job.hpp"
#include "runtime/compiler/shell.hpp"

namespace hipkiln::runtime {
namespace {

std::string path_for(const std::string& recording, const compiler::StoreOptions& options) {
  return !recording.empty() || options.cache_folder.empty() ? recording
                                                            : options.cache_folder + "/missed-specs.json";
}

}  // namespace

MissingKernel::MissingKernel(const std::string& message, const plan::Schedule& schedule)
    : CompileError(message) {
  std::string definitions;
  for (const plan::Kernel& kernel : schedule.kernels) definitions += kernel.definition;
  kernels = std::hash<std::string>{}(definitions);
}

std::optional<Spec> general_form_of(Spec spec) {
  if (spec.batch_invariant) return std::nullopt;
  spec.specialize = Specialize::general;
  return spec;
}

Misses::Misses(const device::Device& device, compiler::KernelStore& store, const std::string& recording)
    : device_(device),
      store_(store),
      path_(path_for(recording, store.options())),
      recorder_(recording.empty() ? path_ : "", "for the next build") {}

void Misses::record(const Spec& spec, const MissingKernel& miss) {
  {
    const std::lock_guard lock(mutex_);
    if (!recorded_.insert(miss.kernels).second) return;
  }
  std::error_code unwritable;  // The recorder says so.
  std::filesystem::create_directories(store_.options().cache_folder, unwritable);
  recorder_.record(spec);
}

void Misses::warn_of_general_kernels() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_warned_, true)) return;
  fmt::print(
      stderr,
      "hipkiln: warning: some sizes have no kernels of their own here, and get slower general ones. {}\n",
      !has_file() ? "HIPKILN_RECORD collects them for the next build"
                  : fmt::format("{} collects them for the next build", path_));
}

std::string Misses::build_command(const compiler::Request& request) const {
  const std::string machine = compiler::job_for(request, store_.options()).target;
  const bool is_cpu = request.backend == compiler::Backend::cpu;
  return fmt::format(
      "{}hipkiln build {} --target {}",
      is_cpu ? fmt::format("HIPKILN_CPU_LEVEL={} ", machine.substr(machine.find(':') + 1)) : "",
      !has_file() ? "SPEC.json" : compiler::shell_quoted(path_), device_.target().value().architecture);
}

std::string Misses::advice_on(const Spec& spec) const {
  const plan::Schedule schedule = plan::make_schedule(ops::graph_of(spec), device_.target().value());
  const compiler::Request request = device_.compilation(schedule.kernels.at(0));
  std::string difference = difference_from_nearest(spec, request, device_, store_);
  if (request.backend == compiler::Backend::sim) return difference;
  return fmt::format("{}\nTo mend it, run this where there is a compiler, and ship that cache:\n  {}",
                     difference, build_command(request));
}

}  // namespace hipkiln::runtime
