// Sorts integers in place: partitions, down to what a network sorts in registers.
#pragma once
#include "cpu/arithmetic.hip"
#include "cpu/sort_network.hip"
#include "cpu/sort_partition.hip"

namespace kernel {
using namespace hk;

// `Compared` has the bits of an entry, and their order. A register's worth may be read past the last entry.
template <class E, class Compared>
struct Quicksort {
  static constexpr int most_registers = 16;
  static constexpr int n = sizeof(E) <= 8 ? register_bytes / sizeof(E) : 1;
  // A side with less than this fraction of the entries shows that the pivot was bad.
  static constexpr int worst_share = 16;

  template <int registers = 2>
  static HK_FN void sort_few(E* entries, i64 count) {
    if constexpr (registers < most_registers) {
      if (count > registers * n) return sort_few<2 * registers>(entries, count);
    }
    using V = Pack<Compared, n>;
    V v[registers];
    HK_UNROLL
    for (int r = 0; r < registers; ++r) {
      const V own = read<V>(reinterpret_cast<const u8*>(entries + smaller<i64>(r * n, count)));
      v[r] = lane_numbers<Pack<E, n>> + r * n < E(count) ? own : splat<V>(highest<Compared>());
    }
    sort_registers(v);
    __builtin_memcpy(entries, v, count * sizeof(E));
  }

  static HK_FN void sort_by_insertion(E* entries, i64 count) {
    HK_NO_UNROLL
    for (i64 i = 1; i < count; ++i) {
      const E entry = entries[i];
      i64 at = i;
      for (; at > 0 && entry < entries[at - 1]; --at) entries[at] = entries[at - 1];
      entries[at] = entry;
    }
  }

  static HK_FN E median(E a, E b, E c) {
    const E low = smaller(a, b);
    const E high = smaller(a < b ? b : a, c);
    return low < high ? high : low;
  }

  static HK_FN E usual_pivot(const E* entries, i64 count) {
    const i64 step = u64(count) / 9;
    const auto of_three = [&](const E* from)
                              HK_INLINED { return median(from[0], from[3 * step], from[6 * step]); };
    entries += step / 2;
    return median(of_three(entries), of_three(entries + step), of_three(entries + 2 * step));
  }

  // It halves the range of the values, so no input takes more such steps than an entry has bits. False if all
  // are equal.
  static HK_FN bool find_middle(const E* entries, i64 count, E& pivot) {
    E least = entries[0];
    E greatest = least;
    if constexpr (n > 1) {
      using V = Pack<E, n>;
      V low = splat<V>(least);
      V high = low;
      HK_NO_UNROLL
      for (i64 i = 0; i < count; i += n) {
        const V v = read<V>(reinterpret_cast<const u8*>(entries + smaller(i, count - n)));
        low = minimum(low, v);
        high = maximum(high, v);
      }
      least = __builtin_reduce_min(low);
      greatest = __builtin_reduce_max(high);
    } else {
      HK_NO_UNROLL
      for (i64 i = 1; i < count; ++i) {
        least = smaller(least, entries[i]);
        greatest = greatest < entries[i] ? entries[i] : greatest;
      }
    }
    pivot = (least | greatest) - ((least ^ greatest) >> 1);  // The mean, rounded up.
    return least != greatest;
  }

  // Only the first `wanted` are sure to be sorted, and to be the least.
  [[gnu::noinline]] static void sort(E* entries, i64 count, i64 wanted) {
    struct Range {
      i64 first;
      i64 count;
      bool is_skewed;
    };
    // The smaller side goes first, so each that waits has half of the one before it or less.
    Range waiting[64];
    waiting[0] = {0, count, false};
    HK_NO_UNROLL
    for (int depth = 1; depth > 0;) {
      const Range range = waiting[--depth];
      E* const own = entries + range.first;
      if (range.first >= wanted || range.count < 2) continue;
      if (range.count <= most_registers * n) {
        if constexpr (n > 1) {
          sort_few(own, range.count);
        } else {
          sort_by_insertion(own, range.count);
        }
        continue;
      }
      E pivot = usual_pivot(own, range.count);
      if (range.is_skewed && !find_middle(own, range.count, pivot)) continue;
      const i64 below = partition(own, range.count, pivot);
      const bool is_skewed = smaller(below, range.count - below) < range.count / worst_share;
      const bool left_is_smaller = 2 * below < range.count;
      waiting[depth + left_is_smaller] = {range.first, below, is_skewed && !left_is_smaller};
      waiting[depth + !left_is_smaller] = {range.first + below, range.count - below,
                                           is_skewed && left_is_smaller};
      depth += 2;
    }
  }
};

}  // namespace kernel
