#include <fmt/format.h>

#include <array>

#include "runtime/device/gpu/gpu.hpp"

namespace hipkiln::device {
namespace {

constexpr int portable_cluster_blocks = 8;

// A launch with what only CUDA's extended call can say.
struct ExtendedLaunch {
  ExtendedLaunch(const plan::Kernel& kernel, Stream stream, bool may_overlap)
      : config{.grid = {static_cast<unsigned>(kernel.grid_x), static_cast<unsigned>(kernel.grid_y), 1},
               .block = {static_cast<unsigned>(kernel.block), 1, 1},
               .shared_bytes = static_cast<unsigned>(kernel.shared_bytes),
               .stream = stream,
               .attributes = attributes.data(),
               .attribute_count = 0} {
    if (kernel.cluster > 1) {
      attributes[config.attribute_count++] = {cuda::launch_cluster_size,
                                              {static_cast<unsigned>(kernel.cluster), 1, 1}};
    }
    if (kernel.group > 1) attributes[config.attribute_count++] = {cuda::launch_cooperative, {1}};
    if (may_overlap) attributes[config.attribute_count++] = {cuda::launch_may_overlap, {1}};
  }
  ExtendedLaunch(const ExtendedLaunch&) = delete;
  ExtendedLaunch& operator=(const ExtendedLaunch&) = delete;

  std::array<cuda::LaunchAttribute, 3> attributes = {};
  cuda::LaunchConfig config;
};

class GpuKernel final : public LoadedKernel {
 public:
  GpuKernel(const Connection& connection, const plan::Target& target, const std::string& name,
            std::span<const std::byte> code)
      : connection_(connection),
        driver_(connection.driver),
        code_(code.begin(), code.end()),
        overlaps_launches_(target.overlaps_launches),
        cooperative_units_(target.cooperative_units) {
    const OutsideCapture guard(connection_);
    const std::string what = "loading kernel " + name;
    Handle module = nullptr;
    driver_.check(driver_.module_load(&module, code_.data()), what);
    module_ = connection_.own(module, driver_.module_unload);
    driver_.check(driver_.module_function(&function_, module, name.c_str()), what);
    if (!driver_.is_cuda) return;
    // A launch gets over 48 KB only on request, and a request that the static part takes past the limit
    // fails.
    int taken = 0;
    driver_.check(driver_.cuda_function_attribute(&taken, cuda::function_static_shared_bytes, function_),
                  what);
    driver_.check(driver_.cuda_set_function_attribute(function_, cuda::function_dynamic_shared_bytes,
                                                      target.shared_bytes - taken),
                  what);
    // Where this is refused, fits_cluster says so for the plans that need it.
    if (target.cluster_blocks > portable_cluster_blocks) {
      driver_.cuda_set_function_attribute(function_, cuda::function_allows_large_clusters, 1);
    }
  }

  void launch(const Launch& launch) const override {
    const plan::Kernel& kernel = launch.kernel;
    const Current current(connection_);
    void* parameters[] = {const_cast<std::byte*>(launch.arguments)};
    const bool may_overlap = kernel.waits_for_previous && overlaps_launches_;
    int status = 0;
    if (kernel.cluster > 1 || kernel.group > 1 || may_overlap) {
      const ExtendedLaunch extended(kernel, launch.stream, may_overlap);
      status = driver_.cuda_launch(&extended.config, function_, parameters, nullptr);
    } else {
      status = driver_.launch(function_, kernel.grid_x, kernel.grid_y, 1, kernel.block, 1, 1,
                              kernel.shared_bytes, launch.stream, parameters, nullptr);
    }
    if (status != 0) {
      driver_.fail(status,
                   fmt::format("launching {} ({} x {} blocks of {} threads, {} shared bytes)", kernel.name,
                               kernel.grid_x, kernel.grid_y, kernel.block, kernel.shared_bytes));
    }
  }

  bool fits_cluster(const plan::Kernel& kernel) const override {
    if (kernel.cluster == 1) return true;
    const OutsideCapture guard(connection_);
    const ExtendedLaunch extended(kernel, nullptr, false);
    int clusters = 0;
    return driver_.cuda_active_clusters(&clusters, function_, &extended.config) == 0 && clusters > 0;
  }

  bool fits_grid(const plan::Kernel& kernel) const override {
    if (kernel.group == 1) return true;
    const OutsideCapture guard(connection_);
    int blocks = 0;
    return driver_.cuda_active_blocks(&blocks, function_, kernel.block, kernel.shared_bytes) == 0 &&
           kernel.grid_x <= std::int64_t{blocks} * cooperative_units_;
  }

 private:
  const Connection& connection_;
  const Driver& driver_;
  std::vector<std::byte> code_;  // A driver that loads lazily may read it at the first launch.
  bool overlaps_launches_;
  int cooperative_units_;
  Connection::Owned module_;
  Handle function_ = nullptr;
};

}  // namespace

std::unique_ptr<LoadedKernel> load_on_gpu(const Connection& connection, const plan::Target& target,
                                          const std::string& name, std::span<const std::byte> code) {
  return std::make_unique<GpuKernel>(connection, target, name, code);
}

}  // namespace hipkiln::device
