// Philox4x32-10, as generator/scalar/philox.cpp defines it.
#pragma once
#include "gpu/memory.hip"

namespace hk {

HK_FN i64 philox(i64 element, i64 stream, i64 seed) {
  const u64 block = u64(element) >> 2;
  u32 a = u32(block), b = u32(block >> 32), c = u32(stream), d = u32(u64(stream) >> 32);
  HK_UNROLL
  for (u32 round = 0; round < 10; ++round) {
    const u64 first = u64(0xD2511F53u) * a;
    const u64 second = u64(0xCD9E8D57u) * c;
    a = u32(second >> 32) ^ b ^ (u32(seed) + round * 0x9E3779B9u);
    c = u32(first >> 32) ^ d ^ (u32(u64(seed) >> 32) + round * 0xBB67AE85u);
    b = u32(second);
    d = u32(first);
  }
  const u32 word = u32(element) & 3;
  return word < 2 ? (word == 0 ? a : b) : (word == 2 ? c : d);
}

}  // namespace hk
