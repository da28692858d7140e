#include "generator/plan/gpu/kernel.hpp"

#include <algorithm>

#include "generator/plan/arguments.hpp"
#include "generator/plan/gpu/keys.hpp"

namespace hipkiln::plan::gpu {
namespace {

// With 64-bit indices the grid has rows, which every target allows at this length.
constexpr std::int64_t widest_grid = std::int64_t{1} << 20;

int widest_access(const Nest& nest, const Pieces& pieces) {
  int widest = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.operands[k].is_position && (nest.is_large(k) || k == nest.primary))
      widest = std::max(widest, nest.operands[k].bytes() * pieces.routes[k].width);
  }
  return std::min(widest, vector_bytes);
}

// The end of what the stage before has read is still in the cache.
bool starts_at_the_end(const KernelConfig& config, const Nest& nest, const Planning& planning) {
  bool reads_again = false;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    reads_again |= nest.is_large(k) && planning.just_swept.contains(nest.operands[k].buffer);
  }
  return config.cluster == 1 && reads_again && planning.is_on(key::backwards, true);
}

// The first sweep of a kernel that needs the `earlier` ones to have ended, or 0 for its start. A store always
// does, since an output may be given an input's memory.
std::int64_t awaiting_step(const KernelPlan& plan, std::span<const KernelPlan> earlier) {
  const auto writes = [](const KernelPlan& other, ir::TensorId buffer) {
    return std::ranges::any_of(other.body.program().stores, &ir::Store::is_scatter) ||
           std::ranges::any_of(other.body.operands,
                               [&](const Operand& own) { return own.written && own.buffer == buffer; });
  };
  const auto is_unsettled = [&](const Operand& input) {
    return !input.written && !input.is_position &&
           (input.buffer == workspace_buffer || std::ranges::any_of(earlier, [&](const KernelPlan& other) {
              return writes(other, input.buffer);
            }));
  };
  if (plan.body.gathered_bytes > 0 || std::ranges::any_of(plan.body.operands, is_unsettled)) return 0;
  const std::vector<Step>& steps = plan.body.steps;
  const std::int64_t storing =
      std::ranges::find_if(steps, [](const Step& step) { return !step.writes.empty(); }) - steps.begin();
  return storing == 0 ? 0 : std::min<std::int64_t>(storing - 1 + storing % 2, std::ssize(steps) - 2);
}

void overlap_launches(std::span<KernelPlan> kernels, const Planning& planning) {
  if (!planning.target.overlaps_launches || !planning.is_on(key::overlap, true)) return;
  for (std::size_t next = 1; next < kernels.size(); ++next) {
    if (kernels[next - 1].kernel.group > 1 || kernels[next].kernel.group > 1) continue;
    std::get<KernelConfig>(kernels[next - 1].config).has_next_kernel = true;
    kernels[next].kernel.waits_for_previous = true;
    for (auto& [name, value] : std::get<KernelConfig>(kernels[next].config).constants) {
      if (name == "awaiting_step") value = awaiting_step(kernels[next], kernels.first(next));
    }
  }
}

// `later` are the kernels after it. A finishing kernel may come before the one that reads again.
void mark_streams(KernelPlan& plan, std::span<const KernelPlan> later, const Planning& planning) {
  constexpr int reads = 1;
  constexpr int stores = 2;
  auto& config = std::get<KernelConfig>(plan.config);
  if (!config.skeleton.gathers_pieces || plan.nest.is_general) return;
  // As in PyTorch's elementwise kernels for the MI300 series. On an H200, such loads are 4% slower.
  const std::string& chip = planning.target.architecture;
  const bool gains =
      (chip.starts_with("gfx94") || chip.starts_with("gfx95")) && plan.body.stage->reduced == 0;
  const std::int64_t which = planning.tuned(key::evict, gains ? reads : 0);
  for (int k = 0; k < std::ssize(plan.nest.operands); ++k) {
    const Operand& operand = plan.nest.operands[k];
    Route& route = config.pieces.routes[k];
    const auto uses_it = [&](const KernelPlan& other) {
      return std::ranges::any_of(other.nest.operands, [&](const Operand& own) {
        return own.sweeps > 0 && own.buffer == operand.buffer;
      });
    };
    const bool is_used_again =
        (operand.sweeps > 1 && route.on_chip < 0 && route.register_step < 0) ||
        std::ranges::any_of(later.first(std::min<std::size_t>(later.size(), 2)), uses_it);
    route.streams = plan.nest.is_large(k) && route.access == Access::aligned && !is_used_again &&
                    (which & (operand.written ? stores : reads)) != 0;
  }
}

}  // namespace

KernelPlan plan_kernel(KernelConfig config, const Body& body, const Nest& nest, const Planning& planning) {
  const bool is_map = body.stage->reduced == 0;
  Kernel kernel{.grid_x = config.blocks,
                .block = config.threads,
                .shared_bytes = static_cast<int>(config.shared_bytes),
                .cluster = config.cluster,
                .group = config.group,
                .kept_extents = extents_of(is_map ? joined(nest.kept, nest.reduced) : nest.kept),
                .reduced_extents = is_map ? Dims{} : extents_of(nest.reduced),
                .vector_width = config.pieces.width,
                .access_bytes = widest_access(nest, config.pieces),
                .bytes_moved = nest.bytes_moved(),
                .details = std::move(config.details)};
  if (config.has_wide_indices.value_or(nest.needs_wide_indices()) ||
      !planning.target.can_launch(config.blocks, 1, config.threads, 0)) {
    kernel.index_bits = 64;
    kernel.grid_y = divide_up(config.blocks, widest_grid);
    kernel.grid_x = round_up(divide_up(config.blocks, kernel.grid_y), config.cluster);
  }
  Geometry geometry;
  geometry.add("grid.blocks", config.blocks);
  geometry.add("grid.width", kernel.grid_x);
  geometry.add("grid.backwards", starts_at_the_end(config, nest, planning) ? 1 : 0);
  geometry.add("grid.threads", config.threads);
  geometry.append(std::move(config.geometry));
  write_arguments(kernel, body, nest.operands, geometry, max_gpu_argument_bytes);
  config.geometry = std::move(geometry);
  if (config.skeleton.gathers_pieces && !nest.is_general) config.whole = whole_pieces_of(body, config.pieces);
  config.wave_size = planning.target.wave_size;
  config.has_any_neighbours = nest.is_general && planning.target.overlaps_launches;
  return {.kernel = std::move(kernel), .body = body, .nest = nest, .config = std::move(config)};
}

void link_kernels(std::span<KernelPlan> kernels, const Planning& planning) {
  overlap_launches(kernels, planning);
  for (std::size_t at = 0; at < kernels.size(); ++at)
    mark_streams(kernels[at], kernels.subspan(at + 1), planning);
}

}  // namespace hipkiln::plan::gpu
