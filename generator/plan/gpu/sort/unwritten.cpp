#include "generator/plan/gpu/sort/strategies.hpp"

namespace hipkiln::plan::gpu {

Proposal propose_select_top(const SortStage&, Planning&) { return Decline{"it is not written"}; }
Proposal propose_sort_rows(const SortStage&, Planning&) { return Decline{"it is not written"}; }
Proposal propose_sort_long_rows(const SortStage&, Planning&) { return Decline{"it is not written"}; }

}  // namespace hipkiln::plan::gpu
