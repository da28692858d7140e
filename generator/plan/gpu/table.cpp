// The GPU's part of the table of strategies.
#include "generator/plan/gpu/keys.hpp"
#include "generator/plan/gpu/scan/strategies.hpp"
#include "generator/plan/gpu/sort/strategies.hpp"
#include "generator/plan/gpu/stages.hpp"
#include "generator/plan/gpu/strategies.hpp"
#include "generator/plan/strategies.hpp"

namespace hipkiln::plan::gpu {
namespace {

using namespace key;

constexpr Trial launch_trials[] = {{{&unroll, 1}}, {{&unroll, 2}},  {{&unroll, 4}},
                                   {{&unroll, 8}}, {{&block, 128}}, {{&block, 512}}};
constexpr Trial tally_trials[] = {{{&tally, 0}}, {{&registers, 64}}};
constexpr Trial stencil_trials[] = {{{&stencil, 0}}, {{&vector, 2}}, {{&vector, 4}}, {{&vector, 8}}};
constexpr Trial interleave_trials[] = {{{&interleave, 0}}};
constexpr Trial transpose_trials[] = {{{&band, 1}},
                                      {{&band, 8}},
                                      {{&tile_across, 32}, {&tile_along, 32}},
                                      {{&tile_across, 128}, {&tile_along, 32}},
                                      {{&tile_across, 32}, {&tile_along, 128}},
                                      {{&tile_across, 64}, {&tile_along, 128}}};
constexpr Trial map_trials[] = {{{&broadcast, 0}}, {{&expand, 0}}, {{&run, 0}}, {{&run, 4096}}};
constexpr Trial fold_trials[] = {{{&fold, 0}}};
constexpr Trial register_trials[] = {{{&keep, 0}}};
constexpr Trial ring_trials[] = {{{&ring, 0}}, {{&block, 256}}, {{&unit_kib, 164}}, {{&vector, 8}}};
constexpr Trial sweep_trials[] = {
    {{&block_kib, 16}}, {{&block_kib, 64}}, {{&block_kib, 512}}, {{&chain, 0}},  {{&chain, 1}},
    {{&ring, 1}},       {{&held_kib, 36}},  {{&held_kib, 72}},   {{&expand, 8}}, {{&cross, 0}},
    {{&vector, 4}},     {{&cluster, 0}},    {{&stream, 0}},      {{&whole, 0}},  {{&resident, 2}},
    {{&resident, 8}},   {{&items, 8}}};
constexpr Trial top_trials[] = {{{&key::select, 0}}, {{&group, 8}}, {{&group, 32}}, {{&unroll, 16}}};
constexpr Trial sort_trials[] = {{{&radix, 0}},   {{&radix, 1}},    {{&block, 256}},
                                 {{&unroll, 16}}, {{&resident, 2}}, {{&prefetch, 0}}};

constexpr Trial general_forms[] = {{{&columns, 0}}, {{&columns, 1}}};

constexpr Strategy strategies[] = {
    {.name = list_strategy, .propose = propose_list_map, .tunings = {&block, &unroll}},

    {.name = "general_columns", .propose = propose_general_columns, .tunings = {&parts}},
    {.name = "general_rows", .propose = propose_general_rows, .tunings = {&parts}},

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
     .tunings = {&transpose, &vector, &tile_across, &tile_along, &shift, &margin, &band},
     .trials = {transpose_trials}},
    {.name = "folded_map",
     .propose = propose_folded_map,
     .tunings = {&fold, &block, &vector, &unroll, &items, &parts, &rounds, &block_kib, &map_kib},
     .trials = {fold_trials, sweep_trials}},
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
    {.name = "folded_columns",
     .propose = propose_folded_columns,
     .tunings = {&fold, &block, &vector, &unroll, &items, &parts, &block_kib, &resident, &alternate},
     .trials = {fold_trials, sweep_trials}},
    {.name = "register_rows",
     .propose = propose_register_rows,
     .tunings = {&keep, &memo, &block, &vector, &unroll, &lanes, &cluster},
     .trials = {register_trials, sweep_trials}},
    {.name = "ring_rows",
     .propose = propose_ring_rows,
     .tunings = {&ring, &cross, &block, &vector, &unroll, &parts, &unit_kib, &depth, &groups},
     .trials = {ring_trials, sweep_trials},
     .needs_cooperative_launch = true},
    {.name = "streamed_rows",
     .propose = propose_streamed_rows,
     .tunings = {&stream, &keep, &memo, &block, &unroll, &lanes, &rounds},
     .trials = {sweep_trials}},
    {.name = "held_rows",
     .propose = propose_held_rows,
     .tunings = {&hold, &memo, &cross, &block, &vector, &unroll, &lanes, &parts, &cluster, &block_kib,
                 &held_kib},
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
     .tunings = {&cross, &block, &vector, &unroll, &items, &parts, &cluster, &block_kib, &resident,
                 &alternate},
     .trials = {sweep_trials}},
    {.name = "columns",
     .propose = propose_columns,
     .tunings = {&cross, &block, &vector, &unroll, &items, &parts, &cluster, &block_kib, &held_kib, &resident,
                 &alternate},
     .trials = {sweep_trials}},

    {.name = "split_scan_columns",
     .propose = propose_split_scan_columns,
     .tunings = {&block, &vector, &unroll, &items, &parts, &rounds}},
    {.name = "scan_columns",
     .propose = propose_scan_columns,
     .tunings = {&block, &vector, &unroll, &items, &parts, &rounds}},
    {.name = "split_scan_rows",
     .propose = propose_split_scan_rows,
     .tunings = {&block, &vector, &unroll, &parts, &ahead}},
    {.name = "scan_rows", .propose = propose_scan_rows, .tunings = {&block, &vector, &unroll, &parts}},

    {.name = "select_top",
     .propose = propose_select_top,
     .tunings = {&key::select, &group, &block, &unroll},
     .trials = {top_trials}},
    {.name = "sort_rows",
     .propose = propose_sort_rows,
     .tunings = {&radix, &block, &unroll},
     .trials = {sort_trials}},
    {.name = "sort_long_rows",
     .propose = propose_sort_long_rows,
     .tunings = {&block, &unroll, &resident, &prefetch},
     .trials = {sort_trials}},

    {.name = "replace_rows",
     .propose = propose_replace_rows,
     .tunings = {&block, &vector, &unroll, &resident}},

    {.name = finish_strategy},
};

}  // namespace

constexpr Backend backend{.name = "gpu",
                          .strategies = strategies,
                          .tunings = {&chain, &expand, &columns, &backwards, &overlap, &evict},
                          .trials = launch_trials,
                          .general_forms = general_forms,
                          .is_worth_chaining = is_worth_chaining,
                          .subjects_of = subjects_of,
                          .link_kernels = link_kernels};

}  // namespace hipkiln::plan::gpu
