// Sorting networks for words in registers. A thread has `n` neighbouring ones.
#pragma once
#include "gpu/memory.hip"

namespace hk {

template <class Word>
HK_FN void put_in_order(Word& low, Word& high) {
  const Word first = low;
  const bool swaps = high < low;
  low = swaps ? high : low;
  high = swaps ? first : high;
}

// Complements the words if `mask` is all ones, and not if it is 0.
template <int n>
HK_FN void complement_by(u32 (&word)[n], u32 mask) {
  HK_UNROLL
  for (u32& one : word) {
#ifdef __CUDACC_RTC__
    // The multiplier is idle, and the unit for logic is not.
    asm("mad.lo.u32 %0, %0, %1, %2;" : "+r"(one) : "r"(mask | 1), "r"(mask));
#else
    one ^= mask;
#endif
  }
}

HK_FN u32 smaller_or_complement(u32 word, u32 other, [[maybe_unused]] u32 ones) {
#ifdef __CUDACC_RTC__
  // From sm_90 on this is one instruction, if `ones` is in a register of the lane's own.
  asm("{ .reg .u32 turned; sub.s32 turned, %2, %1; min.u32 %0, %0, turned; }"
      : "+r"(word)
      : "r"(other), "r"(ones));
  return word;
#else
  return smaller(word, ~other);
#endif
}

// Batcher's odd-even merge of each two sorted runs of `run` words.
template <int run, int distance = run, class Word, int n>
HK_FN void merge_runs(Word (&word)[n]) {
  HK_UNROLL
  for (int i = 0; i < n - distance; ++i) {
    if (((i & distance) == 0) == (distance == run) && i / (2 * run) == (i + distance) / (2 * run))
      put_in_order(word[i], word[i + distance]);
  }
  if constexpr (distance > 1) merge_runs<run, distance / 2>(word);
}

// Sorts each `length` words, a power of two.
template <int run = 1, class Word, int n>
HK_FN void sort_in_thread(Word (&word)[n], int length = n) {
  if constexpr (run < n) {
    if (run >= length) return;
    merge_runs<run>(word);
    sort_in_thread<2 * run>(word, length);
  }
}

template <int distance, int n>
HK_FN void sort_bitonic(u32 (&word)[n]) {
  HK_UNROLL
  for (int i = 0; i < n; ++i) {
    if ((i & distance) == 0) put_in_order(word[i], word[i | distance]);
  }
  if constexpr (distance > 1) sort_bitonic<distance / 2>(word);
}

// Of each pair of words, the earlier thread keeps the smaller. The later one holds complements, so it does
// the same. With `mirrored`, the pairs are those of a mirror between two runs of `distance` threads.
template <bool mirrored, int n>
HK_FN void meet_partner(u32 (&word)[n], u32& complemented, int distance, u8* room) {
  const u32 is_later = (thread_index() & distance) != 0 ? ~0u : 0;
  complement_by(word, complemented ^ is_later);
  complemented = is_later;
  const int apart = mirrored ? 2 * distance - 1 : distance;
  u32 other[n];
  if (distance < wave_size) {
    HK_UNROLL
    for (int i = 0; i < n; ++i) other[i] = exchange_word(word[i], apart);
  } else {
    // A wave's vectors lie side by side.
    const auto room_of = [&](u32 thread) {
      return room + (thread / wave_size * wave_size * (n / 4) + thread % wave_size) * 16;
    };
    HK_UNROLL
    for (int i = 0; i < n; i += 4)
      write<Space::shared, 16>(room_of(thread_index()) + i * 4 * wave_size, word + i);
    block_barrier();
    HK_UNROLL
    for (int i = 0; i < n; i += 4)
      read<Space::shared, 16>(room_of(thread_index() ^ apart) + i * 4 * wave_size, other + i);
    block_barrier();
  }
  const u32 ones = ~((thread_index() ^ apart) >> 16);
  HK_UNROLL
  for (int i = 0; i < n; ++i) word[i] = smaller_or_complement(word[i], other[mirrored ? n - 1 - i : i], ones);
}

// Sorts each `length` words of the block, a power of two. `room` is shared memory for all its words.
template <int n>
HK_FN void sort_in_block(u32 (&word)[n], int length, u8* room) {
  sort_in_thread(word, length);
  HK_NO_UNROLL
  for (int run = 1; run * n < length; run *= 2) {
    u32 complemented = 0;
    meet_partner<true>(word, complemented, run, room);
    HK_NO_UNROLL
    for (int distance = run >> 1; distance > 0; distance >>= 1)
      meet_partner<false>(word, complemented, distance, room);
    complement_by(word, complemented);
    sort_bitonic<n / 2>(word);
  }
}

}  // namespace hk
