// Lanes along a swept axis: maps, and reductions whose lanes are folded after each sweep. All the sweeps of
// one item follow each other, so the later ones find it in the cache.
#pragma once
#include "cpu/loops.hip"

namespace hk {

// The most that is walked backwards at a time, so that prefetches still lead.
constexpr int backward_bytes = 2048;

template <class Op, class Config>
struct Rows : Task<Op, Config> {
  using At = Place<Config::operands>;
  using Kept = typename Op::template Kept<1>;
  template <int s>
  using Step = typename Op::template Step<s>;
  static constexpr int n = Config::lanes;

  // A row may reach into one more line than its packs start in.
  template <int... k>
  HK_FN void prefetch_row_ends(const At& at, i64 length, const i64* ahead, Indices<int, k...>) const {
    ((Config::operand[k].fetches_ends
          ? prefetch<Config::has_scratch>(at.of[k] + ahead[k] + length * Config::operand[k].bytes - 1)
          : void()),
     ...);
  }

  // The packs of `span`, which has no totals and so may be walked in either direction.
  template <int s>
  HK_FN void run_either_way(const At& at, Span span, const i64* ahead, Kept& kept) const {
    const i64 step = this->lanes.backwards ? -n : n;
    i64 i = this->lanes.backwards ? span.end - n : span.first;
    i64 ascending = span.first;
    const NoTotals none;
    HK_NO_UNROLL
    do {
      Step<s>::run(Io<Config, n>{this->lanes, at.moved(this->lanes.stride, i), {}, ahead, ascending - i},
                   this->arguments, kept, none);
      i += step;
      ascending += n;
    } while (ascending != span.end);
  }

  // A row of the last sweep, whose one output is streamed wherever it fills a line.
  template <int s>
  HK_FN void run_by_lines(const At& at, i64 length, const i64* ahead, Kept& kept) const {
    constexpr int k = Config::shifted_for;
    constexpr int bytes = Config::operand[k].bytes;
    constexpr int unit = n * bytes > line_bytes ? n : line_bytes / bytes;
    const i64 head = smaller<i64>(-u64(at.of[k]) % line_bytes / bytes, length);
    const i64 tail = head + ((length - head) & -unit);
    if constexpr (Config::operand[k].prefetched_pages > 0) {
      const u8* later = at.of[k] + ahead[k];
      if (u64(later) % line_bytes != 0) prefetch<Config::has_scratch>(later);
      if (u64(later + length * bytes) % line_bytes != 0)
        prefetch<Config::has_scratch>(later + length * bytes);
    }
    const NoTotals none;
    HK_NO_UNROLL
    for (i64 i = 0; i < length;) {
      if (i == head && i < tail) {
        HK_NO_UNROLL
        while (i < tail) {
          const i64 end = this->lanes.backwards ? smaller<i64>(i + backward_bytes / bytes, tail) : tail;
          run_either_way<s>(at, {i, end}, ahead, kept);
          i = end;
        }
      } else {
        const i64 start = smaller(i, length - n);
        const i64 end = smaller(i + n, i < head ? head : length);
        const Io<Config, n, LanesBetween> io{
            this->lanes, at.moved(this->lanes.stride, start), {int(i - start), int(end - start)}, ahead};
        Step<s>::run(io, this->arguments, kept, none);
        i = end;
      }
    }
  }

  template <int s, class Totals>
  HK_FN void run_row(const At& at, i64 length, const i64* ahead, Kept& kept, Totals& totals,
                     int& added) const {
    if constexpr (Config::shifted_for >= 0 && s + 2 == Op::steps) {
      run_by_lines<s>(at, length, ahead, kept);
    } else if constexpr (Config::reversible && is_same<Totals, NoTotals>) {
      run_either_way<s>(at, {0, length}, ahead, kept);
    } else {
      run_by_packs<s>(at, length, ahead, kept, totals, added);
    }
    prefetch_row_ends(at, length, ahead, UpTo<Config::operands>{});
  }

  // Step s over `length` elements, which are n or more. `added` counts the packs since the totals settled.
  template <int s, class Totals>
  HK_FN void run_by_packs(At at, i64 length, const i64* ahead, Kept& kept, Totals& totals, int& added) const {
    constexpr bool reduces = !is_same<Totals, NoTotals>;
    constexpr bool in_batches = reduces && !Config::one_batch;

    __builtin_assume(length >= n);
    const At row = at;
    const i64 packs = u64(length) / n;
    u64 turn = 0;
    HK_NO_UNROLL
    for (i64 left = packs; left > 0;) {
      if (in_batches && added >= batch_length) {
        totals.settle(added);
        added = 0;
      }
      i64 count =
          in_batches ? smaller<i64>(left, has_moments<Totals> ? batch_length - added : batch_length) : left;
      left -= count;
      added += reduces ? int(count) : 0;
      HK_NO_UNROLL
      do {
        if constexpr (Config::cursors > 1)
          at = row.moved(this->lanes.stride, n * dealt<Config::cursors>(turn++, this->cursor_share(packs)));
        Step<s>::run(Io<Config, n>{this->lanes, at, {}, ahead}, this->arguments, kept, totals);
        at = at.moved(this->lanes.stride, n);
      } while (--count != 0);
    }
    if constexpr (Config::ragged) {
      const int overlap = int(-length & (n - 1));
      if (overlap == 0) return;
      const Io<Config, n, LanesFrom> last{
          this->lanes, row.moved(this->lanes.stride, length - n), {overlap}, ahead};
      Step<s>::run(last, this->arguments, kept, totals);
      added += reduces ? 1 : 0;
    }
  }

  template <int s, class Totals>
  HK_FN void sweep_once(const At& item, Kept& kept, Totals& totals) const {
    const At start = item.moved(this->lanes.stride, this->run.first);
    if constexpr (has_moments<Totals>) {
      const At row = this->loops.rows.locate(start, this->rows.end - 1);
      const Io<Config, n, Seed> last{
          this->lanes, row.moved(this->lanes.stride, this->run.size() - n), {false}};
      Step<s>::run(last, this->arguments, kept, totals);
    }
    if constexpr (Totals::wants_seed) {
      const Io<Config, n, Seed> first{this->lanes, this->loops.rows.locate(start, this->rows.first)};
      Step<s>::run(first, this->arguments, kept, totals);
    }
    const i64* ahead = this->ahead(s + 2 == Op::steps);
    int added = 0;
    this->loops.rows.for_each(start, this->rows, [&](const At& row) HK_INLINED {
      run_row<s>(row, this->run.size(), ahead, kept, totals, added);
    });
    Config::one_batch ? settle_once(totals, added) : totals.settle(added);
  }

  // Only the last sweep stores, so any other may be repeated. A single batch is too short to gain by that.
  template <int s>
  HK_FN auto sweep(const At& item, Kept& kept) const {
    using Totals = typename Step<s>::template Totals<n>;
    Choose<(s + 2 < Op::steps) && !Config::one_batch, typename HopefulFor<Totals>::Type, Totals> totals;
    if constexpr (is_same<decltype(totals), Totals>) {
      sweep_once<s>(item, kept, totals);
    } else {
      HK_NO_UNROLL
      do sweep_once<s>(item, kept, totals);
      while (totals.must_repeat());
    }
    return totals.folded();
  }

  template <int s, class Totals>
  HK_FN void run_from(const At& item, Kept& kept, const Totals& totals) const {
    Step<s>::run(Io<Config, 1>{this->lanes, item}, this->arguments, kept, totals);
    if constexpr (s + 1 < Op::steps) run_from<s + 2>(item, kept, sweep<s + 1>(item, kept));
  }

  HK_FN void run_split(const At& item, i64 index) const {
    using Totals = typename Step<1>::template Totals<1>;
    Kept kept;
    const NoTotals none;
    Step<0>::run(Io<Config, 1>{this->lanes, item}, this->arguments, kept, none);
    u8* const saved = this->template saved_totals<Totals>(index * this->loops.parts);
    if constexpr (Config::merges) {
      Totals totals = read<Totals>(saved);
      HK_NO_UNROLL
      for (i64 part = 1; part < this->loops.parts; ++part)
        totals.merge(read<Totals>(saved + part * sizeof(Totals)));
      run_from<2>(item, kept, totals);
    } else {
      const i64 part = this->row_group * this->loops.run.count.value + this->segment;
      write(saved + part * sizeof(Totals), sweep<1>(item, kept));
    }
  }

  HK_FN void work() const {
    i64 index = this->items.first;
    this->loops.items.for_each(this->origin, this->items, [&](const At& item) HK_INLINED {
      if constexpr (Config::split) {
        run_split(item, index++);
      } else {
        Kept kept;
        run_from<0>(item, kept, NoTotals{});
      }
    });
  }
};

}  // namespace hk
