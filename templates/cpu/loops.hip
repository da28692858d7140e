// The loop nest that every skeleton runs, and a task's share of it. Strides are in bytes.
#pragma once
#include "cpu/borders.hip"
// After the cpu templates, which define HK_CPU.
#include "axes.hip"

namespace hk {

struct Span {
  i64 first;
  i64 end;
  HK_FN i64 size() const { return end - first; }
};

// A range in `count` shares of `step`, of which the last takes what is left.
struct Cut {
  i64 length;
  i64 step;
  Divisor<i64> count;
  HK_FN Span share(i64 index) const {
    return {index * step, index + 1 < count.value ? (index + 1) * step : length};
  }
};

// Which thing comes at `turn`, if several cursors move by turns, each through `share` of them. What is left
// over comes last. Most cores read a few stretches of memory at a time faster than one.
template <int cursors>
HK_FN i64 dealt(u64 turn, u64 share) {
  if constexpr (cursors == 1) return turn;
  return turn < share * cursors ? turn % cursors * share + turn / cursors : turn;
}

// Axes that are walked by one flat index.
template <int operands, int rank>
struct Walk {
  Cut cut;
  Axes<i64, operands, rank> axes;

  template <int a = 0>
  HK_FN Place<operands> locate(const Place<operands>& at, i64 index) const {
    if constexpr (rank == 0) {
      return at;
    } else if constexpr (a + 1 == rank) {
      return at.moved(axes.axis[a].stride, index);
    } else {
      const i64 digit = axes.axis[a].extent.take_digit(index);
      return locate<a + 1>(at.moved(axes.axis[a].stride, digit), index);
    }
  }

  // Calls visit(place, count) for each stretch of at most `most` along the innermost axis.
  template <class Visit>
  HK_FN void for_stretches(const Place<operands>& origin, Span span, i64 most, Visit visit) const {
    if constexpr (rank == 0) {
      visit(origin, 1);
    } else {
      HK_NO_UNROLL
      for (i64 index = span.first; index < span.end;) {
        i64 count = smaller(span.end - index, most);
        if constexpr (rank > 1) {
          i64 outer = index;
          count = smaller(count, axes.axis[0].extent.value - axes.axis[0].extent.take_digit(outer));
        }
        __builtin_assume(count > 0);
        visit(locate(origin, index), count);
        index += count;
      }
    }
  }

  // `span` is not empty.
  template <class Visit>
  HK_FN void for_each(const Place<operands>& origin, Span span, Visit visit) const {
    if constexpr (rank == 0) {
      visit(origin);
    } else if constexpr (rank == 1) {
      Place<operands> at = locate(origin, span.first);
      i64 left = span.size();
      HK_NO_UNROLL
      do {
        visit(at);
        at = next(at);
      } while (--left != 0);
    } else {
      for_stretches(origin, span, span.size(), [&](Place<operands> at, i64 count) HK_INLINED {
        HK_NO_UNROLL
        for (; count > 0; --count, at = next(at)) visit(at);
      });
    }
  }

  // All the points, by nested loops: short axes would spend their time on finding the next stretch.
  template <int a = rank - 1, class Visit, class EndLine>
  HK_FN void for_all(Place<operands> at, Visit visit, EndLine end_line) const {
    if constexpr (a < 0) {
      visit(at);
    } else {
      i64 left = axes.axis[a].extent.value;
      HK_NO_UNROLL
      do {
        for_all<a - 1>(at, visit, end_line);
        at = at.moved(axes.axis[a].stride, 1);
      } while (--left != 0);
      if constexpr (a == 0) end_line(axes.axis[0].extent.value);
    }
  }

  template <int a = 0>
  HK_FN void extend(Reach<operands>& reach) const {
    if constexpr (a < rank) {
      reach.add(axes.axis[a].stride, axes.axis[a].extent.value, UpTo<operands>{});
      extend<a + 1>(reach);
    }
  }

  HK_FN Place<operands> next(const Place<operands>& at) const { return at.moved(axes.axis[0].stride, 1); }
};

// A task's part of the loop nest.
struct Share {
  i64 segment;
  i64 row_group;
  Span run;
  Span rows;
  Span items;
};

struct NoEdges {};

template <int operands, int row_rank, int item_rank, int column_rank, bool has_edges>
struct Loops {
  Cut run;  // Along the axis of the lanes.
  i64 stride[operands];
  i64 turn_stride[operands];            // Along an axis whose few points are interleaved with the run.
  Walk<operands, row_rank> rows;        // The other reduced axes.
  Walk<operands, item_rank> items;      // The other kept ones.
  Walk<operands, column_rank> columns;  // The axes that make up the run of a band.
  // How far each is prefetched: by `one_stretch`, and whether the sweep is the last.
  i64 ahead[2][2][operands];
  i64 tiles_ahead;
  i64 parts;  // Of a split reduction. One kernel saves the totals of each, and another merges them.
  [[no_unique_address]] Choose<has_edges, Edges<operands>, NoEdges> edges;

  HK_FN Share share_of(i64 task) const {
    const i64 segment = run.count.take_digit(task);
    const i64 row_group = row_rank > 0 ? rows.cut.count.take_digit(task) : 0;
    return {segment, row_group, run.share(segment), rows.cut.share(row_group), items.cut.share(task)};
  }
};

// For a skeleton that takes sizes of its own.
template <class Sizes, class Loops>
struct WithSizes : Sizes, Loops {};

// What a skeleton needs to run one task.
template <class Op, class Config>
struct Task : Share {
  using At = Place<Config::operands>;

  i64 number;
  const typename Config::Loops& loops;
  const typename Op::Arguments& arguments;
  const Lanes<Config::operands>& lanes;
  At origin;
  u8* scratch;

  HK_FN u64 cursor_share(u64 count) const { return lanes.one_stretch ? 0 : count / Config::cursors; }

  HK_FN const i64* ahead(bool is_last_sweep = false) const {
    return loops.ahead[lanes.one_stretch][is_last_sweep];
  }

  // The last operand of a split reduction is the workspace.
  template <class Totals>
  HK_FN u8* saved_totals(i64 index) const {
    return origin.of[Config::operands - 1] + index * sizeof(Totals);
  }
};

template <class Skeleton, class Config, class Op>
HK_FN void run_tasks(const Launch<Op, typename Config::Loops>& launch, const typename Config::Loops& loops,
                     Span tasks, void* scratch, bool one_stretch) {
  // Aligns the frame. LLVM otherwise spills registers across cache lines, round every call of the library.
  alignas(line_bytes) u8 anchor;
  __asm__ volatile("" : "=m"(anchor));
  const Lanes<Config::operands> lanes = Config::lanes_for(launch.pointer, loops, one_stretch);
  const auto origin = bit_cast<Place<Config::operands>>(launch.pointer);
  HK_NO_UNROLL
  for (i64 number = tasks.first; number < tasks.end; ++number) {
    Skeleton{
        {loops.share_of(number), number, loops, launch.arguments, lanes, origin, static_cast<u8*>(scratch)}}
        .work();
  }
  if constexpr (Config::streams) finish_streaming();
}

}  // namespace hk
