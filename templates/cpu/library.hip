// The functions that few kernels call, and so only those include. It follows the text that a worker parses
// once for all kernels, and so is in the kernel's own namespace.
#pragma once
#include "cpu/math.hip"

namespace kernel {
using namespace hk;

HK_FOR_LIBRARY_FUNCTIONS(HK_PACK_FUNCTION)
HK_LIBRARY(Atan2, "atan2", "vv", HK_TWO)

template <class V>
HK_FN V atan2(V y, V x) {
  return call<Atan2>(y, x);
}

template <class V>
HK_FN V floor(V x) {
  return __builtin_elementwise_floor(x);
}
template <class V>
HK_FN V ceil(V x) {
  return __builtin_elementwise_ceil(x);
}
template <class V>
HK_FN V trunc(V x) {
  return __builtin_elementwise_trunc(x);
}
template <class V>
HK_FN V copysign(V size, V other) {
  return __builtin_elementwise_copysign(size, other);
}

// Winitzki's approximation, which has over two digits, and then Halley's method, which triples them at each
// step.
template <class V>
HK_FN V erfinv(V x) {
  using T = LaneOf<V>;
  constexpr T shape = 0.147;
  constexpr T half_root_of_pi = 0.886226925452758014;
  const V size = abs(x) < 1 ? abs(x) : V{};
  const V w = -log1p(-size * size);
  const V offset = T(2 / (3.141592653589793 * shape)) - w / 2;
  V y = sqrt(w / (shape * (sqrt(offset * offset + w * (1 / shape)) + offset)));
  HK_UNROLL
  for (int step = 0; step < (sizeof(T) == 4 ? 1 : 3); ++step) {
    const V excess = size < T(0.5) ? erf(y) - size : (1 - size) - erfc(y);
    const V newton = excess * half_root_of_pi * exp(y * y);
    y -= newton / (1 + y * newton);
  }
  const V outside = abs(x) == 1 ? splat<V>(highest<T>()) : splat<V>(__builtin_nanf(""));
  return copysign(abs(x) < 1 ? y : outside, x);
}

// For an f32's value, in f64, whose spare digits cover what cancels near 1 and 2. It steps up to where
// Stirling's series is good to 1e-15, and reflects a negative x.
template <class V>
HK_FN V lgamma_of_single(V x) {
  constexpr int steps = 8;
  constexpr f64 pi = 3.141592653589793;
  constexpr f64 half_log_of_two_pi = 0.918938533204672742;
  const V start = x < 0 ? 1 - x : x;
  const V far = start < steps ? start + steps : start;
  V product = start;
  HK_UNROLL
  for (int step = 1; step < steps; ++step) product *= start + f64(step);
  V factor = start < steps ? 1 / product : splat<V>(1);
  if (any(x < 0)) factor = x < 0 ? factor * abs(sin(pi * (x - round_even(x)))) * (1 / pi) : factor;
  const V r = 1 / far;
  const V s = r * r;
  const V series =
      r *
      (1. / 12 - s * (1. / 360 - s * (1. / 1260 - s * (1. / 1680 - s * (1. / 1188 - s * (691. / 360360))))));
  const V sum = (far - 0.5) * log(far) - far + half_log_of_two_pi + series + log(factor);
  const V result = (x == 1) | (x == 2) ? V{} : x < 0 ? -sum : sum;
  return (abs(x) == highest<f64>()) | (x == 0) ? splat<V>(highest<f64>()) : result;
}

// libm's lgamma would write the sign to a global.
f64 lgamma_with_sign(f64, int*) __asm__("lgamma_r");

template <class V>
HK_FN V lgamma(V x) {
  if constexpr (sizeof(LaneOf<V>) == 4) {
    return cast<f32>(lgamma_of_single(cast<f64>(x)));
  } else {
    int sign;
    HK_NO_UNROLL
    for (int i = 0; i < lanes_in<V>; ++i) x[i] = lgamma_with_sign(x[i], &sign);
    return x;
  }
}

}  // namespace kernel
