// The functions of the cpu's rows in plan/cpu/table.cpp.
#pragma once

#include "generator/plan/cpu/subjects.hpp"
#include "generator/plan/list_entry.hpp"
#include "generator/plan/proposal.hpp"

namespace hipkiln::plan::cpu {

Proposal propose_list_map(const ListEntry& entry, Planning& planning);

Proposal propose_column_map(const MapStage& map, Planning& planning);
Proposal propose_map(const MapStage& map, Planning& planning);
Proposal propose_tiles(const MapStage& map, Planning& planning);

Proposal propose_chained_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_split_rows(const ReducingStage& stage, Planning& planning);
Proposal propose_rows(const ReducingStage& stage, Planning& planning);

Proposal propose_chained_columns(const ReducingStage& stage, Planning& planning);
Proposal propose_split_columns(const ReducingStage& stage, Planning& planning);
Proposal propose_columns(const ReducingStage& stage, Planning& planning);

}  // namespace hipkiln::plan::cpu
