// What a radix sort needs of the hardware: votes in a wave, and an order for its accesses.
#pragma once
#include "gpu/butterfly.hip"
#include "gpu/signals.hip"

namespace hk {

using LaneSet = Bits<wave_size / 8>;

HK_FN int lane_in_wave() { return u32(thread_index()) % wave_size; }

// Orders the wave's accesses to shared memory. Every lane must call it.
HK_FN void order_wave() {
#ifdef __CUDACC_RTC__
  __syncwarp();
#elif defined(__AMDGCN__)
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
  exchange_word(0, 0);
#endif
}

// For a word that only this wave uses until the block's next barrier. To `sim`, which knows no order within a
// wave, it is a read.
HK_FN void write_for_wave(u8* address, u32 word) {
  HK_ACCESS(Space::shared, address, 4, 4, false);
  *reinterpret_cast<Aligned<u32>*>(address) = {word};
}

// The lanes whose `word` has the same `bit` as this lane's. Every lane of the wave must call it.
HK_FN LaneSet lanes_that_agree(u32 word, u32 bit, [[maybe_unused]] u32 ones) {
#ifdef __CUDACC_RTC__
  // The complement is left to the multiplier, which is idle. For that, `ones` must be no constant.
  u32 lanes;
  asm volatile(
      "{ .reg .pred is_set; and.b32 %0, %1, %2; setp.ne.u32 is_set, %0, 0;"
      "vote.sync.ballot.b32 %0, is_set, -1; @!is_set mad.lo.u32 %0, %0, %3, %3; }"
      : "=&r"(lanes)
      : "r"(word), "r"(bit), "r"(ones));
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
HK_FN LaneSet in_all(LaneSet a, LaneSet b, LaneSet c) {
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}
HK_FN u32 byte_of(u32 word, int number) { return __byte_perm(word, 0, 0x4440 + number); }

#else

HK_FN int count_lanes(LaneSet lanes) { return __builtin_popcountll(lanes); }
HK_FN LaneSet in_all(LaneSet a, LaneSet b, LaneSet c) { return a & b & c; }
HK_FN u32 byte_of(u32 word, int number) { return u8(word >> 8 * number); }

#endif

HK_FN u32 byte_of(u64 word, int number) { return byte_of(u32(number < 4 ? word : word >> 32), number & 3); }

// The lanes that have the same byte as this one. `ones` is ~0.
HK_FN LaneSet lanes_alike(u32 byte, u32 ones) {
  LaneSet alike = ~LaneSet(0);
  HK_UNROLL
  for (u32 bit = 1; bit < 256; bit *= 4) {
    const LaneSet lower = lanes_that_agree(byte, bit, ones);
    alike = in_all(alike, lower, lanes_that_agree(byte, 2 * bit, ones));
  }
  return alike;
}

}  // namespace hk
