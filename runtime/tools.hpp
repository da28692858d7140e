// What the command line and the tests need beyond <hipkiln/hipkiln.hpp>.
#pragma once

#include <hipkiln/hipkiln.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "generator/graph/graph.hpp"
#include "generator/plan/schedule.hpp"
#include "runtime/compiler/kernel_store.hpp"

namespace hipkiln::runtime {

// Context::prepare, with `tuning` in place of the stored one if it is given.
Plan prepare(const Context& context, const Spec& spec, const std::optional<plan::Tuning>& tuning);

// The same for a graph that is already built, which HIPKILN_RECORD doesn't see.
Plan prepare(const Context& context, graph::Graph graph, const std::optional<plan::Tuning>& tuning = {});

// Prepares kernels that the caller has scheduled or written, for `graph`'s tensors.
Plan prepare_schedule(const Context& context, graph::Graph graph, plan::Schedule schedule);

// What a device of this target asks the kernel store for.
compiler::Request request_for(const plan::Kernel& kernel, const plan::Target& target);

// Has no kernels on `reference`.
const plan::Schedule& schedule_of(const Plan& plan);

// What the context plans for. Nothing on `reference`.
std::optional<plan::Target> target_of(const Context& context);

compiler::KernelStore& store_of(const Context& context);

// Queues work on the stream that it is given, with Plan::launch.
using Launches = std::function<void(Stream)>;

// The microseconds of each of `repeats` runs of `timed`, after a warm-up. `before`, if any, precedes each
// run and isn't counted: it is there to displace the caches.
//
// A GPU replays `timed` as a graph between two events, with every run queued ahead so that it never waits
// for the host. The other devices use the wall clock.
std::vector<double> time_launches(const Context& context, const Launches& timed, const Launches& before,
                                  int repeats);

// Bytes of global memory, counted at each access.
struct Traffic {
  std::int64_t read = 0;
  std::int64_t written = 0;
};

struct KernelTraffic {
  std::vector<Traffic> tensors;  // In the plan's order. A read of a shared buffer counts for the input.
  Traffic workspace;
};

// Runs `launches`, and gives the traffic of each kernel that they launch on `sim`, in order.
std::vector<KernelTraffic> count_traffic(const Launches& launches);

}  // namespace hipkiln::runtime
