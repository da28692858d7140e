// A piece of f32 results on its way to a narrower dtype. Some chips convert and pack two at once.
#pragma once
#include "convert.hip"
#include "gpu/memory.hip"

namespace hk {

template <class T>
constexpr bool converts_pairs = false;

#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
template <>
constexpr bool converts_pairs<bf16> = true;
template <>
constexpr bool converts_pairs<f16> = true;
template <>
constexpr bool converts_pairs<i8> = true;
template <>
constexpr bool converts_pairs<u8> = true;

// Each gives the word that holds the first of `values`.
HK_FN u32 word_of(const f32* values, bf16) {
  u32 word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(values[1]), "f"(values[0]));
  return word;
}
HK_FN u32 word_of(const f32* values, f16) {
  u32 word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(values[1]), "f"(values[0]));
  return word;
}
#define HK_WORD_OF_BYTES(type, packing)                                                             \
  HK_FN u32 word_of(const f32* values, type) {                                                      \
    u32 word;                                                                                       \
    asm("{.reg .b32 high; " packing " high, %4, %3, 0; " packing " %0, %2, %1, high;}"              \
        : "=r"(word)                                                                                \
        : "r"(convert<i32>(values[0])), "r"(convert<i32>(values[1])), "r"(convert<i32>(values[2])), \
          "r"(convert<i32>(values[3])));                                                            \
    return word;                                                                                    \
  }
HK_WORD_OF_BYTES(i8, "cvt.pack.sat.s8.s32.b32")
HK_WORD_OF_BYTES(u8, "cvt.pack.sat.u8.s32.b32")

template <int fraction_bits>
constexpr bool converts_pairs<Fp8<fraction_bits, false>> = has_fp8_instructions<Fp8<fraction_bits, false>>;

template <int fraction_bits>
HK_FN u32 word_of(const f32* values, Fp8<fraction_bits, false>) {
  u16 pair[2];
  HK_UNROLL
  for (int p = 0; p < 2; ++p) {
    if constexpr (fraction_bits == 3) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;"
          : "=h"(pair[p])
          : "f"(values[2 * p + 1]), "f"(values[2 * p]));
    } else {
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;"
          : "=h"(pair[p])
          : "f"(values[2 * p + 1]), "f"(values[2 * p]));
    }
  }
  return u32(pair[1]) << 16 | pair[0];
}
#elif defined(__gfx950__)
template <>
constexpr bool converts_pairs<bf16> = true;

HK_FN u32 word_of(const f32* values, bf16) {
  using Wide = f32 __attribute__((ext_vector_type(2)));
  using Narrow = __bf16 __attribute__((ext_vector_type(2)));
  return bit_cast<u32>(__builtin_convertvector(Wide{values[0], values[1]}, Narrow));
}
#endif

template <class T, int n>
struct Narrowed {
  f32 wide[n];

  HK_FN void set(int i, f32 value) { wide[i] = value; }
  HK_FN Vec<T, n> packed() const {
    Vec<T, n> values;
    if constexpr (converts_pairs<T> && n * sizeof(T) % 4 == 0) {
      HK_UNROLL
      for (int w = 0; w < values.words; ++w) values.word[w] = word_of(wide + w * 4 / sizeof(T), T{});
    } else {
      HK_UNROLL
      for (int i = 0; i < n; ++i) values.set(i, convert<T>(wide[i]));
    }
    return values;
  }
};

}  // namespace hk
