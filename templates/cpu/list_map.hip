// Elementwise work on many dense entries. A task takes a stretch of one, in packs and then element by
// element.
#pragma once
#include "cpu/loops.hip"
#include "entry_table.hip"

namespace hk {

// It stands in for Loops. A task's `segment` is its entry's row of the table.
template <int operands, int columns, int rows>
struct ListLoops {
  i64 share;
  i64 ahead[operands];
  EntryTable<i64, operands, columns, rows> table;

  HK_FN Share share_of(i64 task) const {
    const int row = table.row_of(i32(task));
    const i64 first = (task - table.row[row].first_share) * share;
    return {row, 0, {first, smaller<i64>(first + share, table.row[row].length)}, {}, {}};
  }
};

template <class Op, class Config>
struct ListMap : Task<Op, Config> {
  using At = Place<Config::operands>;
  static constexpr int n = Config::lanes;

  template <int... k>
  HK_FN At entry(Indices<int, k...>) const {
    const auto& table = this->loops.table;
    return {{table.row[this->segment].address[table.column[k]]...}};
  }

  // From `first` to `end`, which is a whole number of packs further.
  template <int width, class Kept>
  HK_FN void sweep(const At& start, i64 first, i64 end, const i64* ahead, Kept& kept) const {
    const NoTotals none;
    HK_NO_UNROLL
    for (i64 i = first; i < end; i += width) {
      const Io<Config, width> io{this->lanes, start.moved(this->lanes.stride, i), {}, ahead};
      Op::template Step<1>::run(io, this->arguments, kept, none);
    }
  }

  HK_FN void work() const {
    const At start = entry(UpTo<Config::operands>{});
    typename Op::template Kept<1> kept;
    const NoTotals none;
    Op::template Step<0>::run(Io<Config, 1>{this->lanes, start}, this->arguments, kept, none);
    const i64 packs_end = this->run.end & -n;
    sweep<n>(start, this->run.first, packs_end, this->loops.ahead, kept);
    if constexpr (n > 1) sweep<1>(start, packs_end, this->run.end, nullptr, kept);
  }
};

}  // namespace hk
