// Transposes that stream their output. A task follows a band of columns down many rows, a tile at a time.
// Both the inputs and the output are visited several lines at a stretch, and each row's share of the band is
// shifted to start on a line.
#pragma once
#include "cpu/tiles.hip"

namespace hk {

template <class Op, class Config>
struct Bands : Rows<Op, Config> {
  using At = Place<Config::operands>;
  static constexpr int n = Config::lanes;
  static constexpr int output = Config::shifted_for;
  static constexpr int output_bytes = Config::operand[output].bytes;
  static constexpr int line = line_bytes / output_bytes;
  static constexpr int height = Config::tile_rows;
  static constexpr int least_height = Config::least_tile_rows;  // A line of the narrowest input.
  static constexpr int rows_ahead = 16;  // At which the lines that can't be streamed are prefetched.
  static constexpr int narrowest_window = n > 16 ? n : 16;  // It holds a pack, and a square of bytes.

  // The columns that the rows of a task need between them.
  struct Window {
    Span columns;
    At top[Config::widest_window];  // Of each, in the task's first row.
  };

  // A row's share of the columns in `band`. `row` is its place at column 0.
  HK_FN Span shifted(const Span& band, const At& row) const {
    const i64 shift = -u64(row.of[output]) % line_bytes / output_bytes;
    return {band.first == 0 ? 0 : band.first + shift, smaller(band.end + shift, this->loops.run.length)};
  }

  HK_FN void find_window(Window& window, const Share& share) const {
    const auto& loops = this->loops;
    const At corner =
        loops.items.locate(loops.rows.locate(this->origin, share.rows.first), share.items.first);
    const Span wanted = Config::rows_start_alike
                            ? shifted(share.run, corner)
                            : Span{share.run.first, smaller(share.run.end + line, loops.run.length)};
    window.columns = {smaller(wanted.first, wanted.end - narrowest_window), wanted.end};
    HK_NO_UNROLL
    for (i64 c = 0; c < window.columns.size(); ++c)
      window.top[c] = loops.columns.locate(corner, window.columns.first + c);
  }

  template <int k>
  HK_FN Matrix staged() const {
    return {this->scratch + Config::staging[k].place * Config::widest_window * height,
            Config::widest_window * Config::operand[k].bytes};
  }

  // A few columns at a time, from top to bottom, since a core's prefetchers follow only so many stretches of
  // memory. Meanwhile the next few are fetched into L1.
  template <int k>
  HK_FN void stage(const Window& window, Span rows) const {
    if constexpr (Config::staging[k].place >= 0) {
      constexpr int bytes = Config::operand[k].bytes;
      using Bits = BitsOf<bytes>;
      constexpr int side = Config::staging[k].side;
      constexpr int groups = register_bytes / 16;
      constexpr int steps_a_line = line_bytes / register_bytes;
      const Matrix tile = staged<k>();
      const i64 last = window.columns.size() - side;
      HK_NO_UNROLL
      for (i64 wanted = 0; wanted < window.columns.size(); wanted += side) {
        const i64 column = smaller(wanted, last);
        const At* const soon = window.top + smaller(wanted + side, last);
        HK_NO_UNROLL
        for (i64 wanted_row = 0; wanted_row < rows.size(); wanted_row += side * groups) {
          const i64 row = smaller(wanted_row, rows.size() - side * groups);
          const i64 down = (rows.first + row) * bytes;
          if constexpr (Config::staging[k].prefetched) {
            const At* const share = soon + u64(down) / register_bytes % steps_a_line * side / steps_a_line;
            HK_UNROLL
            for (int c = 0; c * steps_a_line < side; ++c) __builtin_prefetch(share[c].of[k] + down);
          }
          const auto source = [&](int c) HK_INLINED { return window.top[column + c].of[k] + down; };
          transpose_squares<Bits, side, groups>(source, {tile.at<Bits>(row, column), tile.pitch});
        }
      }
    }
  }

  // Where column 0 of a tile's row is, or would be.
  template <int k>
  HK_FN u8* place_of(const At& in_memory, i64 row, const Window& window) const {
    if constexpr (Config::staging[k].place < 0) return in_memory.of[k];
    return staged<k>().template at<BitsOf<Config::operand[k].bytes>>(row, -window.columns.first);
  }

  template <int k>
  HK_FN void prefetch_column(const At& top, Span rows) const {
    if constexpr (Config::staging[k].place >= 0 && Config::staging[k].prefetched) {
      constexpr int bytes = Config::operand[k].bytes;
      HK_NO_UNROLL
      for (i64 down = rows.first * bytes; down < rows.end * bytes; down += line_bytes)
        prefetch<Config::has_scratch>(top.of[k] + down + line_bytes - 1);
    }
  }

  HK_FN void run_row(const At& row, const Span& columns, bool has_ends, const i64* ahead) const {
    typename Op::template Kept<1> kept;
    const NoTotals none;
    Op::template Step<0>::run(Io<Config, 1>{this->lanes, row}, this->arguments, kept, none);
    if (has_ends) {
      this->template run_by_lines<1>(row.moved(this->lanes.stride, columns.first), columns.size(), ahead,
                                     kept);
    } else {
      __builtin_assume(columns.first < columns.end);
      HK_NO_UNROLL
      for (i64 i = columns.first; i < columns.end; i += n)
        Op::template Step<1>::run(Io<Config, n>{this->lanes, row.moved(this->lanes.stride, i)},
                                  this->arguments, kept, none);
    }
  }

  template <int... k>
  HK_FN void run_band(const Window& window, const Window& next, Indices<int, k...>) const {
    const auto& loops = this->loops;
    const At left = loops.items.locate(this->origin, this->items.first);
    const Span common = shifted(this->run, left);
    const bool is_outermost = this->run.first == 0 || this->run.end == loops.run.length;
    const bool has_ends =
        is_outermost && (!Config::rows_start_alike || u64(left.of[output]) % line_bytes != 0 ||
                         common.size() % line != 0 || common.size() % n != 0);
    const i64 ahead[] = {loops.rows.axes.axis[0].stride[k] * rows_ahead...};
    const i64 rows = this->rows.size();
    HK_NO_UNROLL
    for (i64 wanted = 0; wanted < rows; wanted += height) {
      const i64 end = smaller(wanted + height, rows);
      // A last tile that is too low overlaps the one before it.
      const i64 first = smaller(wanted, rows - least_height);
      (stage<k>(window, {first, end}), ...);

      // The next tile is fetched between the stores: a core that reads and writes by turns moves less.
      const Window& later = end < rows ? window : next;
      const i64 later_row = end < rows ? end : 0;
      const Span later_rows{later_row, smaller(later_row + height, rows)};
      const i64 columns_a_row = u32(later.columns.size() + end - wanted - 1) / u32(end - wanted);
      const At* column = later.top;
      const At* const last = later.top + later.columns.size();

      i64 row = wanted - first;
      const Span span{this->rows.first + wanted, this->rows.first + end};
      loops.rows.for_each(left, span, [&](const At& in_memory) HK_INLINED {
        HK_NO_UNROLL
        for (const At* const stop = smaller(column + columns_a_row, last); column < stop; ++column)
          (prefetch_column<k>(*column, later_rows), ...);
        const At at{{place_of<k>(in_memory, row, window)...}};
        ++row;
        run_row(at, Config::rows_start_alike ? common : shifted(this->run, at), has_ends, ahead);
      });
    }
  }

  HK_FN void work() const {
    Window windows[2];
    HK_NO_UNROLL
    for (int w = 0; w < 2; ++w) find_window(windows[w], this->loops.share_of(this->number + w));
    run_band(windows[0], windows[1], UpTo<Config::operands>{});
  }
};

}  // namespace hk
