// Sorting networks for words in registers. A thread has `n` neighbouring ones.
#pragma once
#include "gpu/memory.hip"

namespace hk {

template <class Word>
HK_FN void put_in_order(Word& low, Word& high) {
  const Word least = smaller(low, high);
  high = larger(high, low);
  low = least;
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

// Of each pair of words, the earlier thread keeps the smaller. With `mirrored`, the pairs are those of a
// mirror between two runs of `distance` threads.
template <bool mirrored, int n>
HK_FN void meet_partner(u32 (&word)[n], int distance, u8* room) {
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
  const bool is_later = (thread_index() & distance) != 0;
  HK_UNROLL
  for (int i = 0; i < n; ++i) {
    const u32 partner = other[mirrored ? n - 1 - i : i];
    word[i] = is_later ? larger(word[i], partner) : smaller(word[i], partner);
  }
}

// Sorts each `length` words of the block, a power of two. `room` is shared memory for all its words.
template <int n>
HK_FN void sort_in_block(u32 (&word)[n], int length, u8* room) {
  sort_in_thread(word, length);
  HK_NO_UNROLL
  for (int run = 1; run * n < length; run *= 2) {
    meet_partner<true>(word, run, room);
    HK_NO_UNROLL
    for (int distance = run >> 1; distance > 0; distance >>= 1) meet_partner<false>(word, distance, room);
    sort_bitonic<n / 2>(word);
  }
}

}  // namespace hk
