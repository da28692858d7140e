#include "generator/plan/gpu/strategies.hpp"

namespace hipkiln::plan::gpu {
Proposal propose_replace_rows(const ScatterStage&, Planning&) { return Decline{"it is not written"}; }
}  // namespace hipkiln::plan::gpu
