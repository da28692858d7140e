// One op or program on many tensors of different sizes, in few launches. docs/lists.md is its manual.
#pragma once

#include <hipkiln/export.h>
#include <hipkiln/context.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace hipkiln {

namespace runtime {
class PreparedList;
}

/// The plans of a list's entries, launched together. The results are those of launching each by itself. Like
/// a Plan it is immutable, cheap to copy, safe to launch from many threads, and may outlive its Context.
class HIPKILN_API ListPlan {
 public:
  /// The entries name the same tensors and scalars, but may differ in shapes, layouts, dtypes and the
  /// scalars' values. Their `specialize` is ignored. Throws what Context::prepare would, and names the entry.
  ListPlan(const Context& context, std::span<const Spec> entries);

  [[nodiscard]] std::size_t size() const;
  /// As Plan::tensors.
  [[nodiscard]] const std::vector<TensorLayout>& tensors(std::size_t entry) const;

  /// A launch takes the buffers of entry 0 in the order of its `tensors`, then those of entry 1, and so on.
  [[nodiscard]] std::size_t buffer_count() const;
  /// A tensor's place among them. Throws SpecError for an entry or a name that isn't there.
  [[nodiscard]] std::size_t index_of(std::size_t entry, std::string_view name) const;

  [[nodiscard]] std::size_t workspace_bytes() const;
  /// How many kernels a launch queues.
  [[nodiscard]] std::size_t kernel_count() const;

  /// As Plan::launch. `scalars` apply to every entry. Entries may read the same memory, but it throws
  /// SpecError, before anything runs, if one may write what another reads or writes. It allocates only if
  /// another thread is in that check of the same ListPlan.
  void launch(std::span<const void* const> buffers, Workspace workspace = {}, Stream stream = nullptr,
              ScalarValues scalars = {}) const;

  /// `launch` with a workspace that the context keeps for `stream`.
  void run(const Context& context, std::span<const void* const> buffers, Stream stream = nullptr,
           ScalarValues scalars = {}) const;

 private:
  std::shared_ptr<const runtime::PreparedList> prepared_;
};

}  // namespace hipkiln
