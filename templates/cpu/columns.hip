// Lanes along a kept axis, so that each has a total of its own. A strip of packs is swept a few rows at a
// time, with its state in the thread's scratch; where there are only a few rows, one pack is, in registers.
#pragma once
#include "cpu/loops.hip"

namespace hk {

template <class Op, class Config>
struct Columns : Task<Op, Config> {
  using At = Place<Config::operands>;
  static constexpr int n = Config::lanes;
  using Kept = typename Op::template Kept<n>;
  template <int s>
  using Step = typename Op::template Step<s>;
  template <int s>
  using Totals = typename Step<s>::template Totals<n>;
  using Counted = Choose<Config::ragged, Repeating, EveryLane>;

  struct Strip {
    At item;
    i64 item_index;
    i64 first;  // Column.
    i64 packs;
    Kept* __restrict kept;
  };

  HK_FN Io<Config, n, Counted> pack_at(const At& row, i64 wanted) const {
    const i64 column = Config::ragged ? smaller(wanted, this->run.end - n) : wanted;
    Io<Config, n, Counted> io{this->lanes, row.moved(this->lanes.stride, column)};
    if constexpr (Config::ragged) io.counted.first = int(wanted - column);
    return io;
  }

  // Calls visit(p, io) for each pack of the strip, in the row that starts at `row`.
  template <class Visit>
  HK_FN void for_packs(const Strip& strip, const At& row, Visit visit) const {
    if constexpr (Config::in_strips) {
      const bool backwards = Config::reversible && this->lanes.backwards;
      HK_NO_UNROLL
      for (i64 done = 0; done < strip.packs; ++done) {
        const i64 p = backwards ? strip.packs - 1 - done : done;
        auto io = pack_at(row, strip.first + p * n);
        io.skew = (done - p) * n;
        visit(p, io);
      }
    } else {
      visit(0, pack_at(row, strip.first));
    }
  }

  template <int s, int... turn>
  HK_FN void sweep_in_turns(Io<Config, n, Counted> io, Kept& kept, Totals<s>& totals,
                            Indices<int, turn...>) const {
    io.ahead = this->ahead();
    (Step<s>::run(io.template in_turn<turn>(), this->arguments, kept, totals), ...);
    settle_once(totals, Config::turns);
  }

  // `count` rows, each `distance` after the one before. A pack's totals stay in registers for them all.
  template <int s>
  HK_FN void sweep_rows(const Strip& strip, const At& row, i64 count, i64 distance,
                        Totals<s>* __restrict totals) const {
    for_packs(strip, row, [&](i64 p, Io<Config, n, Counted> io) HK_INLINED {
      io.ahead = this->ahead();
      Kept kept = strip.kept[p];  // In the scratch, it might overlap the totals for all that LLVM knows.
      i64 left = count;
      HK_NO_UNROLL
      do {
        Step<s>::run(io, this->arguments, kept, totals[p]);
        io.at = io.at.moved(this->loops.rows.axes.axis[0].stride, distance);
      } while (--left != 0);
    });
  }

  template <int s>
  HK_FN void sweep_span(const Strip& strip, Span span, Totals<s>* __restrict totals) const {
    const auto& rows = this->loops.rows;
    if constexpr (Config::cursors > 1 && Config::in_strips) {
      const u64 share = this->cursor_share(this->rows.size());
      HK_NO_UNROLL
      for (u64 turn = span.first - this->rows.first; turn < span.end - this->rows.first;) {
        const i64 count = turn < share * Config::cursors ? Config::cursors : 1;
        const i64 row = this->rows.first + dealt<Config::cursors>(turn, share);
        sweep_rows<s>(strip, rows.locate(strip.item, row), count, share, totals);
        turn += count;
      }
    } else if constexpr (!Config::in_strips) {
      auto io = pack_at(strip.item, strip.first);
      io.ahead = this->ahead();
      const auto add = [&](const At& row) HK_INLINED {
        io.at = row;
        Step<s>::run(io, this->arguments, *strip.kept, *totals);
      };
      rows.for_all(io.at, add, [&](i64 length) HK_INLINED {
        if constexpr (Config::settles_lines) totals->settle(int(length));
      });
    } else if constexpr (Config::rows_together == 1 || is_same<Totals<s>, NoTotals>) {
      rows.for_each(strip.item, span, [&](const At& row) HK_INLINED {
        for_packs(strip, row, [&](i64 p, Io<Config, n, Counted> io) HK_INLINED {
          io.ahead = this->ahead();
          Step<s>::run(io, this->arguments, strip.kept[p], totals[p]);
        });
      });
    } else {
      rows.for_stretches(strip.item, span, Config::rows_together, [&](const At& row, i64 count) HK_INLINED {
        sweep_rows<s>(strip, row, count, 1, totals);
      });
    }
  }

  template <int s>
  HK_FN void sweep(const Strip& strip, Totals<s>* __restrict totals) const {
    constexpr bool reduces = !is_same<Totals<s>, NoTotals>;
    if constexpr (reduces) {
      const At top = this->loops.rows.locate(strip.item, this->rows.first);
      if constexpr (has_moments<Totals<s>>) {
        const At bottom = this->loops.rows.locate(strip.item, this->rows.end - 1);
        for_packs(strip, bottom, [&](i64 p, const Io<Config, n, Counted>& io) HK_INLINED {
          totals[p] = {};
          Step<s>::run(Io<Config, n, Seed>{this->lanes, io.at, {false}}, this->arguments, strip.kept[p],
                       totals[p]);
        });
      }
      for_packs(strip, top, [&](i64 p, const Io<Config, n, Counted>& io) HK_INLINED {
        if constexpr (!has_moments<Totals<s>>) totals[p] = {};
        if constexpr (Totals<s>::wants_seed) {
          Step<s>::run(Io<Config, n, Seed>{this->lanes, io.at}, this->arguments, strip.kept[p], totals[p]);
        }
      });
    }
    if constexpr (Config::turns > 1) {
      sweep_in_turns<s>(pack_at(strip.item, strip.first), *strip.kept, *totals, UpTo<Config::turns>{});
    } else if constexpr (reduces && Config::in_strips) {
      static_assert(batch_length % Config::cursors == 0, "a batch ends with the last cursor");
      HK_NO_UNROLL
      for (i64 first = this->rows.first; first < this->rows.end; first += batch_length) {
        const Span span{first, smaller(first + batch_length, this->rows.end)};
        sweep_span<s>(strip, span, totals);
        HK_NO_UNROLL
        for (i64 p = 0; p < strip.packs; ++p) totals[p].settle(int(span.size()));
      }
    } else {
      sweep_span<s>(strip, this->rows, totals);
      if constexpr (!Config::settles_lines) settle_once(*totals, int(this->rows.size()));
    }
  }

  template <int s, class Before>
  HK_FN void run_kept_step(const Strip& strip, const Before* totals) const {
    for_packs(strip, strip.item, [&](i64 p, const Io<Config, n, Counted>& io) HK_INLINED {
      Step<s>::run(io, this->arguments, strip.kept[p], totals[p]);
    });
  }

  // Where a part of a split reduction keeps the totals of the strip.
  template <int s>
  HK_FN u8* saved(const Strip& strip, i64 part) const {
    const i64 row_packs = (this->loops.run.length + n - 1) / n;
    const i64 row = strip.item_index * this->loops.parts + part;
    return this->template saved_totals<Totals<s>>(row * row_packs + strip.first / n);
  }

  // Runs sweep s and the steps after it.
  template <int s>
  HK_FN void run_from(const Strip& strip) const {
    Totals<s> own;
    Totals<s>* totals = &own;
    if constexpr (Config::in_strips) {
      static_assert(sizeof(Kept) + sizeof own <= Config::pack_scratch, "the planner's room");
      totals = reinterpret_cast<Totals<s>*>(this->scratch);
    }
    if constexpr (Config::merges) {
      __builtin_memcpy(totals, saved<s>(strip, 0), strip.packs * sizeof own);
      HK_NO_UNROLL
      for (i64 part = 1; part < this->loops.parts; ++part) {
        const u8* const others = saved<s>(strip, part);
        HK_NO_UNROLL
        for (i64 p = 0; p < strip.packs; ++p) totals[p].merge(read<Totals<s>>(others + p * sizeof own));
      }
    } else {
      sweep<s>(strip, totals);
    }
    if constexpr (Config::split && !Config::merges) {
      __builtin_memcpy(saved<s>(strip, this->row_group), totals, strip.packs * sizeof own);
    } else {
      run_kept_step<s + 1>(strip, totals);
      if constexpr (s + 2 < Op::steps) run_from<s + 2>(strip);
    }
  }

  HK_FN void run_strip(const Strip& strip) const {
    const NoTotals none;
    for_packs(strip, strip.item, [&](i64 p, const Io<Config, n, Counted>& io) HK_INLINED {
      Step<0>::run(io, this->arguments, strip.kept[p], none);
    });
    run_from<1>(strip);
  }

  // One test serves all the rows of a pack, unless some of them reach the border.
  HK_FN void run_pack(const At& item, i64 column, const Reach<Config::operands>& reach) const {
    if constexpr (tests_for_interior<Op>) {
      if (lies_in<Config, 0>(pack_at(item, column).at, reach, UpTo<Config::operands>{})) {
        return Columns<Inside<typename Op::Untested>, Config>{
            {*this, this->number, this->loops, this->arguments, this->lanes, this->origin, this->scratch}}
            .run_pack(item, column, reach);
      }
    }
    Kept kept;
    run_strip({item, 0, column, 1, &kept});
  }

  HK_FN void work() const {
    Reach<Config::operands> reach;
    if constexpr (tests_for_interior<Op>) {
      reach = reach_of_pack<Config, n>(this->lanes);
      this->loops.rows.extend(reach);
    }
    i64 index = this->items.first;
    this->loops.items.for_each(this->origin, this->items, [&](const At& item) HK_INLINED {
      if constexpr (Config::in_strips) {
        const i64 packs = u64(this->run.size() + n - 1) / n;
        __builtin_assume(packs > 0);
        // The totals take the start of the strip's room, and the kept values its end.
        Kept* kept = reinterpret_cast<Kept*>(this->scratch + packs * Config::pack_scratch) - packs;
        run_strip({item, index++, this->run.first, packs, kept});
      } else {
        const u64 packs = u64(this->run.size() + n - 1) / n;
        HK_NO_UNROLL
        for (u64 turn = 0; turn < packs; ++turn) {
          const i64 pack = dealt<Config::cursors>(turn, this->cursor_share(packs));
          run_pack(item, this->run.first + n * pack, reach);
        }
      }
    });
  }
};

}  // namespace hk
