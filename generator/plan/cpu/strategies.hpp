// The functions of the cpu's rows in plan/cpu/table.cpp.
#pragma once

#include "generator/plan/cpu/subjects.hpp"
#include "generator/plan/list_entry.hpp"
#include "generator/plan/ordered_stage.hpp"
#include "generator/plan/proposal.hpp"

namespace hipkiln::plan::cpu {

Proposal propose_list_map(const ListEntry& entry, Planning& planning);

Proposal propose_general_columns(const GeneralStage& stage, Planning& planning);
Proposal propose_general_rows(const GeneralStage& stage, Planning& planning);

// Whether an ordered stage's `lanes` go along a kept axis. A general one has no columns of one lane, and
// follows the tuning.
bool takes_columns(bool is_across, int lanes, const Nest& nest, const Planning& planning);

Proposal propose_scatter_map(const MapStage& map, Planning& planning);
Proposal propose_column_map(const MapStage& map, Planning& planning);
Proposal propose_map(const MapStage& map, Planning& planning);
Proposal propose_tiles(const MapStage& map, Planning& planning);

Proposal propose_chained_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_split_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_rows(const ReducingStage& stage, Planning& planning);

Proposal propose_chained_columns(const ReducingStage& stage, Planning& planning);
Proposal propose_split_columns(const ReducingStage& stage, Planning& planning);
Proposal propose_columns(const ReducingStage& stage, Planning& planning);

Proposal propose_split_scatter(const ScatterStage& stage, Planning& planning);
Proposal propose_scatter_columns(const ScatterStage& stage, Planning& planning);
Proposal propose_scatter_rows(const ScatterStage& stage, Planning& planning);

Proposal propose_split_scan(const ScanStage& stage, Planning& planning);
Proposal propose_scan_columns(const ScanStage& stage, Planning& planning);
Proposal propose_scan_rows(const ScanStage& stage, Planning& planning);

Proposal propose_split_sort(const SortStage& stage, Planning& planning);
Proposal propose_sort_rows(const SortStage& stage, Planning& planning);

}  // namespace hipkiln::plan::cpu
