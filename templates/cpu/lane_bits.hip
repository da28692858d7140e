// A condition as an integer, with a bit for each lane.
#pragma once
#include "cpu/transpose.hip"

namespace kernel {
using namespace hk;

template <class Mask>
HK_FN u32 lane_bits(Mask mask) {
  constexpr int n = lanes_in<Mask>;
  static_assert(n == 8 || n == 16, "a whole number of bytes");
  using Truths = bool __attribute__((ext_vector_type(n)));
  return __builtin_bit_cast(BitsOf<n / 8>, __builtin_convertvector(mask, Truths));
}

}  // namespace kernel
