// Maps and reductions of any extents, strides and alignment: all of them are launch arguments.
//
// Pieces lie along any one axis, reduced (rows) or kept (columns). Their elements may be apart, and a piece
// may be cut short. The last two operands are a piece's place along that axis, and the workspace.
#pragma once
#include "gpu/pieces.hip"
#include "gpu/team.hip"
#include "phase.hip"

namespace hk {

// Offsets have 64 bits even where extents and strides have 32, so that one kernel serves the largest tensors
// too.
template <class Config>
struct WithWideOffsets : Config {
  using Index = i64;
};

// Finds out at each access whether a vector will do. Past `count` it reads its last element again.
template <class Config>
struct LoosePiece : Piece<WithWideOffsets<Config>> {
  int count = 1;

  template <int k, class T, int n>
  HK_FN bool is_vector() const {
    constexpr u32 unit = smaller<u32>(n * sizeof(T), 16);
    return count == n && this->step[k] == 1 && u32(u64(this->template address<k>())) % unit == 0;
  }

  template <int k, class T, int n>
  HK_FN void load(Vec<T, n>& values) const {
    if constexpr (Config::operand[k].access == Access::position) {
      HK_UNROLL
      for (int i = 0; i < n; ++i)
        values.set(i, T(i64(this->pointer[k]) + this->at.of[k] + smaller(i, count - 1) * this->step[k]));
    } else if ((this->template margin<k>(0, 0) | this->template margin<k>(count - 1, count - 1)) >= 0) {
      load_inside<k>(values);
    } else if constexpr (n > 1 && Config::operand[k].bounds > 0) {
      HK_UNROLL
      for (int i = 0; i < n; ++i) {
        const int own = smaller(i, count - 1);
        if (this->template margin<k>(own, own) >= 0)
          values.set(i, read_value<Space::global, T>(this->template address<k>(own)));
      }
    }
  }

  template <int k, class T, int n>
  HK_FN void load_inside(Vec<T, n>& values) const {
    const u8* address = this->template address<k>();
    if (n == 1 || is_vector<k, T, n>()) {
      read<Space::global, n * sizeof(T)>(address, values.word);
    } else if (this->step[k] == 0) {
      const T value = read_value<Space::global, T>(address);
      HK_UNROLL
      for (int i = 0; i < n; ++i) values.set(i, value);
    } else {
      // Given a branch, the compiler would copy the element before, and so wait for each in turn.
      HK_UNROLL
      for (int i = 0; i < n; ++i)
        values.set(i, read_value<Space::global, T>(address +
                                                   smaller(i, count - 1) * this->step[k] * i64(sizeof(T))));
    }
  }

  template <int k, class T, int n>
  HK_FN void store(const Vec<T, n>& values) const {
    u8* address = this->template address<k>();
    if (n == 1 || is_vector<k, T, n>()) return write<Space::global, n * sizeof(T)>(address, values.word);
    HK_UNROLL
    for (int i = 0; i < n; ++i, address += this->step[k] * i64(sizeof(T))) {
      if (i < count) write_value<Space::global>(address, values.get(i));
    }
  }

  template <int k, class T, int n>
  HK_FN void store_where(const Vec<T, n>& values, const Vec<bool, n>& wanted) const {
    HK_UNROLL
    for (int i = 0; i < n; ++i) {
      if (i < count && wanted.get(i)) write_value<Space::global>(this->template address<k>(i), values.get(i));
    }
  }
};

template <class Op, class Config>
struct General {
  using Index = typename Config::Index;
  using Io = LoosePiece<Config>;
  static constexpr int n = Config::vector;
  static constexpr int kept_n = Config::columns ? n : 1;
  static constexpr int unroll = Config::unroll;
  static constexpr int place = Config::operands - 2;
  static constexpr int workspace = Config::operands - 1;

  struct Geometry {
    Grid<Index> grid;
    Team<Index, Config::columns, false> team;
    SweepPhase<Index> phase;
    Axes<Index, Config::operands, Config::kept_rank> kept;
    Axes<Index, Config::operands, Config::reduced_rank> reduced;
    Index step[Config::operands];
    Divisor<Index> spread;  // Between a piece's elements.
    Index length;           // Of the axis of the pieces.
    Index items;
    Index slots;  // Of an item.
    Index part_slots;
    Divisor<Index> item_blocks;
  };

  const Launch<Op, Geometry>& launch;
  const Geometry& geometry;
  Index part;
  Index item;
  bool has_item;
  Io origin = {};
  typename Op::Kept kept[kept_n] = {};

  template <int... k>
  static HK_FN void move(OffsetList<i64, k...>& at, Index steps, const Index* stride) {
    at = {{at.of[k] + i64(steps) * stride[k]...}};
  }

  // The axes that only fill up the rank cost nothing.
  template <int rank, int a = 0>
  static HK_FN void advance(const Axes<Index, Config::operands, rank>& axes, Io& io, Index index) {
    if constexpr (a + 1 < rank) {
      if (axes.axis[a + 1].extent.value > 1) {
        move(io.at, axes.axis[a].extent.take_digit(index), axes.axis[a].stride);
        return advance<rank, a + 1>(axes, io, index);
      }
    }
    move(io.at, index, axes.axis[a].stride);
  }

  // 0 for a piece that starts past the end.
  HK_FN int count_at(const Io& io) const {
    const Index after = geometry.length - 1 - Index(io.at.of[place]);
    if (after >= (n - 1) * geometry.spread.value) return n;
    return after < 0 ? 0 : int(geometry.spread.quotient(after)) + 1;
  }

  template <class Step>
  HK_FN void apply(const typename Step::template Inputs<n>& in, typename Step::template Outputs<n>& out,
                   typename Step::Totals (&totals)[kept_n], int count, bool may_be_first) {
    using Totals = typename Step::Totals;
    // Only an element that is added or scattered does harm when it comes twice.
    constexpr bool may_repeat = Config::columns || (is_same<Totals, NoTotals> && !Config::scatters);
    if constexpr (is_same<Totals, ExpSum<f32>> && !Config::columns) {
      Collected<f32, n> piece;
      HK_UNROLL
      for (int i = 0; i < n; ++i) Step::apply(launch.arguments, kept[0], piece, in, out, i, Turn{});
      if (count == n) return totals[0].add_all(piece.values);
      HK_UNROLL
      for (int i = 0; i + 1 < n; ++i) {
        if (i < count) totals[0].add(piece.values[i], Turn{});
      }
    } else {
      HK_UNROLL
      for (int i = 0; i < n; ++i) {
        const int column = Config::columns ? i : 0;
        const Turn turn{may_be_first && i == column, 1};
        if (may_repeat || i == 0 || i < count)
          Step::apply(launch.arguments, kept[column], totals[column], in, out, i, turn);
      }
    }
  }

  template <class Step>
  HK_FN void sweep(typename Step::Totals (&totals)[kept_n]) {
    const int lanes = geometry.team.lanes();
    const Index end = smaller((part + 1) * geometry.part_slots, geometry.slots);
    Index slot = part * geometry.part_slots + geometry.team.lane();
    HK_NO_UNROLL
    for (Index done = 0; slot < end; done += unroll, slot += unroll * lanes) {
      Io io[unroll];
      typename Step::template Inputs<n> in[unroll];
      HK_UNROLL
      for (int u = 0; u < unroll; ++u) {
        io[u] = origin;
        advance(geometry.reduced, io[u], slot + u * lanes);
        if constexpr (!Config::columns) io[u].count = count_at(io[u]);
        if (slot + u * lanes >= end) io[u].count = 0;
        if (io[u].count > 0) Step::load(io[u], in[u]);
      }
      typename Step::Totals batch[kept_n];
      HK_UNROLL
      for (int i = 0; i < kept_n; ++i) batch[i] = totals[i].fork();
      HK_UNROLL
      for (int u = 0; u < unroll; ++u) {
        if (io[u].count == 0) continue;
        typename Step::template Outputs<n> out;
        apply<Step>(in[u], out, batch, io[u].count, u == 0 || !Config::columns);
        if (has_item) Step::store(io[u], out);
      }
      HK_UNROLL
      for (int i = 0; i < kept_n; ++i) totals[i].absorb(batch[i]);
      if constexpr (Pivot<typename Step::Totals>::needed) recentre_when_doubled(totals, done);
    }
  }

  // Where a part keeps the totals of sweep s, for a column of this item.
  template <int s>
  HK_FN u8* saved(Index which, int column) const {
    const i64 entry = i64(geometry.phase.entry(s, which)) * geometry.items + item;
    return launch.pointer[workspace] + (entry * kept_n + column) * Config::total_bytes;
  }

  // Merges the parts from `first` up to `end`, `step` apart.
  template <int s, class Totals>
  HK_FN void recall(Totals (&totals)[kept_n], Index first, Index end, Index step) const {
    HK_NO_UNROLL
    for (Index which = first; which < end; which += step) {
      HK_UNROLL
      for (int i = 0; i < kept_n; ++i) {
        totals[i].merge(read_value<Space::global, Totals>(saved<s>(which, i)));
        totals[i].recentre();
      }
    }
  }

  // Runs step `s`, which is odd, and those after it.
  template <int s>
  HK_FN void run_sweeps() {
    using Step = typename Op::template Step<s>;
    using Totals = typename Step::Totals;
    const auto& phase = geometry.phase;
    const bool leads = has_item && geometry.team.lane() == 0;
    Totals totals[kept_n];
    if (phase.sweeps(s)) sweep<Step>(totals);
    if constexpr (!is_same<Totals, NoTotals>) {
      if (phase.knows(s)) {
        HK_UNROLL
        for (int i = 0; i < kept_n; ++i)
          totals[i] = read_value<Space::global, Totals>(saved<s>(phase.parts, i));
      } else {
        if (!phase.sweeps(s)) recall<s>(totals, geometry.team.lane(), phase.parts, geometry.team.lanes());
        geometry.team.merge(totals);
      }
      if (leads && phase.stops_after(s, Op::steps)) {
        HK_UNROLL
        for (int i = 0; i < kept_n; ++i)
          write_value<Space::global>(saved<s>(phase.merges ? phase.parts : part, i), totals[i]);
      }
    }
    if (phase.stops_after(s, Op::steps)) return;
    run_kept_step<typename Op::template Step<s + 1>>(origin, launch.arguments, kept, totals, leads);
    if constexpr (s + 2 < Op::steps) run_sweeps<s + 2>();
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    Index part = geometry.grid.block();
    if (part < 0) return;
    const Index wanted = geometry.item_blocks.take_digit(part) * geometry.team.items() + geometry.team.item();
    General self{launch, geometry, part, smaller(wanted, geometry.items - 1), wanted < geometry.items};
    self.origin.pointer = launch.pointer;
    Offsets<i64, Config::operands> step = {};
    move(step, 1, geometry.step);
    self.origin.step = step.of;
    advance(geometry.kept, self.origin, self.item);
    if constexpr (Config::columns) self.origin.count = self.count_at(self.origin);
    NoTotals none[kept_n];
    run_kept_step<typename Op::template Step<0>>(self.origin, launch.arguments, self.kept, none, false);
    self.template run_sweeps<1>();
  }
};

}  // namespace hk
