// The element types. No system header is included: the built-in names differ between hipRTC versions.
#pragma once

// HK_CPU is defined by the cpu templates; everything else is device code.
#ifdef HK_CPU
#define HK_FN inline __attribute__((always_inline))
#elif defined(__CUDACC_RTC__)
#define HK_FN __device__ __forceinline__
#else
#define HK_FN __device__ inline __attribute__((always_inline))
#endif

namespace hk {

using f64 = double;
using f32 = float;
using i64 = long long;
using i32 = int;
using i16 = short;
using i8 = signed char;
using u64 = unsigned long long;
using u32 = unsigned;
using u16 = unsigned short;
using u8 = unsigned char;

// Storage only: arithmetic converts first, and a move keeps the bits.
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
// The fnuz formats have no infinity and no -0, whose code is their one NaN.
template <int fraction, bool fnuz>
struct Fp8 {
  static constexpr int fraction_bits = fraction;
  static constexpr bool is_fnuz = fnuz;
  u8 bits;
};
using f8e4m3 = Fp8<3, false>;
using f8e5m2 = Fp8<2, false>;
using f8e4m3fnuz = Fp8<3, true>;
using f8e5m2fnuz = Fp8<2, true>;
struct bool8 {
  u8 bits;
};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <bool condition, class IfTrue, class IfFalse>
struct Choice {
  using Type = IfTrue;
};
template <class IfTrue, class IfFalse>
struct Choice<false, IfTrue, IfFalse> {
  using Type = IfFalse;
};
template <bool condition, class IfTrue, class IfFalse>
using Choose = typename Choice<condition, IfTrue, IfFalse>::Type;

template <class To, class From>
HK_FN To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
#ifdef __CUDACC_RTC__
  memcpy(&to, &from, sizeof(To));
#else
  __builtin_memcpy(&to, &from, sizeof(To));
#endif
  return to;
}

}  // namespace hk
