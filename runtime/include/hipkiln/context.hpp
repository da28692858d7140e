#pragma once

#include <hipkiln/export.h>
#include <hipkiln/arguments.hpp>
#include <hipkiln/plan.hpp>
#include <hipkiln/spec.hpp>
#include <hipkiln/tensor.hpp>

#include <cstddef>
#include <cstdint>
#include <future>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hipkiln {

namespace runtime {
class Engine;
}

struct DeviceInfo {
  std::string name;         ///< What a Context takes: "cuda:0", "cpu", "sim:gfx90a".
  std::string target;       ///< "sm_90", "gfx90a:sramecc+:xnack-", "cpu". Empty for `reference`.
  std::string description;  ///< The model, or what the device is.
  std::string why_missing;  ///< Empty if the device is there.
};

/// Each GPU, then `cpu` and `reference`. A vendor with no GPU here has one entry, which says why.
HIPKILN_API std::vector<DeviceInfo> list_devices();

/// "0.2.0": the version of the library that is loaded.
HIPKILN_API std::string_view version();

struct ContextOptions {
  /// For `cpu`. 0 is HIPKILN_THREADS, or else every core that the process may run on.
  int threads = 0;
  /// Compiles nothing: a miss takes general kernels, or is an error. HIPKILN_STRICT=1 also turns it on.
  bool strict = false;
  /// The one-line calls keep this many plans, and drop the least recently used.
  std::size_t max_cached_plans = 1024;
  /// `sim` runs threads and blocks last to first. HIPKILN_SIM_REVERSE=1 also turns it on.
  bool sim_reverse = false;
  /// Every spec is taken to be `batch_invariant`. HIPKILN_BATCH_INVARIANT=1 also turns it on.
  bool batch_invariant = false;
};

/// What a Context has done since it was made.
struct Counters {
  std::uint64_t plans_prepared = 0;
  std::uint64_t plans_reused = 0;        ///< One-line calls that found their plan.
  std::uint64_t kernels_compiled = 0;    ///< Compiled for this context.
  std::uint64_t kernels_from_cache = 0;  ///< Read from the disk or the shared tier.
  std::uint64_t kernels_reused = 0;      ///< Already loaded for another plan.
  std::uint64_t kernels_unloaded = 0;    ///< After no plan had needed them for long.
  std::uint64_t plans_general = 0;       ///< That fell back on general kernels, for want of their own.
};

/// Memory on a device, aligned to 256 bytes. Copies are handles to the same memory, which the last one frees.
class HIPKILN_API Buffer {
 public:
  Buffer() = default;

  [[nodiscard]] void* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Workspace as_workspace() const { return {data(), size_}; }

  /// Both wait for the device, and have finished when they return. `offset` is in bytes.
  void upload(const void* from, std::size_t bytes, std::size_t offset = 0) const;
  void download(void* to, std::size_t bytes, std::size_t offset = 0) const;

 private:
  friend class Context;

  std::shared_ptr<runtime::Engine> engine_;
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

/// A device with its loaded kernels. Copies share them, and every call is safe from many threads.
class HIPKILN_API Context {
 public:
  /// `device` is "auto" (the first GPU, else "cpu"), "hip[:N]", "cuda[:N]", "cpu", "sim:TARGET" or
  /// "reference". Throws SpecError for another name, and DeviceError with the reason if it isn't there.
  explicit Context(std::string_view device = "auto", const ContextOptions& options = {});

  [[nodiscard]] const DeviceInfo& device() const;
  [[nodiscard]] Counters counters() const;

  [[nodiscard]] Buffer allocate(std::size_t bytes) const;

  /// Waits for everything on the device, or on one stream.
  void synchronize() const;
  void synchronize(Stream stream) const;

  /// Validates and plans `spec`, and loads its kernels, compiling in parallel those that no cache has.
  [[nodiscard]] Plan prepare(const Spec& spec) const;

  /// Returns at once. Each future gives the plan of its spec, or throws what `prepare` would.
  [[nodiscard]] std::vector<std::future<Plan>> prepare_async(std::vector<Spec> specs) const;

  /// `plan.launch` with a workspace that the context keeps for `stream`.
  void run(const Plan& plan, std::span<const void* const> buffers, Stream stream = nullptr,
           ScalarValues scalars = {}) const;
  void run(const Plan& plan, std::initializer_list<const void*> buffers, Stream stream = nullptr,
           ScalarValues scalars = {}) const {
    run(plan, std::span(buffers.begin(), buffers.size()), stream, scalars);
  }

  /// Frees those workspaces, once their work has finished. With `of_graphs`, it also lets go of the
  /// workspaces and kernels of the calls that were captured, whose graphs must then never be replayed.
  void free_workspaces(bool of_graphs = false) const;

  // The one-line calls. Each prepares its plan on first use, and `run`s it.

  void copy(const ConstTensor& x, const Tensor& y, Stream stream = nullptr) const;
  void permute(const ConstTensor& x, const Tensor& y, const Ints& perm, Stream stream = nullptr) const;
  void reshape(const ConstTensor& x, const Tensor& y, Stream stream = nullptr) const;
  void reverse(const ConstTensor& x, const Tensor& y, const Ints& axes, Stream stream = nullptr) const;
  /// The count is y's first extent.
  void replicate(const ConstTensor& x, const Tensor& y, Stream stream = nullptr) const;
  void replica_sum(const ConstTensor& x, const Tensor& y, Stream stream = nullptr) const;
  void reduce(const ConstTensor& x, const Tensor& y, const ReduceOptions& options,
              Stream stream = nullptr) const;

  void permute_backward(const ConstTensor& dy, const Tensor& dx, const Ints& perm,
                        Stream stream = nullptr) const;
  void reshape_backward(const ConstTensor& dy, const Tensor& dx, Stream stream = nullptr) const;
  void reverse_backward(const ConstTensor& dy, const Tensor& dx, const Ints& axes,
                        Stream stream = nullptr) const;
  void replicate_backward(const ConstTensor& dy, const Tensor& dx, Stream stream = nullptr) const;
  void replica_sum_backward(const ConstTensor& dy, const Tensor& dx, Stream stream = nullptr) const;
  /// Takes the forward call's options, and reads their `fn` and `axes`.
  void reduce_backward(const ConstTensor& dy, const Tensor& dx, const ReduceOptions& options,
                       Stream stream = nullptr) const;

  void log(const ConstTensor& x, const Tensor& y, const LogOptions& options = {},
           Stream stream = nullptr) const;
  void log1p(const ConstTensor& x, const Tensor& y, const LogOptions& options = {},
             Stream stream = nullptr) const;

  void batch_norm(const BatchNorm& arguments, Stream stream = nullptr) const;
  void batch_norm_given(const BatchNormGiven& arguments, Stream stream = nullptr) const;
  void batch_norm_backward(const BatchNormBackward& arguments, Stream stream = nullptr) const;

  // Batch norm in steps, with room for an all-reduce between them. `batch_norm_given` follows the first.

  void batch_norm_stats(const BatchNormStats& arguments, Stream stream = nullptr) const;
  /// Writes only `dscale` and `dshift`.
  void batch_norm_backward_reduce(const BatchNormBackward& arguments, Stream stream = nullptr) const;
  /// Reads `dscale`, `dshift` and `count`, each summed across devices, and writes `dx` and `dresidual`.
  void batch_norm_backward_apply(const BatchNormBackward& arguments, const ConstTensor& count,
                                 Stream stream = nullptr) const;

  void prelu(const ConstTensor& x, const ConstTensor& weight, const Tensor& y, std::int64_t axis = 1,
             Stream stream = nullptr) const;
  void prelu_backward(const PreluBackward& arguments, Stream stream = nullptr) const;
  void mish(const ConstTensor& x, const Tensor& y, Stream stream = nullptr) const;

  void softmax(const ConstTensor& x, const Tensor& y, std::int64_t axis = -1, Stream stream = nullptr) const;
  void log_softmax(const ConstTensor& x, const Tensor& y, std::int64_t axis = -1,
                   Stream stream = nullptr) const;
  void softmax_backward(const ConstTensor& y, const ConstTensor& dy, const Tensor& dx, std::int64_t axis = -1,
                        Stream stream = nullptr) const;
  void log_softmax_backward(const ConstTensor& y, const ConstTensor& dy, const Tensor& dx,
                            std::int64_t axis = -1, Stream stream = nullptr) const;

  void layer_norm(const Norm& arguments, const Ints& axes = {-1}, Stream stream = nullptr) const;
  void rms_norm(const Norm& arguments, const Ints& axes = {-1}, Stream stream = nullptr) const;
  void group_norm(const Norm& arguments, std::int64_t groups, Stream stream = nullptr) const;
  void layer_norm_backward(const NormBackward& arguments, const Ints& axes = {-1},
                           Stream stream = nullptr) const;
  void rms_norm_backward(const NormBackward& arguments, const Ints& axes = {-1},
                         Stream stream = nullptr) const;
  void group_norm_backward(const NormBackward& arguments, std::int64_t groups, Stream stream = nullptr) const;

  /// `fused("y = k * x + b", {{"x", x}, {"b", b}}, {{"y", y}}, {{"k", 2}})`. A tensor that the program
  /// updates is among the outputs alone.
  void fused(std::string_view program, ListOf<Named<ConstTensor>> inputs, ListOf<Named<Tensor>> outputs,
             ScalarValues scalars = {}, Stream stream = nullptr, const FusedOptions& options = {}) const;

 private:
  friend struct runtime::Access;

  std::shared_ptr<runtime::Engine> engine_;
};

}  // namespace hipkiln
