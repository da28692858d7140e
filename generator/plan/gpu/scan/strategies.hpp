// The functions of the GPU's scans in plan/gpu/table.cpp.
#pragma once

#include "generator/plan/ordered_stage.hpp"
#include "generator/plan/planning.hpp"
#include "generator/plan/proposal.hpp"

namespace hipkiln::plan::gpu {

Proposal propose_split_scan_columns(const ScanStage& stage, Planning& planning);
Proposal propose_scan_columns(const ScanStage& stage, Planning& planning);
Proposal propose_split_scan_rows(const ScanStage& stage, Planning& planning);
Proposal propose_scan_rows(const ScanStage& stage, Planning& planning);

}  // namespace hipkiln::plan::gpu
