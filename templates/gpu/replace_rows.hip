// Rows that go to computed places, where the last for each place must win. A block takes a stretch of at most
// 32 rows, and while their first pieces are in flight it looks which of them a later row replaces. Those it
// doesn't store.
#pragma once
#include "gpu/runs.hip"

namespace hk {

template <class Op, class Config>
struct ReplaceRows {
  using Index = typename Config::Index;
  using Step = typename Op::template Step<1>;
  static constexpr int n = Config::vector;
  static constexpr int most_rows = 32;
  static constexpr int filter_words = 256;

  struct Geometry {
    Grid<Index> grid;
    Runs<Config, Config::outer_rank, n, Fit::exact> runs;  // Through one row after another.
    Divisor<Index> row_slots;
    Index rows;
    Index block_slots;
  };

  const Launch<Op, Geometry>& launch;
  const Geometry& geometry;
  typename Op::Kept kept;

  static HK_FN u8* place_at(int row) { return shared_memory() + 8 * row; }
  static HK_FN u8* filter_at(u32 word) { return place_at(most_rows) + 4 * word; }
  static HK_FN u8* found_at(int wave) { return filter_at(filter_words) + 4 * wave; }
  static HK_FN u32 hash_of(u64 place) {
    return u32(place) * 0x9E3779B1u / (0x100000000ull / (32 * filter_words));
  }

  HK_FN Index row_of(Index slot) const {
    geometry.row_slots.take_digit(slot);
    return slot;
  }

  // Where the row's first element goes, or 0. The compiler drops the work on its value.
  HK_FN u64 place_of(Index row) {
    Piece<Config> io{launch.pointer, geometry.runs.step};
    geometry.runs.find_piece_inside(launch.pointer, io.at, row * geometry.row_slots.value);
    typename Step::template Inputs<1> in;
    typename Step::template Outputs<1> out;
    NoTotals none;
    Step::load(io, in);
    Step::gather(launch.arguments, kept, in);
    Step::apply(launch.arguments, kept, none, in, out, 0, Turn{});
    return out.s0.is_wanted[0] ? u64(out.s0.place[0]) : 0;
  }

  // A bit for each of `count` rows. A filter of their places' hashes spares most later rows the comparisons.
  HK_FN u32 replaced_rows(Index first, int count) {
    const int threads = int(geometry.grid.threads);
    if (thread_index() < count)
      write_value<Space::shared>(place_at(thread_index()), place_of(first + thread_index()));
    block_barrier();
    HK_NO_UNROLL
    for (u32 word = thread_index(); word < filter_words; word += threads) {
      u32 bits = 0;
      HK_NO_UNROLL
      for (int row = 0; row < count; ++row) {
        const u32 hash = hash_of(read_value<Space::shared, u64>(place_at(row)));
        bits |= u32(hash / 32 == word) << hash % 32;
      }
      write_value<Space::shared>(filter_at(word), bits);
    }
    block_barrier();

    u32 replaced = 0;
    HK_NO_UNROLL
    for (Index start = first + 1 + thread_index(); start < geometry.rows; start += Config::unroll * threads) {
      u64 places[Config::unroll];
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u)
        places[u] = place_of(smaller(start + u * threads, geometry.rows - 1));
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) {
        const u32 hash = hash_of(places[u]);
        if ((read_value<Space::shared, u32>(filter_at(hash / 32)) >> hash % 32 & 1) == 0) continue;
        const int earlier =
            int(smaller(smaller(start + u * threads, geometry.rows - 1) - first, Index(count)));
        HK_NO_UNROLL
        for (int row = 0; row < earlier; ++row)
          replaced |= u32(read_value<Space::shared, u64>(place_at(row)) == places[u]) << row;
      }
    }
    HK_UNROLL
    for (int distance = 1; distance < wave_size; distance *= 2) replaced |= exchange_word(replaced, distance);
    if (thread_index() % wave_size == 0)
      write_value<Space::shared>(found_at(thread_index() / wave_size), replaced);
    block_barrier();
    HK_NO_UNROLL
    for (int wave = 0; wave < threads / wave_size; ++wave)
      replaced |= read_value<Space::shared, u32>(found_at(wave));
    return replaced;
  }

  HK_FN void move_rows(Index start, Index end) {
    const Index threads = geometry.grid.threads;
    const Index first_row = row_of(start);
    u32 replaced = 0;
    HK_NO_UNROLL
    for (Index batch = start; batch < end; batch += Config::unroll * threads) {
      Piece<Config> io[Config::unroll];
      typename Step::template Inputs<n> in[Config::unroll];
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) {
        io[u] = {launch.pointer, geometry.runs.step};
        geometry.runs.find_piece_inside(launch.pointer, io[u].at,
                                        smaller(batch + u * threads + thread_index(), end - 1));
        Step::load(io[u], in[u]);
      }
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) Step::gather(launch.arguments, kept, in[u]);
      if (batch == start) replaced = replaced_rows(first_row, int(row_of(end - 1) - first_row) + 1);
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) {
        const Index slot = batch + u * threads + thread_index();
        if (slot < end && (replaced >> (row_of(slot) - first_row) & 1) == 0)
          apply_and_store<Step, n>(io[u], launch.arguments, kept, in[u]);
      }
    }
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const Index start = block * geometry.block_slots;
    ReplaceRows{launch, geometry, uniform_values<Op, Config>(launch)}.move_rows(
        start, smaller(start + geometry.block_slots, geometry.runs.slots));
  }
};

}  // namespace hk
