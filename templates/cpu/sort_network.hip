// A bitonic network that sorts a few registers. An element's number is its lane and then its register, so
// most stages compare whole registers, and need no shuffle.
#pragma once
#include "cpu/transpose.hip"

namespace kernel {
using namespace hk;

// Compares each element with the one whose number differs in the bits of `mask`, of which `top` is the
// highest.
template <int mask, int top, class V, int count>
HK_FN void exchange(V (&v)[count]) {
  constexpr int n = lanes_in<V>;
  V next[count];
  HK_UNROLL
  for (int r = 0; r < count; ++r) {
    V other = v[r ^ mask % count];
    if constexpr (top >= count) other = shuffle<n>(other, other, [](int i) { return i ^ mask / count; });
    const V less = v[r] < other ? v[r] : other;
    const V greater = v[r] > other ? v[r] : other;
    if constexpr (top >= count) {
      next[r] = shuffle<n>(less, greater, [](int i) { return i & top / count ? i + n : i; });
    } else {
      next[r] = r & top ? greater : less;
    }
  }
  HK_UNROLL
  for (int r = 0; r < count; ++r) v[r] = next[r];
}

// Merges sorted runs into runs of `length`, from the stage at `distance` on, and then into longer ones.
template <int length = 2, int distance = length / 2, class V, int count>
HK_FN void merge_runs(V (&v)[count]) {
  exchange<2 * distance == length ? length - 1 : distance, distance>(v);
  if constexpr (distance > 1) {
    merge_runs<length, distance / 2>(v);
  } else if constexpr (length < count * lanes_in<V>) {
    merge_runs<2 * length>(v);
  }
}

// They end up ascending, register by register.
template <class V, int count>
HK_FN void sort_registers(V (&v)[count]) {
  merge_runs(v);
  HK_UNROLL
  for (int round = 1; round < count; round *= 2) {
    V zipped[count];
    HK_UNROLL
    for (int r = 0; r < count / 2; ++r) {
      zipped[2 * r] = zip_groups<lanes_in<V>, 0>(v[r], v[r + count / 2]);
      zipped[2 * r + 1] = zip_groups<lanes_in<V>, 1>(v[r], v[r + count / 2]);
    }
    HK_UNROLL
    for (int r = 0; r < count; ++r) v[r] = zipped[r];
  }
}

}  // namespace kernel
