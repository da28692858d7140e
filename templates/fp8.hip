// The 8-bit floats, to and from f32: by the target's instructions, or else by arithmetic without branches.
// They round to nearest even, and saturate at the largest finite value.
#pragma once
#include "types.hip"

namespace hk {

template <class T>
struct Fp8Format {
  static constexpr int dropped_bits = 23 - T::fraction_bits;
  static constexpr int bias = (64 >> T::fraction_bits) - (T::is_fnuz ? 0 : 1);
  static constexpr i32 nan_code = T::is_fnuz ? 0x80 : 0x7f;
  static constexpr i32 largest_code = T::is_fnuz ? 0x7f : T::fraction_bits == 3 ? 0x7e : 0x7b;
  // These are the bits of f32s.
  static constexpr i32 rebias = (127 - bias) << 23;
  static constexpr i32 least_normal = rebias + (1 << 23);
  static constexpr i32 largest = rebias + (largest_code << dropped_bits);
};

// `Real` and `Bits` are f32 and i32, or packs of them. The code is the result's low byte.
template <class T, class Bits, class Real>
HK_FN Bits encode_fp8(Real value) {
  using Format = Fp8Format<T>;
  const Bits bits = bit_cast<Bits>(value);
  const Bits whole_size = bits & 0x7fffffff;
  const Bits size = whole_size < Format::largest ? whole_size : Format::largest;
  const Bits binade = (size > Format::least_normal ? size : Format::least_normal) & 0x7f800000;
  // The last bit of this number is worth the result's, so adding it rounds. Its low byte rebiases the
  // exponent.
  const Bits anchor =
      binade + ((Format::dropped_bits << 23) + (-(Format::least_normal >> Format::dropped_bits) & 0xff));
  Bits code =
      bit_cast<Bits>(bit_cast<Real>(size) + bit_cast<Real>(anchor)) + (binade >> Format::dropped_bits);
  if constexpr (T::is_fnuz) {
    code |= bits >> 24 & (code + 0x7f) & 0x80;  // Only what is not 0 carries, and gets a sign.
  } else {
    code |= bits >> 24 & 0x80;
  }
  return whole_size > 0x7f800000 ? Format::nan_code : code;
}

// `code` is sign-extended. This is not for f8e5m2, which is the upper half of an f16.
template <class T, class Real, class Bits>
HK_FN Real decode_fp8(Bits code) {
  using Format = Fp8Format<T>;
  const Real as_normal = bit_cast<Real>(((code & 0x7f) << Format::dropped_bits) + Format::rebias);
  // This is the smaller of the two just where the code is subnormal.
  const Real as_subnormal = as_normal * 2 - bit_cast<f32>(i32(Format::least_normal));
  const Bits size = bit_cast<Bits>(as_subnormal < as_normal ? as_subnormal : as_normal);
  const auto is_nan = T::is_fnuz ? code == -0x80 : (code & 0x7f) == 0x7f;
  return bit_cast<Real>(is_nan ? 0x7fc00000 : size | (code & ~0x7fffffff));
}

#if __CUDA_ARCH__ >= 900 || \
    (__CUDA_ARCH__ == 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201)
template <class T>
constexpr bool has_fp8_instructions = !T::is_fnuz;

template <class T>
HK_FN u32 encode_by_instruction(f32 value, T) {
  u16 pair;
  if constexpr (T::fraction_bits == 3) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0f), "f"(value));
  } else {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0f), "f"(value));
  }
  return pair;
}

template <class T>
HK_FN f32 decode_by_instruction(T value) {
  static_assert(is_same<T, f8e4m3>, "f8e5m2 is widened as an f16");
  f32 wide;
  asm("{.reg .b32 pair; .reg .b16 low, high; cvt.rn.f16x2.e4m3x2 pair, %1; mov.b32 {low, high}, pair;"
      " cvt.f32.f16 %0, low;}"
      : "=f"(wide)
      : "h"(u16(value.bits)));
  return wide;
}
#elif defined(__gfx942__) || defined(__gfx950__) || defined(__GFX12__)
// The same instructions mean other formats on gfx942, so gfx9-4-generic can't use them.
template <class T>
#ifdef __gfx942__
constexpr bool has_fp8_instructions = T::is_fnuz;
#else
constexpr bool has_fp8_instructions = !T::is_fnuz;
#endif

// The instructions don't saturate, and the clamp loses a NaN.
template <class T>
HK_FN u32 encode_by_instruction(f32 value, T) {
  const f32 largest = bit_cast<f32>(i32(Fp8Format<T>::largest));
  const f32 clamped = __builtin_amdgcn_fmed3f(value, largest, -largest);
  const i32 unused = bit_cast<i32>(clamped);
  const u32 pair = T::fraction_bits == 3 ? __builtin_amdgcn_cvt_pk_fp8_f32(clamped, clamped, unused, false)
                                         : __builtin_amdgcn_cvt_pk_bf8_f32(clamped, clamped, unused, false);
  return value == value ? pair : Fp8Format<T>::nan_code;
}

template <class T>
HK_FN f32 decode_by_instruction(T value) {
  return T::fraction_bits == 3 ? __builtin_amdgcn_cvt_f32_fp8(value.bits, 0)
                               : __builtin_amdgcn_cvt_f32_bf8(value.bits, 0);
}
#else
template <class T>
constexpr bool has_fp8_instructions = false;
#endif

template <class T>
HK_FN f32 widen_fp8(T value) {
  if constexpr (has_fp8_instructions<T>) {
    return decode_by_instruction(value);
  } else {
    return decode_fp8<T, f32>(i32(i8(value.bits)));
  }
}

template <class T>
HK_FN T round_to_fp8(f32 value) {
  if constexpr (has_fp8_instructions<T>) {
    return {u8(encode_by_instruction(value, T{}))};
  } else {
    return {u8(encode_fp8<T, i32>(value))};
  }
}

}  // namespace hk
