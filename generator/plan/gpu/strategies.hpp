// The functions of the GPU's rows in plan/gpu/table.cpp.
#pragma once

#include "generator/plan/gpu/subjects.hpp"
#include "generator/plan/list_entry.hpp"
#include "generator/plan/ordered_stage.hpp"
#include "generator/plan/proposal.hpp"

namespace hipkiln::plan::gpu {

Proposal propose_list_map(const ListEntry& entry, Planning& planning);

Proposal propose_general_columns(const GeneralStage& stage, Planning& planning);
Proposal propose_general_rows(const GeneralStage& stage, Planning& planning);

// Rows that replace others, of which the last wins. A block looks whether a later row has the index of one of
// its own.
Proposal propose_replace_rows(const ScatterStage& stage, Planning& planning);

// One stage sums columns and the next sweeps the rows, in one read of their inputs.
Proposal propose_tallied_rows(const StagePair& pair, Planning& planning);

// A thread takes a tile of points, and loads what they share once. The first writes out each window's terms.
Proposal propose_windows(const ReducingStage& stage, Planning& planning);
constexpr int most_window_terms = 81;
bool has_windows(const Nest& nest);
Proposal propose_stencil(const MapStage& map, Planning& planning);

Proposal propose_interleave(const MapStage& map, Planning& planning);
Proposal propose_transpose(const MapStage& map, Planning& planning);
// A thread keeps its piece of the repeated inputs, and all that follows from them, for many rows.
Proposal propose_broadcast_map(const MapStage& map, Planning& planning);
// Whether all operands are dense but one, which is the same short row for all. A flat run looks that up
// cheaply.
bool repeats_one_short_row(const Nest& nest);
Proposal propose_scattered_map(const MapStage& map, Planning& planning);
Proposal propose_peeled_map(const MapStage& map, Planning& planning);
Proposal propose_map(const MapStage& map, Planning& planning);

// Columns whose pieces span several short axes.
Proposal propose_folded_map(const MapStage& map, Planning& planning);
Proposal propose_folded_columns(const ReducingStage& stage, Planning& planning);
// Whether they would take the first sweep of the stage, and gain more than chaining does.
bool is_better_folded(const ReducingStage& stage, const Planning& planning);

// A reduction and the map after it, in one kernel whose blocks all run together.
Proposal propose_ring_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_ring_columns(const ReducingStage& stage, Planning& planning);
bool takes_a_ring(const ReducingStage& stage, const Planning& planning);

Proposal propose_register_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_streamed_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_held_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_split_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_rows(const ReducingStage& stage, Planning& planning);

Proposal propose_held_columns(const ReducingStage& stage, Planning& planning);
Proposal propose_split_columns(const ReducingStage& stage, Planning& planning);
Proposal propose_columns(const ReducingStage& stage, Planning& planning);

}  // namespace hipkiln::plan::gpu
