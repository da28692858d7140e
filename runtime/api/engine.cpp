#include "runtime/api/engine.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>

#include "generator/lower/lower.hpp"
#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/spec/float_mode.hpp"
#include "runtime/api/tuning.hpp"
#include "runtime/compiler/settings.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::runtime {
namespace {

compiler::StoreOptions store_options(const ContextOptions& context) {
  compiler::StoreOptions options = compiler::StoreOptions::from_environment();
  options.strict |= context.strict;
  return options;
}

// The blocks of a cluster that this device, or the part of it that the process has, can't run together.
std::optional<int> oversized_cluster(const plan::Schedule& schedule, const Kernels& kernels) {
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    if (!kernels[index]->fits_cluster(schedule.kernels[index])) return schedule.kernels[index].cluster;
  }
  return std::nullopt;
}

bool grids_fit(const plan::Schedule& schedule, const Kernels& kernels) {
  return std::ranges::equal(kernels, schedule.kernels, [](const auto& loaded, const plan::Kernel& kernel) {
    return loaded->fits_grid(kernel);
  });
}

}  // namespace

int source_of(const TensorLayout& tensor, const Call::Description& call) {
  const auto given = std::ranges::find(call.given, tensor.name, &Call::Given::name);
  if (given == call.given.end()) return CallPlan::not_given;
  if (given->role == (tensor.is_output ? Role::input : Role::output)) {
    throw SpecError(fmt::format("{}: tensor '{}' is given as an {}", call.spec.op, tensor.name,
                                tensor.is_output ? "input, but is written" : "output, but is only read"));
  }
  return static_cast<int>(given - call.given.begin());
}

Engine::Engine(std::string_view device, const ContextOptions& options)
    : device_(device::open(device, options)),
      store_(store_options(options)),
      kernels_(*device_, store_),
      plans_(options.max_cached_plans),
      workspaces_(device_),
      recorder_(compiler::path_setting("HIPKILN_RECORD"), "HIPKILN_RECORD"),
      misses_(*device_, store_, compiler::path_setting("HIPKILN_RECORD")),
      is_batch_invariant_(options.batch_invariant || device::environment_flag("HIPKILN_BATCH_INVARIANT")) {}

Counters Engine::counters() {
  Counters counters{.plans_prepared = prepared_, .plans_reused = plans_.hits(), .plans_general = general_};
  kernels_.count_into(counters);
  return counters;
}

Plan Engine::prepare(Spec spec, const std::optional<plan::Tuning>& tuning) {
  const DefaultFloatMode mode;
  spec.batch_invariant |= is_batch_invariant_;
  graph::Graph graph = ops::graph_of(spec);
  recorder_.record(spec);
  try {
    return prepare(std::move(graph), tuning, [&] { return to_json(spec); });
  } catch (const MissingKernel& miss) {
    if (tuning && !tuning->empty()) throw;  // Those kernels are what was asked for.
    return prepare_general(spec, miss);
  }
}

Plan Engine::prepare_general(const Spec& spec, const MissingKernel& miss) {
  misses_.record(spec, miss);
  const auto failure = [&] {
    return CompileError(fmt::format("{}\n{}", miss.what(), misses_.advice_on(spec)));
  };
  const std::optional<Spec> general = general_form_of(spec);
  if (!general) throw failure();
  try {
    Plan plan = prepare(ops::graph_of(*general), plan::Tuning{}, [&] { return to_json(spec); });
    ++general_;
    misses_.warn_of_general_kernels();
    return plan;
  } catch (const MissingKernel&) {
    throw failure();
  }
}

Plan Engine::prepare(graph::Graph graph, const std::optional<plan::Tuning>& tuning,
                     const Describe& describe) {
  const DefaultFloatMode mode;
  if (!device_->target()) {
    // The interpreter could take any aliasing, but refuses what a GPU would.
    plan::Schedule no_kernels{.in_place = lower::lower(graph).in_place};
    return assemble(std::move(graph), std::move(no_kernels), {});
  }
  plan::Target target = *device_->target();
  while (true) {
    plan::Schedule schedule =
        tuning ? plan::make_schedule(graph, target, *tuning) : stored_schedule(store_, graph, target);
    Kernels kernels = kernels_.load(schedule, describe);
    if (target.cooperative_units > 0 && !grids_fit(schedule, kernels)) {
      target.cooperative_units = 0;
      continue;
    }
    const std::optional<int> too_many = oversized_cluster(schedule, kernels);
    if (!too_many) return assemble(std::move(graph), std::move(schedule), std::move(kernels));
    if (*too_many > target.cluster_blocks)
      throw InternalError("the planner exceeds the target's cluster size");
    target.cluster_blocks = *too_many / 2;
  }
}

Plan Engine::prepare_schedule(graph::Graph graph, plan::Schedule schedule) {
  Kernels kernels = kernels_.load(schedule, [&] { return graph.label; });
  return assemble(std::move(graph), std::move(schedule), std::move(kernels));
}

Plan Engine::assemble(graph::Graph graph, plan::Schedule schedule, Kernels kernels) {
  ++prepared_;
  return Access::wrap(
      std::make_shared<PreparedPlan>(device_, std::move(graph), std::move(schedule), std::move(kernels)));
}

std::vector<std::future<Plan>> Engine::prepare_async(std::vector<Spec> specs) {
  std::vector<Background::Task> tasks;
  std::vector<std::future<Plan>> plans;
  for (Spec& spec : specs) {
    tasks.emplace_back([this, spec = std::move(spec)] { return prepare(spec); });
    plans.push_back(tasks.back().get_future());
  }
  background_.start(std::move(tasks));
  return plans;
}

std::shared_ptr<const CallPlan> Engine::add_plan(const Call& call) {
  const DefaultFloatMode mode;
  std::shared_ptr<const CallPlan> added = make_plan(call, call.describe());
  plans_.insert(added);
  return added;
}

std::shared_ptr<const CallPlan> Engine::make_plan(const Call& call, const Call::Description& description) {
  auto made =
      std::make_shared<CallPlan>(CallPlan{std::string(call.key()), prepare(description.spec), {}, {}});
  for (const TensorLayout& tensor : made->plan.tensors())
    made->sources.push_back(source_of(tensor, description));
  const ScalarRules& rules = Access::prepared(made->plan).scalar_rules();
  made->scalar_sources.resize(rules.scalars().size(), CallPlan::not_given);
  for (int source = 0; source < std::ssize(description.scalars); ++source) {
    if (const auto index = rules.find(description.scalars[source])) made->scalar_sources[*index] = source;
  }
  return made;
}

Workspaces::Lease Engine::lease(const std::shared_ptr<const PreparedPlan>& plan, Stream stream,
                                const Workspace* callers) {
  const PreparedPlan& prepared = *plan;
  if (&prepared.device() != device_.get() && prepared.device().info().name != device_->info().name) {
    throw SpecError(fmt::format("the plan was prepared for {}, but the context is on {}",
                                prepared.device().info().name, device_->info().name));
  }
  return workspaces_.lease(plan, stream, callers);
}

void Engine::run(const Plan& plan, std::span<const void* const> buffers, Stream stream, ScalarValues scalars,
                 const Workspace* callers) {
  const Workspaces::Lease leased = lease(Access::owner(plan), stream, callers);
  Access::prepared(plan).launch(buffers, leased.workspace, stream, scalars);
}

void Engine::run(const CallPlan& found, const Call& call, std::span<const void* const> buffers, Stream stream,
                 const Workspace* callers) {
  fmt::basic_memory_buffer<const Scalar*, 16> scalars;
  for (const int source : found.scalar_sources)
    scalars.push_back(source == CallPlan::not_given ? nullptr : &call.scalars()[source]);
  const Workspaces::Lease lease = workspaces_.lease(Access::owner(found.plan), stream, callers);
  Access::prepared(found.plan)
      .launch_with(buffers, lease.workspace, stream, {scalars.data(), scalars.size()});
}

void Engine::run(const Call& call, Stream stream, const Workspace* callers) {
  std::shared_ptr<const CallPlan> found = find_plan(call);
  if (!found) found = add_plan(call);
  fmt::basic_memory_buffer<const void*, 16> buffers;
  for (const int source : found->sources) {
    if (source == CallPlan::not_given) {
      throw SpecError(fmt::format("tensor '{}' is in the spec, but isn't given",
                                  found->plan.tensors()[buffers.size()].name));
    }
    buffers.push_back(call.buffers()[source]);
  }
  run(*found, call, {buffers.data(), buffers.size()}, stream, callers);
}

}  // namespace hipkiln::runtime
