// What a sort moves. A key becomes a *code*, a signed integer that ascends in the wanted order, and an
// *entry* is a code with its place below it. No two entries are then equal, so any way to sort them is
// stable.
#pragma once
#include "cpu/access.hip"

namespace kernel {
using namespace hk;

template <class Key, bool descends>
struct Codes {
  static constexpr bool is_float = is_real<Key> || is_half<Key>;
  using Signed =
      Choose<sizeof(Key) <= 2, Choose<sizeof(Key) == 1, i8, i16>, Choose<sizeof(Key) == 4, i32, i64>>;
  using Code = Choose<sizeof(Key) == 8, i64, i32>;
  static constexpr Code sign = Signed(u64(1) << (8 * sizeof(Key) - 1));
  static constexpr Code bias = !is_float && Lane<Key>(-1) > 0 ? sign : 0;
  static constexpr Code infinity = is_same<Key, f16>    ? 0x7c00
                                   : is_same<Key, bf16> ? 0x7f80
                                   : sizeof(Key) == 4   ? 0x7f800000
                                                        : 0x7ff0000000000000;
  // Of floats. Each of these stands for several patterns of bits.
  static constexpr Code of_zeros = descends ? -1 : 0;
  static constexpr Code of_nans = (infinity + 1) ^ of_zeros;

  template <int n>
  static HK_FN Pack<Code, n> at(const Key* keys) {
    using V = Pack<Code, n>;
    V code = cast<Code>(read<Pack<Signed, n>>(reinterpret_cast<const u8*>(keys))) ^ bias;
    if constexpr (is_float) {
      const V size = code & ~sign;
      code = size > infinity ? splat<V>(infinity + 1) : code < 0 ? -size : size;
    }
    return descends ? ~code : code;
  }

  template <class V>
  static HK_FN auto keys_of(V code) {
    code = descends ? ~code : code;
    if constexpr (is_float) code = code < 0 ? -code | sign : code;
    return cast<Signed>(code ^ bias);
  }
};

enum class Entry {
  key,         // No places are wanted.
  short_pair,  // 16 bits of each.
  pair,        // 32 bits and 30. They are positive, normal f64 too, whose minima every level has.
  wide_pair,   // 64 bits of each.
};

template <Entry kind, class Code>
struct Entries {
  using Type = Choose<kind == Entry::key, Code,
                      Choose<kind == Entry::short_pair, i32, Choose<kind == Entry::pair, i64, __int128>>>;
  using Compared = Choose<kind == Entry::pair, f64, Type>;
  using Index = Choose<sizeof(Type) == 16, i64, i32>;
  static constexpr int place_bits = kind == Entry::short_pair ? 16 : 30;
  static constexpr i64 bias = kind == Entry::pair ? (1ll << 61) + (1ll << 52) : 0;

  // Their places count up from `first`.
  template <class V>
  static HK_FN void put(Type* entries, V codes, i64 first) {
    constexpr int n = lanes_in<V>;
    u8* const to = reinterpret_cast<u8*>(entries);
    if constexpr (kind == Entry::key) {
      write(to, codes);
    } else if constexpr (kind == Entry::wide_pair) {
      write(to, shuffle<2 * n>(first + lane_numbers<Pack<i64, n>>, cast<i64>(codes),
                               [](int i) { return i / 2 + i % 2 * n; }));
    } else {
      write(to, (cast<Type>(codes) << place_bits) + (Type(bias + first) + lane_numbers<Pack<Type, n>>));
    }
  }

  template <int n, int half>
  static HK_FN auto halves(const Type* entries) {
    const auto both = read<Pack<i64, 2 * n>>(reinterpret_cast<const u8*>(entries));
    return shuffle<n>(both, both, [](int i) { return 2 * i + half; });
  }

  template <int n>
  static HK_FN Pack<Code, n> codes(const Type* entries) {
    if constexpr (kind == Entry::wide_pair) {
      return cast<Code>(halves<n, 1>(entries));
    } else {
      const auto whole = read<Pack<Type, n>>(reinterpret_cast<const u8*>(entries));
      return cast<Code>(kind == Entry::key ? whole : (whole - Type(bias)) >> place_bits);
    }
  }

  template <int n>
  static HK_FN Pack<Index, n> places(const Type* entries) {
    if constexpr (kind == Entry::wide_pair) {
      return halves<n, 0>(entries);
    } else {
      return cast<i32>(read<Pack<Type, n>>(reinterpret_cast<const u8*>(entries))) & ((1 << place_bits) - 1);
    }
  }
};

}  // namespace kernel
