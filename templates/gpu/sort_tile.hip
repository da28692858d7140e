// The stable order of a tile of keys in shared memory. A tile is one row or several, each padded to 2^bits
// slots.
//
// A network is fastest on single words, and isn't stable. So a word holds a key's position in its low bits,
// and above them as much of its code as fits. Longer codes take several passes, from their low end.
#pragma once
#include "gpu/sort_keys.hip"
#include "gpu/sort_network.hip"

namespace hk {

// With gaps, so that threads which read their own neighbouring slots use different banks.
template <class T>
struct Slots {
  Array<Space::shared, T> array;

  HK_FN T get(u32 slot) const { return array.get(slot + slot / 32); }
  HK_FN void set(u32 slot, T value) const { array.set(slot + slot / 32, value); }
  // The thread's own `n`, which have no gap between them.
  HK_FN Array<Space::shared, T> own(u32 n) const {
    return array.from(thread_index() * n + thread_index() * n / 32);
  }
};

template <class Config>
struct SortTile {
  using Order = KeyOrder<Config>;
  using Key = typename Order::Key;
  static constexpr int n = Config::unroll;
  static constexpr u32 most_slots = 1 << 14;

  Slots<u32> words;
  Slots<Key> keys;
  u8* end;

  HK_FN explicit SortTile(int threads) {
    words = {{shared_memory()}};
    keys = {{words.array.address(threads * n / 32 * 33)}};
    end = keys.array.address(threads * n / 32 * 33);
  }

  static HK_FN u32 own_slot(int i) { return thread_index() * n + i; }

  // For each of the thread's slots, the slot of the key that belongs there. Above their `code_bits`, the
  // codes of all but the padding are the same.
  HK_FN void find_order(u32 (&source)[n], int bits, int code_bits = Order::bits) const {
    const u32 mask = (1 << bits) - 1;
    Key key[n];
    HK_UNROLL
    for (int i = 0; i < n; ++i) key[i] = keys.own(n).get(i);
    HK_NO_UNROLL
    for (int shift = 0;;) {
      u32 word[n];
      HK_UNROLL
      for (int i = 0; i < n; ++i)
        word[i] = u32(Order::code_of(key[i]) >> shift) * (mask + 1) + (own_slot(i) & mask);
      sort_in_block(word, 1 << bits, words.array.first);
      if (shift > 0) share(source);
      HK_UNROLL
      for (int i = 0; i < n; ++i) source[i] = (own_slot(i) & ~mask) | (word[i] & mask);
      if (shift > 0) {
        HK_UNROLL
        for (int i = 0; i < n; ++i) source[i] = words.get(source[i]);
        block_barrier();
      }
      shift += 32 - bits;
      if (Order::bits <= 16 || shift >= code_bits) return;
      HK_UNROLL
      for (int i = 0; i < n; ++i) key[i] = keys.get(source[i]);
    }
  }

  HK_FN void share(const u32 (&word)[n]) const {
    HK_UNROLL
    for (int i = 0; i < n; ++i) words.own(n).set(i, word[i]);
    block_barrier();
  }

  // Where no places are wanted, one pass sorts keys of 32 bits. Only zeros and NaNs can be equal and yet
  // differ, and the codes that floats leave unused have room for their slots.
  HK_FN void sort_whole_keys(u32 (&word)[n], int bits) const {
    HK_UNROLL
    for (int i = 0; i < n; ++i) {
      word[i] = Order::code_of(keys.own(n).get(i));
      if constexpr (Order::is_float) {
        const u32 code = word[i] ^ Order::flip;
        const u32 turn = (own_slot(i) ^ Order::flip) % most_slots;
        word[i] = Order::flip ^ (code < zeros                 ? code
                                 : code == zeros              ? zeros + turn
                                 : code == zeros + Order::nan ? nans + turn
                                                              : code + most_slots);
      }
    }
    sort_in_block(word, 1 << bits, words.array.first);
  }

  HK_FN Key whole_key(u32 word) const {
    if constexpr (Order::is_float) {
      const u32 code = word ^ Order::flip;
      if (code - zeros < most_slots || code >= nans) return keys.get(word % most_slots);
      if (code > zeros) word = (code - most_slots) ^ Order::flip;
    }
    return Order::key_of(word);
  }

 private:
  static constexpr u32 zeros = u32(Order::zero);
  static constexpr u32 nans = 0 - most_slots;
};

}  // namespace hk
