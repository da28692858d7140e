#include "generator/plan/gpu/scan/strategies.hpp"

namespace hipkiln::plan::gpu {

Proposal propose_split_scan_columns(const ScanStage&, Planning&) { return Decline{"it is not written"}; }
Proposal propose_scan_columns(const ScanStage&, Planning&) { return Decline{"it is not written"}; }
Proposal propose_split_scan_rows(const ScanStage&, Planning&) { return Decline{"it is not written"}; }
Proposal propose_scan_rows(const ScanStage&, Planning&) { return Decline{"it is not written"}; }

}  // namespace hipkiln::plan::gpu
