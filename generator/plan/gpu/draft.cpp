#include "generator/plan/gpu/draft.hpp"

#include <fmt/ranges.h>

#include <array>
#include <cctype>

#include "generator/emit/functors.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr std::string_view kernel_pattern = R"(#define HK_WAVE {wave}
{clusters}#include "gpu/{file}.hip"

namespace hk {{

{op}
struct Config {{
  using Index = i{index_bits};
  static constexpr int operands = Op::operands;
  static constexpr Operand operand[operands] = {{
{operands}  }};
  static constexpr int vector = {vector};
{constants}}};

using Skeleton = {skeleton}<Op, Config>;
using Parameter = Launch<Op, Skeleton::Geometry>;
static_assert(sizeof(Parameter) == {argument_bytes}, "the generator lays out the same parameter");

}}  // namespace hk

extern "C" __global__ void __launch_bounds__({bound}) {name}(const hk::Parameter launch) {{
{geometry}  hk::Skeleton::run(launch, {geometry_name});
}}
)";

// With 64-bit indices the grid has rows, which every target allows at this length.
constexpr std::int64_t widest_grid = std::int64_t{1} << 20;

std::string operands_text(const Nest& nest, const Pieces& pieces) {
  constexpr std::array names = {"aligned", "unaligned", "broadcast", "strided", "position", "special"};
  std::string text;
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    const Route& route = pieces.routes[k];
    text += fmt::format("      {{{}, Access::{}, {}, {}, {}}},\n", nest.operands[k].bytes(),
                        names.at(static_cast<std::size_t>(route.access)), route.backwards,
                        nest.operands[k].written, route.on_chip);
  }
  return text;
}

std::string definition_of(const Kernel& kernel, const Draft& draft, const Body& body, const Nest& nest,
                          const Geometry& geometry, const Target& target) {
  std::string file(draft.skeleton);
  file.front() = static_cast<char>(std::tolower(file.front()));
  std::string constants;
  for (const auto& [name, value] : draft.constants) {
    constants += fmt::format("  static constexpr auto {} = {};\n", name, value);
  }
  const bool is_exact = body.program().specialize == Specialize::exact;
  const std::string sizes = is_exact ? fmt::format("  constexpr hk::Skeleton::Geometry geometry = {{{}}};\n",
                                                   fmt::join(geometry.values(kernel.index_bits), ", "))
                                     : "";
  std::string bounds = std::to_string(std::max(draft.threads, draft.most_block_threads));
  if (draft.least_unit_blocks > 0) bounds += fmt::format(", {}", draft.least_unit_blocks);
  return fmt::format(
      kernel_pattern, fmt::arg("wave", target.wave_size),
      fmt::arg("clusters", draft.has_cluster_code ? "#define HK_CLUSTERS\n" : ""), fmt::arg("file", file),
      fmt::arg("op", emit::op_text(body, nest)), fmt::arg("index_bits", kernel.index_bits),
      fmt::arg("operands", operands_text(nest, draft.pieces)), fmt::arg("vector", draft.pieces.width),
      fmt::arg("constants", constants), fmt::arg("skeleton", draft.skeleton),
      fmt::arg("argument_bytes", kernel.arguments.size()), fmt::arg("bound", bounds),
      fmt::arg("name", kernel.name), fmt::arg("geometry", sizes),
      fmt::arg("geometry_name", is_exact ? "geometry" : "launch.geometry"));
}

int widest_access(const Nest& nest, const Pieces& pieces) {
  int widest = 0;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (!nest.operands[k].is_position && (nest.is_large(k) || k == nest.primary))
      widest = std::max(widest, nest.operands[k].bytes() * pieces.routes[k].width);
  }
  return std::min(widest, vector_bytes);
}

// The end of what the stage before has read is still in the cache.
bool starts_at_the_end(const Draft& draft, const Nest& nest, const Planning& planning) {
  bool reads_again = false;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    reads_again |= nest.is_large(k) && planning.just_swept.contains(nest.operands[k].buffer);
  }
  return draft.cluster == 1 && reads_again && planning.switch_on("backwards", true);
}

}  // namespace

Kernel make_kernel(const Draft& draft, const Body& body, const Nest& nest, const Planning& planning) {
  const bool is_map = body.stage->reduced == 0;
  Kernel kernel{.name = fmt::format("{}_{}_{}", body.program().label, draft.strategy,
                                    emit::storage_type(nest.operands[nest.primary].dtype)),
                .grid_x = draft.blocks,
                .block = draft.threads,
                .shared_bytes = static_cast<int>(draft.shared_bytes),
                .cluster = draft.cluster,
                .group = draft.group,
                .strategy = std::string(draft.strategy),
                .kept_extents = extents_of(is_map ? joined(nest.kept, nest.reduced) : nest.kept),
                .reduced_extents = is_map ? Dims{} : extents_of(nest.reduced),
                .vector_width = draft.pieces.width,
                .access_bytes = widest_access(nest, draft.pieces),
                .bytes_moved = nest.bytes_moved(),
                .details = draft.details};
  if (nest.needs_wide_indices() || !planning.target.can_launch(draft.blocks, 1, draft.threads, 0)) {
    kernel.index_bits = 64;
    kernel.grid_y = divide_up(draft.blocks, widest_grid);
    kernel.grid_x = round_up(divide_up(draft.blocks, kernel.grid_y), draft.cluster);
  }
  Geometry geometry;
  geometry.add(
      {draft.blocks, kernel.grid_x, starts_at_the_end(draft, nest, planning) ? 1 : 0, draft.threads});
  geometry.add(draft.geometry);
  write_arguments(kernel, body, nest.operands, geometry, max_gpu_argument_bytes);
  kernel.definition = definition_of(kernel, draft, body, nest, geometry, planning.target);
  return kernel;
}

}  // namespace hipkiln::plan::gpu
