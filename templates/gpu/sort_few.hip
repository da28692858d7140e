// The first few keys of a short row, which some lanes of a wave hold in registers. Each lane sorts its own,
// and then for each rank the lanes compare their first.
#pragma once
#include "gpu/butterfly.hip"
#include "gpu/sort_io.hip"
#include "gpu/sort_network.hip"

namespace hk {

template <class Op, class Config>
struct SelectFew {
  using Index = typename Config::Index;
  using Order = KeyOrder<Config>;
  using Key = typename Order::Key;
  using Entry = Choose<Order::bits <= 16, u32, u64>;  // A code, above its place.
  static constexpr int place_bits = 4 * sizeof(Entry);
  static constexpr int n = Config::unroll;

  struct Geometry {
    Grid<Index> grid;
    RowsToSort<Op, Config> rows;
    Index lane_bits;  // A row has no fewer lanes than ranks.
  };

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const auto& rows = geometry.rows;
    const int lane_bits = int(geometry.lane_bits);
    const int lanes = 1 << lane_bits;
    const int lane = thread_index() & (lanes - 1);
    const Index number = block * (geometry.grid.threads >> lane_bits) + (thread_index() >> lane_bits);
    const auto row = rows.row(launch, smaller(number, rows.count - 1));

    Key key[n];
    HK_UNROLL
    for (int i = 0; i < n; ++i) key[i] = rows.key_at(row, smaller<Index>(i * lanes + lane, rows.length - 1));
    Entry entry[n];
    HK_UNROLL
    for (int i = 0; i < n; ++i) {
      const u32 place = i * lanes + lane;
      entry[i] =
          Entry(Index(place) < rows.length ? Order::code_of(key[i]) : Order::last) << place_bits | place;
    }
    sort_in_thread(entry);

    Entry own = 0;  // Of the rank that is this lane's number.
    HK_NO_UNROLL
    for (int rank = 0; rank < rows.ranks; ++rank) {
      Entry first = entry[0];
      HK_UNROLL
      for (int distance = 1; distance < wave_size; distance *= 2) {
        if (distance < lanes) first = smaller(first, exchange(first, distance));
      }
      if (rank == lane) own = first;
      const bool has_won = u32(first) == u32(entry[0]);
      HK_UNROLL
      for (int i = 0; i < n - 1; ++i) entry[i] = has_won ? entry[i + 1] : entry[i];
      if (has_won) entry[n - 1] = ~Entry(0);
    }

    if (lane >= rows.ranks || number >= rows.count) return;
    const Index place = u16(own);
    const u32 code = u32(own >> place_bits);
    const bool is_ambiguous =
        Order::is_float && (code == Order::code_of(0) || code == Order::code_of(Key(Order::last)));
    rows.put(row, lane, is_ambiguous ? rows.key_at(row, place) : Order::key_of(code), place);
  }
};

}  // namespace hk
