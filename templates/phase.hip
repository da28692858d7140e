// What one launch of a general kernel does. Unless its items are split into parts, that is all the steps.
// Otherwise each sweep has two launches: in one the parts save their totals, and the other merges them.
#pragma once
#include "types.hip"

namespace hk {

template <class Index>
struct SweepPhase {
  Index step;  // The sweep that it is for, or 0 for all.
  Index merges;
  Index parts;

  HK_FN bool sweeps(int s) const { return step == 0 || (s == step && !merges); }
  // An earlier launch has merged the totals.
  HK_FN bool knows(int s) const { return s < step; }
  HK_FN bool stops_after(int s, int steps) const { return s == step && !(merges && s + 2 == steps); }
  // Counts the sets of totals in the workspace. The merged ones come after those of the parts.
  HK_FN Index entry(int s, Index part) const { return s / 2 * (parts + 1) + part; }
};

}  // namespace hk
