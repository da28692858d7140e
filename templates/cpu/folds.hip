// How a scan or a scatter combines a value with what came before it. Like library.hip, this and the files
// that include it are in the kernel's own namespace.
#pragma once
#include "cpu/access.hip"

namespace kernel {
using namespace hk;

struct Replacing {};

struct Adding {
  template <class V>
  static HK_FN V identity() {
    return -V{};
  }
  template <class V>
  static HK_FN V of(V a, V b) {
    return a + b;
  }
};

struct Multiplying {
  template <class V>
  static HK_FN V identity() {
    return splat<V>(1);
  }
  template <class V>
  static HK_FN V of(V a, V b) {
    return a * b;
  }
};

struct Least {
  template <class V>
  static HK_FN V identity() {
    return splat<V>(highest<LaneOf<V>>());
  }
  template <class V>
  static HK_FN V of(V a, V b) {
    return minimum(a, b);
  }
};

struct Greatest {
  template <class V>
  static HK_FN V identity() {
    return splat<V>(lowest<LaneOf<V>>());
  }
  template <class V>
  static HK_FN V of(V a, V b) {
    return maximum(a, b);
  }
};

}  // namespace kernel
