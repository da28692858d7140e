// A reduction and the map that follows it, such as batch norm, in one kernel that fills the chip.
//
// A group of blocks takes an item, or a strip of them, a round. Each thread copies its pieces into its own
// ring in shared memory. The second sweep goes backwards, so it starts with what the ring still has, and
// refills each place with an earlier piece, or else with the next round's.
#pragma once
#include "gpu/group.hip"
#include "gpu/runs.hip"
#include "gpu/team.hip"

namespace hk {

template <class Op, class Config>
struct Ring {
  using Index = typename Config::Index;
  using Reducing = typename Op::template Step<1>;
  using Mapping = typename Op::template Step<3>;
  using Totals = typename Reducing::Totals;
  static constexpr int n = Config::vector;
  static constexpr int kept_n = Config::columns ? n : 1;
  static constexpr int unroll = Config::unroll;  // Turns a batch.
  static constexpr int depth = Config::depth;    // Batches in flight. A ring that wraps has at least as many.
  using Members = Group<Config, kept_n>;
  using At = Offsets<Index, Config::operands>;

  struct Geometry {
    Grid<Index> grid;
    Members group;
    Runs<Config, Config::kept_rank - 1, kept_n, Fit::exact> kept;
    Runs<Config, Config::reduced_rank - 1, n / kept_n, Fit::exact> reduced;
    Index strips;
    Index lanes;       // Of a block, that have work.
    Index turn_slots;  // Those of one turn, in the whole group: a turn moves only the outermost axis.
    Index turns;
    Index batches;
    Index ring_batches;
    Index batch_bytes;
    Index turn_stride[Config::operands];
  };

  // A thread's pieces in one round.
  struct Share {
    At first;
    Index turns;
  };

  const Launch<Op, Geometry>& launch;
  const Geometry& geometry;
  typename Op::Kept (&kept)[kept_n];

  HK_FN Piece<Config> piece_at(const At& at) const {
    return {launch.pointer, Config::columns ? geometry.kept.step : geometry.reduced.step, at};
  }

  HK_FN Piece<Config> piece_of(const Share& share, Index turn) const {
    Piece<Config> piece = piece_at(share.first);
    piece.at.add(turn, geometry.turn_stride);
    return piece;
  }

  // A wave's pieces of a batch lie together, so that they are constant offsets from one address.
  template <int k>
  static HK_FN u8* copy_of(int place, int u) {
    constexpr int bytes = n * Config::operand[k].bytes;
    const int thread = thread_index();
    return shared_memory() + place + (thread & -wave_size) * (unroll * n * Config::held_bytes) +
           (thread & (wave_size - 1)) * bytes +
           wave_size * (unroll * n * Config::operand[k].on_chip + u * bytes);
  }

  HK_FN int next_place(int place) const {
    place += int(geometry.batch_bytes);
    return place == int(geometry.ring_batches * geometry.batch_bytes) ? 0 : place;
  }

  struct Io : Piece<Config> {
    int place;
    int u;

    template <int k, class T>
    HK_FN void load(Vec<T, n>& values) const {
      if constexpr (Config::operand[k].on_chip < 0) {
        Piece<Config>::template load<k>(values);
      } else {
        read<Space::shared, n * sizeof(T)>(copy_of<k>(place, u), values.word);
      }
    }
  };

  struct Copy {
    Io io;
    bool stays;  // Until the second sweep.
    template <int k>
    HK_FN void visit() const {
      if (stays || (Config::reduced_inputs >> k & 1) != 0) {
        start_copy<n * Config::operand[k].bytes>(copy_of<k>(io.place, io.u), io.template address<k>());
      }
    }
  };

  HK_FN void start_batch(const Share& share, Index batch, int place, bool is_second_read) const {
    const bool stays = is_second_read || batch >= geometry.batches - geometry.ring_batches;
    HK_UNROLL
    for (int u = 0; u < unroll; ++u) {
      const Index turn = batch * unroll + u;
      if (turn < share.turns) for_operands_on_chip<Config>(Copy{{piece_of(share, turn), place, u}, stays});
    }
    end_batch_of_copies();
  }

  template <class Step>
  HK_FN void run_batch(const Share& share, Index batch, int place, typename Step::Totals (&totals)[kept_n]) {
    typename Step::Totals partial[kept_n];
    HK_UNROLL
    for (int i = 0; i < kept_n; ++i) partial[i] = totals[i].fork();
    HK_UNROLL
    for (int u = 0; u < unroll; ++u) {
      const Index turn = batch * unroll + u;
      if (turn >= share.turns) break;
      const Io io{piece_of(share, turn), place, u};
      typename Step::template Inputs<n> in;
      typename Step::template Outputs<n> out;
      Step::load(io, in);
      HK_UNROLL
      for (int i = 0; i < n; ++i) {
        const int column = Config::columns ? i : 0;
        const bool leads = Config::columns || i == 0;
        const Turn where{leads && u == 0, leads ? n / kept_n : 0};
        Step::apply(launch.arguments, kept[column], partial[column], in, out, i, where);
      }
      Step::store(io, out);
    }
    HK_UNROLL
    for (int i = 0; i < kept_n; ++i) totals[i].absorb(partial[i]);
  }

  // `ahead` batches have been started. Returns the place of the last one.
  HK_FN int reduce(const Share& share, Index ahead, Totals (&totals)[kept_n]) {
    int place = 0;
    int place_ahead = ahead < geometry.ring_batches ? int(ahead * geometry.batch_bytes) : 0;
    HK_NO_UNROLL
    for (Index batch = 0;;) {
      await_copies_but<depth - 1>();
      run_batch<Reducing>(share, batch, place, totals);
      if constexpr (Pivot<Totals>::needed) recentre_when_doubled(totals, batch);
      if (++batch == geometry.batches) return place;
      start_batch(share, batch - 1 + ahead, place_ahead, false);
      place_ahead = next_place(place_ahead);
      place = next_place(place);
    }
  }

  HK_FN void map_backwards(const Share& share, const Share& next, int place) {
    NoTotals none[kept_n];
    const Index ring = geometry.ring_batches;
    HK_NO_UNROLL
    for (Index batch = geometry.batches - 1; batch >= 0; --batch) {
      if (batch < geometry.batches - ring) await_copies_but<depth - 1>();
      run_batch<Mapping>(share, batch, place, none);
      const bool reads_again = batch >= ring;
      start_batch(reads_again ? Share(share) : Share(next), reads_again ? batch - ring : batch, place,
                  reads_again);
      place = (place == 0 ? int(ring * geometry.batch_bytes) : place) - int(geometry.batch_bytes);
    }
  }

  // This thread's share of the first item.
  HK_FN Share share_of_lane(Index part) const {
    Share share = {};
    const Index slot = part * geometry.lanes + geometry.group.lane();
    geometry.reduced.find_piece(launch.pointer, share.first, slot);
    const bool has_last = slot + (geometry.turns - 1) * geometry.turn_slots < geometry.reduced.slots;
    const bool works = geometry.group.lane() < geometry.lanes && slot < geometry.turn_slots;
    share.turns = works ? geometry.turns - (has_last ? 0 : 1) : 0;
    return share;
  }

  // Returns whether there is such an item.
  HK_FN bool find_item(At& at, Index strip, int item) const {
    return geometry.kept.find_piece(launch.pointer, at, strip * geometry.group.items() + item);
  }

  HK_FN Share moved_to(Share share, Index strip) const {
    if (!find_item(share.first, strip, geometry.group.item())) share.turns = 0;
    return share;
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    using Setup = typename Op::template Step<0>;
    follow_previous_kernel();
    const Members& group = geometry.group;
    typename Members::Place place{geometry.grid.block()};
    if (sizeof(Index) == 8 && place.group < 0) return;
    place.part = group.parts.take_digit(place.group);
    typename Op::Kept kept[kept_n] = {};
    Ring ring{launch, geometry, kept};
    const Share of_lane = ring.share_of_lane(place.part);
    Share share = ring.moved_to(of_lane, place.group);
    HK_NO_UNROLL
    for (int batch = 0; batch < depth; ++batch)
      ring.start_batch(share, batch, batch * int(geometry.batch_bytes), false);

    HK_NO_UNROLL
    for (Index round = 0, strip = place.group; strip < geometry.strips; ++round, strip += group.groups) {
      NoTotals none[kept_n];
      NoTotals nothing[1];
      run_kept_step<Setup>(ring.piece_at(share.first), launch.arguments, kept, none, false);
      // The step between the sweeps is left to each entry's helpers.
      Piece<Config> entry = ring.piece_at({});
      const bool has_entry =
          ring.find_item(entry.at, strip, group.entry() & (group.items() - 1)) && group.helps();
      typename Op::Kept result[1] = {};
      if constexpr (!Config::columns) {
        result[0] = kept[0];
      } else if (has_entry) {
        entry.at.add(group.entry() >> group.item_bits, entry.step);
        run_kept_step<Setup>(entry, launch.arguments, result, nothing, false);
      }

      Totals totals[kept_n];
      // The round before started its copies last to first.
      if (round > 0) finish_copies();
      const int last_place =
          share.turns > 0 ? ring.reduce(share, round == 0 ? depth : geometry.ring_batches, totals) : 0;
      Totals total[1] = {group.merge(totals, launch.pointer[Config::operands - 1], place, round)};
      if (has_entry) {
        const bool stores = place.part == 0 && group.helper() == 0;
        run_kept_step<typename Op::template Step<2>>(entry, launch.arguments, result, total, stores);
        // The map has no totals, and its kept inputs have been read, so the last step needn't wait for it.
        run_kept_step<typename Op::template Step<4>>(entry, launch.arguments, result, nothing, stores);
      }
      const Share next = ring.moved_to(of_lane, strip + group.groups);
      group.share(result[0], kept);
      if (share.turns > 0) ring.map_backwards(share, next, last_place);
      share = next;
    }
  }
};

}  // namespace hk
