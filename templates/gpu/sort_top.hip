// The first k keys of a long row. They all lie in the k groups whose leaders come first, so a block descends
// the row's tree of leaders, and at each level sorts only the members of k groups.
#pragma once
#include "gpu/sort_io.hip"
#include "gpu/sort_tile.hip"

namespace hk {

template <class Op, class Config>
struct SelectTop {
  using Index = typename Config::Index;
  using Order = KeyOrder<Config>;
  using Key = typename Order::Key;
  using Tile = SortTile<Config>;
  static constexpr int n = Config::unroll;

  struct Geometry {
    Grid<Index> grid;
    RowsToSort<Op, Config> rows;
    Index levels;      // Above the row itself. A tree starts with the highest, which fits in the tile.
    Index tree_size;   // In keys.
    Index group_bits;  // Of a group's members.
    Index tile_bits;
    Index rank_bits;
  };

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const int threads = int(geometry.grid.threads);
    const int group_bits = int(geometry.group_bits);
    const auto& rows = geometry.rows;
    const u32 ranks = u32(rows.ranks);
    const auto row = rows.row(launch, block);
    auto leaders = scratch_part<Key, Config>(launch, 0).from(block * geometry.tree_size);
    const Tile tile(threads);
    // The chosen groups ascend, so that the order of slots is that of places.
    const Array<Space::shared, Index> groups{tile.end};
    const auto member_in = [&](u32 slot) {
      return groups.get(slot >> group_bits) << group_bits | Index(slot & ((1 << group_bits) - 1));
    };

    u32 filled = threads * n;
    for (u32 group = thread_index(); group < filled >> group_bits; group += threads) groups.set(group, group);
    u32 source[n];
    HK_NO_UNROLL
    for (int level = int(geometry.levels);; --level) {
      block_barrier();
      const Index last = (rows.length - 1) >> level * group_bits;
      Index member[n];
      Key key[n];
      HK_UNROLL
      for (int i = 0; i < n; ++i)
        member[i] = member_in(smaller<u32>(i * threads + thread_index(), filled - 1));
      if (level == 0) {
        HK_UNROLL
        for (int i = 0; i < n; ++i) key[i] = rows.key_at(row, smaller(member[i], last));
      } else {
        HK_UNROLL
        for (int i = 0; i < n; ++i) key[i] = leaders.get(smaller(member[i], last));
      }
      HK_UNROLL
      for (int i = 0; i < n; ++i) {
        const u32 slot = i * threads + thread_index();
        tile.keys.set(slot, slot < filled && member[i] <= last ? key[i] : Order::padding());
      }
      block_barrier();
      tile.find_order(source, int(geometry.tile_bits));
      if (level == 0) break;

      HK_UNROLL
      for (int i = 0; i < n; ++i) source[i] = Tile::own_slot(i) < ranks ? source[i] : filled - 1;
      sort_in_block(source, 1 << int(geometry.rank_bits), tile.words.array.first);
      HK_UNROLL
      for (int i = 0; i < n; ++i) member[i] = member_in(source[i]);
      block_barrier();
      HK_UNROLL
      for (int i = 0; i < n; ++i) {
        if (Tile::own_slot(i) < ranks) groups.set(Tile::own_slot(i), member[i]);
      }
      filled = ranks << group_bits;
      leaders = leaders.from(last + 1);
    }

    tile.share(source);
    HK_NO_UNROLL
    for (u32 rank = thread_index(); rank < ranks; rank += threads) {
      const u32 slot = tile.words.get(rank);
      rows.put(row, rank, tile.keys.get(slot), member_in(slot));
    }
  }
};

}  // namespace hk
