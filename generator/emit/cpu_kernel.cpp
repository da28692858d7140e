// The definition of a kernel for templates/cpu.
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "generator/emit/definitions.hpp"
#include "generator/emit/functors.hpp"
#include "generator/emit/pack_functors.hpp"

namespace hipkiln::emit {
namespace {

using namespace plan::cpu;
using plan::Nest;

// Every kernel starts with all the skeletons, which a worker then parses only once. It keeps many kernels in
// one translation unit, where two of one name could not both be `extern "C"`.
constexpr std::string_view kernel_pattern = R"(#include "cpu/abreast.hip"
#include "cpu/bands.hip"
#include "cpu/columns.hip"
#include "cpu/list_map.hip"
#include "cpu/rows.hip"
#include "cpu/tiles.hip"
#pragma hdrstop
{includes}
namespace kernel {{
using namespace hk;

{op}
struct Config {{
  static constexpr int operands = Op::operands;
  static constexpr Operand operand[operands] = {{
{operands}  }};
  static constexpr int lanes = {lanes};
  static constexpr bool ragged = {ragged};
  static constexpr int cursors = {cursors};
  static constexpr bool split = {split};
  static constexpr bool merges = {merges};
  static constexpr bool streams = {streams};
  static constexpr bool reversible = {reversible};
  static constexpr bool has_scratch = {has_scratch};
  static constexpr int column_operand = {column_operand};
{constants}  using Loops = hk::{loops_type};
  static HK_FN Lanes<operands> lanes_for(u8* const* start, const Loops& loops, bool one_stretch) {{
    return {lanes_for};
  }}
}};

using Geometry = Config::Loops;
using Parameter = Launch<Op, Geometry>;
{checks}
void run(const Parameter*, long, long, void*, bool) __asm__("{name}");
void run(const Parameter* __restrict launch, long first, long end, void* __restrict scratch,
         bool one_stretch) {{
  {loops};
  run_tasks<{skeleton}<{runs}, Config>, Config>(*launch, loops, {{first, end}}, scratch, one_stretch);
}}

}}  // namespace kernel
)";

std::string_view spelled(Streaming streaming) {
  switch (streaming) {
    case Streaming::none: return "Streaming::none";
    case Streaming::lines: return "Streaming::lines";
    case Streaming::stretch: return "Streaming::stretch";
    case Streaming::inner: return "Streaming::inner";
  }
  throw std::logic_error("a Streaming has no spelling");
}

std::string_view spelled(Role role) {
  switch (role) {
    case Role::plain: return "Role::plain";
    case Role::border: return "Role::border";
    case Role::folded_border: return "Role::folded_border";
  }
  throw std::logic_error("a Role has no spelling");
}

std::string_view spelled(Sort::Entry entry) {
  switch (entry) {
    case Sort::Entry::key: return "key";
    case Sort::Entry::short_pair: return "short_pair";
    case Sort::Entry::pair: return "pair";
    case Sort::Entry::wide_pair: return "wide_pair";
  }
  throw std::logic_error("an Entry has no spelling");
}

std::string op_for(const Borders& borders) {
  if (borders.regions == 0) return "Op";
  return borders.is_all_inside ? "Inside<Op>" : fmt::format("ByRegion<Op, Config, {}>", borders.regions);
}

std::string operands_text(const KernelConfig& config, const Nest& nest) {
  const Tiling& tiling = config.tiling;
  const Routes& routes = config.routes;
  std::string text;
  for (std::size_t k = 0; k < routes.size(); ++k) {
    const plan::Operand& operand = nest.operands[k];
    const Route& route = routes[k];
    const char* access = operand.is_position ? "position"
                         : route.step        ? "stepped"
                         : nest.is_general   ? "any"
                                             : "strided";
    text += fmt::format("      {{{}, Access::{}, {}, {}, {}, {}, {}, {}, {}, {}}},\n", operand.bytes(),
                        access, route.step.value_or(0), operand.written, spelled(route.streaming),
                        tiling.is_staged(k) ? 0 : route.prefetched_pages, route.fetches_ends,
                        spelled(config.borders.roles[k]), config.borders.positive_from[k],
                        operand.is_sign && route.step == 0);
  }
  return text;
}

// Lanes of templates/cpu/access.hip. Templates would take a tenth of the compile to work out the same.
std::string lanes_text(const KernelConfig& config, const Nest& nest) {
  const Tiling& tiling = config.tiling;
  const Loops& loops = tiling.loops;
  const Routes& routes = config.routes;
  const auto step_bytes = [&](int k) { return routes[k].step.value_or(0) * nest.operands[k].bytes(); };
  std::string strides;
  std::string turn_strides;
  // A scan's last pack has no totals for the lanes that it repeats.
  std::string in_place = tiling.is<ScanRows>() ? "true" : "false";
  std::string backwards = "false";
  for (int k = 0; k < std::ssize(routes); ++k) {
    const Route& route = routes[k];
    strides += route.step ? fmt::format("{}, ", step_bytes(k)) : fmt::format("loops.stride[{}], ", k);
    turn_strides += route.step > 1           ? fmt::format("{}, ", nest.operands[k].bytes())
                    : loops.turns.extent > 1 ? fmt::format("loops.turn_stride[{}], ", k)
                                             : "0, ";
    std::string alike_inputs;
    for (int j = 0; nest.operands[k].written && j < std::ssize(routes); ++j) {
      if (nest.operands[j].written) continue;
      if (!loops.segments_divide_by(loops.lanes))
        in_place += fmt::format(" | (start[{}] == start[{}])", k, j);
      if (nest.is_large(j) && !tiling.is_staged(j) && step_bytes(j) == step_bytes(k))
        alike_inputs += fmt::format(", start[{}]", j);
    }
    if (route.streaming == Streaming::none || alike_inputs.empty()) continue;
    // Going backwards, a stretch that starts within a line would leave lines half streamed.
    backwards +=
        fmt::format(" | is_just_ahead(start[{}]{}){}", k, alike_inputs,
                    route.streaming == Streaming::inner ? "" : fmt::format(" & starts_a_line(start[{}])", k));
  }
  const std::string one_stretch = config.one_stretch ? fmt::to_string(*config.one_stretch) : "one_stretch";
  return fmt::format("{{{{{}}}, {{{}}}, bool({}), bool({}), {}, start, {}{}}}", strides, turn_strides,
                     in_place, config.may_go_backwards ? backwards : "false", one_stretch,
                     config.borders.has_geometry ? "&loops.edges" : "nullptr",
                     tiling.is<General>() ? ", loops.streams != 0" : "");
}

template <class Value>
std::string constant(std::string_view name, Value value) {
  return fmt::format("  static constexpr {} {} = {};\n", std::same_as<Value, bool> ? "bool" : "int", name,
                     value);
}

// For Rows, and for Tiles and Bands, which derive from it.
std::string row_constants(bool one_batch, const Routes& routes) {
  const auto shifted = std::ranges::find(routes, Streaming::inner, &Route::streaming);
  return constant("one_batch", one_batch) +
         constant("shifted_for", shifted == routes.end() ? -1 : shifted - routes.begin());
}

std::string staging_text(std::span<const Staging> staging, const Routes& routes) {
  std::string text;
  for (std::size_t k = 0; k < staging.size(); ++k) {
    const Staging& how = staging[k];
    text += fmt::format("{{{}, {}, {}, {}, {}}}, ", how.place, how.few, how.side, how.groups,
                        routes[k].prefetched_pages > 0);
  }
  return fmt::format("  static constexpr Staging staging[operands] = {{{}}};\n", text);
}

struct SkeletonText {
  std::string_view type;
  std::string constants;  // Its own members of Config.
  std::int64_t abreast = 1;
  std::optional<std::string> loops_type = {};  // In place of Loops.
  std::string_view sizes = {};                 // The struct that comes ahead of Loops.
  std::string_view file = {};                  // Unless it is among those that every kernel starts with.
};

SkeletonText text_of(const Rows& rows, const Loops& loops, const Routes& routes) {
  return {.type = "Rows", .constants = row_constants(rows.one_batch, routes), .abreast = loops.turns.extent};
}

SkeletonText text_of(const Columns& columns, const Loops& loops, const Routes& /*routes*/) {
  return {.type = "Columns",
          .constants =
              constant("in_strips", columns.in_strips) + constant("settles_lines", columns.settles_lines) +
              constant("rows_together", columns.rows_together) +
              constant("pack_scratch", columns.pack_scratch) + constant("turns", loops.turns.extent)};
}

SkeletonText as_general(std::string_view type, const SkeletonText& plain, const General& general) {
  return {.type = type,
          .constants = plain.constants + constant("most_total_bytes", general.total_bytes),
          .sizes = "GeneralSizes",
          .file = "general.hip"};
}

SkeletonText text_of(const GeneralRows& rows, const Loops& loops, const Routes& routes) {
  return as_general("GeneralRows", text_of(Rows(rows), loops, routes), rows);
}

SkeletonText text_of(const GeneralColumns& columns, const Loops& loops, const Routes& routes) {
  return as_general("GeneralColumns", text_of(Columns(columns), loops, routes), columns);
}

SkeletonText text_of(const Tiles& tiles, const Loops& /*loops*/, const Routes& routes) {
  return {.type = "Tiles", .constants = staging_text(tiles.staging, routes) + row_constants(false, routes)};
}

SkeletonText text_of(const Bands& bands, const Loops& loops, const Routes& routes) {
  return {.type = "Bands",
          .constants = staging_text(bands.staging, routes) + constant("tile_rows", bands.tile_rows) +
                       constant("least_tile_rows", loops.least_rows) +
                       constant("widest_window", bands.widest_window) +
                       constant("rows_start_alike", bands.rows_start_alike) + row_constants(false, routes)};
}

SkeletonText text_of(const ListMap& list, const Loops& /*loops*/, const Routes& /*routes*/) {
  return {.type = "ListMap",
          .constants = "",
          .loops_type = fmt::format("ListLoops<operands, {}, {}>", list.columns, list.rows)};
}

SkeletonText text_of(const ScanRows& scan, const Loops& /*loops*/, const Routes& /*routes*/) {
  return {.type = "ScanRows", .constants = constant("saves", scan.saves), .file = "scans.hip"};
}

SkeletonText text_of(const ScanColumns& scan, const Loops& loops, const Routes& routes) {
  return {.type = "ScanColumns",
          .constants = text_of(Columns(scan), loops, routes).constants + constant("saves", scan.saves),
          .file = "scans.hip"};
}

SkeletonText text_of(const OwnedRows& rows, const Loops& loops, const Routes& routes) {
  return {.type = "OwnedRows",
          .constants = text_of(Columns(rows), loops, routes).constants,
          .file = "shared_scatters.hip"};
}

SkeletonText text_of(const Bins& bins, const Loops& /*loops*/, const Routes& routes) {
  return {.type = "Bins",
          .constants = row_constants(bins.one_batch, routes),
          .sizes = "BinSizes",
          .file = "shared_scatters.hip"};
}

SkeletonText text_of(const Sort& sort, const Loops& /*loops*/, const Routes& /*routes*/) {
  return {.type = sort.phase == Sort::Phase::whole ? "SortRows" : "SplitSort",
          .constants = constant("rank_lanes", sort.rank_lanes) + constant("selects", sort.selects) +
                       fmt::format("  static constexpr Entry entry = Entry::{};\n", spelled(sort.entry)),
          .sizes = "SortSizes",
          .file = "sorts.hip"};
}

std::string includes_of(const plan::Body& body, const SkeletonText& skeleton) {
  std::string text = function_includes(body, "cpu");
  const auto include = [&](std::string_view file) { text += fmt::format("#include \"cpu/{}\"\n", file); };
  if (body.gathered_bytes > 0) include("indexed.hip");
  if (!skeleton.file.empty()) include(skeleton.file);
  return text;
}

}  // namespace

std::string definition_of(const plan::KernelPlan& plan, const KernelConfig& config) {
  const Tiling& tiling = config.tiling;
  const Loops& loops = tiling.loops;
  const SkeletonText skeleton =
      std::visit([&](const auto& own) { return text_of(own, loops, config.routes); }, tiling.skeleton);
  std::string loops_type = skeleton.loops_type.value_or(
      fmt::format("Loops<operands, {}, {}, {}, {}>", loops.rows.size(), loops.items.size(),
                  loops.columns.size(), config.borders.has_geometry));
  if (!skeleton.sizes.empty()) loops_type = fmt::format("WithSizes<{}, hk::{}>", skeleton.sizes, loops_type);
  const std::string geometry =
      plan.body.program().specialize == Specialize::exact
          ? fmt::format("static constexpr Config::Loops loops = {{{}}}",
                        fmt::join(config.geometry.values(plan.kernel.index_bits), ", "))
          : "const auto& loops = launch->geometry";
  std::string runs = op_for(config.borders);
  if (skeleton.abreast > 1) runs = fmt::format("Abreast<{}, {}>", runs, skeleton.abreast);
  return fmt::format(
      kernel_pattern, fmt::arg("column_operand", config.borders.column_operand),
      fmt::arg("includes", includes_of(plan.body, skeleton)),
      fmt::arg("op", pack_op_text(plan.body, plan.nest, config)),
      fmt::arg("operands", operands_text(config, plan.nest)), fmt::arg("lanes", loops.lanes),
      fmt::arg("ragged", !loops.segments_divide_by(loops.lanes)), fmt::arg("loops_type", loops_type),
      fmt::arg("split", tiling.split.parts > 1 && !tiling.is<Bins>()),
      fmt::arg("merges", tiling.split.merges && !tiling.is<Bins>()),
      fmt::arg("streams", any_streams(config.routes) || tiling.is<General>()),
      fmt::arg("reversible", config.reverses_rows),
      fmt::arg("has_scratch", tiling.scratch_bytes > 0 || tiling.is<Sort>()),
      fmt::arg("constants", skeleton.constants),
      fmt::arg("checks", layout_checks(plan.kernel, config.geometry)), fmt::arg("name", plan.kernel.name),
      fmt::arg("runs", runs), fmt::arg("loops", geometry), fmt::arg("cursors", tiling.cursors),
      fmt::arg("lanes_for", lanes_text(config, plan.nest)), fmt::arg("skeleton", skeleton.type));
}

}  // namespace hipkiln::emit
