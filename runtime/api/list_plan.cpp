#include <hipkiln/list_plan.hpp>

#include "generator/spec/messages.hpp"
#include "runtime/api/engine.hpp"
#include "runtime/api/prepared_list.hpp"

namespace hipkiln {
namespace {

const Plan& plan_of(const runtime::PreparedList& list, std::size_t entry) {
  if (entry >= list.size()) spec::refuse("the list has {} entries, and so no entry {}", list.size(), entry);
  return list.plan_of(entry);
}

}  // namespace

ListPlan::ListPlan(const Context& context, std::span<const Spec> entries)
    : prepared_(std::make_shared<runtime::PreparedList>(runtime::Access::engine_of(context), entries)) {}

std::size_t ListPlan::size() const { return prepared_->size(); }

const std::vector<TensorLayout>& ListPlan::tensors(std::size_t entry) const {
  return plan_of(*prepared_, entry).tensors();
}

std::size_t ListPlan::buffer_count() const { return size() * prepared_->tensors_an_entry(); }

std::size_t ListPlan::index_of(std::size_t entry, std::string_view name) const {
  return entry * prepared_->tensors_an_entry() + plan_of(*prepared_, entry).index_of(name);
}

std::size_t ListPlan::workspace_bytes() const { return prepared_->workspace_bytes(); }

std::size_t ListPlan::kernel_count() const { return prepared_->kernel_count(); }

void ListPlan::launch(std::span<const void* const> buffers, Workspace workspace, Stream stream,
                      ScalarValues scalars) const {
  prepared_->launch(buffers, workspace, stream, scalars);
}

void ListPlan::run(const Context& context, std::span<const void* const> buffers, Stream stream,
                   ScalarValues scalars) const {
  prepared_->run(runtime::Access::engine_of(context), buffers, stream, scalars);
}

}  // namespace hipkiln
