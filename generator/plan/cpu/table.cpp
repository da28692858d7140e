// The cpu's part of the table of strategies.
#include "generator/plan/cpu/keys.hpp"
#include "generator/plan/cpu/stages.hpp"
#include "generator/plan/cpu/strategies.hpp"
#include "generator/plan/strategies.hpp"

namespace hipkiln::plan::cpu {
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

constexpr Trial general_forms[] = {{{&columns, 0}}, {{&columns, 1}}, {{&packs, 0}}};

constexpr Strategy strategies[] = {
    {.name = list_strategy, .propose = propose_list_map},

    {.name = "general_columns", .propose = propose_general_columns, .tunings = {&columns, &packs}},
    {.name = "general_rows", .propose = propose_general_rows, .tunings = {&packs}},

    {.name = "scatter_map", .propose = propose_scatter_map},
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

    {.name = "split_scatter", .propose = propose_split_scatter},
    {.name = "scatter_columns",
     .propose = propose_scatter_columns,
     .tunings = {&strip},
     .trials = {strip_trials}},
    {.name = "scatter_rows", .propose = propose_scatter_rows},

    {.name = "split_scan", .propose = propose_split_scan, .tunings = {&strip}, .trials = {strip_trials}},
    {.name = "scan_columns", .propose = propose_scan_columns, .tunings = {&strip}, .trials = {strip_trials}},
    {.name = "scan_rows", .propose = propose_scan_rows},

    {.name = "split_sort", .propose = propose_split_sort},
    {.name = "sort_rows", .propose = propose_sort_rows},
};

}  // namespace

constexpr Backend backend{.name = "cpu",
                          .strategies = strategies,
                          .tunings = {&chain, &task_bytes, &double_packs, &stream, &backwards,
                                      &prefetch_bytes, &prefetch_pages, &cursors, &one_stretch},
                          .trials = memory_trials,
                          .general_forms = general_forms,
                          .is_worth_chaining = is_worth_chaining,
                          .subjects_of = subjects_of};

}  // namespace hipkiln::plan::cpu
