// Merges totals that other threads have left in memory.
#pragma once
#include "gpu/butterfly.hip"

namespace hk {

// A row of totals, `step` totals apart.
template <Space space, class Totals, class Step>
struct Parts {
  const u8* first;
  Step step;

  HK_FN Totals operator[](int part) const {
    return read_value<space, Totals>(first + part * step * i64(sizeof(Totals)));
  }
};

// One helper's share of `count` parts, with `together` loads in flight.
template <class Totals, int together, class AnyParts>
HK_FN Totals gather(const AnyParts& parts, int count, int helper, int helpers) {
  Totals total;
  HK_NO_UNROLL
  for (int part = helper; part < count; part += together * helpers) {
    if constexpr (together == 1) {
      total.merge(parts[part]);
    } else {
      Totals loaded[together];
      HK_UNROLL
      for (int u = 0; u < together; ++u) loaded[u] = parts[smaller(part + u * helpers, count - 1)];
      HK_UNROLL
      for (int u = 0; u < together; ++u) {
        if (part + u * helpers < count) total.merge(loaded[u]);
      }
    }
    if constexpr (Pivot<Totals>::needed) total.recentre();
  }
  return total;
}

}  // namespace hk
