// Moves the entries that are below a pivot to the front, in place and with no branch on their values.
#pragma once
#include "cpu/lane_bits.hip"

namespace kernel {
using namespace hk;

// For each condition of 8 lanes, the lanes where it holds and then the others, in 4 bits each.
struct LaneOrders {
  u32 of[256] = {};
  constexpr LaneOrders() {
    for (int bits = 0; bits < 256; ++bits) {
      for (int turn = 0, next = 0; turn < 16; ++turn) {
        if ((bits >> turn % 8 & 1) != turn / 8) of[bits] |= turn % 8 << 4 * next++;
      }
    }
  }
};
inline constexpr LaneOrders lane_orders;

// The room between the entries that are known to be below the pivot, and those that are known not to be. Both
// its ends are written, and one of them is kept.
template <class E>
struct Gap {
  E* left;
  E* right;

  HK_FN void place(E entry, E pivot) {
    *left = right[-1] = entry;
    left += entry < pivot;
    right -= entry >= pivot;
  }

#ifdef __AVX2__
  template <class V>
  HK_FN void place_pack(V v, E pivot) {
    constexpr int n = lanes_in<V>;
    int below;
#ifdef __AVX512F__
    const u32 bits = lane_bits(v < pivot);
    below = __builtin_popcount(bits);
    if constexpr (n == 16) {
      write(reinterpret_cast<u8*>(left), __builtin_ia32_compresssi512_mask(v, v, bits));
      __builtin_ia32_storedqusi512_mask(right - n + below, __builtin_ia32_compresssi512_mask(v, v, ~bits),
                                        0xffff >> below);
    } else {
      write_both(__builtin_ia32_permvardi512(
          v, V(splat<Pack<u32, 16>>(lane_orders.of[bits])) >> lane_numbers<V> * 4));
    }
#else
    using Words = Pack<i32, 8>;
    const u32 bits = lane_bits(Words(v < pivot) < 0);
    below = __builtin_popcount(bits) / (8 / n);
    write_both(
        __builtin_ia32_permvarsi256(Words(v), splat<Words>(lane_orders.of[bits]) >> lane_numbers<Words> * 4));
#endif
    left += below;
    right -= n - below;
  }

  template <class V>
  HK_FN void write_both(V v) const {
    write(reinterpret_cast<u8*>(left), v);
    write(reinterpret_cast<u8*>(right) - sizeof v, v);
  }
#endif
};

// Registers that are read at a time, from the end that has less room.
constexpr int partition_block = 4;

template <class E>
HK_FN i64 partition_by_packs(E* entries, i64 count, E pivot) {
  constexpr int n = register_bytes / sizeof(E);
  constexpr int block = partition_block * n;
  using V = Pack<E, n>;
  // A block from each end is set aside, which makes room. What is left over in the middle joins them.
  alignas(line_bytes) E aside[3 * block];
  __builtin_memcpy(aside, entries, block * sizeof(E));
  __builtin_memcpy(aside + block, entries + count - block, block * sizeof(E));
  Gap<E> gap{entries, entries + count};
  E* first = entries + block;
  E* end = entries + count - block;
  HK_NO_UNROLL
  while (end - first >= block) {
    const bool from_left = first - gap.left <= gap.right - end;
    const E* const next = from_left ? first : end - block;
    first += from_left ? block : 0;
    end -= from_left ? 0 : block;
    V packs[partition_block];
    HK_UNROLL
    for (int p = 0; p < partition_block; ++p) packs[p] = read<V>(reinterpret_cast<const u8*>(next + p * n));
    HK_UNROLL
    for (int p = 0; p < partition_block; ++p) gap.place_pack(packs[p], pivot);
  }
  __builtin_memcpy(aside + 2 * block, first, block * sizeof(E));
  i64 left = 2 * block + (end - first);
  HK_NO_UNROLL
  while (left % n != 0) gap.place(aside[--left], pivot);
  HK_NO_UNROLL
  for (; left > 0; left -= n) gap.place_pack(read<V>(reinterpret_cast<const u8*>(aside + left - n)), pivot);
  return gap.left - entries;
}

// Returns how many are below it.
template <class E>
[[gnu::noinline]] i64 partition(E* entries, i64 count, E pivot) {
  if constexpr (register_bytes > 16 && sizeof(E) <= 8) {
    if (count * sizeof(E) >= 2 * partition_block * register_bytes)
      return partition_by_packs(entries, count, pivot);
  }
  i64 below = 0;
  HK_NO_UNROLL
  for (i64 i = 0; i < count; ++i) {
    const E entry = entries[i];
    entries[i] = entries[below];
    entries[below] = entry;
    below += entry < pivot;
  }
  return below;
}

}  // namespace kernel
