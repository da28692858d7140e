#pragma once

#include <hipkiln/context.hpp>

#include <atomic>
#include <memory>
#include <optional>

#include "runtime/api/background.hpp"
#include "runtime/api/call.hpp"
#include "runtime/api/kernel_table.hpp"
#include "runtime/api/misses.hpp"
#include "runtime/api/plan_cache.hpp"
#include "runtime/api/recorder.hpp"
#include "runtime/api/spec_texts.hpp"
#include "runtime/api/workspaces.hpp"

namespace hipkiln::runtime {

// The place in Call::buffers of a tensor of the call's plan, or CallPlan::not_given.
int source_of(const TensorLayout& tensor, const Call::Description& call);

// What a Context is a handle to.
class Engine {
 public:
  Engine(std::string_view device, const ContextOptions& options);

  [[nodiscard]] const std::shared_ptr<const device::Device>& device() const { return device_; }
  compiler::KernelStore& store() { return store_; }
  Counters counters();

  Plan prepare(Spec spec, const std::optional<plan::Tuning>& tuning = {});
  Plan prepare(graph::Graph graph, const std::optional<plan::Tuning>& tuning, const Describe& describe);
  Plan prepare_schedule(graph::Graph graph, plan::Schedule schedule);
  std::vector<std::future<Plan>> prepare_async(std::vector<Spec> specs);

  // The steps of a one-line call: `find_plan`, `add_plan` if that gives null, and `run`.
  std::shared_ptr<const CallPlan> find_plan(const Call& call) { return plans_.find(call.key()); }
  std::shared_ptr<const CallPlan> add_plan(const Call& call);
  // For a caller that changes the call's description, and keeps the plan itself.
  std::shared_ptr<const CallPlan> make_plan(const Call& call, const Call::Description& description);
  void run(const CallPlan& found, const Call& call, std::span<const void* const> buffers, Stream stream,
           const Workspace* callers = nullptr);

  void run(const Call& call, Stream stream, const Workspace* callers = nullptr);
  void run(const Plan& plan, std::span<const void* const> buffers, Stream stream, ScalarValues scalars,
           const Workspace* callers = nullptr);

  // Throws SpecError for a plan of another device.
  Workspaces::Lease lease(const std::shared_ptr<const PreparedPlan>& plan, Stream stream,
                          const Workspace* callers = nullptr);
  void free_workspaces(bool of_graphs) { workspaces_.free(of_graphs); }
  SpecTexts& spec_texts() { return spec_texts_; }

 private:
  Plan prepare_general(const Spec& spec, const MissingKernel& miss);
  Plan assemble(graph::Graph graph, plan::Schedule schedule, Kernels kernels);

  std::shared_ptr<const device::Device> device_;
  compiler::KernelStore store_;
  KernelTable kernels_;
  PlanCache plans_;
  SpecTexts spec_texts_;
  Workspaces workspaces_;
  Recorder recorder_;
  Misses misses_;
  bool is_batch_invariant_;
  std::atomic<std::uint64_t> prepared_ = 0;
  std::atomic<std::uint64_t> general_ = 0;
  Background background_;  // Last, so that its threads end before what they use.
};

// The way past the public classes' private parts.
struct Access {
  static Engine& engine_of(const Context& context) { return *context.engine_; }
  static const PreparedPlan& prepared(const Plan& plan) { return *plan.prepared_; }
  static const std::shared_ptr<const PreparedPlan>& owner(const Plan& plan) { return plan.prepared_; }
  static Plan wrap(std::shared_ptr<const PreparedPlan> prepared) { return Plan(std::move(prepared)); }
};

}  // namespace hipkiln::runtime
