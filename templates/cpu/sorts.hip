// Sorts. The first sweep writes a row's keys to its room, which are then sorted as entries. The second reads
// the results, a block of ranks at a time.
#pragma once
#include "cpu/loops.hip"
#include "cpu/quicksort.hip"
#include "cpu/sort_entries.hip"

namespace kernel {
using namespace hk;

enum class Phase : i64 { whole, sample, chunks, buckets };

// Sort of generator/plan/cpu/tiling.hpp.
struct SortSizes {
  i64 phase;
  i64 chunk;
  i64 chunks;
  i64 buckets;
  i64 row_bytes;
  i64 entries_at;
  i64 gathered_at;
  i64 splitters_at;
  i64 ends_at;
};

// Each array in a row's room may be read or written up to a pack past its end.
template <class Op, class Config>
struct Sorting : Task<Op, Config> {
  using At = Place<Config::operands>;
  using Kept = typename Op::template Kept<1>;
  using Key = typename Op::Key;
  using Coding = Codes<Key, Op::descends>;
  using Code = typename Coding::Code;
  using Packing = Entries<Config::entry, Code>;
  using E = typename Packing::Type;
  using Sorter = Quicksort<E, typename Packing::Compared>;
  static constexpr int n = 16;
  static constexpr int block = 256;  // Of ranks.

  HK_FN i64 length() const { return this->loops.rows.cut.length; }
  HK_FN i64 ranks() const { return this->loops.columns.cut.length; }

  template <int s>
  HK_FN void run_once(const At& at, Kept& kept) const {
    const NoTotals none;
    Op::template Step<s>::run(Io<Config, 1>{this->lanes, at}, this->arguments, kept, none);
  }

  template <int s, int lanes, class Walk>
  HK_FN void sweep(const Walk& walk, const At& start, Span span, Kept& kept) const {
    const NoTotals none;
    walk.for_stretches(start, span, span.size(), [&](At at, i64 left) HK_INLINED {
      HK_NO_UNROLL
      for (; left >= lanes; left -= lanes, at = at.moved(this->lanes.stride, lanes))
        Op::template Step<s>::run(Io<Config, lanes>{this->lanes, at}, this->arguments, kept, none);
      HK_NO_UNROLL
      for (; left > 0; --left, at = at.moved(this->lanes.stride, 1)) run_once<s>(at, kept);
    });
  }

  HK_FN void write_keys(At item, Key* keys, Span places, Kept& kept) const {
    item.of[Op::keys] = reinterpret_cast<u8*>(keys);
    sweep<1, Config::lanes>(this->loops.rows, item, places, kept);
  }

  static HK_FN void enter_all(const Key* keys, Span places, E* entries) {
    HK_NO_UNROLL
    for (i64 i = places.first; i < places.end; i += n)
      Packing::put(entries + (i - places.first), Coding::template at<n>(keys + i), i);
  }

  // A code that `wanted` of the keys don't exceed, and few more. It is found among the least of twice as many
  // groups of them.
  static HK_FN Code bound_on(const Key* keys, i64 count, i64 wanted, E* entries) {
    const i64 packs = u64(2 * wanted + n - 1) / n;
    const i64 share = u64(count) / n / packs * n;
    if (share == 0) return highest<Code>();
    HK_NO_UNROLL
    for (i64 p = 0; p < packs; ++p, keys += share) {
      auto least = Coding::template at<n>(keys);
      HK_NO_UNROLL
      for (i64 i = n; i < share; i += n) least = minimum(least, Coding::template at<n>(keys + i));
      Packing::put(entries + p * n, least, 0);
    }
    Sorter::sort(entries, packs * n, wanted);
    return Packing::template codes<1>(entries + wanted - 1)[0];
  }

  // Returns how many were entered: the `wanted` first in the order, and some others.
  static HK_FN i64 enter_first(const Key* keys, Span places, i64 wanted, E* entries) {
    constexpr int together = 64;
    const Code bound = bound_on(keys + places.first, places.size(), wanted, entries);
    i64 count = 0;
    HK_NO_UNROLL
    for (i64 first = places.first; first < places.end; first += together) {
      const i64 left = places.end - first;
      u64 bits = 0;
      HK_UNROLL
      for (int i = 0; i < together; i += n)
        bits |= u64(lane_bits(Coding::template at<n>(keys + first + smaller<i64>(i, left)) <= bound)) << i;
      if (left < together) bits &= (u64(1) << left) - 1;
      HK_NO_UNROLL
      for (; bits != 0; bits &= bits - 1) {
        const i64 place = first + __builtin_ctzll(bits);
        Packing::put(entries + count++, Coding::template at<1>(keys + place), place);
      }
    }
    return count;
  }

  // Finds the keys that have one code, one after another.
  template <Code code>
  struct Finder {
    i64 first = -n;
    u32 bits = 0;
    HK_FN i64 next(const Key* keys) {
      HK_NO_UNROLL
      while (bits == 0) bits = lane_bits(Coding::template at<n>(keys + (first += n)) == code);
      const i64 place = first + __builtin_ctz(bits);
      bits &= bits - 1;
      return place;
    }
  };

  // A zero or a NaN is taken from the keys, since its code doesn't tell its bits. If the entries have no
  // places, they must include the first of the row's zeros if they have any, and so for NaNs.
  HK_FN void write_results(At item, const Key* keys, const E* entries, Span ranks, Kept& kept) const {
    alignas(line_bytes) Key values[block];
    alignas(line_bytes) typename Op::Index places[block];
    Finder<Coding::of_zeros> zeros;
    Finder<Coding::of_nans> nans;
    run_once<2>(item, kept);
    HK_NO_UNROLL
    for (i64 first = ranks.first; first < ranks.end; first += block, entries += block) {
      const i64 count = smaller<i64>(block, ranks.end - first);
      HK_NO_UNROLL
      for (i64 i = 0; i < count; i += n) {
        if constexpr (Op::places >= 0)
          write(reinterpret_cast<u8*>(places + i),
                cast<typename Op::Index>(Packing::template places<n>(entries + i)));
        if constexpr (Op::values >= 0) {
          const auto codes = Packing::template codes<n>(entries + i);
          write(reinterpret_cast<u8*>(values + i), Coding::keys_of(codes));
          u32 bits = Coding::is_float
                         ? lane_bits(codes == Coding::of_zeros) | lane_bits(codes == Coding::of_nans)
                         : 0;
          HK_NO_UNROLL
          for (bits &= (1u << smaller<i64>(count - i, n)) - 1; __builtin_expect(bits != 0, false);
               bits &= bits - 1) {
            const i64 at = i + __builtin_ctz(bits);
            const bool is_zero = Packing::template codes<1>(entries + at)[0] == Coding::of_zeros;
            values[at] = keys[Op::places >= 0 ? places[at] : is_zero ? zeros.next(keys) : nans.next(keys)];
          }
        }
      }
      if constexpr (Op::values >= 0)
        item.of[Op::values] = reinterpret_cast<u8*>(u64(values) - first * sizeof *values);
      if constexpr (Op::places >= 0)
        item.of[Op::places] = reinterpret_cast<u8*>(u64(places) - first * sizeof *places);
      sweep<3, Config::rank_lanes>(this->loops.columns, item, {first, first + count}, kept);
    }
  }
};

// A task sorts whole rows, in its thread's scratch.
template <class Op, class Config>
struct SortRows : Sorting<Op, Config> {
  using Base = Sorting<Op, Config>;

  HK_FN void work() const {
    auto* const keys = reinterpret_cast<typename Base::Key*>(this->scratch);
    auto* const entries = reinterpret_cast<typename Base::E*>(this->scratch + this->loops.entries_at);
    const Span places{0, this->length()};
    this->loops.items.for_each(this->origin, this->items, [&](const typename Base::At& item) HK_INLINED {
      typename Base::Kept kept;
      this->template run_once<0>(item, kept);
      this->write_keys(item, keys, places, kept);
      i64 count = places.size();
      if constexpr (Config::selects) {
        count = Base::enter_first(keys, places, this->ranks(), entries);
      } else {
        Base::enter_all(keys, places, entries);
      }
      Base::Sorter::sort(entries, count, this->ranks());
      this->write_results(item, keys, entries, {0, this->ranks()}, kept);
    });
  }
};

// A long row, in the workspace and in several launches. A sample gives the splitters between buckets, each
// chunk of the row is partitioned by them, and each bucket is gathered from all the chunks and sorted. To
// select, each chunk leaves its own first ranks for one bucket.
template <class Op, class Config>
struct SplitSort : Sorting<Op, Config> {
  using Base = Sorting<Op, Config>;
  using typename Base::At;
  using typename Base::E;
  using typename Base::Kept;
  using typename Base::Key;
  using typename Base::Sorter;
  static constexpr int samples_a_bucket = 16;

  template <class T>
  HK_FN T* room(i64 at) const {
    return reinterpret_cast<T*>(
        this->template saved_totals<u8>(this->items.first * this->loops.row_bytes + at));
  }
  HK_FN E* entries_of(i64 chunk) const {
    return room<E>(this->loops.entries_at) + chunk * (Config::selects ? this->ranks() : this->loops.chunk);
  }
  // Where each bucket starts in the chunk, and the last one ends.
  HK_FN i64* ends_in(i64 chunk) const {
    return room<i64>(this->loops.ends_at) + chunk * (this->loops.buckets + 1);
  }

  // One from anywhere in each stretch of the row, so that no period in the keys misleads it.
  HK_FN void choose_splitters(const At& item, Kept& kept) const {
    Key* const keys = room<Key>(0);
    E* const samples = room<E>(this->loops.gathered_at);
    const i64 count = this->loops.buckets * samples_a_bucket;
    const u64 stretch = (this->length() + count - 1) / count;
    At start = item;
    start.of[Op::keys] = reinterpret_cast<u8*>(keys);
    HK_NO_UNROLL
    for (i64 i = 0; i < count; ++i) {
      const i64 place =
          smaller<i64>(i * stretch + (i * 0x9e3779b97f4a7c15ull >> 32) % stretch, this->length() - 1);
      this->template run_once<1>(this->loops.rows.locate(start, place), kept);
      Base::Packing::put(samples + i, Base::Coding::template at<1>(keys + place), place);
    }
    Sorter::sort(samples, count, count);
    HK_NO_UNROLL
    for (i64 b = 0; b < this->loops.buckets; ++b)
      room<E>(this->loops.splitters_at)[b] = samples[b * samples_a_bucket];
  }

  HK_FN void run_chunk(const At& item, Kept& kept) const {
    Key* const keys = room<Key>(0);
    E* const entries = entries_of(this->segment);
    i64* const ends = ends_in(this->segment);
    const i64 buckets = this->loops.buckets;
    const Span places{this->run.first, smaller(this->run.end, this->length())};
    this->write_keys(item, keys, places, kept);
    ends[0] = 0;
    if constexpr (Config::selects) {
      E* const own = reinterpret_cast<E*>(this->scratch);
      Sorter::sort(own, Base::enter_first(keys, places, this->ranks(), own), this->ranks());
      ends[1] = smaller(this->ranks(), places.size());
      __builtin_memcpy(entries, own, ends[1] * sizeof(E));
    } else {
      Base::enter_all(keys, places, entries);
      ends[buckets] = places.size();
      HK_NO_UNROLL
      for (i64 step = i64(1) << (63 - __builtin_clzll(buckets)); step > 0; step /= 2) {
        HK_NO_UNROLL
        for (i64 b = step; b < buckets; b += 2 * step) {
          const Span both{ends[b - step], ends[smaller(b + step, buckets)]};
          ends[b] =
              both.first + partition(entries + both.first, both.size(), room<E>(this->loops.splitters_at)[b]);
        }
      }
    }
  }

  HK_FN void run_bucket(const At& item, Kept& kept) const {
    const i64 b = this->segment;
    i64 first = 0;
    HK_NO_UNROLL
    for (i64 c = 0; c < this->loops.chunks; ++c) first += ends_in(c)[b];
    if (first >= this->ranks()) return;
    E* const entries = room<E>(this->loops.gathered_at) + first;
    i64 count = 0;
    HK_NO_UNROLL
    for (i64 c = 0; c < this->loops.chunks; ++c) {
      const Span piece{ends_in(c)[b], ends_in(c)[b + 1]};
      __builtin_memcpy(entries + count, entries_of(c) + piece.first, piece.size() * sizeof(E));
      count += piece.size();
    }
    const i64 wanted = smaller(count, this->ranks() - first);
    Sorter::sort(entries, count, wanted);
    this->write_results(item, room<Key>(0), entries, {first, first + wanted}, kept);
  }

  HK_FN void work() const {
    const At item = this->loops.items.locate(this->origin, this->items.first);
    const auto phase = Phase(this->loops.phase);
    Kept kept;
    this->template run_once<0>(item, kept);
    if (phase == Phase::chunks) {
      run_chunk(item, kept);
    } else if (phase == Phase::buckets) {
      run_bucket(item, kept);
    } else if constexpr (!Config::selects) {
      choose_splitters(item, kept);
    }
  }
};

}  // namespace kernel
