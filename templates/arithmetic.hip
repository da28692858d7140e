// The program's functions that are the same on every device.
#pragma once
#include "convert.hip"
#include "divisor.hip"

namespace hk {

// Integers wrap.
template <class T>
using Wrapping = Choose<is_real<T>, T, Choose<sizeof(T) == 4, u32, u64>>;

template <class T>
HK_FN T add(T a, T b) {
  return T(Wrapping<T>(a) + Wrapping<T>(b));
}
template <class T>
HK_FN T subtract(T a, T b) {
  return T(Wrapping<T>(a) - Wrapping<T>(b));
}
template <class T>
HK_FN T multiply(T a, T b) {
  return T(Wrapping<T>(a) * Wrapping<T>(b));
}
template <class T>
HK_FN T negate(T a) {
  return T(-Wrapping<T>(a));
}

// A count that is negative, or the width or more, shifts everything out.
template <class T>
HK_FN T shift_left(T a, T count) {
  return Wrapping<T>(count) < 8 * sizeof(T) ? T(Wrapping<T>(a) << count) : 0;
}
template <class T>
HK_FN T shift_right(T a, T count) {
  return a >> (Wrapping<T>(count) < 8 * sizeof(T) ? int(count) : int(8 * sizeof(T) - 1));
}

// Both propagate NaN.
template <class T>
HK_FN T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}
template <class T>
HK_FN T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
HK_FN T abs(T a) {
  return a < 0 ? negate(a) : a;
}

#ifdef __CUDACC_RTC__
#if __CUDA_ARCH__ >= 800
HK_FN f32 minimum(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
HK_FN f32 maximum(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif
HK_FN f32 abs(f32 a) { return ::fabsf(a); }
HK_FN f64 abs(f64 a) { return ::fabs(a); }
HK_FN f32 round_even(f32 a) { return ::rintf(a); }
HK_FN f64 round_even(f64 a) { return ::rint(a); }
#else
#if defined(__gfx950__) && __has_builtin(__builtin_elementwise_maximum)
HK_FN f32 minimum(f32 a, f32 b) { return __builtin_elementwise_minimum(a, b); }
HK_FN f32 maximum(f32 a, f32 b) { return __builtin_elementwise_maximum(a, b); }
#endif
HK_FN f32 abs(f32 a) { return __builtin_fabsf(a); }
HK_FN f64 abs(f64 a) { return __builtin_fabs(a); }
HK_FN f32 round_even(f32 a) { return __builtin_rintf(a); }
HK_FN f64 round_even(f64 a) { return __builtin_rint(a); }
#endif

// A zero that something is compared with. Compilers built on a recent LLVM, such as ROCm 6.3's, can take
// `abs(x) > 0` for `x > 0` if they see the zero. Where hipkiln drives Clang itself, an option prevents that.
template <class T>
HK_FN T hidden(T zero) {
#if defined(__AMDGCN__)
  asm("" : "+s"(zero));
#elif __CUDA_ARCH__ >= 1000
  if constexpr (sizeof(T) == 4) {
    asm("" : "+f"(zero));
  } else {
    asm("" : "+d"(zero));
  }
#endif
  return zero;
}

template <class T>
HK_FN bool is_finite(T a) {
  return abs(a) < highest<T>();
}

}  // namespace hk
