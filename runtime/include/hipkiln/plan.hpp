#pragma once

#include <hipkiln/export.h>
#include <hipkiln/arguments.hpp>
#include <hipkiln/spec.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hipkiln {

namespace runtime {
class PreparedPlan;
struct Access;
}  // namespace runtime

/// A hipStream_t or cudaStream_t; null is the default stream. Devices that run on the CPU ignore it, and
/// have finished when a call returns.
using Stream = void*;

/// A tensor of a plan, with everything inferred.
struct TensorLayout {
  std::string name;
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;
  std::int64_t offset = 0;
  int alignment = full_alignment;
  bool is_output = false;
  std::size_t buffer_bytes = 0;  ///< From the buffer's start to the end of its last element.
  /// An output that is read too, or written only in part, so that it needs contents before a launch.
  bool is_updated = false;
};

/// Scratch memory on the plan's device, aligned to `full_alignment`. Its contents don't matter, and launches
/// that may run at the same time each need their own.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// A list in braces, or one made at run time, such as a std::vector. It only views the entries.
template <class Entry>
class ListOf : public std::span<const Entry> {
 public:
  ListOf() = default;
  ListOf(std::initializer_list<Entry> entries) : std::span<const Entry>(entries.begin(), entries.size()) {}
  template <class Entries>
    requires std::convertible_to<const Entries&, std::span<const Entry>>
  ListOf(const Entries& entries) : std::span<const Entry>(entries) {}
};

/// New values for some of a plan's scalars, for one launch: `{{"lr", 1e-3}, {"step", 7}}`.
using ScalarValues = ListOf<Named<Scalar>>;

/// A spec whose kernels are loaded on a device. It is immutable, cheap to copy, safe to launch from many
/// threads, and may outlive its Context.
class HIPKILN_API Plan {
 public:
  /// The inputs and then the outputs, each in the op's documented order, or for a fused program in that of
  /// the spec's `tensors`.
  [[nodiscard]] const std::vector<TensorLayout>& tensors() const;

  /// The place of a tensor in `tensors()`. Throws SpecError for a name that isn't there.
  [[nodiscard]] std::size_t index_of(std::string_view name) const;

  /// What a launch may replace, with the spec's values: a fused program's scalars, "eps", "y.alpha" and the
  /// like.
  [[nodiscard]] Scalars scalars() const;

  [[nodiscard]] std::size_t workspace_bytes() const;
  [[nodiscard]] std::size_t kernel_count() const;

  /// Queues the kernels. `buffers` holds each buffer's start, in the order of `tensors()`.
  ///
  /// On a GPU this never allocates, compiles, locks or waits, so it can be captured into a graph. It throws
  /// SpecError, before anything runs, for a null or misaligned pointer, a short workspace, or an output that
  /// may overlap another tensor, and for a scalar that the plan lacks or a value that it can't take.
  void launch(std::span<const void* const> buffers, Workspace workspace = {}, Stream stream = nullptr,
              ScalarValues scalars = {}) const;

  void launch(std::initializer_list<const void*> buffers, Workspace workspace = {}, Stream stream = nullptr,
              ScalarValues scalars = {}) const {
    launch(std::span(buffers.begin(), buffers.size()), workspace, stream, scalars);
  }

 private:
  friend struct runtime::Access;
  explicit Plan(std::shared_ptr<const runtime::PreparedPlan> prepared) : prepared_(std::move(prepared)) {}

  std::shared_ptr<const runtime::PreparedPlan> prepared_;
};

}  // namespace hipkiln
