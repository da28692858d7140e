#include "generator/plan/cpu/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "generator/emit/pack_functors.hpp"

namespace hipkiln::plan::cpu {
namespace {

// Every kernel starts with all the skeletons, which a worker then parses only once. It keeps many kernels in
// one translation unit, where two of one name could not both be `extern "C"`.
constexpr std::string_view kernel_pattern = R"(#include "cpu/abreast.hip"
#include "cpu/bands.hip"
#include "cpu/columns.hip"
#include "cpu/rows.hip"
#include "cpu/tiles.hip"
#pragma hdrstop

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
{constants}  using Loops = hk::Loops<operands, {row_rank}, {item_rank}, {column_rank}>;
  static HK_FN Lanes<operands> lanes_for(u8* const* start, const Loops& loops, bool one_stretch) {{
    return {lanes_for};
  }}
}};

using Parameter = Launch<Op, Config::Loops>;
static_assert(sizeof(Parameter) == {argument_bytes}, "the generator lays out the same parameter");

void run(const Parameter*, long, long, void*, bool) __asm__("{name}");
void run(const Parameter* __restrict launch, long first, long end, void* __restrict scratch,
         bool one_stretch) {{
  {loops};
  run_tasks<{skeleton}<{runs}, Config>, Config>(*launch, loops, {{first, end}}, scratch, one_stretch);
}}

}}  // namespace kernel
)";

// A shorter row gains nothing from being walked backwards, and a longer one outruns its prefetches.
constexpr int least_reversed_bytes = 4 * line_bytes;
constexpr int most_reversed_bytes = 4 * kib;

std::string operands_text(const Draft& draft, const Nest& nest, const Routes& routes) {
  constexpr std::array streaming_names{"none", "lines", "stretch", "inner"};
  std::string text;
  for (std::size_t k = 0; k < routes.size(); ++k) {
    const Operand& operand = nest.operands[k];
    const Route& route = routes[k];
    const char* access = operand.is_position ? "position" : route.step ? "stepped" : "strided";
    text += fmt::format("      {{{}, Access::{}, {}, {}, Streaming::{}, {}, {}}},\n", operand.bytes(), access,
                        route.step.value_or(0), operand.written,
                        streaming_names.at(static_cast<int>(route.streaming)),
                        draft.is_staged(k) ? 0 : route.prefetched_pages, route.fetches_ends);
  }
  return text;
}

// Lanes of templates/cpu/access.hip. Templates would take a tenth of the compile to work out the same.
std::string lanes_text(const Draft& draft, const Nest& nest, const Routes& routes, const Planning& planning) {
  const auto step_bytes = [&](int k) { return routes[k].step.value_or(0) * nest.operands[k].bytes(); };
  std::string strides;
  std::string turn_strides;
  std::string in_place = "false";
  std::string backwards = "false";
  for (int k = 0; k < std::ssize(routes); ++k) {
    const Route& route = routes[k];
    strides += route.step ? fmt::format("{}, ", step_bytes(k)) : fmt::format("loops.stride[{}], ", k);
    turn_strides += route.step > 1           ? fmt::format("{}, ", nest.operands[k].bytes())
                    : draft.turns.extent > 1 ? fmt::format("loops.turn_stride[{}], ", k)
                                             : "0, ";
    std::string alike_inputs;
    for (int j = 0; nest.operands[k].written && j < std::ssize(routes); ++j) {
      if (nest.operands[j].written) continue;
      if (!draft.segments_divide_by(draft.lanes))
        in_place += fmt::format(" | (start[{}] == start[{}])", k, j);
      if (nest.is_large(j) && !draft.is_staged(j) && step_bytes(j) == step_bytes(k))
        alike_inputs += fmt::format(", start[{}]", j);
    }
    if (route.streaming == Streaming::none || alike_inputs.empty()) continue;
    // Going backwards, a stretch that starts within a line would leave lines half streamed.
    backwards +=
        fmt::format(" | is_just_ahead(start[{}]{}){}", k, alike_inputs,
                    route.streaming == Streaming::inner ? "" : fmt::format(" & starts_a_line(start[{}])", k));
  }
  // The core decides, unless the tuning does.
  const bool is_tuned = std::ranges::any_of(std::array{"one_stretch", "cursors", "prefetch_pages"},
                                            [&](const char* key) { return planning.tuning.contains(key); });
  const std::string one_stretch =
      is_tuned ? fmt::to_string(planning.switch_on("one_stretch", false)) : "one_stretch";
  return fmt::format("{{{{{}}}, {{{}}}, bool({}), bool({}), {}}}", strides, turn_strides, in_place,
                     planning.switch_on("backwards", true) ? backwards : "false", one_stretch);
}

std::string constants_text(const Draft& draft, const Routes& routes) {
  if (draft.skeleton == "Columns") {
    return fmt::format(
        "  static constexpr bool in_strips = {};\n  static constexpr int rows_together = {};\n"
        "  static constexpr int pack_scratch = {};\n  static constexpr int turns = {};\n",
        draft.in_strips, draft.rows_together, draft.pack_scratch, draft.turns.extent);
  }
  std::string text;
  for (std::size_t k = 0; k < draft.staging.size(); ++k) {
    const Staging& how = draft.staging[k];
    text += fmt::format("{{{}, {}, {}, {}, {}}}, ", how.place, how.few, how.side, how.groups,
                        routes[k].prefetched_pages > 0);
  }
  if (!text.empty()) text = fmt::format("  static constexpr Staging staging[operands] = {{{}}};\n", text);
  if (draft.skeleton == "Bands") {
    text += fmt::format(
        "  static constexpr int tile_rows = {};\n  static constexpr int least_tile_rows = {};\n"
        "  static constexpr int widest_window = {};\n  static constexpr bool rows_start_alike = {};\n",
        draft.tile_rows, draft.least_rows, draft.widest_window, draft.rows_start_alike);
  }
  const auto shifted = std::ranges::find(routes, Streaming::inner, &Route::streaming);
  return text +
         fmt::format("  static constexpr bool one_batch = {};\n  static constexpr int shifted_for = {};\n",
                     draft.one_batch, shifted == routes.end() ? -1 : shifted - routes.begin());
}

// Whether rows are short, and have no pack that must follow the one that it overlaps.
bool is_reversible(const Draft& draft, const Nest& nest) {
  const std::int64_t bytes =
      std::min(draft.run.extent, draft.run_share) * nest.operands[nest.primary].bytes();
  return draft.segments_divide_by(draft.lanes) && bytes >= least_reversed_bytes &&
         bytes <= most_reversed_bytes;
}

}  // namespace

std::string source_of(const Kernel& kernel, const Parts& parts, const Planning& planning) {
  const auto& [draft, body, nest, routes, geometry] = parts;
  const bool streams = any_streams(routes);
  const std::string loops =
      body.program().specialize == Specialize::exact
          ? fmt::format("static constexpr Config::Loops loops = {{{}}}", fmt::join(geometry.values(64), ", "))
          : "const auto& loops = launch->geometry";
  const bool is_abreast = draft.skeleton == "Rows" && draft.turns.extent > 1;
  return fmt::format(
      kernel_pattern, fmt::arg("op", emit::pack_op_text(body, nest)),
      fmt::arg("operands", operands_text(draft, nest, routes)), fmt::arg("lanes", draft.lanes),
      fmt::arg("ragged", !draft.segments_divide_by(draft.lanes)), fmt::arg("row_rank", draft.rows.size()),
      fmt::arg("item_rank", draft.items.size()), fmt::arg("column_rank", draft.columns.size()),
      fmt::arg("split", draft.parts > 1), fmt::arg("merges", draft.merges), fmt::arg("streams", streams),
      fmt::arg("reversible", streams && is_reversible(draft, nest)),
      fmt::arg("has_scratch", draft.scratch_bytes > 0), fmt::arg("constants", constants_text(draft, routes)),
      fmt::arg("argument_bytes", kernel.arguments.size()), fmt::arg("name", kernel.name),
      fmt::arg("runs", is_abreast ? fmt::format("Abreast<Op, {}>", draft.turns.extent) : "Op"),
      fmt::arg("loops", loops), fmt::arg("cursors", draft.cursors),
      fmt::arg("lanes_for", lanes_text(draft, nest, routes, planning)), fmt::arg("skeleton", draft.skeleton));
}

}  // namespace hipkiln::plan::cpu
