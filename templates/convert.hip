// Conversions between element types. Each rounds once, to nearest even; to an integer it truncates and
// saturates, with NaN giving 0.
#pragma once
#include "fp8.hip"

namespace hk {

template <class T>
constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;
template <class T>
constexpr bool is_fp8 = false;
template <int fraction_bits, bool is_fnuz>
constexpr bool is_fp8<Fp8<fraction_bits, is_fnuz>> = true;
template <class T>
constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;

template <class T>
HK_FN T highest() {
  if constexpr (is_real<T>) {
    return T(bit_cast<f32>(0x7f800000));
  } else {
    return T(~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T(0) ? 1 : 0)));
  }
}

template <class T>
HK_FN T lowest() {
  if constexpr (is_real<T>) {
    return -highest<T>();
  } else {
    return T(~highest<T>());
  }
}

// Times this, the squares of 2^32 finite values have a finite sum.
template <class T>
HK_FN T shrinking_factor() {
  return T(sizeof(T) == 4 ? 0x1p-80 : 0x1p-528);
}

HK_FN f32 widen(bf16 value) { return bit_cast<f32>(u32(value.bits) << 16); }

#ifdef __CUDACC_RTC__
HK_FN f32 widen(f16 value) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}
HK_FN f16 round_to_f16(f32 value) {
  f16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
  return narrow;
}
#else
HK_FN f32 widen(f16 value) { return bit_cast<_Float16>(value.bits); }
HK_FN f16 round_to_f16(f32 value) { return {bit_cast<u16>(_Float16(value))}; }
#endif

HK_FN bf16 round_to_bf16(f32 value) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
  // The conversion of a pair has four times the rate of a single one's, and leaves the upper half widened.
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(value), "f"(0.0f));
  __builtin_assume((pair & 0xffff) == 0);
  return {u16(pair >> 16)};
#elif defined(__gfx950__)
  return {bit_cast<u16>(__bf16(value))};
#else
  const u32 bits = bit_cast<u32>(value);
  return {u16((value == value ? bits + 0x7fff + (bits >> 16 & 1) : 0x7fc00000) >> 16)};
#endif
}

// An inexact result gets an odd last bit, so that rounding it again to 16 bits or 8 is as good as rounding
// once.
HK_FN f32 round_to_odd(f64 value) {
  const f32 nearest = f32(value);
  if (!(nearest < value || nearest > value)) return nearest;
  const bool overshot = value > 0 ? nearest > value : nearest < value;
  return bit_cast<f32>((bit_cast<u32>(nearest) - (overshot ? 1 : 0)) | 1);
}

HK_FN f32 round_to_odd(i64 value) {
  constexpr i64 exact_below = 1ll << 53;
  constexpr i64 lost = 0x7ff;
  if ((value >= exact_below || value <= -exact_below) && (value & lost) != 0) {
    value = (value & ~lost) | (lost + 1);
  }
  return round_to_odd(f64(value));
}

template <class To, class From>
HK_FN To convert(From value) {
  if constexpr (is_same<To, From>) {
    return value;
  } else if constexpr (is_half<From>) {
    return convert<To>(widen(value));
  } else if constexpr (is_same<From, f8e5m2>) {
    return convert<To>(widen(f16{u16(value.bits << 8)}));
  } else if constexpr (is_fp8<From>) {
    return convert<To>(widen_fp8(value));
  } else if constexpr (is_same<From, bool8>) {
    return convert<To>(value.bits != 0);
  } else if constexpr (is_same<To, bool8>) {
    return {u8(value != From(0))};
  } else if constexpr (is_same<To, bool>) {
    return value != From(0);
  } else if constexpr (is_half<To> || is_fp8<To>) {
    f32 single;
    if constexpr (is_same<From, f32> || sizeof(From) <= 2) {
      single = f32(value);
    } else {
      single = round_to_odd(Choose<is_same<From, i64>, i64, f64>(value));
    }
    if constexpr (is_same<To, f16>) {
      return round_to_f16(single);
    } else if constexpr (is_fp8<To>) {
      return round_to_fp8<To>(single);
    } else {
      return round_to_bf16(single);
    }
#ifdef __CUDACC_RTC__
  } else if constexpr (is_same<From, f32> && is_same<To, u8>) {
    u32 byte;
    asm("cvt.rzi.sat.u8.f32 %0, %1;" : "=r"(byte) : "f"(value));
    return u8(byte);
  } else if constexpr (is_same<From, f32> && is_same<To, i8>) {
    i32 byte;
    asm("cvt.rzi.sat.s8.f32 %0, %1;" : "=r"(byte) : "f"(value));
    return i8(byte);
  } else if constexpr (is_same<From, f32> && is_same<To, i32>) {
    return __float2int_rz(value);
#elif defined(__AMDGCN__)
  } else if constexpr (is_same<From, f32> && !is_real<To> && (sizeof(To) < 4 || is_same<To, i32>)) {
    // The instruction saturates and gives 0 for NaN, which a cast doesn't promise.
    i32 whole;
    asm("v_cvt_i32_f32 %0, %1" : "=v"(whole) : "v"(value));
    whole = whole < lowest<To>() ? lowest<To>() : whole;
    return To(whole > highest<To>() ? highest<To>() : whole);
#endif
  } else if constexpr (is_real<From> && !is_real<To>) {
    if (value >= From(highest<To>())) return highest<To>();
    if (value <= From(lowest<To>())) return lowest<To>();
    return value == value ? To(value) : To(0);
  } else {
    return To(value);
  }
}

}  // namespace hk
