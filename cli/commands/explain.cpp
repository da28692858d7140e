#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>

#include "cli/commands/commands.hpp"
#include "cli/data/values.hpp"
#include "cli/options.hpp"
#include "cli/parallel.hpp"
#include "cli/planning.hpp"
#include "cli/timing/benchmark.hpp"
#include "generator/ir/print.hpp"
#include "generator/make_schedule.hpp"
#include "generator/plan/planner.hpp"
#include "runtime/compiler/code_object.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

// What the compiler made of a GPU kernel, or why that isn't known.
struct Usage {
  std::optional<compiler::KernelResources> resources;
  std::string why_unknown;
};
using Usages = std::map<const plan::Kernel*, Usage>;

Usages compile_all(compiler::KernelStore& store, const std::vector<Planned>& plans, int jobs) {
  Usages usages;
  std::vector<std::pair<const plan::Kernel*, const plan::Target*>> work;
  for (const Planned& planned : plans) {
    if (planned.target.vendor == plan::Vendor::cpu) continue;
    for (const plan::Kernel& kernel : planned.schedule.kernels) {
      usages[&kernel];
      work.emplace_back(&kernel, &planned.target);
    }
  }
  parallel_for(work.size(), jobs, [&](std::size_t index) {
    const auto [kernel, target] = work[index];
    const compiler::Request request = runtime::request_for(*kernel, *target);
    Usage& usage = usages.at(kernel);
    try {
      usage.resources = compiler::read_code_object(store.get(request).bytes).kernel(kernel->name);
    } catch (const CompileError& error) {
      usage.why_unknown = error.what();  // The plan is worth seeing without a compiler too.
    }
  });
  return usages;
}

std::int64_t bytes_moved(const plan::Schedule& schedule) {
  std::int64_t bytes = 0;
  for (const plan::Kernel& kernel : schedule.kernels) bytes += kernel.bytes_moved;
  return bytes;
}

// The loop program of each kernel.
std::vector<std::vector<std::string>> loops_of(const Planned& planned) {
  const plan::ProgramPlan plan = plan::plan_graph(planned.graph, planned.target, planned.schedule.tuning);
  std::vector<std::vector<std::string>> loops;
  loops.reserve(plan.kernels.size());
  for (const plan::KernelPlan& kernel : plan.kernels) loops.push_back(ir::lines_of(kernel.body.program()));
  return loops;
}

void print_usage(const Usage& usage) {
  if (!usage.resources) return fmt::print("    registers  unknown: {}\n", usage.why_unknown);
  const compiler::KernelResources& used = *usage.resources;
  fmt::print("    registers  {} vector{}, {} spills, {} bytes of scratch\n", used.vector_registers,
             used.scalar_registers > 0 ? fmt::format(", {} scalar", used.scalar_registers) : "",
             used.vector_spills + used.scalar_spills, used.scratch_bytes);
}

// Strategies that have one reason share a line.
void print_declined(std::span<const plan::Declined> declined) {
  for (auto first = declined.begin(); first != declined.end(); ++first) {
    if (std::ranges::find(declined, first->reason, &plan::Declined::reason) != first) continue;
    std::vector<std::string_view> strategies;
    for (const auto& [strategy, reason] : declined) {
      if (reason == first->reason) strategies.push_back(strategy);
    }
    fmt::print("    declined   {}: {}\n", fmt::join(strategies, ", "), first->reason);
  }
}

void print_plan(const Planned& planned, const Usages& usages) {
  const plan::Schedule& schedule = planned.schedule;
  fmt::print("{}: {} for {}\n", planned.entry.label, planned.entry.test_case.spec.op, planned.target.name);
  for (const spec::Tensor& tensor : planned.graph.tensors) {
    fmt::print("  {:<3} {} {} [{}], strides [{}]{}\n", tensor.is_output ? "out" : "in", tensor.name,
               name_of(tensor.dtype), fmt::join(tensor.shape, ", "), fmt::join(tensor.strides, ", "),
               tensor.offset != 0 ? fmt::format(", offset {}", tensor.offset) : "");
  }
  fmt::print("  graph        {}\n", fmt::join(lines_of(planned.graph), "\n               "));
  fmt::print("  bytes moved {} (the floor is {:.0f}), workspace {} bytes\n", bytes_moved(schedule),
             floor_bytes(planned.graph), schedule.workspace_bytes);
  if (schedule.kernels.empty()) fmt::print("  no kernel: there is nothing to write\n");
  const auto loops = loops_of(planned);
  for (std::size_t place = 0; place < loops.size(); ++place) {
    const plan::Kernel& kernel = schedule.kernels[place];
    fmt::print("  kernel {} of {}: {}\n", place + 1, schedule.kernels.size(), kernel.name);
    if (place > 0 && loops[place] == loops[place - 1]) {
      fmt::print("    loops      the rest of those of kernel {}\n", place);
    } else {
      fmt::print("    loops      {}\n", fmt::join(loops[place], "\n               "));
    }
    fmt::print("    strategy   {}\n", kernel.strategy);
    print_declined(kernel.declined);
    fmt::print("    axes       kept [{}], reduced [{}], after merging\n",
               fmt::join(kernel.kept_extents, ", "), fmt::join(kernel.reduced_extents, ", "));
    fmt::print("    launch     grid {} x {}, block {}, {} shared bytes{}\n", kernel.grid_x, kernel.grid_y,
               kernel.block, kernel.shared_bytes,
               kernel.cluster > 1 ? fmt::format(", clusters of {}", kernel.cluster)
               : kernel.group > 1 ? fmt::format(", cooperative in groups of {}", kernel.group)
                                  : "");
    fmt::print("    access     vector width {}, up to {} bytes, {}-bit indices, {} bytes moved\n",
               kernel.vector_width, kernel.access_bytes, kernel.index_bits, kernel.bytes_moved);
    for (const auto& [key, value] : kernel.details) fmt::print("    {:<10} {}\n", key, value);
    if (usages.contains(&kernel)) print_usage(usages.at(&kernel));
  }
}

Json kernel_report(const plan::Kernel& kernel, const std::vector<std::string>& loops, const Usages& usages) {
  Json::Array declined;
  for (const auto& [strategy, reason] : kernel.declined)
    declined.emplace_back(Json::Object{{"strategy", strategy}, {"reason", reason}});
  Json::Object report{{"name", kernel.name},
                      {"loops", Json::Array(loops.begin(), loops.end())},
                      {"strategy", kernel.strategy},
                      {"declined", declined},
                      {"kept_extents", kernel.kept_extents},
                      {"reduced_extents", kernel.reduced_extents},
                      {"grid", Dims{kernel.grid_x, kernel.grid_y}},
                      {"block", kernel.block},
                      {"cluster", kernel.cluster},
                      {"group", kernel.group},
                      {"shared_bytes", kernel.shared_bytes},
                      {"vector_width", kernel.vector_width},
                      {"access_bytes", kernel.access_bytes},
                      {"index_bits", kernel.index_bits},
                      {"bytes_moved", kernel.bytes_moved},
                      {"details", Json::Object(kernel.details.begin(), kernel.details.end())}};
  if (!usages.contains(&kernel)) return report;
  if (const Usage& usage = usages.at(&kernel); usage.resources) {
    report.insert(report.end(), {{"vector_registers", usage.resources->vector_registers},
                                 {"scalar_registers", usage.resources->scalar_registers},
                                 {"spills", usage.resources->vector_spills + usage.resources->scalar_spills},
                                 {"scratch_bytes", usage.resources->scratch_bytes}});
  } else {
    report.emplace_back("compile_error", usage.why_unknown);
  }
  return report;
}

Json plan_report(const Planned& planned, const Usages& usages) {
  Json::Array tensors;
  for (const spec::Tensor& tensor : planned.graph.tensors) {
    Json::Object layout{
        {"name", tensor.name},   {"is_output", tensor.is_output}, {"dtype", name_of(tensor.dtype)},
        {"shape", tensor.shape}, {"strides", tensor.strides},     {"offset", tensor.offset}};
    if (const auto& range = test_data_of(planned.entry.test_case, tensor.name).range) {
      const auto as_json = [](auto number) { return Json(number); };
      layout.emplace_back("range",
                          Json::Array{std::visit(as_json, (*range)[0]), std::visit(as_json, (*range)[1])});
    }
    tensors.emplace_back(std::move(layout));
  }
  const std::vector<std::string> graph = lines_of(planned.graph);
  Json::Array kernels;
  for (const auto& loops : loops_of(planned))
    kernels.push_back(kernel_report(planned.schedule.kernels[kernels.size()], loops, usages));
  return Json::Object{{"name", planned.entry.label},
                      {"spec", to_json(planned.entry.test_case.spec)},
                      {"target", planned.target.name},
                      {"tensors", tensors},
                      {"graph", Json::Array(graph.begin(), graph.end())},
                      {"bytes_moved", bytes_moved(planned.schedule)},
                      {"floor_bytes", floor_bytes(planned.graph)},
                      {"workspace_bytes", planned.schedule.workspace_bytes},
                      {"kernels", kernels}};
}

struct Explain {
  Planning planning;
  bool no_compile = false;
  int jobs = 0;
  bool json = false;

  [[nodiscard]] Exit run() const {
    compiler::KernelStore store;
    const std::vector<Planned> plans = planning.plan(store);
    const Usages usages = no_compile ? Usages() : compile_all(store, plans, jobs);
    Json::Array reports;
    for (const Planned& planned : plans) {
      if (json) {
        reports.push_back(plan_report(planned, usages));
      } else {
        print_plan(planned, usages);
      }
    }
    if (json) print_json(Json::Object{{"plans", reports}});
    return Exit::success;
  }
};

}  // namespace

Command explain_command() {
  const auto explain = std::make_shared<Explain>();
  return {
      .name = "explain",
      .summary = "Print a spec's graph and plan: kernels, launch sizes, bytes moved, registers and spills",
      .options = explain->planning.options() +
                 std::vector<Option>{{"--no-compile", &explain->no_compile, "Leave out registers and spills"},
                                     jobs_option(explain->jobs),
                                     json_option(explain->json)},
      .run = [explain] { return explain->run(); }};
}

}  // namespace hipkiln::cli
