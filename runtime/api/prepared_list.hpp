#pragma once

#include <hipkiln/plan.hpp>

#include <memory>
#include <span>
#include <vector>

#include "generator/plan/entry_table.hpp"
#include "runtime/api/entry_overlaps.hpp"
#include "runtime/api/prepared_plan.hpp"

namespace hipkiln::runtime {

class Engine;

// What a ListPlan is a handle to. Each distinct entry has an ordinary plan. Those whose kernels have tables
// are joined into batches, and the others are launched one by one.
class PreparedList : public std::enable_shared_from_this<PreparedList> {
 public:
  PreparedList(Engine& engine, std::span<const Spec> entries);

  [[nodiscard]] std::size_t size() const { return plans_.size(); }
  [[nodiscard]] const Plan& plan_of(std::size_t entry) const { return plans_[entry]; }
  [[nodiscard]] std::size_t tensors_an_entry() const {
    return plans_.empty() ? 0 : plans_.front().tensors().size();
  }
  [[nodiscard]] std::size_t workspace_bytes() const {
    return plans_.empty() ? 0 : plans_[hungriest_].workspace_bytes();
  }
  [[nodiscard]] std::size_t kernel_count() const;

  void launch(std::span<const void* const> buffers, Workspace workspace, Stream stream,
              ScalarValues scalars) const;
  // With the engine's workspace.
  void run(Engine& engine, std::span<const void* const> buffers, Stream stream, ScalarValues scalars) const;

 private:
  [[nodiscard]] const PreparedPlan& prepared(std::size_t entry) const;
  [[nodiscard]] std::span<const void* const> buffers_of(std::size_t entry,
                                                        std::span<const void* const> all) const;
  void check(std::span<const void* const> buffers, Workspace workspace) const;
  [[nodiscard]] GivenScalars admit(ScalarValues scalars, std::span<const Scalar*> room) const;

  std::vector<Plan> plans_;  // One an entry. Equal entries share theirs.
  EntryOverlaps overlaps_;
  std::vector<plan::Batch> batches_;
  std::vector<std::size_t> lone_entries_;         // Those that are in no batch.
  std::vector<const ScalarRules*> scalar_rules_;  // Of each plan that leads a batch or runs alone, once.
  std::size_t hungriest_ = 0;  // An entry with the largest workspace, which all use by turns.
};

}  // namespace hipkiln::runtime
