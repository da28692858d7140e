// Philox4x32-10, as generator/scalar/philox.cpp defines it. Like library.hip, this is in the kernel's own
// namespace.
#pragma once
#include "cpu/arithmetic.hip"

namespace kernel {
using namespace hk;

// Lanes of a and b by turns.
template <class V>
HK_FN auto alternate(V a, V b) {
  return shuffle<2 * lanes_in<V>>(a, b, [](int i) { return i / 2 + i % 2 * lanes_in<V>; });
}

// The four words of a block for each lane of these u64. A block stays in 16 bytes of a register, where one
// instruction does both its multiplications.
template <class V>
HK_FN auto philox_blocks(V counter, V stream, V seed) {
  constexpr int n = lanes_in<V>;
  using Halves = Pack<u64, 2 * n>;
  using Words = Pack<u32, 4 * n>;
  constexpr u64 low = 0xffffffff;
  const Halves multipliers = alternate(splat<V>(0xD2511F53), splat<V>(0xCD9E8D57));
  const Words key_steps = Words(alternate(splat<V>(0x9E3779B9), splat<V>(0xBB67AE85)));
  Words key = Words(alternate(seed & low, seed >> 32));
  Words words = Words(alternate(counter, stream));
  HK_UNROLL
  for (int round = 0; round < 10; ++round, key += key_steps) {
    const Words products = Words((Halves(words) & low) * multipliers);
    words = opaque(shuffle<4 * n>(products, products, [](int i) { return i ^ 3; }) ^
                   Words(Halves(words) >> 32) ^ key);
  }
  return words;
}

template <class V>
HK_FN V philox(V element, V stream, V seed) {
  constexpr int n = lanes_in<V>;
  if constexpr (n >= 4) {
    const auto differences =
        (element ^ (element[0] + lane_numbers<V>)) | (stream ^ stream[0]) | (seed ^ seed[0]);
    // Four neighbours share a block.
    if (__builtin_expect(!any(differences) && element[0] >= 0, true)) {
      using Blocks = Pack<u64, n / 4>;
      const auto from = [&](u64 block) HK_INLINED {
        return philox_blocks(block + lane_numbers<Blocks>, splat<Blocks>(stream[0]), splat<Blocks>(seed[0]));
      };
      const u64 first = element[0];
      const Pack<u32, n> words = from(first / 4);
      if (first % 4 == 0) return cast<i64>(words);
      const auto both = join(words, from(first / 4 + n / 4));
      return cast<i64>(read<Pack<u32, n>>(reinterpret_cast<const u8*>(&both) + first % 4 * sizeof(u32)));
    }
  }
  constexpr int together = smaller(n, 4);
  const auto lanes_from = [](const V& v, int i) HK_INLINED {
    return read<Pack<u64, together>>(reinterpret_cast<const u8*>(&v) + i * sizeof(u64));
  };
  u32 chosen[n];
  HK_NO_UNROLL
  for (int i = 0; i < n; i += together) {
    const auto words = philox_blocks(lanes_from(element, i) / 4, lanes_from(stream, i), lanes_from(seed, i));
    HK_UNROLL
    for (int j = 0; j < together; ++j) chosen[i + j] = words[4 * j + (element[i + j] & 3)];
  }
  return cast<i64>(bit_cast<Pack<u32, n>>(chosen));
}

}  // namespace kernel
