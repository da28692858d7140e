// The functions of one operand that kernels take as they are from the device's math library. Each must be in
// CUDA's library, in OCML, and in glibc's libm and libmvec.
#pragma once

// clang-format off
// Every kernel has these.
#define HK_FOR_COMMON_FUNCTIONS(DEFINE) \
  DEFINE(erf)                           \
  DEFINE(tanh)

// These come with library.hip.
#define HK_FOR_LIBRARY_FUNCTIONS(DEFINE)                  \
  DEFINE(exp2) DEFINE(expm1) DEFINE(log2) DEFINE(log10)   \
  DEFINE(sin) DEFINE(cos) DEFINE(tan)                     \
  DEFINE(asin) DEFINE(acos) DEFINE(atan)                  \
  DEFINE(sinh) DEFINE(cosh)                               \
  DEFINE(asinh) DEFINE(acosh) DEFINE(atanh)               \
  DEFINE(erfc)

// And so do these, which only the GPUs' libraries and libm need have.
#define HK_FOR_GPU_LIBRARY_FUNCTIONS(DEFINE) \
  DEFINE(floor) DEFINE(ceil) DEFINE(trunc) DEFINE(lgamma)
// clang-format on
