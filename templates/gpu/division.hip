// Division with a remainder: fmod as in C, and floor_divide and remainder as in NumPy. Integers by 0 give 0.
#pragma once
#include "gpu/math.hip"

namespace hk {

HK_VENDOR_FUNCTION_OF_TWO(fmod)

// A divisor of -1 is kept from the division too, since the lowest integer's quotient overflows.
template <class T>
HK_FN T safe_divisor(T b) {
  return b == 0 || b == -1 ? 1 : b;
}

template <class T>
HK_FN T fmod(T a, T b) {
  return a % safe_divisor(b);
}

// Whether a quotient that left this rest was rounded up, on its way toward 0.
template <class T>
HK_FN bool was_rounded_up(T rest, T b) {
  return rest != 0 && (rest < 0) != (b < 0);
}

template <class T>
HK_FN T remainder(T a, T b) {
  const T rest = hk::fmod(a, b);
  if (rest == 0) return b < 0 ? -T(0) : T(0);
  return was_rounded_up(rest, b) ? rest + b : rest;
}

template <class T>
HK_FN T floor_divide(T a, T b) {
  const T rest = hk::fmod(a, b);
  const T excess = was_rounded_up(rest, b) ? 1 : 0;
  if constexpr (is_real<T>) {
    const T whole = round_even((a - rest) / b) - excess;
    return b == 0 ? a / b : whole == 0 ? a / b * 0 : whole;  // A zero has the quotient's sign.
  } else {
    return b == 0 ? 0 : b == -1 ? negate(a) : a / safe_divisor(b) - excess;
  }
}

}  // namespace hk
