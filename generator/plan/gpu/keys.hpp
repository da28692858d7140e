// The tunings that the GPU's planner reads. table.cpp says which strategy takes which.
#pragma once

#include "generator/plan/tuning_key.hpp"

namespace hipkiln::plan::gpu::key {

inline constexpr TuningKey block{"block", powers(64, 1024), "threads a block"};
inline constexpr TuningKey vector{"vector", powers(1, 16), "elements a piece"};
inline constexpr TuningKey unroll{"unroll", powers(1, 16), "pieces in flight"};
inline constexpr TuningKey lanes{"lanes", powers(1, 1024), "threads a row"};
inline constexpr TuningKey items{"items", powers(1, 512), "column pieces a block"};
inline constexpr TuningKey parts{"parts", {1, 1 << 20}, "blocks a row or column"};
inline constexpr TuningKey block_kib{"block_kib", {1, 1 << 20}, "the work of a reducing block"};
inline constexpr TuningKey map_kib{"map_kib", {1, 1024}, "the work of a `broadcast_map` block"};
inline constexpr TuningKey resident{
    "resident", {1, 64}, "a unit's blocks of `split_columns`, `replace_rows` or a radix sort"};
inline constexpr TuningKey evict{
    "evict", {0, 3}, "what leaves the cache first: 1 for last reads, 2 for stores"};
inline constexpr TuningKey ahead{"ahead", {0, 1024}, "the tiles by which a scan's prefetches lead"};
inline constexpr TuningKey rounds{"rounds", {1, 1024}, "the sets of rows that a block takes"};
inline constexpr TuningKey held_kib{"held_kib", {1, 256}, "the shared memory that holds inputs"};
inline constexpr TuningKey registers{"registers", {16, 128}, "the registers of `tallied_rows`"};
inline constexpr TuningKey unit_kib{"unit_kib", {1, 256}, "the shared memory of a unit's rings"};
inline constexpr TuningKey depth{"depth", {1, 16}, "a ring thread's batches of copies in flight"};
inline constexpr TuningKey groups{"groups", {1, 1 << 20}, "the rows or strips that a ring takes at a time"};
inline constexpr TuningKey tile_across{"tile_across", powers(1, 4096), "a tile's side along the input"};
inline constexpr TuningKey tile_along{"tile_along", powers(1, 4096), "a tile's side along the output"};
inline constexpr TuningKey margin{"margin", powers(1, 2), "the pieces by which tiles overlap"};
inline constexpr TuningKey run{"run", {0, 65536}, "the bytes that a map walks before it turns"};
inline constexpr TuningKey expand{"expand", {0, 16}, "the most terms that are written out"};
inline constexpr TuningKey transpose{"transpose", off_or_on, "transposes go through shared memory"};
inline constexpr TuningKey shift{"shift", off_or_on, "tiles overlap, so that stores stay aligned"};
inline constexpr TuningKey band{
    "band", {1, 1 << 20}, "the tiles that blocks take along the output before they turn"};
inline constexpr TuningKey interleave{"interleave", off_or_on, "planes are sorted in registers"};
inline constexpr TuningKey stencil{"stencil", off_or_on, "a thread writes out a tile of neighbouring points"};
inline constexpr TuningKey broadcast{"broadcast", off_or_on, "a thread keeps its piece of a repeated input"};
inline constexpr TuningKey columns{"columns", off_or_on, "a reduction goes across memory"};
inline constexpr TuningKey cross{"cross", off_or_on, "axes are reordered for operands whose layouts differ"};
inline constexpr TuningKey fold{"fold", off_or_on, "short axes are read as one long row"};
inline constexpr TuningKey alternate{"alternate", off_or_on, "the parts of a column take its rows by turns"};
inline constexpr TuningKey stream{"stream", off_or_on, "short rows are copied as one stretch"};
inline constexpr TuningKey whole{"whole", off_or_on, "a larger block takes a whole row"};
inline constexpr TuningKey chain{"chain", off_or_on, "sweeps are chained in one kernel"};
inline constexpr TuningKey hold{"hold", off_or_on, "inputs are held in shared memory"};
inline constexpr TuningKey keep{"keep", off_or_on, "inputs are kept in registers"};
inline constexpr TuningKey memo{"memo", off_or_on, "a dear value is held beside the inputs"};
inline constexpr TuningKey ring{"ring", off_or_on, "inputs are held in rings"};
inline constexpr TuningKey tally{"tally", off_or_on, "row sweeps keep column sums"};
inline constexpr TuningKey cluster{"cluster", off_or_on, "blocks form clusters"};
inline constexpr TuningKey backwards{"backwards", off_or_on,
                                     "an input that was just swept is walked backwards"};
inline constexpr TuningKey overlap{"overlap", off_or_on, "a launch overlaps the end of the one before"};

}  // namespace hipkiln::plan::gpu::key
