// erfc of an f32 or of a pack of them. The including file supplies the device's `quick_reciprocal` and
// `quick_exp2`.
#pragma once

namespace hk {

#if defined(HK_WAVE) && HK_WAVE == 64

// As below, but the polynomial is a factor, with t = 1 / (1 + 0.421875 x). That takes one more product, and
// lets the compiler pair its terms for CDNA's packed arithmetic, which it never does inside an exponent.
HK_FN f32 quick_erfc(f32 x) {
  const f32 t = quick_reciprocal(abs(x) * 0.421875f + 1);
  f32 p = t * 0.0729092583f - 0.326010048f;
  p = p * t + 0.440991342f;
  p = p * t - 0.130086303f;
  p = p * t + 0.267649651f;
  p = p * t + 0.196166977f;
  p = p * t + 0.240481928f;
  p = p * t + 0.237897217f;
  const f32 r = quick_exp2(x * x * -0.721347520f);
  const f32 tail = p * (r * t) * r;
  return x < 0 ? 2 - tail : tail;
}

#else

// For x >= 0 it is t r^2, where t = 1 / (1 + 0.453125 x), and log2(r) is a minimax polynomial in t less
// x^2 log2(e) / 2. The error is within 6 (1 + x^2) roundings, and the square gives the subnormal results.
template <class V>
HK_FN V quick_erfc(V x) {
  const V t = quick_reciprocal(abs(x) * 0.453125f + 1);
  V p = t * -0.14072299f + 0.6579238f;
  p = p * t - 1.1078135f;
  p = p * t + 0.71174544f;
  p = p * t - 0.2076151f;
  p = p * t + 0.3575f;
  p = p * t + 0.71240497f;
  p = p * t - 0.98342264f;
  const V square = x * x;
  const V r = quick_exp2(square * -0.721347520f + p);
  const V tail = r * t * r;
  return x < 0 ? 2 - tail : tail;
}

#endif

}  // namespace hk
