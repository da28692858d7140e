// Sorts rows that fit in a block's shared memory. A block takes as many as fill its tile.
#pragma once
#include "gpu/sort_io.hip"
#include "gpu/sort_tile.hip"

namespace hk {

template <class Op, class Config>
struct SortRows {
  using Index = typename Config::Index;
  using Order = KeyOrder<Config>;
  using Key = typename Order::Key;
  static constexpr int n = Config::unroll;
  static constexpr int batch = smaller(n, 8);  // Loads in flight.
  static constexpr bool sorts_whole_keys = Config::places < 0 && Order::bits == 32;
  // Wide integers are often small, and then need fewer passes.
  static constexpr bool measures_keys = !Order::is_float && Order::bits >= 32 && !sorts_whole_keys;

  // Deals a tile's rows and their places out to the threads: along the rows, or across them if memory runs
  // so.
  struct Walk {
    Index row_shift;
    Index place_shift;
    Index place_mask;
  };

  struct Geometry {
    Grid<Index> grid;
    RowsToSort<Op, Config> rows;
    Index bits;  // Of a row's slots.
    Index tile_rows;
    Walk loads;
    Walk stores;
  };

  struct Spot {
    int row;
    int place;
    u32 slot;
  };

  static HK_FN Spot spot_of(const Geometry& geometry, const Walk& walk, int turn) {
    const int row = turn >> int(walk.row_shift) & int(geometry.tile_rows - 1);
    const int place = turn >> int(walk.place_shift) & int(walk.place_mask);
    return {row, place, u32(row << int(geometry.bits) | place)};
  }

  static HK_FN u32 most_in_wave(u32 number) {
    HK_UNROLL
    for (int distance = 1; distance < wave_size; distance *= 2)
      number = larger(number, exchange_word(number, distance));
    return number;
  }

  static HK_FN u32 width_of(u64 word) {
#ifdef __CUDACC_RTC__
    return 64 - __clzll(word);
#else
    return word == 0 ? 0 : 64 - __builtin_clzll(word);
#endif
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const int threads = int(geometry.grid.threads);
    const int bits = int(geometry.bits);
    const auto& rows = geometry.rows;
    const Index first_row = block * geometry.tile_rows;
    const SortTile<Config> tile(threads);
    const Key model = measures_keys ? rows.key_at(rows.row(launch, first_row), 0) : 0;
    Key differences = 0;

    HK_NO_UNROLL
    for (int done = 0; done < n; done += batch) {
      Key key[batch];
      Spot spot[batch];
      HK_UNROLL
      for (int u = 0; u < batch; ++u) {
        spot[u] = spot_of(geometry, geometry.loads, (done + u) * threads + thread_index());
        key[u] = rows.key_at(rows.row(launch, smaller(first_row + spot[u].row, rows.count - 1)),
                             smaller<Index>(spot[u].place, rows.length - 1));
      }
      HK_UNROLL
      for (int u = 0; u < batch; ++u) {
        tile.keys.set(spot[u].slot, spot[u].place < rows.length ? key[u] : Order::padding());
        differences |= key[u] ^ model;
      }
    }
    [[maybe_unused]] int code_bits = Order::bits;
    if constexpr (measures_keys) {
      const Array<Space::shared, u32> of_waves{tile.end};
      const u32 width = most_in_wave(width_of(differences));
      if (thread_index() % wave_size == 0) of_waves.set(thread_index() / wave_size, width);
      block_barrier();
      code_bits = most_in_wave(of_waves.get(thread_index() & (threads / wave_size - 1)));
    } else {
      block_barrier();
    }

    u32 sorted[n];
    if constexpr (sorts_whole_keys) {
      tile.sort_whole_keys(sorted, bits);
    } else {
      tile.find_order(sorted, bits, code_bits);
    }
    tile.share(sorted);

    const int turns = int(geometry.tile_rows * (geometry.stores.place_mask + 1));
    HK_NO_UNROLL
    for (int turn = thread_index(); turn < turns; turn += threads) {
      const Spot spot = spot_of(geometry, geometry.stores, turn);
      if (spot.place >= rows.ranks || first_row + spot.row >= rows.count) continue;
      const u32 word = tile.words.get(spot.slot);
      const Key key = sorts_whole_keys ? tile.whole_key(word) : tile.keys.get(word);
      rows.put(rows.row(launch, first_row + spot.row), spot.place, key, word & ((1 << bits) - 1));
    }
  }
};

}  // namespace hk
