// The first kernel of a radix sort. Each block counts the digits of its part of a row, for all passes at
// once.
#pragma once
#include "gpu/sort_io.hip"
#include "gpu/sort_wave.hip"

namespace hk {

template <class Op, class Config>
struct CountDigits {
  using Index = typename Config::Index;
  using Order = KeyOrder<Config>;
  using Key = typename Order::Key;
  static constexpr int n = Config::unroll;
  static constexpr int threads = Config::threads;
  static constexpr int counters = 256 * Order::bytes;

  struct Geometry {
    Grid<Index> grid;
    RowsToSort<Op, Config> rows;
    Divisor<Index> parts;
    Index cleared_vectors;  // At the start of the scratch space: the passes' tickets and notices.
    Index tables;           // These two are parts of the scratch space.
    Index copied_keys;
  };

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    const Array<Space::shared, u32> counts{shared_memory()};
    HK_NO_UNROLL
    for (int i = thread_index(); i < counters; i += threads) counts.set(i, 0);
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    block_barrier();

    const auto& rows = geometry.rows;
    Index number = block;
    const Index part = geometry.parts.take_digit(number);
    const auto row = rows.row(launch, number);
    const auto copy = scratch_part<Key, Config>(launch, geometry.copied_keys).from(number * rows.length);
    HK_NO_UNROLL
    for (Index first = part * threads * n + thread_index(); first < rows.length;
         first += geometry.parts.value * threads * n) {
      Key key[n];
      HK_UNROLL
      for (int u = 0; u < n; ++u) key[u] = rows.key_at(row, smaller(first + u * threads, rows.length - 1));
      keep_loads_above();
      HK_UNROLL
      for (int u = 0; u < n; ++u) {
        if (first + u * threads >= rows.length) break;
        if constexpr (Config::input < 0) copy.set(first + u * threads, key[u]);
        const auto code = Order::code_of(key[u]);
        HK_UNROLL
        for (int pass = 0; pass < Order::bytes; ++pass)
          count_up<Space::shared, u32>(counts.address(256 * pass + byte_of(code, pass)));
      }
    }

    const auto cleared = scratch_part<Vec<u32, 4>, Config>(launch, 0);
    HK_NO_UNROLL
    for (i64 i = i64(block) * threads + thread_index(); i < geometry.cleared_vectors;
         i += i64(geometry.grid.blocks) * threads)
      cleared.set(i, {});
    block_barrier();
    const auto table = scratch_part<u32, Config>(launch, geometry.tables).from(i64(block) * counters);
    HK_NO_UNROLL
    for (int i = thread_index(); i < counters; i += threads) table.set(i, counts.get(i));
  }
};

}  // namespace hk
