#include "runtime/api/prepared_plan.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <array>
#include <cstring>

#include "generator/scalar/numbers.hpp"
#include "generator/spec/float_mode.hpp"
#include "runtime/reference/interpreter.hpp"

namespace hipkiln {
namespace runtime {
namespace {

void write_scalars(std::byte* arguments, const plan::Kernel& kernel, GivenScalars scalars) {
  const DefaultFloatMode mode;
  for (const auto& [position, type, binding] : kernel.scalars) {
    if (const Scalar* given = scalars[binding.scalar])
      scalar::write_number(arguments + position, type, scalar::bound_value(binding, type, *given));
  }
}

bool checks_indices(const plan::Kernel& kernel) {
  return std::ranges::count(kernel.pointers, plan::fault_buffer, &plan::PointerSlot::buffer) > 0;
}

}  // namespace

void fill_arguments(std::byte* arguments, const plan::Kernel& kernel, std::span<const void* const> buffers,
                    Workspace workspace, GivenScalars scalars, device::Faults* faults) {
  std::memcpy(arguments, kernel.arguments.data(), kernel.arguments.size());
  for (const plan::PointerSlot& slot : kernel.pointers) {
    const void* start = slot.buffer == plan::workspace_buffer ? workspace.data
                        : slot.buffer == plan::fault_buffer   ? faults
                                                              : buffers[slot.buffer];
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(start) + slot.byte_offset;
    std::memcpy(arguments + slot.position, &address, sizeof address);
  }
  if (!scalars.empty() && !kernel.scalars.empty()) write_scalars(arguments, kernel, scalars);
}

PreparedPlan::PreparedPlan(std::shared_ptr<const device::Device> device, graph::Graph graph,
                           plan::Schedule schedule, Kernels kernels)
    : device_(std::move(device)),
      schedule_(std::move(schedule)),
      kernels_(std::move(kernels)),
      rules_(graph, schedule_),
      scalar_rules_(graph),
      late_faults_(device_->late_faults()),
      checks_indices_(std::ranges::any_of(schedule_.kernels, checks_indices)) {
  for (const plan::Kernel& kernel : schedule_.kernels) {
    if (kernel.arguments.size() <= plan::max_argument_bytes) continue;
    throw InternalError(fmt::format("{} has {} bytes of arguments", kernel.name, kernel.arguments.size()));
  }
  if (checks_indices_ && late_faults_) late_faults_->reserve();
  if (!device_->target()) interpreted_ = std::move(graph);
}

void PreparedPlan::interpret(std::span<const void* const> buffers, GivenScalars scalars) const {
  const DefaultFloatMode mode;
  graph::Graph graph = interpreted_;
  for (graph::Node& node : graph.nodes) {
    auto* argument = std::get_if<graph::Argument>(&node.op);
    if (!argument || !argument->binding || scalars.empty()) continue;
    if (const Scalar* given = scalars[argument->binding->scalar])
      argument->value = scalar::bound_value(*argument->binding, node.type, *given);
  }
  reference::run(graph, std::span(const_cast<void* const*>(buffers.data()), buffers.size()));
}

void PreparedPlan::launch(std::span<const void* const> buffers, Workspace workspace, Stream stream,
                          ScalarValues scalars) const {
  if (scalars.empty()) return launch_with(buffers, workspace, stream, {});
  const DefaultFloatMode mode;
  std::array<const Scalar*, scalar::max_scalars> room;
  const auto given = std::span(room).first(scalar_rules_.scalars().size());
  std::ranges::fill(given, nullptr);
  for (const auto& [name, value] : scalars) {
    if (std::exchange(given[scalar_rules_.admit(name, value)], &value) != nullptr)
      throw SpecError(fmt::format("scalar '{}' is given twice", name));
  }
  launch_with(buffers, workspace, stream, given);
}

void PreparedPlan::launch_with(std::span<const void* const> buffers, Workspace workspace, Stream stream,
                               GivenScalars scalars) const {
  rules_.check(buffers, workspace);
  raise_earlier_fault(stream);
  queue(buffers, workspace, stream, scalars);
}

void PreparedPlan::queue(std::span<const void* const> buffers, Workspace workspace, Stream stream,
                         GivenScalars scalars) const {
  if (!device_->target()) return interpret(buffers, scalars);
  workspace.bytes = schedule_.workspace_bytes;
  device::OwnFaults own_faults;
  device::Faults* faults =
      checks_indices_ && late_faults_ ? late_faults_->record_for(stream) : own_faults.record();
  alignas(64) std::array<std::byte, plan::max_argument_bytes> arguments;
  for (std::size_t index = 0; index < kernels_.size(); ++index) {
    const plan::Kernel& kernel = schedule_.kernels[index];
    fill_arguments(arguments.data(), kernel, buffers, workspace, scalars, faults);
    kernels_[index]->launch(
        {kernel, arguments.data(), stream, rules_.footprints(), buffers, workspace, index == 0});
    own_faults.raise();
  }
}

}  // namespace runtime

const std::vector<TensorLayout>& Plan::tensors() const { return prepared_->tensors(); }

std::size_t Plan::index_of(std::string_view name) const {
  const auto found = std::ranges::find(tensors(), name, &TensorLayout::name);
  if (found != tensors().end()) return found - tensors().begin();
  throw SpecError(fmt::format("the plan has no tensor '{}', only {}", name, runtime::names_of(tensors())));
}

Scalars Plan::scalars() const {
  Scalars scalars;
  for (const scalar::LaunchScalar& scalar : prepared_->scalar_rules().scalars())
    scalars[scalar.name] = scalar.value;
  return scalars;
}

std::size_t Plan::workspace_bytes() const { return prepared_->schedule().workspace_bytes; }

std::size_t Plan::kernel_count() const { return prepared_->schedule().kernels.size(); }

void Plan::launch(std::span<const void* const> buffers, Workspace workspace, Stream stream,
                  ScalarValues scalars) const {
  prepared_->launch(buffers, workspace, stream, scalars);
}

}  // namespace hipkiln
