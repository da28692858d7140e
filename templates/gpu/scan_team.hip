// The threads that share a scan, and the passing of their totals to those that come later: by shuffles inside
// a wave, then through shared memory. Earlier totals always stand on the left of a merge.
#pragma once
#include "gpu/pieces.hip"

namespace hk {

// The totals of a piece's `n` columns.
template <class Totals, int n>
struct Abreast {
  Totals of[n];

  HK_FN void merge(const Abreast& later) {
    HK_UNROLL
    for (int i = 0; i < n; ++i) of[i].merge(later.of[i]);
  }
};

template <class T>
HK_FN T followed_by(T earlier, const T& later) {
  earlier.merge(later);
  return earlier;
}

template <class T>
struct WordsOf {
  static constexpr int count = sizeof(T) / 4;
  u32 word[count];
};

// The value of the wave's lane that is `distance` after this one. Every lane of the wave must call it.
template <class T>
HK_FN T from_lane_at(const T& value, int distance) {
  const int lane = (thread_index() + distance) & (wave_size - 1);
  WordsOf<T> raw = bit_cast<WordsOf<T>>(value);
  HK_UNROLL
  for (u32& word : raw.word) {
#ifdef __CUDACC_RTC__
    word = __shfl_sync(~0u, word, lane);
#else
    word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
#endif
  }
  return bit_cast<T>(raw);
}

// A block works on several items (a row, or a piece of columns), each with several lanes. All counts are
// powers of two. With `columns`, neighbouring threads have neighbouring items; otherwise they share one.
// With `fills_waves` a row has a whole wave or more, and a lane's slots are known distances apart.
template <class Index, bool columns, bool fills_waves>
struct ScanTeam {
  Index item_bits;
  Index lane_bits;
  Index wave_lane_bits;  // The lanes of an item that are in one wave.
  Index set_bytes;       // In shared memory, of a total for each item and wave. There are two sets.

  HK_FN int items() const { return 1 << item_bits; }
  HK_FN int lanes() const { return 1 << lane_bits; }
  HK_FN int wave_lanes() const { return fills_waves ? wave_size : 1 << wave_lane_bits; }
  HK_FN int waves() const { return lanes() >> wave_lane_bits; }
  HK_FN int item() const { return columns ? thread_index() & (items() - 1) : thread_index() >> lane_bits; }
  HK_FN int lane() const { return columns ? thread_index() >> item_bits : thread_index() & (lanes() - 1); }
  HK_FN int wave_lane() const { return lane() & (wave_lanes() - 1); }
  HK_FN int wave() const { return lane() >> wave_lane_bits; }

  // The order is stripe by stripe, and in a stripe lane by lane. Replaces each total by that of all before it
  // in the wave, and returns the wave's.
  template <class Totals, int count>
  HK_FN Totals scan_lanes(Totals (&stripes)[count]) const {
    const int nearest = columns ? items() : 1;
    HK_NO_UNROLL
    for (int back = 1; back < wave_lanes(); back *= 2) {
      HK_UNROLL
      for (Totals& own : stripes) {
        const Totals earlier = from_lane_at(own, -back * nearest);
        if (wave_lane() >= back) own = followed_by(earlier, own);
      }
    }
    Totals total;
    HK_UNROLL
    for (Totals& own : stripes) {
      const Totals before = from_lane_at(own, -nearest);
      const Totals whole = from_lane_at(own, (wave_lanes() - 1 - wave_lane()) * nearest);
      own = wave_lane() > 0 ? followed_by(total, before) : total;
      total.merge(whole);
    }
    return total;
  }

  // Replaces the wave's total by that of the waves before it, and returns the block's. Every thread must call
  // it. Calls use the sets in turn, so one barrier is enough: `set` says which is next.
  template <class Totals>
  HK_FN Totals scan_waves(Totals& own, int& set) const {
    if (waves() == 1) {
      const Totals total = own;
      own = {};
      return total;
    }
    u8* const first = shared_memory() + (set * int(set_bytes) + item() * int(sizeof(Totals)));
    const int step = items() * int(sizeof(Totals));
    set ^= 1;
    if (wave_lane() == 0) write_value<Space::shared>(first + wave() * step, own);
    block_barrier();
    Totals total;
    HK_NO_UNROLL
    for (int pair = 0; pair < waves(); pair += 2) {
      HK_UNROLL
      for (int other = pair; other < pair + 2; ++other) {
        if (other == wave()) own = total;
        total.merge(read_value<Space::shared, Totals>(first + other * step));
      }
    }
    return total;
  }

  // Of all the item's lanes, in their order.
  template <class Totals>
  HK_FN Totals total_of(const Totals& own, int& set) const {
    Totals stripe[1] = {own};
    Totals of_wave = scan_lanes(stripe);
    return scan_waves(of_wave, set);
  }
};

}  // namespace hk
