// One level of the tree that sort_top.hip descends: the leader, or first in order, of each group of
// neighbouring keys.
#pragma once
#include "gpu/butterfly.hip"
#include "gpu/sort_io.hip"

namespace hk {

template <class Op, class Config>
struct FindLeaders {
  using Index = typename Config::Index;
  using Order = KeyOrder<Config>;
  using Key = typename Order::Key;
  using Code = typename Order::Code;
  static constexpr int n = Config::piece;

  struct Geometry {
    Grid<Index> grid;
    RowsToSort<Op, Config> rows;
    Divisor<Index> row_slots;  // For pieces, of whole groups.
    Index lane_bits;           // Of the threads that share a group.
    Index length;              // Of the level below.
    Index tree_size;           // In keys, as are the starts of the two levels in a row's tree.
    Index below;
    Index level;
  };

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const auto& rows = geometry.rows;
    const auto trees = scratch_part<Key, Config>(launch, 0);
    const Index whole = Index(Bits<sizeof(Index)>(geometry.length) / n * n);

    Index row[Config::unroll];
    Index slot[Config::unroll];
    Vec<Key, n> keys[Config::unroll];
    HK_UNROLL
    for (int u = 0; u < Config::unroll; ++u) {
      row[u] = (block * Config::unroll + u) * geometry.grid.threads + thread_index();
      slot[u] = geometry.row_slots.take_digit(row[u]);
      const Index number = smaller(row[u], rows.count - 1);
      if constexpr (Config::is_lowest) {
        keys[u] = rows.template keys_at<n>(rows.row(launch, number), smaller(slot[u] * n, whole - n));
      } else {
        HK_UNROLL
        for (int i = 0; i < n; ++i)
          keys[u].set(i, trees.get(number * geometry.tree_size + geometry.below +
                                   smaller(slot[u] * n + i, geometry.length - 1)));
      }
    }

    Code leader[Config::unroll];
    HK_UNROLL
    for (int u = 0; u < Config::unroll; ++u) {
      leader[u] = Order::last;
      if (!Config::is_lowest || slot[u] * n < whole) {
        HK_UNROLL
        for (int i = 0; i < n; ++i) leader[u] = smaller(leader[u], Order::code_of(keys[u].get(i)));
      } else if constexpr (Config::has_edge) {
        HK_NO_UNROLL
        for (Index place = slot[u] * n; place < geometry.length; ++place) {
          const Key key = rows.key_at(rows.row(launch, smaller(row[u], rows.count - 1)), place);
          leader[u] = smaller(leader[u], Order::code_of(key));
        }
      }
    }
    const int lanes = 1 << int(geometry.lane_bits);
    HK_NO_UNROLL
    for (int distance = 1; distance < lanes; distance *= 2) {
      HK_UNROLL
      for (Code& code : leader) code = smaller(code, exchange(code, distance));
    }
    HK_UNROLL
    for (int u = 0; u < Config::unroll; ++u) {
      if (row[u] < rows.count && (thread_index() & (lanes - 1)) == 0)
        trees.set(row[u] * geometry.tree_size + geometry.level + (slot[u] >> int(geometry.lane_bits)),
                  Order::key_of(leader[u]));
    }
  }
};

}  // namespace hk
