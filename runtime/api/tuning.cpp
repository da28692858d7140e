#include "runtime/api/tuning.hpp"

#include <fmt/ranges.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "generator/make_schedule.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::runtime {
namespace {

// The planner's own kernels stand for the graph. So the values of launch arguments don't matter, and a
// tuning lapses when the planner learns to do something else.
std::string key_of(const graph::Graph& graph, const plan::Target& target, const plan::Schedule& untuned) {
  std::string key = fmt::format("tuning {}\n", target.architecture);
  for (const spec::Tensor& tensor : graph.tensors)
    key += fmt::format("{} {}\n", tensor.shape, tensor.strides);
  for (const plan::Kernel& kernel : untuned.kernels)
    key += fmt::format("{} {}\n{}", kernel.kept_extents, kernel.reduced_extents, kernel.definition);
  return key;
}

// A winner may reach a machine that compiles nothing without its kernels, and mustn't displace those that
// were shipped there.
bool lacks_kernels(compiler::KernelStore& store, const plan::Target& target, const plan::Schedule& tuned,
                   const plan::Schedule& untuned) {
  const auto is_shipped = [&](const plan::Kernel& kernel) {
    const compiler::Request request = request_for(kernel, target);
    return (store.options().strict || !store.find_compiler(request.backend).available) &&
           store.is_on_disk(request);
  };
  if (!std::ranges::all_of(untuned.kernels, is_shipped)) return false;
  try {
    for (const plan::Kernel& kernel : tuned.kernels) store.get(request_for(kernel, target));
    return false;
  } catch (const CompileError&) {
    return true;
  }
}

}  // namespace

plan::Schedule stored_schedule(compiler::KernelStore& store, const graph::Graph& graph,
                               const plan::Target& target) {
  plan::Schedule untuned = plan::make_schedule(graph, target);
  const std::optional<std::string> record = store.load_record(key_of(graph, target, untuned));
  if (!record) return untuned;
  plan::Tuning tuning;
  std::istringstream lines(*record);
  for (std::pair<std::string, int> choice; lines >> std::quoted(choice.first) >> choice.second;) {
    tuning.insert(choice);
  }
  plan::Schedule tuned = plan::make_schedule(graph, target, tuning);
  return lacks_kernels(store, target, tuned, untuned) ? std::move(untuned) : std::move(tuned);
}

void store_tuning(compiler::KernelStore& store, const graph::Graph& graph, const plan::Target& target,
                  const plan::Tuning& tuning) {
  std::ostringstream lines;
  for (const auto& [name, value] : tuning) lines << std::quoted(name) << ' ' << std::to_string(value) << '\n';
  store.save_record(key_of(graph, target, plan::make_schedule(graph, target)), target.architecture,
                    lines.str());
}

}  // namespace hipkiln::runtime
