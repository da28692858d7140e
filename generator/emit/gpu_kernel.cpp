// The definition of a kernel for templates/gpu.
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "generator/emit/definitions.hpp"
#include "generator/emit/functors.hpp"

namespace hipkiln::emit {
namespace {

using namespace plan::gpu;

constexpr std::string_view kernel_pattern = R"({macros}#include "{file}"
{includes}
namespace hk {{

{op}
struct Config {{
  using Index = i{index_bits};
  static constexpr int operands = Op::operands;
  static constexpr Operand operand[operands] = {{
{operands}  }};
{tables}  static constexpr int vector = {vector};
{constants}}};

using Skeleton = {skeleton}<Op, Config>;
using Geometry = Skeleton::Geometry;
using Parameter = Launch<Op, Geometry>;
{checks}
}}  // namespace hk

extern "C" __global__ void __launch_bounds__({bound}) {name}(const hk::Parameter launch) {{
{geometry}  hk::Skeleton::run(launch, {geometry_name});
}}
)";

std::string spelled(Access access) {
  switch (access) {
    case Access::aligned: return "Access::aligned";
    case Access::unaligned: return "Access::unaligned";
    case Access::broadcast: return "Access::broadcast";
    case Access::strided: return "Access::strided";
    case Access::position: return "Access::position";
    case Access::sign: return "Access::sign";
    case Access::special: return "Access::special";
  }
  throw std::logic_error("an Access has no spelling");
}

std::string spelled(Fit fit) {
  switch (fit) {
    case Fit::exact: return "Fit::exact";
    case Fit::peeled: return "Fit::peeled";
    case Fit::overlapping: return "Fit::overlapping";
  }
  throw std::logic_error("a Fit has no spelling");
}

std::string spelled(Chip chip) {
  switch (chip) {
    case Chip::unused: return "Chip::unused";
    case Chip::held: return "Chip::held";
    case Chip::registers: return "Chip::registers";
    case Chip::streamed: return "Chip::streamed";
  }
  throw std::logic_error("a Chip has no spelling");
}

std::string spelled(bool flag) { return flag ? "true" : "false"; }
std::string spelled(std::int64_t number) { return std::to_string(number); }

std::string macros_text(const plan::Kernel& kernel, const KernelConfig& config) {
  std::string text;
  if (config.has_next_kernel || config.has_any_neighbours) text += "#define HK_HAS_NEXT_KERNEL\n";
  if (kernel.waits_for_previous || config.has_any_neighbours) text += "#define HK_HAS_PREVIOUS_KERNEL\n";
  if (config.fetches_lines) text += "#define HK_FETCHES_LINES\n";
  text += fmt::format("#define HK_WAVE {}\n", config.wave_size);
  if (config.has_cluster_code) text += "#define HK_CLUSTERS\n";
  return text;
}

std::string operands_text(const plan::Nest& nest, const Pieces& pieces) {
  std::string text;
  for (std::size_t k = 0, first_bound = 0; k < nest.operands.size(); ++k) {
    const Route& route = pieces.routes[k];
    const std::size_t bounds = nest.operands[k].bounds.size();
    text +=
        fmt::format("      {{{}, {}, {}, {}, {}, {}{}}},\n", nest.operands[k].bytes(), spelled(route.access),
                    route.backwards, nest.operands[k].written, route.on_chip, route.streams,
                    bounds > 0 ? fmt::format(", {}, {}, {}", first_bound, bounds, route.straddles) : "");
    first_bound += bounds;
  }
  return text;
}

std::string table_text(const Table& table) {
  std::string rows;
  for (const Dims& row : table.rows) rows += fmt::format("{{{}}}, ", fmt::join(row, ", "));
  return rows.empty() ? ""
                      : fmt::format("  static constexpr {} {}[] = {{{}}};\n", table.type, table.name, rows);
}

std::string tables_text(const plan::Nest& nest, const KernelConfig& config) {
  Table bounds{"Bound", "bound"};
  for (const plan::Operand& operand : nest.operands) {
    for (const plan::Bound& bound : operand.bounds)
      bounds.rows.push_back({bound.operand, bound.is_negative ? 1 : 0});
  }
  std::string text = table_text(bounds);
  for (const Table& table : config.tables) text += table_text(table);
  return text;
}

std::string constants_text(const KernelConfig& config) {
  std::string text;
  for (const auto& [name, value] : config.constants) {
    text += fmt::format("  static constexpr auto {} = {};\n", name,
                        std::visit([](auto held) { return spelled(held); }, value));
  }
  return text;
}

}  // namespace

std::string definition_of(const plan::KernelPlan& plan, const KernelConfig& config) {
  const plan::Kernel& kernel = plan.kernel;
  const bool is_exact = plan.body.program().specialize == Specialize::exact;
  const std::string sizes = is_exact ? fmt::format("  constexpr hk::Geometry geometry = {{{}}};\n",
                                                   fmt::join(config.geometry.values(kernel.index_bits), ", "))
                                     : "";
  const bool scatters = std::ranges::any_of(plan.body.program().stores, &ir::Store::is_scatter);
  std::string bounds = std::to_string(std::max(config.threads, config.most_block_threads));
  if (config.least_unit_blocks > 0) bounds += fmt::format(", {}", config.least_unit_blocks);
  return fmt::format(
      kernel_pattern, fmt::arg("macros", macros_text(kernel, config)), fmt::arg("file", config.skeleton.file),
      fmt::arg("includes",
               function_includes(plan.body, "gpu") + (scatters ? "#include \"gpu/scatter.hip\"\n" : "")),
      fmt::arg("op", op_text(plan.body, plan.nest, config)), fmt::arg("index_bits", kernel.index_bits),
      fmt::arg("operands", operands_text(plan.nest, config.pieces)), fmt::arg("vector", config.pieces.width),
      fmt::arg("tables", tables_text(plan.nest, config)), fmt::arg("constants", constants_text(config)),
      fmt::arg("skeleton", config.skeleton.type), fmt::arg("checks", layout_checks(kernel, config.geometry)),
      fmt::arg("bound", bounds), fmt::arg("name", kernel.name), fmt::arg("geometry", sizes),
      fmt::arg("geometry_name", is_exact ? "geometry" : "launch.geometry"));
}

}  // namespace hipkiln::emit
