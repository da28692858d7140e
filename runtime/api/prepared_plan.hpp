#pragma once

#include <hipkiln/plan.hpp>

#include <memory>
#include <span>
#include <vector>

#include "generator/plan/schedule.hpp"
#include "runtime/api/buffer_rules.hpp"
#include "runtime/api/scalar_rules.hpp"
#include "runtime/device/device.hpp"

namespace hipkiln::runtime {

using Kernels = std::vector<std::shared_ptr<const device::LoadedKernel>>;

// Writes the kernel's arguments, with this launch's addresses and scalars in their places.
void fill_arguments(std::byte* arguments, const plan::Kernel& kernel, std::span<const void* const> buffers,
                    Workspace workspace, GivenScalars scalars, device::Faults* faults = nullptr);

// What a Plan is a handle to.
class PreparedPlan {
 public:
  // `kernels` are those of `schedule`, loaded on `device`.
  PreparedPlan(std::shared_ptr<const device::Device> device, graph::Graph graph, plan::Schedule schedule,
               Kernels kernels);

  [[nodiscard]] const device::Device& device() const { return *device_; }
  [[nodiscard]] const plan::Schedule& schedule() const { return schedule_; }
  [[nodiscard]] const std::vector<TensorLayout>& tensors() const { return rules_.tensors(); }
  [[nodiscard]] const Kernels& kernels() const { return kernels_; }
  [[nodiscard]] const BufferRules& buffer_rules() const { return rules_; }
  [[nodiscard]] const ScalarRules& scalar_rules() const { return scalar_rules_; }

  void launch(std::span<const void* const> buffers, Workspace workspace, Stream stream,
              ScalarValues scalars) const;
  // For values that the rules are known to admit.
  void launch_with(std::span<const void* const> buffers, Workspace workspace, Stream stream,
                   GivenScalars scalars) const;
  // The two halves of that, for buffers that are checked. A list does the first once for all its entries.
  void raise_earlier_fault(Stream stream) const {
    if (late_faults_) late_faults_->raise_before_launch(stream);
  }
  void queue(std::span<const void* const> buffers, Workspace workspace, Stream stream,
             GivenScalars scalars) const;

 private:
  void interpret(std::span<const void* const> buffers, GivenScalars scalars) const;

  std::shared_ptr<const device::Device> device_;
  plan::Schedule schedule_;
  Kernels kernels_;
  BufferRules rules_;
  ScalarRules scalar_rules_;
  device::LateFaults* late_faults_;
  bool checks_indices_;
  graph::Graph interpreted_;  // Empty but on `reference`.
};

}  // namespace hipkiln::runtime
