// Rows and Columns for any number of items: a launch says whether they are split, and which sweep it is for.
#pragma once
#include "cpu/columns.hip"
#include "cpu/rows.hip"
#include "phase.hip"

namespace kernel {
using namespace hk;

struct GeneralSizes {
  SweepPhase<i64> phase;
  i64 streams;
};

// Ends sweep s, of which `totals` are this task's if it has swept. `saved(part)` is their place in the
// workspace.
template <int s, int steps, class Totals, class Saved>
HK_FN void settle_phase(const SweepPhase<i64>& phase, i64 part, Totals& totals, Saved saved) {
  if constexpr (!is_same<Totals, NoTotals>) {
    if (!phase.sweeps(s)) {
      totals = read<Totals>(saved(phase.knows(s) ? phase.parts : 0));
      HK_NO_UNROLL
      for (i64 other = 1; !phase.knows(s) && other < phase.parts; ++other)
        totals.merge(read<Totals>(saved(other)));
    }
    if (phase.stops_after(s, steps)) write(saved(phase.merges ? phase.parts : part), totals);
  }
}

template <class Op, class Config>
struct GeneralRows : Rows<Op, Config> {
  using At = Place<Config::operands>;
  using Kept = typename Op::template Kept<1>;

  template <int s, class Before>
  HK_FN void run_from(const At& item, i64 index, Kept& kept, const Before& before) const {
    Op::template Step<s>::run(Io<Config, 1>{this->lanes, item}, this->arguments, kept, before);
    if constexpr (s + 1 < Op::steps) {
      const auto& loops = this->loops;
      typename Op::template Step<s + 1>::template Totals<1> totals;
      static_assert(sizeof totals <= Config::most_total_bytes, "the planner's room");
      if (loops.phase.sweeps(s + 1)) totals = this->template sweep<s + 1>(item, kept);
      const i64 part = this->row_group * loops.run.count.value + this->segment;
      settle_phase<s + 1, Op::steps>(loops.phase, part, totals, [&](i64 which) HK_INLINED {
        const i64 entry = loops.phase.entry(s + 1, which) * loops.items.cut.length + index;
        return this->origin.of[Config::operands - 1] + entry * Config::most_total_bytes;
      });
      if (!loops.phase.stops_after(s + 1, Op::steps)) run_from<s + 2>(item, index, kept, totals);
    }
  }

  HK_FN void work() const {
    i64 index = this->items.first;
    this->loops.items.for_each(this->origin, this->items, [&](const At& item) HK_INLINED {
      Kept kept;
      run_from<0>(item, index++, kept, NoTotals{});
    });
  }
};

template <class Op, class Config>
struct GeneralColumns : Columns<Op, Config> {
  using Base = Columns<Op, Config>;
  using At = Place<Config::operands>;
  using Kept = typename Base::Kept;
  static constexpr int n = Config::lanes;

  template <int s>
  HK_FN void run_from(const typename Base::Strip& strip) const {
    using Totals = typename Base::template Totals<s>;
    static_assert(
        sizeof(Totals) <= Config::most_total_bytes && sizeof(Kept) + sizeof(Totals) <= Config::pack_scratch,
        "the planner's room");
    const auto& loops = this->loops;
    Totals* const totals = reinterpret_cast<Totals*>(this->scratch);
    if (loops.phase.sweeps(s)) this->template sweep<s>(strip, totals);
    const i64 row_packs = (loops.run.length + n - 1) / n;
    HK_NO_UNROLL
    for (i64 p = 0; loops.phase.step != 0 && p < strip.packs; ++p) {
      settle_phase<s, Op::steps>(loops.phase, this->row_group, totals[p], [&](i64 which) HK_INLINED {
        const i64 row = loops.phase.entry(s, which) * loops.items.cut.length + strip.item_index;
        return this->origin.of[Config::operands - 1] +
               (row * row_packs + strip.first / n + p) * Config::most_total_bytes;
      });
    }
    if (loops.phase.stops_after(s, Op::steps)) return;
    this->template run_kept_step<s + 1>(strip, totals);
    if constexpr (s + 2 < Op::steps) run_from<s + 2>(strip);
  }

  HK_FN void work() const {
    const NoTotals none;
    const i64 packs = u64(this->run.size() + n - 1) / n;
    __builtin_assume(packs > 0);
    Kept* const kept = reinterpret_cast<Kept*>(this->scratch + packs * Config::pack_scratch) - packs;
    i64 index = this->items.first;
    this->loops.items.for_each(this->origin, this->items, [&](const At& item) HK_INLINED {
      const typename Base::Strip strip{item, index++, this->run.first, packs, kept};
      this->for_packs(strip, item, [&](i64 p, const auto& io) HK_INLINED {
        Op::template Step<0>::run(io, this->arguments, kept[p], none);
      });
      run_from<1>(strip);
    });
  }
};

}  // namespace kernel
