// One pass of a radix sort, by a digit of 8 bits. A block sorts a tile in shared memory, and learns from the
// notices of the row's earlier tiles where each digit's keys go (Adinets and Merrill's Onesweep).
//
// Blocks draw their tiles by ticket, so a block waits only for blocks that are already running.
#pragma once
#include "gpu/sort_io.hip"
#include "gpu/sort_wave.hip"

namespace hk {

template <class Op, class Config>
struct RadixPass {
  using Index = typename Config::Index;
  using Order = KeyOrder<Config>;
  using Key = typename Order::Key;
  using Count = Bits<Config::count_bytes>;  // With two bits to spare.
  static constexpr int n = Config::unroll;
  static constexpr int threads = Config::threads;
  static constexpr int waves = threads / wave_size;
  static constexpr int slots = threads * n;
  static constexpr int digits = 256;  // The first threads look after one each.
  static constexpr bool has_places = Config::places >= 0;

  struct Geometry {
    Grid<Index> grid;
    RowsToSort<Op, Config> rows;
    Divisor<Index> tiles;  // Of a row.
    Index pass;
    Index ahead;    // How many keys after its own a block fetches into the cache, for a later block. Or 0.
    Index parts;    // That were counted, of a row.
    Index notices;  // The rest are parts of the scratch space, which starts with a ticket counter for each
                    // pass.
    Index tables;
    Index keys_before;
    Index places_before;
    Index keys_after;
    Index places_after;
  };
  using Parameter = Launch<Op, Geometry>;

  struct Shared {
    // For each wave and digit: first how many keys it has, and then the slot of its next one.
    Array<Space::shared, u32> counters{shared_memory()};
    Array<Space::shared, Count> shifts{
        counters.address(waves * digits)};                     // From a slot to its rank, by digit.
    Array<Space::shared, Count> sums{shifts.address(digits)};  // For two scans, and the ticket.
    Array<Space::shared, Key> keys{sums.address(32)};
    Array<Space::shared, Count> places{keys.address(slots)};
  };

  // A tile's notice for a digit is a number above two bits, which say what it is. Passes share the words, so
  // a pass's last kind of notice differs from that of the pass before.
  struct Notices {
    static constexpr u32 own_count = 1;
    Array<Space::global, Count> words;  // From the row's first tile's, for this thread's digit.
    u32 end_rank;                       // The rank after the digit's last key in that tile.

    HK_FN void post(Index tile, Count number, u32 kind) const {
      post_word<Count>(words.address(i64(tile) * digits), number << 2 | kind);
    }

    HK_FN Count rank_after(Index tile) const {
      constexpr int together = 8;  // About as many tiles start while a load is on its way.
      Count rank = 0;
      while (true) {
        Count word[together];
        HK_UNROLL
        for (int u = 0; u < together; ++u)
          word[u] = posted_word<Count>(words.address(i64(larger<Index>(tile - u, 0)) * digits));
        HK_UNROLL
        for (int u = 0; u < together; ++u) {
          if ((word[u] & 3) == end_rank) return rank + (word[u] >> 2);
          if ((word[u] & 3) != own_count) break;
          rank += word[u] >> 2;
          --tile;
        }
      }
    }
  };

  static HK_FN bool has_digit() { return threads == digits || in_whole_wave(thread_index() < digits); }

  static HK_FN u32 digit_of(Key key, const Geometry& geometry) {
    return byte_of(Order::code_of(key), int(geometry.pass));
  }

  // The sum of the smaller digits' counts. Every thread must call it.
  template <class T>
  static HK_FN T sum_before(T count, Array<Space::shared, Count> sums) {
    const int wave = u32(thread_index()) / wave_size;
    T before = 0;
    if (has_digit()) {
      HK_UNROLL
      for (int distance = 1; distance < wave_size; distance *= 2) {
        const T other = exchange(count, distance);
        if (thread_index() & distance) before += other;
        count += other;
      }
      if (lane_in_wave() == 0) sums.set(wave, count);
    }
    block_barrier();
    HK_UNROLL
    for (int w = 0; w < digits / wave_size - 1; ++w) {
      const T of_wave = T(sums.get(w));
      before += w < wave ? of_wave : 0;
    }
    return before;
  }

  // Of this thread's digit in the whole row.
  static HK_FN Count count_in_row(const Parameter& launch, const Geometry& geometry, Index row) {
    constexpr int together = 16;
    constexpr int table_size = digits * Order::bytes;
    const int parts = int(geometry.parts);
    const auto tables = scratch_part<u32, Config>(launch, geometry.tables)
                            .from(i64(row) * parts * table_size + geometry.pass * digits + thread_index());
    Count count = 0;
    HK_NO_UNROLL
    for (int part = 0; part < parts; part += together) {
      HK_UNROLL
      for (int u = 0; u < together; ++u) count += part + u < parts ? tables.get((part + u) * table_size) : 0;
    }
    return count;
  }

  static HK_FN Array<Space::global, Key> keys_before(const Parameter& launch, const Geometry& geometry,
                                                     Index row) {
    if constexpr (Config::input >= 0) {
      if (geometry.pass == 0) return {geometry.rows.row(launch, row).start.template address<Config::input>()};
    }
    return scratch_part<Key, Config>(launch, geometry.keys_before).from(row * geometry.rows.length);
  }

  // The next slot for each lane's digit. Lanes with the same one get theirs in order.
  static HK_FN u32 take_slot(u32 digit, Array<Space::shared, u32> counters, const Geometry& geometry) {
    const LaneSet alike = lanes_alike(digit, ~u32(geometry.pass >> 8));
    const LaneSet own = LaneSet(1) << lane_in_wave();
    const u32 slot = counters.get(digit) + count_lanes(alike & (own - 1));
    order_wave();
    if (alike <= (own | (own - 1))) write_for_wave(counters.address(digit), slot + 1);
    order_wave();
    return slot;
  }

  // Few blocks fit in a unit, so by themselves they would often leave the memory idle.
  template <class T>
  static HK_FN void fetch_ahead(Array<Space::global, T> tile, Index left, const Geometry& geometry) {
    constexpr int line = 128 / sizeof(T);
    const int own = thread_index() * line;
    if (geometry.ahead > 0 && own < slots && geometry.ahead + own < left)
      prefetch_line(tile.address(geometry.ahead + own));
  }

  static HK_FN void write_tile(const Parameter& launch, const Geometry& geometry, Index number, int filled) {
    constexpr int together = Config::is_last ? smaller(n, 4) : n;  // The last step may be long.
    const Shared shared;
    const auto& rows = geometry.rows;
    [[maybe_unused]] const auto row = rows.row(launch, number);
    const auto keys =
        scratch_part<Key, Config>(launch, geometry.keys_after).from(number * rows.length).settled();
    const auto places =
        scratch_part<Count, Config>(launch, geometry.places_after).from(number * rows.length).settled();
    HK_NO_UNROLL
    for (int done = 0; done < n; done += together) {
      const int first = done * threads + thread_index();
      Key key[together];
      Count rank[together];
      HK_UNROLL
      for (int u = 0; u < together; ++u) key[u] = shared.keys.get(first + u * threads);
      HK_UNROLL
      for (int u = 0; u < together; ++u)
        rank[u] = shared.shifts.get(digit_of(key[u], geometry)) + first + u * threads;
      HK_UNROLL
      for (int u = 0; u < together; ++u) {
        const int slot = first + u * threads;
        [[maybe_unused]] const Count place = has_places ? shared.places.get(slot) : 0;
        if constexpr (Config::is_last) {
          if (slot < filled && Index(rank[u]) < rows.ranks)
            rows.put(row, Index(rank[u]), key[u], Index(place));
        } else if (slot < filled) {
          keys.set(rank[u], key[u]);
          if constexpr (has_places) places.set(rank[u], place);
        }
      }
    }
  }

  static HK_FN void run(const Parameter& launch, const Geometry& geometry) {
    const Shared shared;
    const int wave = u32(thread_index()) / wave_size;
    const auto counters = shared.counters.from(wave * digits).settled();
    HK_UNROLL
    for (int i = 0; i < digits; i += wave_size) counters.set(i + lane_in_wave(), 0);
    follow_previous_kernel();
    if (sizeof(Index) == 8 && geometry.grid.block() < 0) return;
    if (thread_index() == 0)
      shared.sums.set(
          16, count_up<Space::global, u32>(scratch_part<u32, Config>(launch, 0).address(geometry.pass)));
    block_barrier();
    Index row = Index(shared.sums.get(16));
    const Index tile = geometry.tiles.take_digit(row);
    const Index left = geometry.rows.length - tile * slots;
    const int filled = int(smaller<Index>(left, slots));

    // A wave has one stretch of the tile, and reads it a key a lane.
    const int own = wave * wave_size * n + lane_in_wave();
    const auto keys = keys_before(launch, geometry, row).from(tile * slots);
    const auto places = scratch_part<Count, Config>(launch, geometry.places_before)
                            .from(row * geometry.rows.length + tile * slots);
    Key key[n];
    HK_UNROLL
    for (int i = 0; i < n; ++i)
      key[i] = i * wave_size < filled - own ? keys.from(own).get(i * wave_size) : Order::padding();
    fetch_ahead(keys, left, geometry);
    if (has_places && geometry.pass > 0) fetch_ahead(places, left, geometry);
    HK_UNROLL
    for (int i = 0; i < n; ++i) count_up<Space::shared, u32>(counters.address(digit_of(key[i], geometry)));
    block_barrier();

    // The counts are posted before the tile is sorted, so that later tiles seldom wait.
    const Notices notices{scratch_part<Count, Config>(launch, geometry.notices)
                              .from(i64(row) * geometry.tiles.value * digits + thread_index()),
                          2 + u32(geometry.pass & 1)};
    const auto of_digit = shared.counters.from(thread_index());
    u32 count = 0;
    if (has_digit()) {
      HK_UNROLL
      for (int w = 0; w < waves; ++w) count += of_digit.get(w * digits);
      if (tile > 0) notices.post(tile, count, Notices::own_count);
    }
    Count rank = 0;
    if (in_whole_wave(tile == 0)) {
      rank = sum_before<Count>(has_digit() ? count_in_row(launch, geometry, row) : 0, shared.sums.from(8));
      if (has_digit()) notices.post(0, rank + count, notices.end_rank);
    }
    const u32 first_slot = sum_before(count, shared.sums);
    if (has_digit()) {
      u32 slot = first_slot;
      HK_UNROLL
      for (int w = 0; w < waves; ++w) {
        const u32 of_wave = of_digit.get(w * digits);
        of_digit.set(w * digits, slot);
        slot += of_wave;
      }
    }
    block_barrier();

    u32 slot[n];
    HK_UNROLL
    for (int i = 0; i < n; ++i) {
      slot[i] = take_slot(digit_of(key[i], geometry), counters, geometry);
      shared.keys.set(slot[i], key[i]);
    }
    [[maybe_unused]] Count place[n];
    if constexpr (has_places) {
      const int stored = geometry.pass == 0 ? 0 : filled - own;
      const auto own_places = places.from(own).settled();
      HK_UNROLL
      for (int i = 0; i < n; ++i)
        place[i] =
            i * wave_size < stored ? own_places.get(i * wave_size) : tile * slots + own + i * wave_size;
    }
    if (has_digit()) {
      if (tile > 0) {
        rank = notices.rank_after(tile - 1);
        notices.post(tile, rank + count, notices.end_rank);
      }
      shared.shifts.set(thread_index(), rank - first_slot);
    }
    if constexpr (has_places) {
      HK_UNROLL
      for (int i = 0; i < n; ++i) shared.places.set(slot[i], place[i]);
    }
    block_barrier();
    write_tile(launch, geometry, row, filled);
  }
};

}  // namespace hk
