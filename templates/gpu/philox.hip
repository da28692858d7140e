// Philox4x32-10, as generator/scalar/philox.cpp defines it.
#pragma once
#include "gpu/memory.hip"

namespace hk {

struct Halves {
  u32 low;
  u32 high;
};

// NVRTC makes a product of u64 one instruction longer.
HK_FN Halves wide_product(u32 a, u32 b) {
#ifdef __CUDACC_RTC__
  return {a * b, __umulhi(a, b)};
#else
  return {a * b, u32(u64(a) * b >> 32)};
#endif
}

HK_FN i64 philox_word(u64 block, u32 word, i64 stream, i64 seed) {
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
  return word < 2 ? (word == 0 ? a : b) : (word == 2 ? c : d);
}

HK_FN i64 philox(i64 element, i64 stream, i64 seed) {
  return philox_word(u64(element) / 4, u32(element) % 4, stream, seed);
}

// `first` is a multiple of 4. Written so, the compiler computes one block for four neighbours.
HK_FN i64 philox_of_piece(i64 first, int i, i64 stream, i64 seed) {
  return philox_word(u64(first) / 4 + i / 4, i % 4, stream, seed);
}

}  // namespace hk
