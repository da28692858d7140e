// Loads and stores of one pack of each operand. No pack is ever partly outside a run: the last one of a run
// overlaps the one before it.
#pragma once
#include "cpu/accumulators.hip"
#include "cpu/transpose.hip"

namespace hk {

constexpr u64 page_bytes = 4096;

enum class Access {
  stepped,   // Lanes lie `step` elements apart.
  strided,   // Their distance is a launch argument.
  any,       // The same, and it is tested for being that of neighbours either way, or 0.
  position,  // The address itself is the value.
};

// Which stores bypass the cache. They pay only where they fill whole lines.
enum class Streaming {
  none,
  lines,    // Those of packs that turn out to be whole lines.
  stretch,  // All: they follow one another, and are aligned to 16 bytes.
  inner,    // All but those at the ends of a row, whose packs are shifted to start on lines.
};

// Where an operand is loaded.
enum class Role {
  plain,
  border,         // Only outside the regions of cpu/borders.hip.
  folded_border,  // The same, and its address leaves out the channel and the pixel.
};

struct Operand {
  int bytes;
  Access access;
  int step;
  bool written;
  Streaming streaming;
  int prefetched_pages;  // How many at a time; 0 for no prefetches.
  bool fetches_ends;     // Each row's last line is prefetched too.
  Role role;
  int positive_from;  // Of a sign that regions are told by, the first in which it is not negative. Or -1.
  bool is_uniform;    // A sign that is the same in every lane.
};

// What loads need where their bounds cut a pack. Distances are in bytes.
template <int operands>
struct Edges {
  // A pack that starts this far from its operand's origin stays within the tensor's memory.
  i64 least[operands];
  i64 greatest[operands];
  i64 channel_stride[operands];  // Of folded operands.
  i64 pixel_stride[operands];
  Divisor<i64> channels;
};

// An address in each operand. Here and below, what is done for each operand is a fold and not a loop, since
// unrolling the many copies of a loop would take a third of the compile.
template <class Operands>
struct Addresses;
template <int... k>
struct Addresses<Indices<int, k...>> {
  u8* of[sizeof...(k)];

  HK_FN Addresses moved(const i64 (&stride)[sizeof...(k)], i64 times) const {
    return {{(of[k] + stride[k] * times)...}};
  }
};
template <int operands>
using Place = Addresses<UpTo<operands>>;

// What all the packs of a launch share.
template <int operands>
struct Lanes {
  i64 stride[operands];  // In bytes.
  // Spelled out for what is interleaved, so that the compiler sees all the turns load the same vectors.
  i64 turn_stride[operands];
  bool in_place;     // An output is an input too, so computing a lane twice gives two values.
  bool backwards;    // The packs are taken from last to first.
  bool one_stretch;  // Neither cursors nor prefetches go to several pages at a time.
  u8* const* origin;
  const Edges<operands>* edges;
  bool streams = false;  // Stores of Access::any bypass the cache where they can.
};

// A load waits for an earlier store to the same place in any page. That can halve the speed where an output
// is a line or two ahead of an input, as a heap puts it, unless they are walked backwards. Then an input that
// is ahead of the output does the same.
template <class... Input>
HK_FN bool is_just_ahead(const u8* output, Input... input) {
  u64 ahead = page_bytes;
  u64 behind = 3 * line_bytes;
  ((ahead = smaller(ahead, u64(output - input - 1) % page_bytes)), ...);
  ((behind = smaller(behind, u64(input - output - 1) % page_bytes)), ...);
  return ahead < behind;
}

HK_FN bool starts_a_line(const u8* address) { return u64(address) % line_bytes == 0; }

// Into L1, which reads up to a tenth faster than into L2, unless that would displace the scratch.
template <bool has_scratch>
HK_FN void prefetch(const u8* address) {
  __builtin_prefetch(address, 0, has_scratch ? 2 : 3);
}

// Reorders the lines of each aligned group of pages, so that neighbours go to one page after another. Most
// cores read several pages at a time faster than one.
template <int pages>
HK_FN const u8* dealt_to_pages(const u8* address, bool one_stretch) {
  if (pages == 1 || one_stretch) return address;
  const u64 line = u64(address) / line_bytes;
  return reinterpret_cast<const u8*>((u64(address) & -(pages * page_bytes)) + line % pages * page_bytes +
                                     line / pages * line_bytes % page_bytes);
}

template <bool has_scratch, int pages, int... line>
HK_FN void prefetch_lines(const u8* address, bool one_stretch, Indices<int, line...>) {
  (prefetch<has_scratch>(dealt_to_pages<pages>(address + line * line_bytes, one_stretch)), ...);
}

// Stores that bypass the cache, of `bytes` each and aligned to that. They are spelled out because LLVM loses
// the mark of __builtin_nontemporal_store when it rewrites a store.
template <int bytes, class V>
HK_FN void stream(u8* address, V v) {
  if constexpr (sizeof(V) > bytes) {
    constexpr int half = lanes_in<V> / 2;
    stream<bytes>(address, slice<0, half>(v));
    stream<bytes>(address + sizeof(V) / 2, slice<half, half>(v));
  } else {
    using Register = Pack<f32, sizeof(V) / sizeof(f32)>;
#if defined(__AVX__)
    __asm__("vmovntps %1, %0" : "=m"(*reinterpret_cast<Register*>(address)) : "v"(Register(v)));
#elif defined(__x86_64__)
    __asm__("movntps %1, %0" : "=m"(*reinterpret_cast<Register*>(address)) : "x"(Register(v)));
#else
    __builtin_nontemporal_store(Register(v), reinterpret_cast<Register*>(address));
#endif
  }
}

template <class V>
HK_FN void stream_from(int first_byte, u8* address, V v) {
  HK_NO_UNROLL
  for (int at = first_byte; at < sizeof v; at += 16)
    stream<16>(address + at, read<Pack<f32, 4>>(reinterpret_cast<const u8*>(&v) + at));
}

// Up to twice `piece` bytes, as two moves that overlap. A call of memcpy would spill every register.
template <int piece, int least>
HK_FN void copy_few(u8* to, const u8* from, i64 bytes) {
  if (bytes >= piece) {
    __builtin_memcpy(to, from, piece);
    __builtin_memcpy(to + bytes - piece, from + bytes - piece, piece);
  } else if constexpr (piece > least) {
    copy_few<piece / 2, least>(to, from, bytes);
  }
}

// Bytes `first` to `end` of a pack that would lie at `address`. No other line is touched: it may be streamed.
template <class V>
HK_FN void write_part(u8* address, V v, int first, int end) {
  const u8* bytes = reinterpret_cast<const u8*>(&v);
  if constexpr (sizeof v > line_bytes) {
    if (end - first >= line_bytes && u64(address + first) % line_bytes == 0) {
      stream<register_bytes>(address + first, read<Pack<u8, line_bytes>>(bytes + first));
      first += line_bytes;
    }
  }
  copy_few<sizeof v / 2, sizeof v[0]>(address + first, bytes + first, end - first);
}

// Makes the stores that bypassed the cache visible to other threads.
HK_FN void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

// The lanes before `first` repeat columns of the pack before, but have totals of their own.
struct Repeating : EveryLane {
  int first = 0;
};

// Only these lanes are stored.
struct LanesBetween {
  int first;
  int end;
};

// Or LLVM would work out its multiples ahead of the loop, and keep them in registers for a branch that is
// seldom taken.
HK_FN i64 opaque_stride(i64 stride) {
  __asm__ volatile("" : "+r"(stride));
  return stride;
}

// Whatever doesn't depend on a kernel's Config is kept out of Io, so that a worker instantiates it only once.
template <class T, int n, Access access, int step, int turn>
HK_FN Pack<T, n> load_lanes(const u8* address, i64 stride) {
  using V = Pack<T, n>;
  if constexpr (access == Access::position) {
    return T(i64(address)) + lane_numbers<V> * T(stride);
  } else if constexpr (n > 1 && access == Access::any) {
    if (__builtin_expect(stride == sizeof(T), true)) return read<V>(address);
    if (stride == 0) return splat<V>(read<Lane<T>>(address));
    if (stride == -i64(sizeof(T))) return load_lanes<T, n, Access::stepped, -1, -1>(address, stride);
    return load_lanes<T, n, Access::strided, 0, -1>(address, opaque_stride(stride));
  } else if constexpr (n == 1 || access == Access::strided) {
    V v;
    HK_UNROLL
    for (int i = 0; i < n; ++i) v[i] = read<Lane<T>>(address + i * stride);
    return v;
  } else if constexpr (step == 1) {
    return read<V>(address);
  } else if constexpr (step == 0) {
    return splat<V>(read<Lane<T>>(address));
  } else if constexpr (step == -1) {
    return reverse(read<V>(address - (n - 1) * sizeof(T)));
  } else if constexpr (turn >= 0) {
    constexpr int side = smaller<int>(n, 16 / sizeof(T));
    V packs[step];
    HK_UNROLL
    for (int p = 0; p < step; ++p)
      packs[p] =
          read_groups<T, side, n / side>(address + (p * side - turn) * sizeof(T), step * side * sizeof(T));
    return pick<n>(packs, [](int i) {
      const int mixed = i % side * step + turn;
      return i / side * side + mixed / side * n + mixed % side;
    });
  } else {
    // A load that would pass the last lane is moved back, to end there.
    constexpr int last = (n - 1) * (step - 1);
    V packs[step];
    HK_UNROLL
    for (int p = 0; p < step; ++p) packs[p] = read<V>(address + smaller(p * n, last) * sizeof(T));
    return pick<n>(packs, [](int i) {
      const int wanted = i * step / n * n;
      return i * step + (wanted > last ? wanted - last : 0);
    });
  }
}

// Through the cache.
template <Access access, int step, class V>
HK_FN void store_lanes(u8* address, i64 stride, V v) {
  constexpr int n = lanes_in<V>;
  if constexpr (n > 1 && access == Access::any) {
    if (__builtin_expect(stride == sizeof v[0], true)) return write(address, v);
    store_lanes<Access::strided, 0>(address, opaque_stride(stride), v);
  } else if constexpr (n == 1 || access == Access::strided) {
    HK_UNROLL
    for (int i = 0; i < n; ++i) write(address + i * stride, v[i]);
  } else if constexpr (step == -1) {
    write(address - (n - 1) * sizeof(v[0]), reverse(v));
  } else {
    write(address, v);
  }
}

// 0 in the other lanes, whose addresses may lie outside the tensor.
template <class T, class Mask, class Address>
HK_FN auto load_each(Mask when, Address address) {
  constexpr int n = lanes_in<Mask>;
  Lane<T> values[n] = {};
  HK_NO_UNROLL
  for (int i = 0; i < n; ++i) {
    if (when[i]) values[i] = read<Lane<T>>(address(i));
  }
  return bit_cast<Pack<T, n>>(values);
}

// A `turn` of 0 or more says which of a few interleaved rows or items this is. They all load the same
// vectors. A `bound` is k where position k must be at least 0, and ~k where it must be negative.
template <class Config, int n, class Counted = EveryLane, int turn = -1, int region = -1>
struct Io {
  static constexpr int lanes = n;
  static constexpr bool overlaps = is_same<Counted, LanesFrom> || is_same<Counted, Repeating>;
  const Lanes<Config::operands>& shared;
  Place<Config::operands> at;
  Counted counted = {};
  const i64* ahead = nullptr;  // For each operand, the distance in bytes to what will be needed soon.
  // Lanes that the prefetches are moved by. They ascend while the packs go backwards, or memory is slow.
  i64 skew = 0;

  template <int other>
  HK_FN Io<Config, n, Counted, other> in_turn() const {
    return {shared, at.moved(shared.turn_stride, other), counted, ahead, skew};
  }

  template <int known>
  HK_FN Io<Config, n, Counted, turn, known> in_region() const {
    return {shared, at, counted, ahead, skew};
  }

  // For values that are the same in every lane.
  HK_FN Io<Config, 1, EveryLane, -1, region> one_lane() const { return {shared, at}; }

  template <int k>
  HK_FN void fetch_ahead() const {
    constexpr int step = Config::operand[k].step;
    constexpr int bytes = n * Config::operand[k].bytes * (step > 1 ? step : 1);
    if constexpr (turn <= 0 || step <= 1) {
      if (!ahead) return;
      prefetch_lines<Config::has_scratch, Config::operand[k].prefetched_pages>(
          at.of[k] + ahead[k] + shared.stride[k] * skew, shared.one_stretch,
          UpTo<(bytes + line_bytes - 1) / line_bytes>{});
    }
  }

  template <int k, class T, int own_turn = turn>
  HK_FN Pack<T, n> load() const {
    if constexpr (Config::operand[k].prefetched_pages > 0) fetch_ahead<k>();
    return load_lanes<T, n, Config::operand[k].access, Config::operand[k].step, own_turn>(at.of[k],
                                                                                          shared.stride[k]);
  }

  static constexpr bool is_inside = region >= 0;
  template <int bound>
  static constexpr Operand sign = Config::operand[bound < 0 ? ~bound : bound];
  template <int bound>
  static constexpr bool is_uniform = n == 1 || sign<bound>.is_uniform;
  template <int bound>
  static constexpr bool holds_inside = (region < sign<bound>.positive_from) == (bound < 0);

  // Not negative where the bound holds.
  template <int bound>
  HK_FN i64 room_at(int lane) const {
    constexpr int k = bound < 0 ? ~bound : bound;
    const i64 position = i64(at.of[k]) + lane * shared.stride[k];
    return bound < 0 ? ~position : position;
  }
  template <int bound>
  HK_FN bool always_holds() const {
    return (room_at<bound>(0) | room_at<bound>(n - 1)) >= 0;
  }
  template <int bound>
  HK_FN bool never_holds() const {
    return (room_at<bound>(0) & room_at<bound>(n - 1)) < 0;
  }

  template <int bound>
  HK_FN Pack<i32, n> rooms() const {
    constexpr int k = bound < 0 ? ~bound : bound;
    constexpr int bytes = Config::operand[k].bytes;
    const auto position = load<k, Choose<bytes == 4, i32, i64>>();
    return cast<i32>((bound < 0 ? ~position : position) >> (8 * bytes - 32));
  }

  template <int bound>
  HK_FN Pack<bool, n> holds() const {
    if constexpr (is_inside) return splat<Pack<bool, n>>(holds_inside<bound> ? -1 : 0);
    return rooms<bound>() >= 0;
  }

  // For bounds that each hold in some lane. LLVM would narrow their masks to join them.
  template <int... bound>
  HK_FN Pack<bool, n> all_hold() const {
    const Pack<i32, n> none = {};
    return opaque((none | ... | (is_uniform<bound> ? none : rooms<bound>()))) >= 0;
  }

  template <int bound, class V>
  HK_FN V select_by(V if_true, V if_false) const {
    if constexpr (is_inside) {
      return holds_inside<bound> ? if_true : if_false;
    } else {
      if (always_holds<bound>()) return if_true;
      if (is_uniform<bound> || never_holds<bound>()) return if_false;
      return select(holds<bound>(), if_true, if_false);
    }
  }

  // 0 in the lanes where a bound fails.
  template <int k, class T, int... bound>
  HK_FN Pack<T, n> load_within() const {
    constexpr Role role = Config::operand[k].role;
    if constexpr (is_inside) {
      if constexpr (role == Role::plain && (holds_inside<bound> && ...)) return load<k, T, -1>();
      return {};
    } else {
      if ((never_holds<bound>() || ...)) return {};
      const auto& edges = *shared.edges;
      if constexpr (role == Role::folded_border) {
        return load_each<T>(all_hold<bound...>(), [&](int i) HK_INLINED {
          i64 pixel = room_at<Config::column_operand>(i);
          const i64 channel = edges.channels.take_digit(pixel);
          return at.of[k] + channel * edges.channel_stride[k] + pixel * edges.pixel_stride[k];
        });
      } else {
        if (((is_uniform<bound> || always_holds<bound>()) && ...)) return load<k, T, -1>();
        // Most lanes that are outside their row or plane lie in another, and can be read too.
        const i64 distance = at.of[k] - shared.origin[k];
        if (__builtin_expect(distance >= edges.least[k] && distance <= edges.greatest[k], true))
          return select(all_hold<bound...>(), load<k, T, -1>(), Pack<T, n>{});
        return load_each<T>(all_hold<bound...>(),
                            [&](int i) HK_INLINED { return at.of[k] + i * shared.stride[k]; });
      }
    }
  }

  // With the lanes that the pack before has updated as they are.
  template <int k, class T>
  HK_FN Pack<T, n> updated_once(Pack<T, n> v) const {
    if constexpr (overlaps) {
      if (__builtin_expect(shared.in_place && counted.first != 0, false))
        return LanesFrom{counted.first}.only(v, load<k, T>());
    }
    return v;
  }

  // Operands that fill each other's gaps, in the order of their addresses.
  template <class T, int first, int... k, class... V>
  HK_FN void store_zipped(Pack<T, n> v, V... more) const {
    if constexpr (n == 1) {
      store<first, T>(v);
      (store<k, T>(more), ...);
    } else if constexpr (!is_same<Counted, Seed>) {
      Pack<T, n> packs[] = {updated_once<first, T>(v), updated_once<k, T>(more)...};
      regroup<n, true>(packs, UpTo<1 + sizeof...(k)>{});
      if constexpr (Config::operand[first].prefetched_pages > 0) fetch_ahead<first>();
      HK_UNROLL
      for (int p = 0; p <= sizeof...(k); ++p) {
        if constexpr (Config::operand[first].streaming == Streaming::stretch) {
          stream<16>(at.of[first] + p * sizeof v, packs[p]);
        } else {
          write(at.of[first] + p * sizeof v, packs[p]);
        }
      }
    }
  }

  template <int k, class T>
  HK_FN void store(Pack<T, n> v) const {
    constexpr Streaming streaming = Config::operand[k].streaming;
    constexpr bool is_fetched = Config::operand[k].prefetched_pages > 0;
    u8* address = at.of[k];
    if constexpr (is_same<Counted, Seed>) return;
    v = updated_once<k, T>(v);
    if constexpr (is_same<Counted, LanesBetween>) {
      write_part(address, v, counted.first * sizeof(T), counted.end * sizeof(T));
    } else if constexpr (streaming == Streaming::inner) {
      stream<register_bytes>(address, v);
    } else if constexpr (n == 1 || streaming == Streaming::none) {
      if constexpr (Config::streams && Config::operand[k].access == Access::any && sizeof v >= 16) {
        if (shared.streams && shared.stride[k] == sizeof v[0] && u64(address) % 16 == 0)
          return stream<16>(address, v);
      }
      if constexpr (is_fetched) fetch_ahead<k>();
      store_lanes<Config::operand[k].access, Config::operand[k].step>(address, shared.stride[k], v);
    } else {
      // The pack before has streamed the first lanes, and a line that is streamed again in part is slow.
      if constexpr (overlaps && streaming == Streaming::stretch) {
        if (__builtin_expect(counted.first != 0, false))
          return stream_from(counted.first * sizeof(v[0]), address, v);
      }
      if (u64(address) % smaller<int>(sizeof v, line_bytes) == 0) {
        stream<register_bytes>(address, v);
      } else if constexpr (streaming == Streaming::stretch) {
        stream<16>(address, v);
      } else {
        if constexpr (is_fetched) fetch_ahead<k>();
        write(address, v);
      }
    }
  }

  template <int k, class T>
  HK_FN void store_where(Pack<bool, n> when, Pack<T, n> v) const {
    if constexpr (!is_same<Counted, Seed>) {
      if (all(when)) return store<k, T>(v);
      if constexpr (overlaps) when = LanesFrom{counted.first}.only(when, Pack<bool, n>{});
      if (!any(when)) return;
      HK_NO_UNROLL
      for (int i = 0; i < n; ++i) {
        if (when[i]) write(at.of[k] + i * shared.stride[k], v[i]);
      }
    }
  }
};

}  // namespace hk
