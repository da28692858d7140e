// Clang's portable vectors. A pack may be wider than a register: the compiler then uses several, which gives
// every accumulator independent chains.
#pragma once
#define HK_CPU
#pragma clang diagnostic ignored "-Wpsabi"
#include "convert.hip"

#define HK_UNROLL _Pragma("unroll")
#define HK_NO_UNROLL _Pragma("nounroll")
#define HK_INLINED __attribute__((always_inline))

namespace hk {

// Storage types are their bits, and a lane of `bool` is 0 or -1. These are structs because Clang works out a
// struct once, and an alias at every use.
template <class T>
struct LaneFor {
  using Type =
      Choose<is_half<T>, u16, Choose<is_same<T, bool8> || is_fp8<T>, u8, Choose<is_same<T, bool>, i32, T>>>;
};
template <class T>
using Lane = typename LaneFor<T>::Type;

template <class T, int n>
struct PackFor {
  using Type [[gnu::vector_size(n * sizeof(Lane<T>))]] = Lane<T>;
};
template <class T, int n>
using Pack = typename PackFor<T, n>::Type;

template <class V>
struct LaneIn {
  using Type = __remove_cvref(decltype(V{}[0]));
};
template <class V>
using LaneOf = typename LaneIn<V>::Type;
template <class V>
constexpr int lanes_in = sizeof(V) / sizeof(LaneOf<V>);

#if defined(__AVX512F__)
constexpr int register_bytes = 64;
#elif defined(__AVX2__)
constexpr int register_bytes = 32;
#else
constexpr int register_bytes = 16;
#endif
constexpr int line_bytes = 64;

template <class T>
HK_FN constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class, int... i>
struct Indices {
  template <class V, class Source>
  static HK_FN auto shuffle(V a, V b, Source source) {
    return __builtin_shufflevector(a, b, source(i)...);
  }
  template <int first, class V>
  static HK_FN auto slice(V v) {
    return __builtin_shufflevector(v, v, (first + i)...);
  }
  template <class V>
  static constexpr V values = {LaneOf<V>(i)...};
};
template <int n>
using UpTo = __make_integer_seq<Indices, int, n>;

// Lane i of the result is lane source(i) of a and b laid end to end.
template <int n, class V, class Source>
HK_FN auto shuffle(V a, V b, Source source) {
  return UpTo<n>::shuffle(a, b, source);
}

template <class V>
constexpr V lane_numbers = UpTo<lanes_in<V>>::template values<V>;

template <int first, int n, class V>
HK_FN auto slice(V v) {
  return UpTo<n>::template slice<first>(v);
}

template <class V>
HK_FN auto join(V a, V b) {
  return shuffle<2 * lanes_in<V>>(a, b, [](int i) { return i; });
}

template <class V>
HK_FN V reverse(V v) {
  return shuffle<lanes_in<V>>(v, v, [](int i) { return lanes_in<V> - 1 - i; });
}

template <class V>
HK_FN V splat(LaneOf<V> value) {
  using Splatting = LaneOf<V> __attribute__((ext_vector_type(lanes_in<V>)));
  return V(Splatting(value));
}

// For a pack of n lanes or of one.
template <int n, class V>
HK_FN auto spread(V v) {
  if constexpr (lanes_in<V> == n) {
    return v;
  } else {
    return splat<Pack<LaneOf<V>, n>>(v[0]);
  }
}

template <class T, class V>
HK_FN auto cast(V v) {
  return __builtin_convertvector(v, Pack<T, lanes_in<V>>);
}

template <class Mask, class V>
HK_FN V select(Mask mask, V if_true, V if_false) {
  return __builtin_convertvector(mask, decltype(if_true == if_true)) ? if_true : if_false;
}

// Combines the registers of a pack, lane by lane. LLVM would narrow and join their masks, at twice the cost.
template <class V, class Combine>
HK_FN auto in_one_register(V v, Combine combine) {
  if constexpr (sizeof(V) <= register_bytes) {
    return v;
  } else {
    constexpr int half = lanes_in<V> / 2;
    return in_one_register(combine(slice<0, half>(v), slice<half, half>(v)), combine);
  }
}

template <class Mask>
HK_FN bool any(Mask mask) {
  return __builtin_reduce_or(in_one_register(mask, [](auto a, auto b) HK_INLINED { return a | b; })) != 0;
}
template <class Mask>
HK_FN bool all(Mask mask) {
  return __builtin_reduce_and(in_one_register(mask, [](auto a, auto b) HK_INLINED { return a & b; })) != 0;
}

// Combines the lanes pairwise, down to one.
template <class V, class Combine>
HK_FN auto fold(V v, Combine combine) {
  constexpr int half = lanes_in<V> / 2;
  if constexpr (half == 0) {
    return v;
  } else if constexpr (half == 1) {
    // Packs of one lane would pass through integer registers.
    return slice<0, 1>(combine(v, reverse(v)));
  } else {
    return fold(combine(slice<0, half>(v), slice<half, half>(v)), combine);
  }
}

template <class V>
HK_FN V read(const u8* address) {
  V v;
  __builtin_memcpy(&v, address, sizeof v);
  return v;
}

// Hides where `v` came from, so that LLVM doesn't rewrite what made it together with what uses it.
template <class V>
HK_FN V opaque(V v) {
#ifdef __x86_64__
#pragma clang fp reassociate(on)
  if constexpr (sizeof v >= sizeof(f32)) return V(__arithmetic_fence(Pack<f32, sizeof v / sizeof(f32)>(v)));
#endif
  return v;
}

// Groups of `side` lanes that lie `distance` bytes apart. With groups of 16 bytes, loads do the part of a
// shuffle that would cross them, which is the slow part.
template <class T, int side, int groups>
HK_FN auto read_groups(const u8* start, i64 distance) {
  if constexpr (groups == 1) {
    return read<Pack<T, side>>(start);
  } else {
    const auto both = join(read_groups<T, side, groups / 2>(start, distance),
                           read_groups<T, side, groups / 2>(start + groups / 2 * distance, distance));
    return sizeof both <= register_bytes ? opaque(both) : both;
  }
}

template <class V>
HK_FN void write(u8* address, V v) {
  __builtin_memcpy(address, &v, sizeof v);
}

// Lane i of the result is lane source(i) of the packs laid end to end.
template <int n, class V, int count, class Source>
HK_FN auto pick(const V (&packs)[count], Source source) {
  if constexpr (count <= 2) {
    return shuffle<n>(packs[0], packs[count - 1], source);
  } else {
    decltype(join(V{}, V{})) pairs[(count + 1) / 2];
    HK_UNROLL
    for (int i = 0; i < count; i += 2) pairs[i / 2] = join(packs[i], packs[smaller(i + 1, count - 1)]);
    return pick<n>(pairs, source);
  }
}

}  // namespace hk
