// Reductions, and the maps before, between and after them. For each kept index, the even steps of the op run
// once and the odd steps sweep the reduced axes.
//
// Pieces lie along the reduced axes (rows), or along the kept ones (columns), where a thread has a total for
// each element of its piece. An item may be shared by the blocks of a cluster, or split into parts whose
// totals gpu/finish.hip merges.
#pragma once
#include "gpu/registers.hip"
#include "gpu/runs.hip"
#include "gpu/stream.hip"
#include "gpu/team.hip"

namespace hk {

// What the operands that have a place on chip do there.
enum class Chip {
  unused,
  held,       // Each thread copies its own pieces once, and every sweep reads the copies.
  streamed,   // The block's rows are one dense stretch, moved as a whole.
  registers,  // A thread has so few pieces that they need no shared memory.
};

template <class Op, class Config>
struct Sweep {
  using Index = typename Config::Index;
  static constexpr int n = Config::vector;
  static constexpr int kept_n = Config::columns ? n : 1;
  static constexpr int unroll = Config::unroll;
  // Then the sweeps have no loops. A streamed block's threads may also take their elements into registers.
  static constexpr bool has_registers = Config::register_turns > 0;
  static constexpr Fit row_fit = Config::columns ? Fit::exact : Config::fit;
  static constexpr bool rows_are_routed = n > kept_n || Config::chip == Chip::streamed;

  struct Geometry {
    Grid<Index> grid;
    Team<Index, Config::columns, row_fit == Fit::exact> team;
    Runs<Config, Config::kept_rank - 1, kept_n, Config::columns ? Config::fit : Fit::exact> kept;
    Runs<Config, Config::reduced_rank - 1, n / kept_n, row_fit, rows_are_routed> reduced;
    Divisor<Index> parts;
    Divisor<Index> item_blocks;
    // Turn t of a lane, up to `turns`, takes the slot part * part_step + t * turn_step + lane.
    Index turns;
    Index part_step;
    Index turn_step;
    Index held_turns;
    Index rounds;  // Of items, for a streamed block.
    Index room;    // Elements of each operand on chip.
    Index kept_count;
    // Where `kept` starts with several axes that only the swept operands take as one: all, unmerged.
    Axes<Index, Config::operands, Config::unmerged_rank> unmerged;
  };

  const Launch<Op, Geometry>& launch;
  const Geometry& geometry;
  Index part;
  Index first_item;
  bool has_item = false;
  Piece<Config> origin = {};
  typename Op::Kept kept[kept_n] = {};
  Choose<has_registers, Registers<Op, Config>, NoRegisters> registers = {};

  template <int k>
  HK_FN u8* room() const {
    return shared_memory() + Config::operand[k].on_chip * int(geometry.room);
  }
  HK_FN u8* held_piece(int on_chip, int bytes, Index turn) const {
    return shared_memory() + on_chip * int(geometry.room) +
           (int(turn) * int(geometry.grid.threads) + thread_index()) * n * bytes;
  }
  template <int k>
  HK_FN u8* held_piece(Index turn) const {
    return held_piece(Config::operand[k].on_chip, Config::operand[k].bytes, turn);
  }
  template <int k>
  HK_FN u8* stretch() const {
    return launch.pointer[k] + i64(first_item * geometry.reduced.length) * Config::operand[k].bytes;
  }

  template <bool from_chip>
  struct Io : Piece<Config> {
    const Sweep* sweep;
    Index turn;

    template <int k>
    HK_FN u8* streamed_element() const {
      const int element = int(this->at.of[k] - sweep->first_item * sweep->geometry.reduced.length);
      return image_of(sweep->template stretch<k>(), sweep->template room<k>()) +
             element * Config::operand[k].bytes;
    }

    template <int k, class T, int count>
    HK_FN void load(Vec<T, count>& values) const {
      if constexpr (from_chip && has_registers) {
        if constexpr (Config::keeping[k].step >= 0)
          return sweep->registers.template load<k>(int(turn), values);
      }
      fetch<k>(values);
    }

    template <int k, class T, int count>
    HK_FN void fetch(Vec<T, count>& values) const {
      if constexpr (!from_chip || Config::operand[k].on_chip < 0) {
        Piece<Config>::template load<k>(values);
      } else if constexpr (Config::chip == Chip::streamed) {
        read<Space::shared, sizeof(T)>(streamed_element<k>(), values.word);
      } else {
        read<Space::shared, count * sizeof(T)>(sweep->template held_piece<k>(turn), values.word);
      }
    }

    template <int k, class T, int count>
    HK_FN void store(const Vec<T, count>& values) const {
      if constexpr (Config::operand[k].on_chip >= 0) {
        write<Space::shared, sizeof(T)>(streamed_element<k>(), values.word);
      } else {
        Piece<Config>::template store<k>(values);
      }
    }

    // A value that is held beside the inputs. Edges compute theirs again.
    template <class T, int count>
    HK_FN u8* memo_place(const Vec<T, count>&) const {
      return sweep->held_piece(Config::memo_on_chip, sizeof(T), turn);
    }
    template <class T, int count>
    HK_FN void remember(const Vec<T, count>& values) const {
      write<Space::shared, count * sizeof(T)>(memo_place(values), values.word);
    }
    template <class T, int count>
    HK_FN bool recall(Vec<T, count>& values) const {
      if constexpr (from_chip && has_registers) {
        sweep->registers.template load<Config::operands>(int(turn), values);
      } else if constexpr (from_chip) {
        read<Space::shared, count * sizeof(T)>(memo_place(values), values.word);
      }
      return from_chip;
    }
  };

  template <class Step, bool from_chip, class Outputs>
  HK_FN void remember(const Io<from_chip>& io, const Outputs& out) {
    if constexpr (from_chip && is_same<Step, typename Op::template Step<Config::memo_step>>) {
      if constexpr (has_registers) {
        registers.template store<Config::operands>(int(io.turn), out.memo);
      } else {
        io.remember(out.memo);
      }
    }
  }

  // Parts alternate only in registers.
  HK_FN Index slot_on_chip(Index turn) const {
    const Index step = Config::chip == Chip::streamed ? Config::streamed_lanes
                       : has_registers                ? geometry.turn_step
                                                      : geometry.team.lanes();
    return part * geometry.part_step + geometry.team.lane() + turn * step;
  }

  // Only this thread's own, so that they need no further checks.
  HK_FN Index turns_on_chip() const {
    const Index to_the_end = (geometry.reduced.slots - slot_on_chip(-1) - 1) >> geometry.team.lane_bits;
    return smaller(to_the_end, Config::chip == Chip::streamed ? geometry.turns : geometry.held_turns);
  }

  struct Hold {
    const Sweep& sweep;
    const Piece<Config>& piece;
    Index turn;
    template <int k>
    HK_FN void visit() const {
      start_copy<n * Config::operand[k].bytes>(sweep.template held_piece<k>(turn),
                                               piece.template address<k>());
    }
  };

  template <bool outwards>
  struct Stream {
    const Sweep& sweep;
    template <int k>
    HK_FN void visit() const {
      if constexpr (Config::operand[k].written == outwards) {
        constexpr int bytes = Config::operand[k].bytes;
        const Geometry& geometry = sweep.geometry;
        const Index rows =
            smaller(geometry.rounds * geometry.team.items(), geometry.kept.slots - sweep.first_item);
        move_stretch<bytes, outwards>(sweep.template stretch<k>(), sweep.template room<k>(),
                                      int(rows * geometry.reduced.length) * bytes,
                                      int(geometry.grid.threads));
      }
    }
  };

  template <class Step, int width>
  HK_FN void apply_piece(const typename Step::template Inputs<width>& in,
                         typename Step::template Outputs<width>& out, typename Step::Totals (&totals)[kept_n],
                         bool may_be_first) {
    if constexpr (is_same<typename Step::Totals, ExpSum<f32>> && !Config::columns && width >= 4) {
      Collected<f32, width> piece;
      HK_UNROLL
      for (int i = 0; i < width; ++i) Step::apply(launch.arguments, kept[0], piece, in, out, i, Turn{});
      totals[0].add_all(piece.values);
    } else {
      HK_UNROLL
      for (int i = 0; i < width; ++i) {
        const int column = Config::columns ? i : 0;
        const bool leads = Config::columns || i == 0;
        const Turn turn{leads && may_be_first, leads ? width / kept_n : 0};
        Step::apply(launch.arguments, kept[column], totals[column], in, out, i, turn);
      }
    }
  }

  // `count` pieces of `width` elements: all loads first, so that they are in flight together.
  template <class Step, int width, int count, class AnyIo>
  HK_FN void run_batch(const AnyIo (&io)[count], const bool (&present)[count],
                       typename Step::Totals (&totals)[kept_n]) {
    typename Step::template Inputs<width> in[count];
    HK_UNROLL
    for (int u = 0; u < count; ++u) Step::load(io[u], in[u]);
    HK_UNROLL
    for (int u = 0; u < count; ++u) Step::gather(launch.arguments, kept[0], in[u]);
    if constexpr (count > 1) keep_loads_above();
    typename Step::Totals batch[kept_n];
    HK_UNROLL
    for (int i = 0; i < kept_n; ++i) batch[i] = Config::in_sequence ? totals[i] : totals[i].fork();
    HK_UNROLL
    for (int u = 0; u < count; ++u) {
      if (!present[u]) continue;
      typename Step::template Outputs<width> out;
      apply_piece<Step, width>(in[u], out, batch, u == 0 || row_fit == Fit::peeled);
      if constexpr (Config::in_sequence && width == n) recentre_in_sequence<n / kept_n>(batch, io[u].turn);
      remember<Step>(io[u], out);
      if (has_item) Step::store(io[u], out);
    }
    HK_UNROLL
    for (int i = 0; i < kept_n; ++i) {
      if constexpr (Config::in_sequence) {
        totals[i] = batch[i];
      } else {
        totals[i].absorb(batch[i]);
      }
    }
  }

  template <class Step>
  HK_FN void run_from_memory(Index first, typename Step::Totals (&totals)[kept_n]) {
    const Index start = part * geometry.part_step + geometry.team.lane();
    const Index end = smaller(start + geometry.turns * geometry.turn_step, geometry.reduced.slots);
    Index slot = start + first * geometry.turn_step;
    HK_NO_UNROLL
    for (Index done = 0; slot < end; done += unroll, slot += unroll * geometry.turn_step) {
      Io<false> io[unroll];
      bool present[unroll];
      HK_UNROLL
      for (int u = 0; u < unroll; ++u) {
        // Past the end another piece is read, so that the loads need no branch.
        const Index wanted = slot + u * geometry.turn_step;
        const bool is_inside = u == 0 || wanted < end;
        io[u] = {origin, this, done + u};
        present[u] = geometry.reduced.find_piece_inside(launch.pointer, io[u].at,
                                                        u == 0 ? slot : smaller(wanted, end - 1)) &&
                     is_inside;
      }
      run_batch<Step, n>(io, present, totals);
      if constexpr (Pivot<typename Step::Totals>::needed && !Config::in_sequence)
        recentre_when_doubled(totals, done);
    }
  }

  // As many whole batches of `count` pieces as are left from `turn` on.
  template <class Step, int count>
  HK_FN void run_from_chip(Index& turn, typename Step::Totals (&totals)[kept_n]) {
    HK_NO_UNROLL
    for (; turn + count <= turns_on_chip(); turn += count) {
      Io<true> io[count];
      bool present[count];
      HK_UNROLL
      for (int u = 0; u < count; ++u) {
        io[u] = {origin, this, turn + u};
        present[u] = geometry.reduced.find_piece_inside(launch.pointer, io[u].at, slot_on_chip(turn + u));
      }
      run_batch<Step, n>(io, present, totals);
      if constexpr (Pivot<typename Step::Totals>::needed && count == unroll && !Config::in_sequence)
        recentre_when_doubled(totals, turn);
    }
  }

  // A turn past the row's end takes its last piece again.
  HK_FN bool find_register_piece(Piece<Config>& piece, int turn) const {
    if (turn >= Config::sure_turns)
      return geometry.reduced.find_piece(launch.pointer, piece.at, slot_on_chip(turn));
    constexpr bool is_one_run = Config::reduced_rank == 1;
    return geometry.reduced.template find_piece_inside<is_one_run>(launch.pointer, piece.at,
                                                                   slot_on_chip(turn));
  }

  // No branch goes round the arithmetic, so that the compiler can keep a value for a later sweep.
  template <class Step>
  HK_FN void run_from_registers(typename Step::Totals (&totals)[kept_n]) {
    // Added one by one, the terms of a sum of exponentials take twice the instructions.
    constexpr bool collects = is_same<typename Step::Totals, ExpSum<f32>> && n < 4 && !Config::in_sequence;
    Collected<f32, collects ? Config::register_turns * n : 1> terms;
    HK_UNROLL
    for (int turn = 0; turn < Config::register_turns; ++turn) {
      Io<true> io{origin, this, turn};
      const bool is_present = find_register_piece(io, turn);
      typename Step::template Inputs<n> in;
      typename Step::template Outputs<n> out;
      Step::load(io, in);
      Step::gather(launch.arguments, kept[0], in);
      if constexpr (collects) {
        HK_UNROLL
        for (int i = 0; i < n; ++i) {
          Step::apply(launch.arguments, kept[0], terms, in, out, i, Turn{});
          if (!is_present) terms.values[turn * n + i] = lowest<f32>();
        }
      } else {
        typename Step::Totals more[kept_n] = {totals[0]};
        apply_piece<Step, n>(in, out, more, turn == 0);
        recentre_in_sequence<n>(more, turn);
        if (is_present) totals[0] = more[0];
      }
      remember<Step>(io, out);
      if (is_present && has_item) Step::store(io, out);
    }
    if constexpr (collects) totals[0].add_all(terms.values);
  }

  template <int count>
  HK_FN void start_holding(Index& turn) const {
    HK_NO_UNROLL
    for (; turn + count <= turns_on_chip(); turn += count) {
      HK_UNROLL
      for (int u = 0; u < count; ++u) {
        Piece<Config> piece = origin;
        geometry.reduced.find_piece_inside(launch.pointer, piece.at, slot_on_chip(turn + u));
        for_operands_on_chip<Config>(Hold{*this, piece, turn + u});
      }
    }
  }

  template <class Step>
  HK_FN void run_edges(typename Step::Totals (&totals)[kept_n]) {
    const Index lanes = geometry.team.lanes();
    HK_NO_UNROLL
    for (Index edge = part * lanes + geometry.team.lane(); edge < geometry.reduced.edges;
         edge += geometry.parts.value * lanes) {
      Io<false> element[1] = {{origin, this}};
      if (geometry.reduced.find_edge(launch.pointer, element[0].at, edge))
        run_batch<Step, 1>(element, {true}, totals);
    }
  }

  // Runs step `s`, which is odd, and those after it.
  template <int s>
  HK_FN void run_sweeps() {
    using Step = typename Op::template Step<s>;
    if constexpr (s == Config::awaiting_step) await_previous_kernel();
    typename Step::Totals totals[kept_n];
    if constexpr (row_fit == Fit::peeled) run_edges<Step>(totals);
    // What isn't held comes first: while the copies are in flight, and later while the cache still has it.
    if constexpr (Config::chip == Chip::unused || Config::overflows) {
      run_from_memory<Step>(Config::overflows ? geometry.held_turns : 0, totals);
    }
    if constexpr (Config::chip == Chip::held && s == 1) finish_copies();
    if constexpr (has_registers) {
      run_from_registers<Step>(totals);
    } else if constexpr (Config::chip != Chip::unused) {
      Index turn = 0;
      run_from_chip<Step, unroll>(turn, totals);
      if constexpr (unroll > 1) run_from_chip<Step, 1>(turn, totals);
    }

    if constexpr (s > 1) geometry.team.leave_cluster();
    constexpr bool reduces = !is_same<typename Step::Totals, NoTotals>;
    if constexpr (reduces && Config::chip == Chip::streamed) {
      merge_lanes<true>(totals, 1, Config::streamed_lanes);
    } else if constexpr (reduces) {
      geometry.team.merge(totals);
    }
    const bool leads = has_item && geometry.team.lane() == 0;
    if constexpr (Config::split) {
      if (leads) store_part(totals);
    } else {
      run_kept_step<typename Op::template Step<s + 1>>(origin, launch.arguments, kept, totals,
                                                       leads && part == 0);
      if constexpr (s + 2 < Op::steps) {
        run_sweeps<s + 2>();
      } else if constexpr (reduces) {
        geometry.team.leave_cluster();
      }
    }
  }

  // The last operand is the workspace: for each part, the totals of all kept elements.
  template <class Totals>
  HK_FN void store_part(const Totals (&totals)[kept_n]) const {
    constexpr int k = Config::operands - 1;
    u8* first = launch.pointer[k] + (i64(part) * geometry.kept_count + origin.at.of[k]) * sizeof(Totals);
    HK_UNROLL
    for (int i = 0; i < kept_n; ++i) write_value<Space::global>(first + i * sizeof(Totals), totals[i]);
  }

  HK_FN void start_item(Index index) {
    origin = {launch.pointer, Config::columns ? geometry.kept.step : geometry.reduced.step};
    has_item = geometry.kept.find_piece(launch.pointer, origin.at, index);
    if constexpr (Config::chip == Chip::held) {
      Index turn = 0;
      start_holding<4>(turn);
      start_holding<1>(turn);
    } else if constexpr (has_registers) {
      HK_UNROLL
      for (int turn = 0; turn < Config::register_turns; ++turn) {
        Io<true> io{origin, this, turn};
        find_register_piece(io, turn);
        registers.fill(io, turn);
      }
      keep_loads_above();
    }
    using Setup = typename Op::template Step<0>;
    if constexpr (Config::unmerged_rank > 0) {
      HK_UNROLL
      for (int i = 0; i < kept_n; ++i) {
        Piece<Config> element{launch.pointer, geometry.kept.step};
        geometry.unmerged.advance(element.at, smaller(index, geometry.kept.slots - 1) * kept_n + i);
        typename Op::Kept own[1] = {};
        NoTotals none[1];
        run_kept_step<Setup>(element, launch.arguments, own, none, false);
        kept[i] = own[0];
      }
    } else {
      NoTotals none[kept_n];
      run_kept_step<Setup>(origin, launch.arguments, kept, none, false);
    }
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel<Config::awaiting_step == 0>();
    Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    // Neighbouring blocks read neighbouring memory, except that a cluster's blocks must be neighbours.
    Index part = 0;
    if constexpr (Config::has_parts) {
      if (Config::columns && geometry.team.cluster_blocks == 1) {
        part = block;
        block = geometry.item_blocks.take_digit(part);
      } else {
        part = geometry.parts.take_digit(block);
      }
    }
    const Index items = geometry.team.items();
    if constexpr (Config::chip == Chip::streamed) {
      Sweep sweep{launch, geometry, 0, block * items * geometry.rounds};
      for_operands_on_chip<Config>(Stream<false>{sweep});
      finish_copies();
      block_barrier();
      HK_NO_UNROLL
      for (Index round = 0; round < geometry.rounds; ++round) {
        sweep.start_item(sweep.first_item + round * items + geometry.team.item());
        sweep.template run_sweeps<1>();
      }
      if constexpr (Config::flushes) {
        block_barrier();
        for_operands_on_chip<Config>(Stream<true>{sweep});
      }
    } else {
      Sweep sweep{launch, geometry, part, block * items};
      sweep.start_item(block * items + geometry.team.item());
      sweep.template run_sweeps<1>();
    }
  }
};

}  // namespace hk
