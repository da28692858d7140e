#include "generator/plan/strategies.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/stages.hpp"
#include "generator/plan/cpu/strategies.hpp"
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/stages.hpp"
#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan {
namespace gpu {
namespace {

using namespace key;

constexpr Trial launch_trials[] = {{{&unroll, 1}}, {{&unroll, 2}},  {{&unroll, 4}},
                                   {{&unroll, 8}}, {{&block, 128}}, {{&block, 512}}};
constexpr Trial tally_trials[] = {{{&tally, 0}}, {{&registers, 64}}};
constexpr Trial stencil_trials[] = {{{&stencil, 0}}, {{&vector, 2}}, {{&vector, 4}}, {{&vector, 8}}};
constexpr Trial interleave_trials[] = {{{&interleave, 0}}};
constexpr Trial transpose_trials[] = {{{&across_first, 1}},
                                      {{&tile_across, 32}, {&tile_along, 32}},
                                      {{&tile_across, 128}, {&tile_along, 32}},
                                      {{&tile_across, 32}, {&tile_along, 128}},
                                      {{&tile_across, 64}, {&tile_along, 128}}};
constexpr Trial map_trials[] = {{{&broadcast, 0}}, {{&expand, 0}}, {{&run, 0}}, {{&run, 4096}}};
constexpr Trial ring_trials[] = {{{&ring, 0}}, {{&block, 256}}, {{&unit_kib, 164}}, {{&vector, 8}}};
constexpr Trial sweep_trials[] = {
    {{&block_kib, 16}}, {{&block_kib, 64}}, {{&block_kib, 512}}, {{&chain, 0}},  {{&chain, 1}},
    {{&ring, 1}},       {{&held_kib, 36}},  {{&held_kib, 72}},   {{&expand, 8}}, {{&cross, 0}},
    {{&vector, 4}},     {{&cluster, 0}},    {{&stream, 0}},      {{&whole, 0}},  {{&resident, 2}},
    {{&resident, 8}},   {{&items, 8}}};

constexpr Strategy strategies[] = {
    {.name = list_strategy, .propose = propose_list_map, .tunings = {&block, &unroll}},

    {.name = "tallied_rows",
     .propose = propose_tallied_rows,
     .tunings = {&tally, &registers},
     .trials = {tally_trials, sweep_trials}},

    {.name = "interleave",
     .propose = propose_interleave,
     .tunings = {&interleave, &block, &vector},
     .trials = {interleave_trials}},
    {.name = "stencil",
     .propose = propose_stencil,
     .tunings = {&stencil, &block, &vector, &unroll, &stream},
     .trials = {stencil_trials}},
    {.name = "transpose",
     .propose = propose_transpose,
     .tunings = {&transpose, &vector, &tile_across, &tile_along, &shift, &margin, &across_first},
     .trials = {transpose_trials}},
    {.name = "broadcast_map",
     .propose = propose_broadcast_map,
     .tunings = {&broadcast, &block, &vector, &unroll, &items, &parts, &block_kib, &map_kib},
     .trials = {map_trials, sweep_trials}},
    {.name = "scattered_map",
     .propose = propose_scattered_map,
     .tunings = {&block, &vector, &unroll},
     .trials = {map_trials}},
    {.name = "peeled_map",
     .propose = propose_peeled_map,
     .tunings = {&block, &vector, &unroll, &run},
     .trials = {map_trials}},
    {.name = "map",
     .propose = propose_map,
     .tunings = {&block, &vector, &unroll, &run},
     .trials = {map_trials}},

    {.name = "windows",
     .propose = propose_windows,
     .tunings = {&stencil, &block, &vector, &unroll, &stream},
     .trials = {stencil_trials}},
    {.name = "ring_rows",
     .propose = propose_ring_rows,
     .tunings = {&ring, &cross, &block, &vector, &unroll, &parts, &unit_kib, &depth, &groups},
     .trials = {ring_trials, sweep_trials},
     .needs_cooperative_launch = true},
    {.name = "streamed_rows",
     .propose = propose_streamed_rows,
     .tunings = {&stream, &unroll, &lanes, &rounds},
     .trials = {sweep_trials}},
    {.name = "held_rows",
     .propose = propose_held_rows,
     .tunings = {&hold, &cross, &block, &vector, &unroll, &lanes, &parts, &cluster, &block_kib, &held_kib},
     .trials = {sweep_trials}},
    {.name = "split_rows",
     .propose = propose_split_rows,
     .tunings = {&cross, &block, &vector, &unroll, &lanes, &parts, &cluster, &block_kib, &whole},
     .trials = {sweep_trials}},
    {.name = "rows",
     .propose = propose_rows,
     .tunings = {&cross, &block, &vector, &unroll, &lanes, &parts, &cluster, &block_kib, &held_kib, &whole},
     .trials = {sweep_trials}},

    {.name = "ring_columns",
     .propose = propose_ring_columns,
     .tunings = {&ring, &cross, &block, &vector, &unroll, &items, &parts, &unit_kib, &depth, &groups},
     .trials = {ring_trials, sweep_trials},
     .needs_cooperative_launch = true},
    {.name = "held_columns",
     .propose = propose_held_columns,
     .tunings = {&hold, &cross, &block, &vector, &unroll, &items, &parts, &cluster, &held_kib},
     .trials = {sweep_trials}},
    {.name = "split_columns",
     .propose = propose_split_columns,
     .tunings = {&fold, &cross, &block, &vector, &unroll, &items, &parts, &cluster, &block_kib, &resident,
                 &alternate},
     .trials = {sweep_trials}},
    {.name = "columns",
     .propose = propose_columns,
     .tunings = {&cross, &block, &vector, &unroll, &items, &parts, &cluster, &block_kib, &held_kib, &resident,
                 &alternate},
     .trials = {sweep_trials}},

    {.name = finish_strategy},
};

constexpr Backend backend{.name = "gpu",
                          .strategies = strategies,
                          .tunings = {&chain, &expand, &columns, &backwards, &overlap},
                          .trials = launch_trials,
                          .is_worth_chaining = is_worth_chaining,
                          .subjects_of = subjects_of,
                          .link_kernels = overlap_launches};

}  // namespace
}  // namespace gpu

namespace cpu {
namespace {

using namespace key;

constexpr Trial memory_trials[] = {{{&stream, 0}},
                                   {{&stream, 1}},
                                   {{&chain, 0}},
                                   {{&chain, 1}},
                                   {{&prefetch_bytes, 0}},
                                   {{&prefetch_bytes, 16 * kib}},
                                   {{&prefetch_pages, 1}},
                                   {{&cursors, 1}},
                                   {{&one_stretch, 0}},
                                   {{&double_packs, 0}},
                                   {{&double_packs, 1}},
                                   {{&task_bytes, 32 * kib}},
                                   {{&task_bytes, 512 * kib}}};
constexpr Trial tile_trials[] = {{{&tile_bytes, 128}},   {{&tile_bytes, 512}},   {{&band_columns, 64}},
                                 {{&band_columns, 128}}, {{&band_columns, 256}}, {{&band_rows, 1024}},
                                 {{&band_rows, 2048}}};
constexpr Trial overlap_trials[] = {{{&overlap, 0}}};
constexpr Trial strip_trials[] = {{{&strip, 1024}}};

constexpr Strategy strategies[] = {
    {.name = list_strategy, .propose = propose_list_map},

    {.name = "column_map", .propose = propose_column_map, .tunings = {&strip}, .trials = {strip_trials}},
    {.name = "map", .propose = propose_map},
    {.name = "tiles",
     .propose = propose_tiles,
     .tunings = {&tile_bytes, &band_columns, &band_rows},
     .trials = {tile_trials}},

    {.name = "chained_rows",
     .propose = propose_chained_rows,
     .tunings = {&overlap},
     .trials = {overlap_trials}},
    {.name = "split_rows", .propose = propose_split_rows},
    {.name = "rows", .propose = propose_rows},

    {.name = "chained_columns",
     .propose = propose_chained_columns,
     .tunings = {&strip},
     .trials = {strip_trials}},
    {.name = "split_columns",
     .propose = propose_split_columns,
     .tunings = {&strip},
     .trials = {strip_trials}},
    {.name = "columns", .propose = propose_columns, .tunings = {&strip}, .trials = {strip_trials}},
};

constexpr Backend backend{.name = "cpu",
                          .strategies = strategies,
                          .tunings = {&chain, &task_bytes, &double_packs, &stream, &backwards,
                                      &prefetch_bytes, &prefetch_pages, &cursors, &one_stretch},
                          .trials = memory_trials,
                          .is_worth_chaining = is_worth_chaining,
                          .subjects_of = subjects_of};

}  // namespace
}  // namespace cpu

std::span<const Backend* const> backends() {
  static constexpr std::array all{&gpu::backend, &cpu::backend};
  return all;
}

const Backend& backend_of(const Target& target) {
  return target.vendor == Vendor::cpu ? cpu::backend : gpu::backend;
}

const Strategy& strategy_named(const Backend& backend, std::string_view name) {
  const auto found = std::ranges::find(backend.strategies, name, &Strategy::name);
  if (found == backend.strategies.end()) throw std::out_of_range("no strategy is named " + std::string(name));
  return *found;
}

std::vector<std::string_view> strategy_names(const Target& target) {
  std::vector<std::string_view> names;
  for (const Strategy& strategy : backend_of(target).strategies) {
    if (strategy.name == list_strategy) continue;
    if (!strategy.needs_cooperative_launch || target.cooperative_units > 0) names.push_back(strategy.name);
  }
  return names;
}

}  // namespace hipkiln::plan
