// Elementwise work on many dense entries. A block takes a stretch of one: in pieces if all its operands are
// aligned, and else element by element.
#pragma once
#include "entry_table.hip"
#include "gpu/pieces.hip"

namespace hk {

template <class Op, class Config>
struct ListMap {
  using Index = typename Config::Index;
  using Step = typename Op::template Step<1>;
  static constexpr int n = Config::vector;

  struct Geometry {
    Grid<Index> grid;
    EntryTable<Index, Config::operands, Config::columns, Config::rows> table;
  };

  // What a Launch would be for this block's entry alone.
  struct Entry {
    u8* pointer[Config::operands];
    const typename Op::Arguments& arguments;
  };

  // With pieces of one element, every entry has only one.
  template <int k>
  static constexpr bool is_dense = Config::operand[k].access == Access::aligned;

  template <int... k>
  static HK_FN bool is_aligned(const Entry& entry, OffsetList<Index, k...>) {
    return (... | (is_dense<k> ? u32(u64(entry.pointer[k])) % (n * Config::operand[k].bytes) : 0)) == 0;
  }

  template <int... k>
  static HK_FN void move_to(OffsetList<Index, k...>& at, Index element) {
    at = {{(is_dense<k> ? element : 0)...}};
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const auto& row = geometry.table.row[geometry.table.row_of(block_x())];
    Entry entry{{}, launch.arguments};
    HK_UNROLL
    for (int k = 0; k < Config::operands; ++k) entry.pointer[k] = row.address[geometry.table.column[k]];
    const Index no_steps[Config::operands] = {};
    const Piece<Config> origin{entry.pointer, no_steps};
    auto kept = uniform_values<Op, Config>(entry);

    const Index threads = geometry.grid.threads;
    const Index share = threads * Config::unroll * n;
    const Index first = (Index(block_x()) - row.first_share) * share;
    const Index end = smaller(first + share, row.length);
    const Index pieces_end = is_aligned(entry, origin.at) ? end & -n : first;

    if (first < pieces_end) {
      Piece<Config> io[Config::unroll];
      bool present[Config::unroll];
      typename Step::template Inputs<n> in[Config::unroll];
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) {
        const Index element = first + (u * threads + thread_index()) * n;
        present[u] = element < pieces_end;
        io[u] = origin;
        move_to(io[u].at, smaller(element, pieces_end - n));
        Step::load(io[u], in[u]);
      }
      HK_UNROLL
      for (int u = 0; u < Config::unroll; ++u) {
        if (present[u]) apply_and_store<Step, n>(io[u], launch.arguments, kept, in[u]);
      }
    }

    if constexpr (n > 1) {
      HK_NO_UNROLL
      for (Index element = pieces_end + thread_index(); element < end; element += threads) {
        Piece<Config> io = origin;
        move_to(io.at, element);
        typename Step::template Inputs<1> one;
        Step::load(io, one);
        apply_and_store<Step, 1>(io, launch.arguments, kept, one);
      }
    }
  }
};

}  // namespace hk
