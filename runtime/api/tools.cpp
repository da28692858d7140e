#include "runtime/tools.hpp"

#include "generator/emit/source.hpp"
#include "runtime/api/engine.hpp"
#include "runtime/device/sim/traffic.hpp"

namespace hipkiln::runtime {

Plan prepare(const Context& context, const Spec& spec, const std::optional<plan::Tuning>& tuning) {
  return Access::engine_of(context).prepare(spec, tuning);
}

Plan prepare(const Context& context, graph::Graph graph, const std::optional<plan::Tuning>& tuning) {
  const Describe describe = [label = graph.label] { return label; };
  return Access::engine_of(context).prepare(std::move(graph), tuning, describe);
}

Plan prepare_schedule(const Context& context, graph::Graph graph, plan::Schedule schedule) {
  return Access::engine_of(context).prepare_schedule(std::move(graph), std::move(schedule));
}

compiler::Request request_for(const plan::Kernel& kernel, const plan::Target& target) {
  using enum compiler::Backend;
  return {.backend = target.vendor == plan::Vendor::amd      ? hiprtc
                     : target.vendor == plan::Vendor::nvidia ? nvrtc
                                                             : cpu,
          .target = target.name,
          .name = kernel.name,
          .source = emit::source_of(kernel)};
}

const plan::Schedule& schedule_of(const Plan& plan) { return Access::prepared(plan).schedule(); }

std::optional<plan::Target> target_of(const Context& context) {
  return Access::engine_of(context).device()->target();
}

compiler::KernelStore& store_of(const Context& context) { return Access::engine_of(context).store(); }

std::vector<double> time_launches(const Context& context, const Launches& timed, const Launches& before,
                                  int repeats) {
  return Access::engine_of(context).device()->time(timed, before, repeats);
}

std::vector<KernelTraffic> count_traffic(const Launches& launches) {
  device::sim::TrafficLog log;
  launches(nullptr);
  return log.kernels();
}

}  // namespace hipkiln::runtime
