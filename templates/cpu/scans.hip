// Scans. Where one is split, a kernel that `saves` finds the totals of each part, and in a second each part
// starts from the totals of those before it.
#pragma once
#include "cpu/columns.hip"
#include "cpu/running.hip"

namespace kernel {
using namespace hk;

// Lanes along the order.
template <class Op, class Config>
struct ScanRows : Task<Op, Config> {
  using At = Place<Config::operands>;
  static constexpr int n = Config::lanes;
  using Kept = typename Op::template Kept<1>;
  using Sweep = typename Op::template Step<1>;
  using Totals = typename Sweep::template Totals<n>;

  HK_FN void run_row(const At& row, Kept& kept, Totals& totals) const {
    const i64 length = this->run.size();
    At at = row;
    HK_NO_UNROLL
    for (i64 left = u64(length) / n; left > 0; totals.settle(0)) {
      i64 count = smaller<i64>(left, scan_batch);
      left -= count;
      HK_NO_UNROLL
      do {
        Sweep::run(Io<Config, n>{this->lanes, at, {}, this->ahead()}, this->arguments, kept, totals);
        at = at.moved(this->lanes.stride, n);
      } while (--count != 0);
    }
    if constexpr (Config::ragged) {
      const int overlap = int(-length & (n - 1));
      if (overlap == 0) return;
      const Io<Config, n, LanesFrom> last{
          this->lanes, row.moved(this->lanes.stride, length - n), {overlap}, this->ahead()};
      Sweep::run(last, this->arguments, kept, totals);
    }
  }

  HK_FN void work() const {
    const i64 part = this->row_group * this->loops.run.count.value + this->segment;
    const auto saved = [&](i64 which) HK_INLINED {
      return this->template saved_totals<Totals>(this->items.first * this->loops.parts + which);
    };
    if (Config::saves && part + 1 == this->loops.parts) return;
    this->loops.items.for_each(this->origin, this->items, [&](const At& item) HK_INLINED {
      const NoTotals none;
      Kept kept;
      Op::template Step<0>::run(Io<Config, 1>{this->lanes, item}, this->arguments, kept, none);
      Totals totals;
      if constexpr (Config::split && !Config::saves) {
        HK_NO_UNROLL
        for (i64 before = 0; before < part; ++before) totals.merge(read<Totals>(saved(before)));
      }
      this->loops.rows.for_each(item.moved(this->lanes.stride, this->run.first), this->rows,
                                [&](const At& row) HK_INLINED { run_row(row, kept, totals); });
      if constexpr (Config::saves) write(saved(part), totals);
    });
  }
};

// Lanes along a kept axis. A strip's totals are in the thread's scratch.
template <class Op, class Config>
struct ScanColumns : Columns<Op, Config> {
  using Base = Columns<Op, Config>;
  using At = Place<Config::operands>;
  static constexpr int n = Config::lanes;
  using Kept = typename Base::Kept;
  using Totals = typename Base::template Totals<1>;
  static_assert(sizeof(Kept) + sizeof(Totals) <= Config::pack_scratch, "the planner's room");

  HK_FN void run_strip(const typename Base::Strip& strip, Totals* __restrict totals) const {
    const NoTotals none;
    this->for_packs(strip, strip.item, [&](i64 p, const auto& io) HK_INLINED {
      Op::template Step<0>::run(io, this->arguments, strip.kept[p], none);
      Totals start;
      if constexpr (Config::split && !Config::saves) {
        HK_NO_UNROLL
        for (i64 before = 0; before < this->row_group; ++before)
          start.merge(read<Totals>(this->template saved<1>(strip, before) + p * sizeof start));
      }
      totals[p] = start;
    });
    HK_NO_UNROLL
    for (i64 first = this->rows.first; first < this->rows.end; first += scan_batch) {
      this->template sweep_span<1>(strip, {first, smaller(first + scan_batch, this->rows.end)}, totals);
      HK_NO_UNROLL
      for (i64 p = 0; p < strip.packs; ++p) totals[p].settle(0);
    }
    if constexpr (Config::saves)
      __builtin_memcpy(this->template saved<1>(strip, this->row_group), totals, strip.packs * sizeof(Totals));
  }

  HK_FN void work() const {
    if (Config::saves && this->row_group + 1 == this->loops.parts) return;
    const i64 packs = u64(this->run.size() + n - 1) / n;
    __builtin_assume(packs > 0);
    Kept* const kept = reinterpret_cast<Kept*>(this->scratch + packs * Config::pack_scratch) - packs;
    i64 index = this->items.first;
    this->loops.items.for_each(this->origin, this->items, [&](const At& item) HK_INLINED {
      run_strip({item, index++, this->run.first, packs, kept}, reinterpret_cast<Totals*>(this->scratch));
    });
  }
};

}  // namespace kernel
