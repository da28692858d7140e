// Gathers and scatters. Their lanes lie at `offsets` from `start`, in elements, and only those where `when`
// holds touch memory. `when` has all the lanes, or one that stands for them. Offsets are i32 only if the
// tensor's elements are aligned and its bytes can be counted in that type.
#pragma once
#include "cpu/folds.hip"
#include "cpu/lane_bits.hip"

namespace kernel {
using namespace hk;

// In place of offsets that are known to be 0, 1, 2 and so on.
template <int n>
struct Neighbours {};

#ifdef __AVX2__
constexpr bool has_gather_instruction = true;

template <class V>
HK_FN V gather_words(const u8* start, V bytes, V when) {
  constexpr int n = lanes_in<V>;
  if constexpr (sizeof(V) > register_bytes) {
    return join(gather_words(start, slice<0, n / 2>(bytes), slice<0, n / 2>(when)),
                gather_words(start, slice<n / 2, n / 2>(bytes), slice<n / 2, n / 2>(when)));
#ifdef __AVX512F__
  } else if constexpr (n == 16) {
    return __builtin_ia32_gathersiv16si(V{}, start, bytes, lane_bits(when != 0), 1);
#endif
  } else {
    return __builtin_ia32_gatherd_d256(V{}, reinterpret_cast<const i32*>(start), bytes, when, 1);
  }
}
#else
constexpr bool has_gather_instruction = false;

template <class V>
V gather_words(const u8* start, V bytes, V when);
#endif

// A narrow element is cut from the aligned word that holds it, which never lies in another page.
template <class T, class V>
HK_FN auto gather_by_words(const T* start, V offsets, V when) {
  using Result = Pack<T, lanes_in<V>>;
  const u8* const first = reinterpret_cast<const u8*>(start);
  const V bytes = offsets * i32(sizeof(T));
  if constexpr (sizeof(T) == 8) {
    const auto half = [&](int at)
                          HK_INLINED { return cast<u64>(cast<u32>(gather_words(first + at, bytes, when))); };
    return Result(half(0) | half(4) << 32);
  } else if constexpr (sizeof(T) == 4) {
    return Result(gather_words(first, bytes, when));
  } else {
    const i32 excess = u64(start) % 4;
    const V at = bytes + excess;
    return cast<T>(gather_words(first - excess, at & -4, when) >> (at & 3) * 8);
  }
}

// Both give 0 where `when` is false.
template <class T, int n, class Mask>
HK_FN Pack<T, n> gather(const T* start, Neighbours<n>, Mask when) {
  const u8* const first = reinterpret_cast<const u8*>(start);
  if (__builtin_expect(all(when), true)) return read<Pack<T, n>>(first);
  if (!any(when)) return {};
  return load_each<T>(spread<n>(when), [&](int i) HK_INLINED { return first + i * sizeof(T); });
}

template <class T, class Offsets, class Mask>
HK_FN auto gather(const T* start, Offsets offsets, Mask when) {
  constexpr int n = lanes_in<Offsets>;
  const auto address = [&](int i) HK_INLINED { return reinterpret_cast<const u8*>(start + offsets[i]); };
  if constexpr (n == 1) {
    return when[0] ? read<Pack<T, 1>>(address(0)) : Pack<T, 1>{};
  } else {
    // Most packs of a reshaped view turn out to be neighbours.
    if (all(offsets == offsets[0] + lane_numbers<Offsets>) && all(when)) return read<Pack<T, n>>(address(0));
    if constexpr (has_gather_instruction && n >= 8 && sizeof(offsets[0]) == 4) {
      return gather_by_words(start, offsets, spread<n>(when));
    } else {
      return any(when) ? load_each<T>(spread<n>(when), address) : Pack<T, n>{};
    }
  }
}

// The elements at `place` with the updates folded in. Those that replace them have their type already.
template <class Fold, class T, class V>
HK_FN auto updated(const T* place, V updates) {
  using Wide = LaneOf<V>;
  if constexpr (is_same<Fold, Replacing>) {
    return updates;
  } else {
    V total = Fold::of(convert_pack<Wide, T>(read<Pack<T, lanes_in<V>>>(reinterpret_cast<const u8*>(place))),
                       updates);
    if constexpr (!is_real<Wide> && sizeof(T) < sizeof(Wide))
      total = minimum(maximum(total, splat<V>(lowest<T>())), splat<V>(highest<T>()));
    return convert_pack<T, Wide>(total);
  }
}

// The lanes before it belong to the pack before.
template <class Counted>
HK_FN int first_counted(Counted counted) {
  if constexpr (is_same<Counted, EveryLane>) {
    return 0;
  } else {
    return counted.first;
  }
}

// The lanes take effect in their order.
template <class Fold, class Counted, class V, class T, class Offsets, class Mask>
HK_FN void scatter(Counted counted, V updates, T* start, Offsets offsets, Mask when) {
  constexpr int n = lanes_in<V>;
  // Loads take lanes out of memory faster than shuffles take them out of registers.
  __asm__("" : "+m"(offsets));
  const auto update = [&](int i) HK_INLINED {
    T* const place = start + offsets[i];
    write(reinterpret_cast<u8*>(place), updated<Fold>(place, Pack<LaneOf<V>, 1>{updates[i]}));
  };
  if (n <= 16 && first_counted(counted) == 0 && all(when)) {
    HK_UNROLL
    for (int i = 0; i < n; ++i) update(i);
  } else if (any(when)) {
    const auto whens = spread<n>(when);
    HK_NO_UNROLL
    for (int i = first_counted(counted); i < n; ++i) {
      if (whens[i]) update(i);
    }
  }
}

template <class Fold, class Counted, class V, class T, int n, class Mask>
HK_FN void scatter(Counted counted, V updates, T* start, Neighbours<n>, Mask when) {
  u8* const first = reinterpret_cast<u8*>(start);
  if (__builtin_expect(all(when), true)) {
    auto elements = updated<Fold>(start, updates);
    if (__builtin_expect(first_counted(counted) != 0, false))
      elements = LanesFrom{first_counted(counted)}.only(elements, read<Pack<T, n>>(first));
    write(first, elements);
  } else if constexpr (lanes_in<Mask> > 1) {
    scatter<Fold>(counted, updates, start, lane_numbers<Pack<i32, n>>, when);
  }
}

// In place of the lanes that count: nothing is stored, and `row` learns the part of the address that all
// share.
struct Probe {
  u64* row;
};
template <class Fold, class V, class T, class Offsets, class Mask>
HK_FN void scatter(Probe probe, V, T* start, Offsets, Mask) {
  *probe.row = u64(start);
}
template <class Fold, class V, class T, int n, class Mask>
HK_FN void scatter(Probe probe, V, T* start, Neighbours<n>, Mask) {
  *probe.row = u64(start);
}

}  // namespace kernel
