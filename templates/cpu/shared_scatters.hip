// Two ways for several tasks to share a scatter whose updates may name one element.
#pragma once
#include "cpu/columns.hip"
#include "cpu/indexed.hip"
#include "cpu/rows.hip"

namespace kernel {
using namespace hk;

// Whole rows are updated. Each task looks at the index of every row, and takes those that fall to it, so all
// the updates of an element are made by one task, in order.
template <class Op, class Config>
struct OwnedRows : Columns<Op, Config> {
  using Base = Columns<Op, Config>;
  using At = Place<Config::operands>;
  using Kept = typename Base::Kept;
  static constexpr int n = Config::lanes;

  HK_FN bool owns(const At& row, Kept& kept) const {
    constexpr u64 golden_ratio = 0x9e3779b97f4a7c15;
    const NoTotals none;
    u64 address = 0;
    const Io<Config, n, Probe> io{this->lanes, row.moved(this->lanes.stride, this->run.first), {&address}};
    Op::template Step<1>::run(io, this->arguments, kept, none);
    const u64 mixed = (address ^ address * golden_ratio >> 32) * golden_ratio;
    return (mixed >> 32) * this->loops.rows.cut.count.value >> 32 == this->row_group;
  }

  HK_FN void work() const {
    const NoTotals none;
    Kept* const kept = reinterpret_cast<Kept*>(this->scratch);
    this->loops.items.for_each(this->origin, this->items, [&](const At& item) HK_INLINED {
      const typename Base::Strip strip{item, 0, this->run.first, (this->run.size() + n - 1) / n, kept};
      this->for_packs(strip, item, [&](i64 p, const auto& io) HK_INLINED {
        Op::template Step<0>::run(io, this->arguments, kept[p], none);
      });
      this->loops.rows.for_each(item, {0, this->loops.rows.cut.length}, [&](const At& row) HK_INLINED {
        if (!owns(row, kept[0])) return;
        this->for_packs(strip, row, [&](i64 p, const auto& io) HK_INLINED {
          Op::template Step<1>::run(io, this->arguments, kept[p], none);
        });
      });
    });
  }
};

struct BinSizes {
  i64 first_bin;  // The offset of the tensor's least element.
  i64 bins;
  i64 merges;
};

// Each task folds a part of the updates into bins of its own, which are laid out as the tensor is. In a
// second launch each folds a share of all the parts' bins into the tensor.
template <class Op, class Config>
struct Bins : Task<Op, Config> {
  using Fold = typename Op::Fold;
  using T = __remove_cvref(decltype(*(typename Op::Arguments{}.*Op::target)));
  static constexpr int n = line_bytes / sizeof(T);
  using V = Pack<T, n>;

  HK_FN i64 lines() const { return (this->loops.bins + n - 1) / n; }
  HK_FN u8* line_of(i64 part, i64 line) const {
    return this->template saved_totals<V>(part * lines() + line);
  }

  HK_FN void fill() const {
    HK_NO_UNROLL
    for (i64 line = 0; line < lines(); ++line)
      write(line_of(this->number, line), Fold::template identity<V>());
    typename Op::Arguments own = this->arguments;
    own.*Op::target = reinterpret_cast<T*>(line_of(this->number, 0)) - this->loops.first_bin;
    Rows<Op, Config>{{*this, this->number, this->loops, own, this->lanes, this->origin, this->scratch}}
        .work();
  }

  // A bin that is as it started may be no element.
  HK_FN void merge() const {
    using Bits = Pack<BitsOf<sizeof(T)>, n>;
    const i64 parts = this->loops.parts;
    HK_NO_UNROLL
    for (i64 line = lines() * this->number / parts; line < lines() * (this->number + 1) / parts; ++line) {
      V total = read<V>(line_of(0, line));
      HK_NO_UNROLL
      for (i64 part = 1; part < parts; ++part) total = Fold::of(total, read<V>(line_of(part, line)));
      scatter<Fold>(EveryLane{}, total, this->arguments.*Op::target + this->loops.first_bin + line * n,
                    Neighbours<n>{}, Bits(total) != Bits(Fold::template identity<V>()));
    }
  }

  HK_FN void work() const { this->loops.merges ? merge() : fill(); }
};

}  // namespace kernel
