// Division with a remainder, by the rules of gpu/division.hip. Like library.hip, it is in the kernel's own
// namespace.
#pragma once
#include "cpu/math.hip"

namespace kernel {
using namespace hk;

struct Fmod {
  HK_SYMBOL(f32, HK_TWO, "fmodf")
  HK_SYMBOL(f64, HK_TWO, "fmod")
};

// Toward 0. There is no vector division of integers, but f64's is exact enough for 32 bits. A divisor of -1
// is kept from it, since the lowest integer's quotient overflows.
template <class V>
HK_FN V truncated_quotient(V a, V b) {
  const V divisor = (b == 0) | (b == -1) ? splat<V>(1) : b;
  V whole;
  if constexpr (sizeof(LaneOf<V>) == 4) {
    whole = cast<i32>(cast<f64>(a) / cast<f64>(divisor));
  } else {
    whole = a / divisor;
  }
  return b == 0 ? V{} : b == -1 ? -a : whole;
}

template <class V>
HK_FN V fmod(V a, V b) {
  using T = LaneOf<V>;
  if constexpr (is_real<T>) {
    // While the quotient's units are exact, it is at most 1 too large, and the fused product leaves an exact
    // rest.
    const V whole = __builtin_elementwise_trunc(abs(a / b));
    if (__builtin_expect(all((whole < T(sizeof(T) == 4 ? 0x1p23 : 0x1p52)) & is_finite(b)), true)) {
      const V rest = __builtin_elementwise_fma(-whole, abs(b), abs(a));
      return __builtin_elementwise_copysign(rest < 0 ? rest + abs(b) : rest, a);
    }
    HK_NO_UNROLL
    for (int i = 0; i < lanes_in<V>; ++i) a[i] = Fmod::of(a[i], b[i]);
    return a;
  } else {
    return b == 0 ? V{} : a - truncated_quotient(a, b) * b;
  }
}

// Where a quotient that left this rest was rounded up, on its way toward 0.
template <class V>
HK_FN auto was_rounded_up(V rest, V b) {
  return (rest != 0) & ((rest < 0) ^ (b < 0));
}

template <class V>
HK_FN V remainder(V a, V b) {
  const V rest = fmod(a, b);
  const V floored = was_rounded_up(rest, b) ? rest + b : rest;
  if constexpr (is_real<LaneOf<V>>) {
    return __builtin_elementwise_copysign(floored, b);
  } else {
    return floored;
  }
}

template <class V>
HK_FN V floor_divide(V a, V b) {
  const V rest = fmod(a, b);
  const V excess = was_rounded_up(rest, b) ? splat<V>(1) : V{};
  if constexpr (is_real<LaneOf<V>>) {
    return b == 0 ? a / b : __builtin_elementwise_copysign(round_even((a - rest) / b) - excess, a / b);
  } else {
    return truncated_quotient(a, b) - excess;
  }
}

}  // namespace kernel
