// What a radix sort needs of the hardware: counters that threads share, and votes in a wave.
#pragma once
#include "gpu/butterfly.hip"

namespace hk {

using LaneSet = Bits<wave_size / 8>;

HK_FN int lane_in_wave() { return u32(thread_index()) % wave_size; }

// Returns the count before. To `sim` it is a read in shared memory, since it races only with plain writes.
template <Space space>
HK_FN u32 count_up(u8* counter, u32 step) {
  HK_ACCESS(space, counter, 4, 4, space == Space::global);
#ifdef __CUDACC_RTC__
  return atomicAdd(reinterpret_cast<u32*>(counter), step);
#else
  return __atomic_fetch_add(reinterpret_cast<u32*>(counter), step, __ATOMIC_RELAXED);
#endif
}

// A word that running blocks pass to each other. It orders no other access.
template <class Word>
HK_FN void post_word(u8* address, Word word) {
  HK_ACCESS(Space::global, address, sizeof(Word), sizeof(Word), true);
#ifdef __CUDACC_RTC__
  *reinterpret_cast<volatile Word*>(address) = word;
#else
  __atomic_store_n(reinterpret_cast<Word*>(address), word, __ATOMIC_RELAXED);
#endif
}

template <class Word>
HK_FN Word posted_word(const u8* address) {
  HK_ACCESS(Space::global, address, sizeof(Word), sizeof(Word), false);
#ifdef __CUDACC_RTC__
  return *reinterpret_cast<const volatile Word*>(address);
#else
  return __atomic_load_n(reinterpret_cast<const Word*>(address), __ATOMIC_RELAXED);
#endif
}

// The lanes whose `word` has the same `bit` as this lane's. Every lane of the wave must call it.
HK_FN LaneSet lanes_that_agree(u32 word, u32 bit) {
#ifdef __CUDACC_RTC__
  // Written out, since the compiler would turn the predicate into a number and back.
  u32 lanes;
  asm volatile(
      "{ .reg .pred is_set; and.b32 %0, %1, %2; setp.ne.u32 is_set, %0, 0;"
      "vote.sync.ballot.b32 %0, is_set, -1; @!is_set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(word), "r"(bit));
  return lanes;
#else
#ifdef __AMDGCN__
  constexpr int not_equal = 33;
  const LaneSet set = LaneSet(__builtin_amdgcn_uicmp(word & bit, 0, not_equal));
#else
  u32 half = u32((word & bit) != 0) << lane_in_wave() % 32;
  for (int distance = 1; distance < 32; distance *= 2) half |= exchange_word(half, distance);
  LaneSet set = LaneSet(half) << (lane_in_wave() & 32);
  if constexpr (wave_size == 64) set |= exchange(set, 32);
#endif
  return (word & bit) != 0 ? set : ~set;
#endif
}

#ifdef __CUDACC_RTC__
HK_FN int count_lanes(LaneSet lanes) { return __popc(lanes); }
HK_FN int last_lane(LaneSet lanes) { return 31 - __clz(lanes); }
HK_FN u32 word_of_lane(u32 word, int lane) { return __shfl_sync(~0u, word, lane); }
#else
HK_FN int count_lanes(LaneSet lanes) { return __builtin_popcountll(lanes); }
HK_FN int last_lane(LaneSet lanes) { return 63 - __builtin_clzll(lanes); }
HK_FN u32 word_of_lane(u32 word, int lane) { return __builtin_amdgcn_ds_bpermute(lane * 4, word); }
#endif

}  // namespace hk
