// Elementwise work where all operands are best walked in one order. A thread has several pieces in flight.
#pragma once
#include "gpu/runs.hip"

namespace hk {

template <class Op, class Config>
struct Map {
  using Index = typename Config::Index;
  using Step = typename Op::template Step<1>;
  static constexpr int n = Config::vector;

  struct Geometry {
    Grid<Index> grid;
    Runs<Config, Config::outer_rank, n, Config::fit> runs;
    Index edges_per_block;
    // Where rows are too short for pieces, the dense operands are walked as one run. The others are
    // `special`: their offset is the flat index, and each element is looked up through these axes.
    Axes<Index, Config::operands, Config::scattered_rank> scattered;
  };

  struct Io : Piece<Config> {
    const Geometry* geometry;

    template <int k, class T, int count>
    HK_FN void load(Vec<T, count>& values) const {
      if constexpr (Config::operand[k].access == Access::special) {
        HK_UNROLL
        for (int i = 0; i < count; ++i) {
          Piece<Config> element{this->pointer, this->step};
          geometry->scattered.advance(element.at, this->at.of[k] + i);
          values.set(i, read_value<Space::global, T>(element.template address<k>()));
        }
      } else {
        Piece<Config>::template load<k>(values);
      }
    }
  };

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const Index threads = geometry.grid.threads;
    const Io origin{{launch.pointer, geometry.runs.step}, &geometry};
    auto kept = uniform_values<Op, Config>(launch);

    Io io[Config::unroll];
    bool present[Config::unroll];
    typename Step::template Inputs<n> in[Config::unroll];
    HK_UNROLL
    for (int u = 0; u < Config::unroll; ++u) {
      const Index slot = (block * Config::unroll + u) * threads + thread_index();
      io[u] = origin;
      present[u] = geometry.runs.find_piece(launch.pointer, io[u].at, slot);
      Step::load(io[u], in[u]);
    }
    HK_UNROLL
    for (int u = 0; u < Config::unroll; ++u) Step::gather(launch.arguments, kept, in[u]);
    HK_UNROLL
    for (int u = 0; u < Config::unroll; ++u) {
      if (present[u]) apply_and_store<Step, n>(io[u], launch.arguments, kept, in[u]);
    }

    if constexpr (Config::fit == Fit::peeled) {
      // Each block takes the edges near its pieces, so that partly written lines are still in the cache.
      const Index end = smaller((block + 1) * geometry.edges_per_block, geometry.runs.edges);
      HK_NO_UNROLL
      for (Index edge = block * geometry.edges_per_block + thread_index(); edge < end; edge += threads) {
        Io element = origin;
        if (!geometry.runs.find_edge(launch.pointer, element.at, edge)) continue;
        typename Step::template Inputs<1> one;
        Step::load(element, one);
        Step::gather(launch.arguments, kept, one);
        apply_and_store<Step, 1>(element, launch.arguments, kept, one);
      }
    }
  }
};

}  // namespace hk
