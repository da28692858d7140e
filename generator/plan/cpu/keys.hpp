// The tunings that the cpu's planner reads. table.cpp says which strategy takes which.
#pragma once

#include "generator/plan/tuning_key.hpp"

namespace hipkiln::plan::cpu::key {

inline constexpr TuningKey task_bytes{"task_bytes", {64, 1 << 30}, "the work of a task"};
inline constexpr TuningKey strip{"strip", {1, 16384}, "the columns that are reduced together"};
inline constexpr TuningKey prefetch_bytes{
    "prefetch_bytes", {0, 1 << 20}, "how far ahead operands are prefetched"};
inline constexpr TuningKey prefetch_pages{"prefetch_pages", powers(1, 16),
                                          "the pages that are prefetched at a time"};
inline constexpr TuningKey cursors{"cursors", powers(1, 8), "the stretches that a task reads by turns"};
inline constexpr TuningKey tile_bytes{"tile_bytes", {64, 2048}, "a tile's side"};
inline constexpr TuningKey band_columns{"band_columns", {16, 256}, "a band's width"};
inline constexpr TuningKey band_rows{"band_rows", {1, 1 << 20}, "a task's share of a band's length"};
inline constexpr TuningKey stream{"stream", off_or_on, "stores bypass the cache"};
inline constexpr TuningKey one_stretch{"one_stretch", off_or_on, "cursors and several pages are not used"};
inline constexpr TuningKey overlap{"overlap", off_or_on, "the last sweep prefetches the next row"};
inline constexpr TuningKey backwards{"backwards", off_or_on,
                                     "an output just ahead of an input is walked backwards"};
inline constexpr TuningKey chain{"chain", off_or_on, "sweeps are chained in one kernel"};
inline constexpr TuningKey columns{"columns", off_or_on, "a reduction goes across memory"};
inline constexpr TuningKey packs{"packs", off_or_on, "a general kernel takes several elements at a time"};
inline constexpr TuningKey double_packs{"double_packs", off_or_on, "packs have two lines"};

}  // namespace hipkiln::plan::cpu::key
