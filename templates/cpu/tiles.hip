// Maps whose operands are dense along different axes. A tile is some rows of a segment of the run. Operands
// that are dense across its rows are transposed into the thread's scratch, or out of it, and the rest is a
// map.
#pragma once

#include "cpu/rows.hip"
#include "cpu/transpose.hip"

namespace hk {

// How an operand passes through the scratch, if it does.
struct Staging {
  int place;   // Of its tile, as a multiple of the elements that a tile has room for; -1 for none.
  int few;     // If not 0, the tile has this many rows, and is one dense stretch of the operand.
  int side;    // Of the squares, or of the packs where there are few rows.
  int groups;  // Of squares.
  bool prefetched;
};

template <class Op, class Config>
struct Tiles : Rows<Op, Config> {
  using At = Place<Config::operands>;
  static constexpr int operands = Config::operands;

  template <int k>
  HK_FN Matrix staged() const {
    // A line more than is needed, so that rows don't share cache sets.
    const i64 pitch = (this->run.size() + line_bytes - 1) / line_bytes * line_bytes;
    const i64 room = (pitch + line_bytes) * this->rows.size();
    return {this->scratch + Config::staging[k].place * room, pitch * Config::operand[k].bytes + line_bytes};
  }

  // Some columns of the tile that input k has at `later`. They are fetched between the stores of the present
  // tile, since a core that reads and writes by turns moves a fifth less.
  template <int k>
  HK_FN void prefetch_columns(const u8* later, Span columns) const {
    constexpr Staging how = Config::staging[k];
    if constexpr (how.place >= 0 && how.prefetched && how.few == 0 && !Config::operand[k].written) {
      HK_NO_UNROLL
      for (i64 column = columns.first; column < smaller(columns.end, this->run.size()); ++column) {
        const u64 start = u64(later + column * this->loops.stride[k]);
        const u64 end = start + this->rows.size() * Config::operand[k].bytes;
        HK_NO_UNROLL
        for (u64 line = start & -line_bytes; line < end; line += line_bytes)
          prefetch<Config::has_scratch>(reinterpret_cast<const u8*>(line));
      }
    }
  }

  template <int k, bool outwards>
  HK_FN void move(const At& corner, i64 ahead) const {
    constexpr Staging how = Config::staging[k];
    constexpr int bytes = Config::operand[k].bytes;
    using Bits = BitsOf<bytes>;
    if constexpr (how.place >= 0 && Config::operand[k].written == outwards) {
      const Matrix memory{corner.of[k], this->loops.stride[k]};
      const auto touch = [&](const u8* address) HK_INLINED {
        if constexpr (how.prefetched) prefetch<Config::has_scratch>(address + ahead);
      };
      if constexpr (how.few != 0) {
        transpose_few<Bits, how.few, how.side, how.groups, outwards>(memory.start, staged<k>(),
                                                                     this->run.size(), touch);
      } else if constexpr (outwards) {
        transpose<Bits, how.side, how.groups>(staged<k>(), memory, this->rows.size(), this->run.size(),
                                              touch);
      } else {
        transpose<Bits, how.side, how.groups>(memory, staged<k>(), this->run.size(), this->rows.size(),
                                              [](const u8*) HK_INLINED {});
      }
    }
  }

  HK_FN At corner_of(const Share& share, i64 item) const {
    const At start = this->origin.moved(this->loops.stride, share.run.first);
    return this->loops.items.locate(this->loops.rows.locate(start, share.rows.first), item);
  }

  // Each access prefetches the same place in the tile at `later`: the hardware can't foresee rows so far
  // apart.
  template <int... k>
  HK_FN void run_tile(const At& corner, const At& later, Indices<int, k...>) const {
    const i64 ahead[] = {later.of[k] - corner.of[k]...};
    (move<k, false>(corner, ahead[k]), ...);
    At at{{(Config::staging[k].place >= 0 ? staged<k>().start : corner.of[k])...}};
    const i64 pitch[] = {
        (Config::staging[k].place >= 0 ? staged<k>().pitch : this->loops.rows.axes.axis[0].stride[k])...};
    const i64 columns_a_row = u32(this->run.size() + this->rows.size() - 1) / u32(this->rows.size());
    HK_NO_UNROLL
    for (i64 row = 0; row < this->rows.size(); ++row, at = at.moved(pitch, 1)) {
      typename Op::template Kept<1> kept;
      NoTotals none;
      int added = 0;
      (prefetch_columns<k>(later.of[k], {row * columns_a_row, (row + 1) * columns_a_row}), ...);
      Op::template Step<0>::run(Io<Config, 1>{this->lanes, at}, this->arguments, kept, none);
      this->template run_row<1>(at, this->run.size(), ahead, kept, none, added);
    }
    (move<k, true>(corner, ahead[k]), ...);
  }

  HK_FN void work() const {
    const Share next = this->loops.share_of(this->number + 1);
    const i64 lead = smaller(this->loops.tiles_ahead, this->items.size());
    HK_NO_UNROLL
    for (i64 item = this->items.first; item < this->items.end; ++item) {
      const i64 beyond = item + lead - this->items.end;
      const At later =
          corner_of(beyond < 0 ? Share(*this) : next, beyond < 0 ? item + lead : next.items.first + beyond);
      run_tile(corner_of(*this, item), later, UpTo<operands>{});
    }
  }
};

}  // namespace hk
