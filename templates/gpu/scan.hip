// Scans, and the maps before and after them, in one pass over memory.
//
// A block holds a tile in registers. It finds each thread's totals, passes those on,
// and applies the step from the total of all that came before. Pieces lie along the scanned axes (rows), or
// along the kept ones (columns). A block takes all the tiles of its items, or with `split` only one.
//
// A thread loads only the elements that it stores, so an output may be an input.
#pragma once
#include "gpu/runs.hip"
#include "gpu/scan_relay.hip"

namespace hk {

template <class Op, class Config>
struct Scan {
  using Index = typename Config::Index;
  using Step = typename Op::template Step<1>;
  static constexpr int n = Config::vector;
  static constexpr int kept_n = Config::columns ? n : 1;
  using Totals = Abreast<typename Step::Totals, kept_n>;
  // A wave's slots are stripes, in each of which a lane has `together` neighbours.
  static constexpr int unroll = Config::unroll;
  static constexpr int together = Config::together;
  // A peeled row's edges are two more stripes, of single elements.
  static constexpr int edge = Config::fit == Fit::peeled ? 1 : 0;
  static constexpr int stripes = unroll / together + 2 * edge;
  static_assert(Op::steps == 3 && Op::template Step<2>::idle, "a scan has no results but those of its sweep");
  static_assert(sizeof(Totals) == Config::total_bytes * kept_n, "the generator makes room for the totals");

  struct Geometry {
    Grid<Index> grid;
    ScanTeam<Index, Config::columns, Config::fills_waves> team;
    Relay<Index> relay;
    Runs<Config, Config::kept_rank - 1, kept_n, Fit::exact> kept;
    Runs<Config, Config::scanned_rank - 1, n / kept_n, Fit::exact> scanned;
    Index run_items;  // The slots of a kept run after these are padding.
    Divisor<Index> item_blocks;
    Index tiles;
    Index batches;  // Of a lane, in a tile of gpu/scan_streamed.hip.
    Index ahead;    // The slots by which a split row's prefetches lead, or 0.
  };

  const Launch<Op, Geometry>& launch;
  const Geometry& geometry;
  Piece<Config> origin = {};  // At the first slot.
  Index slots = 0;            // None without an item.
  int head = 0;               // The elements of the edges.
  int tail = 0;
  int set = 0;
  typename Op::Kept kept[kept_n] = {};

  HK_FN Scan(const Launch<Op, Geometry>& launch, const Geometry& geometry)
      : launch(launch), geometry(geometry) {}

  HK_FN void start_item(Index item) {
    origin = {launch.pointer, Config::columns ? geometry.kept.step : geometry.scanned.step};
    if (item >= geometry.kept.slots) return;
    if constexpr (Config::columns && Config::kept_rank > 1) {
      Index run = item;
      if (geometry.kept.slots_per_run.take_digit(run) >= geometry.run_items) return;
    }
    geometry.kept.find_piece_inside(launch.pointer, origin.at, item);
    using Setup = typename Op::template Step<0>;
    if constexpr (!Setup::idle) {
      typename Setup::template Inputs<kept_n> in;
      typename Setup::template Outputs<kept_n> nothing;
      NoTotals none;
      Setup::load(origin, in);
      Setup::gather(launch.arguments, kept[0], in);
      HK_UNROLL
      for (int i = 0; i < kept_n; ++i) Setup::apply(launch.arguments, kept[i], none, in, nothing, i, Turn{});
    }
    slots = geometry.scanned.slots;
    if constexpr (edge) {
      head = elements_to_alignment<Config, n>(launch.pointer, origin.at);
      origin.at.add(head, origin.step);
      const auto rest = Bits<sizeof(Index)>(geometry.scanned.length - head);
      slots = Index(rest / n);
      tail = int(rest % n);
    }
  }

  HK_FN Piece<Config> piece_in(Index slot) const {
    Piece<Config> piece = origin;
    geometry.scanned.find_piece_inside(launch.pointer, piece.at, slot);
    return piece;
  }

  template <int width>
  HK_FN void apply(const typename Step::template Inputs<width>& in,
                   typename Step::template Outputs<width>& out, Totals& totals) {
    HK_UNROLL
    for (int i = 0; i < width; ++i) {
      const int column = Config::columns ? i : 0;
      Step::apply(launch.arguments, kept[column], totals.of[column], in, out, i, Turn{});
    }
  }

  template <int width>
  HK_FN void add(const typename Step::template Inputs<width>& in, Totals& totals) const {
    HK_UNROLL
    for (int i = 0; i < width; ++i) {
      const int column = Config::columns ? i : 0;
      Step::accumulate(launch.arguments, kept[column], totals.of[column], in, i, Turn{});
    }
  }

  // A thread's element of an edge.
  struct Edge {
    bool is_present = false;
    Piece<Config> place = {};
    typename Step::template Inputs<1> in = {};
  };

  HK_FN Edge load_edge(bool is_present, Index element) const {
    Edge one{is_present, origin};
    if (is_present) {
      one.place.at.add(element, origin.step);
      Step::load(one.place, one.in);
    }
    return one;
  }

  HK_FN void add_edge(Edge& one, Totals& totals) {
    if (!one.is_present) return;
    Step::gather(launch.arguments, kept[0], one.in);
    add<1>(one.in, totals);
  }

  HK_FN void store_edge(const Edge& one, Totals totals) {
    if (!one.is_present) return;
    typename Step::template Outputs<1> out;
    apply<1>(one.in, out, totals);
    Step::store(one.place, out);
  }

  // From a lane's first slot of a tile to its slot `u`.
  HK_FN int distance(int u) const {
    return u / together * together * geometry.team.wave_lanes() + u % together;
  }

  using Batch = typename Step::template Inputs<n>[unroll];

  // For a `first` slot that exists. Past the end it is read again, so that the loads need no branch. That
  // spoils only totals which nothing but an edge could follow.
  HK_FN void load(Index first, Batch& in) const {
    HK_UNROLL
    for (int u = 0; u < unroll; ++u)
      Step::load(piece_in(first + (distance(u) < slots - first ? distance(u) : 0)), in[u]);
    HK_UNROLL
    for (int u = 0; u < unroll; ++u) Step::gather(launch.arguments, kept[0], in[u]);
    keep_loads_above();
  }

  // For a later block, so that memory is busy while this one waits.
  HK_FN void prefetch(Index first) const {
    if (geometry.ahead == 0 || geometry.ahead + distance(unroll - 1) >= slots - first) return;
    HK_UNROLL
    for (int u = 0; u < unroll; ++u) prefetch_piece<Step>(piece_in(first + geometry.ahead + distance(u)));
  }

  // `before` has, for each stripe, the total from `start` up to it. Returns the total after the last slot.
  HK_FN Totals apply_and_store(Index first, const Batch& in, const Totals& start, const Totals* before) {
    const Index left = slots - first;
    // All the outputs come first, since what they read can't be moved above a store.
    typename Step::template Outputs<n> out[unroll];
    Totals running;
    HK_UNROLL
    for (int u = 0; u < unroll; ++u) {
      if (u % together == 0) running = followed_by(start, before[u / together]);
      if (!Config::totals_are_indices || distance(u) < left) apply<n>(in[u], out[u], running);
    }
    HK_UNROLL
    for (int u = 0; u < unroll; ++u) {
      if (distance(u) < left) Step::store(piece_in(first + distance(u)), out[u]);
    }
    return running;
  }

  // `pass_on` is given the tile's total, and puts that of all before it in front of its second argument.
  template <class PassOn>
  HK_FN void run_tile(Index tile, PassOn& pass_on) {
    const auto& team = geometry.team;
    const Index first =
        (tile * team.lanes() + team.lane() - team.wave_lane()) * unroll + team.wave_lane() * together;
    const Index left = slots - first;

    Edge front, back;
    if constexpr (edge) {
      const bool is_last_wave = tile == geometry.tiles - 1 && team.wave() == team.waves() - 1;
      front = load_edge(tile == 0 && team.lane() < head, team.lane() - head);
      back = load_edge(is_last_wave && team.wave_lane() < tail, slots * n + team.wave_lane());
    }
    Batch in;
    Totals before[stripes];
    if (left > 0) {
      load(first, in);
      if constexpr (Config::split && !Config::columns) prefetch(first);
      HK_UNROLL
      for (int u = 0; u < unroll; ++u) {
        add<n>(in[u], before[edge + u / together]);
        if (edge && distance(u) >= left) before[edge + u] = {};
      }
    }
    if constexpr (edge) {
      add_edge(front, before[0]);
      add_edge(back, before[stripes - 1]);
    }

    Totals start = team.scan_lanes(before);
    const Totals of_tile = team.scan_waves(start, set);
    pass_on(of_tile, start);

    if (left > 0) apply_and_store(first, in, start, before + edge);
    if constexpr (edge) {
      store_edge(front, followed_by(start, before[0]));
      store_edge(back, followed_by(start, before[stripes - 1]));
    }
  }

  struct Carry {
    Totals so_far;
    HK_FN void operator()(const Totals& of_tile, Totals& start) {
      start = followed_by(so_far, start);
      so_far.merge(of_tile);
    }
  };

  // The last operand is the workspace.
  struct LookBack {
    Scan& scan;
    Index item_block;
    Index tile;
    HK_FN void operator()(const Totals& of_tile, Totals& start) const {
      const Geometry& geometry = scan.geometry;
      geometry.relay.pass_on(of_tile, start, tile, item_block * geometry.tiles,
                             scan.launch.pointer[Config::operands - 1], geometry.team, scan.set);
    }
  };

  // `Self` has the `run_tile` to use.
  template <class Self = Scan>
  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    Self scan(launch, geometry);
    if constexpr (Config::split) {
      // The tiles of one item start as far apart as they can, and then wait least.
      Index tile = geometry.relay.take_ticket(launch.pointer[Config::operands - 1]);
      const Index item_block = geometry.item_blocks.take_digit(tile);
      scan.start_item(item_block * geometry.team.items() + geometry.team.item());
      LookBack look_back{scan, item_block, tile};
      scan.run_tile(tile, look_back);
    } else {
      scan.start_item(block * geometry.team.items() + geometry.team.item());
      Carry carry;
      HK_NO_UNROLL
      for (Index tile = 0; tile < geometry.tiles; ++tile) scan.run_tile(tile, carry);
    }
  }
};

}  // namespace hk
