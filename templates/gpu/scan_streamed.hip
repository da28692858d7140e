// Scans that restart, down columns: the sums of a sorted scatter's runs. Their indices leave a thread the
// registers for too small a tile. So a lane streams a long stretch of rows, whose total needs only the rows
// from its last restart on, and reads those again when it knows what came before.
#pragma once
#include "gpu/scan.hip"

namespace hk {

template <class Total>
HK_FN bool ignores_earlier(const Restarting<Total>& total) {
  return total.has_restarted != 0;
}

template <class First, class Rest>
HK_FN bool ignores_earlier(const Both<First, Rest>& totals) {
  return ignores_earlier(totals.first) && ignores_earlier(totals.rest);
}

template <class Totals, int n>
HK_FN bool ignores_earlier(const Abreast<Totals, n>& totals) {
  bool all = true;
  HK_UNROLL
  for (int i = 0; i < n; ++i) all &= ignores_earlier(totals.of[i]);
  return all;
}

template <class Op, class Config>
struct StreamedScan : Scan<Op, Config> {
  using Base = Scan<Op, Config>;
  using Index = typename Config::Index;
  using Totals = typename Base::Totals;
  using Geometry = typename Base::Geometry;
  static constexpr int unroll = Config::unroll;
  static_assert(Config::columns && Base::stripes == 1, "a lane's rows are neighbours");

  HK_FN StreamedScan(const Launch<Op, Geometry>& launch, const Geometry& geometry) : Base(launch, geometry) {}

  template <class PassOn>
  HK_FN void run_tile(Index tile, PassOn& pass_on) {
    const auto& team = this->geometry.team;
    const Index rows = this->geometry.batches * unroll;
    const Index first = (tile * team.lanes() + team.lane()) * rows;
    const Index end = smaller(first + rows, this->slots);
    Totals own[1];
    HK_NO_UNROLL
    for (Index row = first + rows - unroll; row >= first && !ignores_earlier(own[0]); row -= unroll) {
      if (row >= end) continue;
      typename Base::Batch in;
      this->load(row, in);
      Totals of_batch;
      HK_UNROLL
      for (int u = 0; u < unroll; ++u) this->add(in[u], of_batch);
      own[0] = followed_by(of_batch, own[0]);
    }

    Totals start = team.scan_lanes(own);
    const Totals of_tile = team.scan_waves(start, this->set);
    start.merge(own[0]);
    pass_on(of_tile, start);

    const Totals nothing;
    HK_NO_UNROLL
    for (Index row = first; row < end; row += unroll) {
      typename Base::Batch in;
      this->load(row, in);
      start = this->apply_and_store(row, in, nothing, &start);
    }
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    Base::template run<StreamedScan>(launch, geometry);
  }
};

}  // namespace hk
