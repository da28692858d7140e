// Philox4x32-10, as generator/scalar/philox.cpp defines it.
#pragma once
#include "gpu/memory.hip"

namespace hk {

struct Halves {
  u32 low;
  u32 high;
};

HK_FN Halves wide_product(u32 a, u32 b) {
  u64 product = u64(a) * b;
#ifdef __CUDACC_RTC__
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));  // NVRTC's own takes two instructions.
#endif
  return {u32(product), u32(product >> 32)};
}

HK_FN Words4 philox_block(u64 block, i64 stream, i64 seed) {
  u32 a = u32(block), b = u32(block >> 32), c = u32(stream), d = u32(u64(stream) >> 32);
  HK_UNROLL
  for (u32 round = 0; round < 10; ++round) {
    const Halves first = wide_product(0xD2511F53u, a);
    const Halves second = wide_product(0xCD9E8D57u, c);
    a = second.high ^ b ^ (u32(seed) + round * 0x9E3779B9u);
    c = first.high ^ d ^ (u32(u64(seed) >> 32) + round * 0xBB67AE85u);
    b = second.low;
    d = first.low;
  }
  return {a, b, c, d};
}

HK_FN u32 word_of(Words4 block, u32 word) {
  return word < 2 ? (word == 0 ? block.x : block.y) : (word == 2 ? block.z : block.w);
}

HK_FN i64 philox(i64 element, i64 stream, i64 seed) {
  return word_of(philox_block(u64(element) / 4, stream, seed), u32(element) % 4);
}

// `first` is a multiple of 4.
template <int n>
HK_FN void draw_piece(Vec<i64, n>& words, i64 first, i64 stream, i64 seed) {
  HK_UNROLL
  for (int start = 0; start < n; start += 4) {
    const Words4 block = philox_block(u64(first) / 4 + start / 4, stream, seed);
    HK_UNROLL
    for (int i = start; i < smaller(start + 4, n); ++i) words.set(i, word_of(block, i - start));
  }
}

}  // namespace hk
