// Rows that go to computed places, where the last for each place must win. A block takes a stretch of at most
// a row a thread. It puts their places in a hash table, looks up the places of all the rows from there on,
// and then moves only the rows that came last. Loading pieces before that would only hold up the indices.
#pragma once
#include "gpu/runs.hip"
#include "gpu/signals.hip"

namespace hk {

template <class Op, class Config>
struct ReplaceRows {
  using Index = typename Config::Index;
  using Step = typename Op::template Step<1>;
  static constexpr int n = Config::vector;
  static constexpr int looks_in_flight = 4;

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

  // A bucket leads to a chain of entries. The block's rows have entries 1 and up, and 0 stands for none.
  static HK_FN u8* bucket_at(u32 bucket) { return shared_memory() + 4 * bucket; }
  static HK_FN u8* bucket_of(u64 place) {
    return bucket_at(u32(place) * 0x9E3779B1u / u32(0x100000000ull / Config::buckets));
  }
  static HK_FN u8* place_at(u32 entry) { return bucket_at(Config::buckets) + Config::entry_bytes * entry; }
  static HK_FN u8* next_at(u32 entry) { return place_at(entry) + 8; }
  // Of the entries with one place, the first in the chain has the last row that goes there.
  static HK_FN u8* last_row_at(u32 entry) { return place_at(entry) + 12; }
  static HK_FN u8* first_alike_at(u32 entry) { return place_at(entry) + 16; }
  static HK_FN u32 word_at(const u8* address) { return read_value<Space::shared, u32>(address); }

  static HK_FN u32 entry_of(u64 place) {
    u32 entry = word_at(bucket_of(place));
    while (entry != 0 && read_value<Space::shared, u64>(place_at(entry)) != place)
      entry = word_at(next_at(entry));
    return entry;
  }

  HK_FN Index row_of(Index slot) const {
    geometry.row_slots.take_digit(slot);
    return slot;
  }

  HK_FN Piece<Config> piece_in(Index slot) const {
    Piece<Config> piece{launch.pointer, geometry.runs.step};
    geometry.runs.find_piece_inside(launch.pointer, piece.at, slot);
    return piece;
  }

  // Where the row's first element goes, or 0. The compiler drops the work on its value.
  HK_FN u64 place_of(Index row) {
    typename Step::template Inputs<1> in;
    typename Step::template Outputs<1> out;
    NoTotals none;
    Step::load(piece_in(row * geometry.row_slots.value), in);
    Step::gather(launch.arguments, kept, in);
    Step::apply(launch.arguments, kept, none, in, out, 0, Turn{});
    return out.s0.is_wanted[0] ? u64(out.s0.place[0]) : 0;
  }

  HK_FN void find_last_rows(Index first, int count) {
    const int threads = int(geometry.grid.threads);
    const u32 own = thread_index() + 1;
    const u64 place = place_of(first + smaller(thread_index(), count - 1));
    HK_NO_UNROLL
    for (u32 bucket = 4 * thread_index(); bucket < Config::buckets; bucket += 4 * threads)
      write_value<Space::shared>(bucket_at(bucket), Vec<u32, 4>{});
    block_barrier();
    if (thread_index() < count) {
      write_value<Space::shared>(place_at(own), place);
      write_value<Space::shared>(next_at(own), swap_shared_word(bucket_of(place), own));
      write_value<Space::shared>(last_row_at(own), u32(0));
    }
    block_barrier();
    if (thread_index() < count) write_value<Space::shared>(first_alike_at(own), entry_of(place));
    HK_NO_UNROLL
    for (Index start = first + thread_index(); start < geometry.rows; start += looks_in_flight * threads) {
      u64 places[looks_in_flight];
      HK_UNROLL
      for (int u = 0; u < looks_in_flight; ++u)
        places[u] = place_of(smaller(start + u * threads, geometry.rows - 1));
      HK_UNROLL
      for (int u = 0; u < looks_in_flight; ++u) {
        const Index row = start + u * threads;
        const u32 entry = row < geometry.rows ? entry_of(places[u]) : 0;
        if (entry != 0) raise_shared_word(last_row_at(entry), u32(row));
      }
    }
    block_barrier();
  }

  HK_FN void move_rows(Index start, Index end) {
    const Index threads = geometry.grid.threads;
    const Index first_row = row_of(start);
    find_last_rows(first_row, int(row_of(end - 1) - first_row) + 1);
    HK_NO_UNROLL
    for (Index batch = start; batch < end; batch += Config::unroll * threads) {
      Piece<Config> io[Config::unroll];
      typename Step::template Inputs<n> in[Config::unroll];
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) {
        io[u] = piece_in(smaller(batch + u * threads + thread_index(), end - 1));
        Step::load(io[u], in[u]);
      }
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) Step::gather(launch.arguments, kept, in[u]);
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) {
        const Index slot = batch + u * threads + thread_index();
        const Index row = row_of(slot);
        if (slot < end && word_at(last_row_at(word_at(first_alike_at(u32(row - first_row) + 1)))) == row)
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
