// The program's conversions and simple functions, on packs. Integers wrap, as Clang's vectors do.
#pragma once
#include "cpu/pack.hip"
#include "divisor.hip"

namespace hk {

// Both propagate NaN.
template <class V>
HK_FN V minimum(V a, V b) {
  return a != a ? a : a < b ? a : b;
}
template <class V>
HK_FN V maximum(V a, V b) {
  return a != a ? a : a > b ? a : b;
}

template <class V>
HK_FN V abs(V a) {
  if constexpr (is_real<LaneOf<V>>) {
    return __builtin_elementwise_abs(a);
  } else {
    return a < 0 ? -a : a;
  }
}

// A count that is negative, or the width or more, shifts everything out.
template <class V>
HK_FN V shift_left(V a, V count) {
  constexpr LaneOf<V> most = 8 * sizeof(LaneOf<V>) - 1;
  return (count & ~most) == 0 ? a << (count & most) : V{};
}
template <class V>
HK_FN V shift_right(V a, V count) {
  constexpr LaneOf<V> most = 8 * sizeof(LaneOf<V>) - 1;
  return a >> ((count & ~most) == 0 ? count : splat<V>(most));
}

template <class V>
HK_FN auto is_finite(V a) {
  return abs(a) < highest<LaneOf<V>>();
}

// LLVM would otherwise compute a short, rare branch every time.
HK_FN void keep_branch() { __asm__ volatile(""); }

// For a branch that is seldom taken. One comparison tests two registers.
template <class V>
HK_FN bool has_nan(V v) {
  constexpr int half = sizeof(V) > register_bytes ? lanes_in<V> / 2 : lanes_in<V>;
  const auto a = slice<0, half>(v);
  const auto b = slice<lanes_in<V> - half, half>(v);
  return __builtin_expect(any((a != a) | (b != b)), false);
}

template <class V>
HK_FN V round_even(V a) {
  return __builtin_elementwise_rint(a);
}

template <class V>
HK_FN V quotient(V dividend, const Divisor<LaneOf<V>>& divisor) {
  if constexpr (sizeof(LaneOf<V>) == 4) {
    const auto high = cast<u64>(cast<u32>(dividend)) * u64(u32(divisor.multiplier)) >> 32;
    return cast<i32>((cast<u32>(high) + cast<u32>(dividend)) >> u32(divisor.shift));
  } else {
    for (int i = 0; i < lanes_in<V>; ++i) dividend[i] = divisor.quotient(dividend[i]);
    return dividend;
  }
}

// The rules of convert.hip. The bf16 instruction of AVX-512 is not used, since it flushes subnormals.
template <class To, class From, class V>
HK_FN Pack<To, lanes_in<V>> convert_pack(V v) {
  constexpr int n = lanes_in<V>;
  using Result = Pack<To, n>;
  if constexpr (is_same<To, From>) {
    return v;
  } else if constexpr (is_same<From, f16>) {
    // LLVM would compare the widened values as f16, one lane at a time.
    return convert_pack<To, f32>(opaque(cast<f32>(Pack<_Float16, n>(v))));
  } else if constexpr (is_same<From, bf16>) {
    return convert_pack<To, f32>(Pack<f32, n>(cast<u32>(v) << 16));
  } else if constexpr (is_same<From, f8e5m2>) {
    return convert_pack<To, f16>(cast<u16>(v) << 8);
  } else if constexpr (is_fp8<From>) {
    return convert_pack<To, f32>(decode_fp8<From, Pack<f32, n>>(cast<i32>(Pack<i8, n>(v))));
  } else if constexpr (is_same<To, bool>) {
    return cast<bool>(v != 0);
  } else if constexpr (is_same<From, bool> || is_same<From, bool8> || is_same<To, bool8>) {
    return convert_pack<Choose<is_same<To, bool8>, u8, To>, u8>(cast<u8>(v != 0) & 1);
  } else if constexpr ((is_half<To> || is_fp8<To>) && !is_same<From, f32>) {
    Pack<f32, n> single = cast<f32>(v);
    if constexpr (sizeof(From) > 2) {
      HK_NO_UNROLL
      for (int i = 0; i < n; ++i) single[i] = round_to_odd(Choose<is_same<From, i64>, i64, f64>(v[i]));
    }
    return convert_pack<To, f32>(single);
  } else if constexpr (is_fp8<To>) {
    return cast<u8>(encode_fp8<To, Pack<i32, n>>(v));
  } else if constexpr (is_same<To, f16>) {
    return Result(cast<_Float16>(v));
  } else if constexpr (is_same<To, bf16>) {
    using Bits = Pack<u32, n>;
    if (has_nan(v)) {
      keep_branch();
      v = v == v ? v : splat<V>(__builtin_nanf(""));
    }
    const Bits half_unit = (Bits(v) & 0x10000) != 0 ? splat<Bits>(0x8000) : splat<Bits>(0x7fff);
    const auto halves = Pack<u16, 2 * n>(Bits(v) + half_unit);
    return shuffle<n>(halves, halves, [](int i) { return 2 * i + 1; });
  } else if constexpr (is_real<From> && !is_real<To>) {
    const V least = splat<V>(From(lowest<To>()));
    const V most = splat<V>(From(highest<To>()));
    if constexpr (To(-1) < 0) v = v == v ? v : V{};
    v = v > least ? v : least;
    if constexpr (sizeof(To) < sizeof(From)) {
      return cast<To>(v < most ? v : most);
    } else {
      return select(v < most, cast<To>(v < most ? v : V{}), splat<Result>(highest<To>()));
    }
  } else {
    return cast<To>(v);
  }
}

}  // namespace hk
