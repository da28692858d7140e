// Cuts a loop nest into pieces. A run is one stretch of the innermost axis, and a slot the place of a piece.
#pragma once
#include "gpu/pieces.hip"

namespace hk {

enum class Fit {
  exact,  // Every slot holds a piece.
  // Pieces start where the anchor operand is aligned. The elements before and after them are a run's edges.
  peeled,
  overlapping,  // A run's last piece moves back, to end with the run.
};

// `n` elements a piece. With `is_routed` the innermost axis is the one that Config::operand describes.
template <class Config, int outer_rank, int n, Fit fit, bool is_routed = (n > 1)>
struct Runs {
  using Index = typename Config::Index;
  using At = Offsets<Index, Config::operands>;
  static constexpr int edges_per_run = 2 * n;

  Index slots;  // In all.
  Index edges;
  Divisor<Index> slots_per_run;
  Index length;
  Index step[Config::operands];
  Axes<Index, Config::operands, outer_rank> outer;

  // Moves `at` to the piece in `slot`. For an empty slot it returns false and moves to another piece, so that
  // loads need no branch and can all be in flight together.
  HK_FN bool find_piece(u8* const* pointer, At& at, Index slot) const {
    return find_piece_inside(pointer, at, smaller(slot, slots - 1)) && slot < slots;
  }

  // For a slot below `slots`, which only peeling can leave empty, and only a run's last.
  template <bool is_surely_filled = false>
  HK_FN bool find_piece_inside(u8* const* pointer, At& at, Index slot) const {
    bool present = true;
    Index run = slot;
    Index place = run;
    if constexpr (outer_rank > 0) {
      place = slots_per_run.take_digit(run);
      outer.advance(at, run);
    }
    Index head = 0;
    if constexpr (fit == Fit::peeled) {
      head = head_of(pointer, at);
      if constexpr (!is_surely_filled) {
        const Index last = whole_pieces(head) - 1;
        present = place <= last;
        place = smaller(place, last);
      }
    }
    move(at, fit == Fit::overlapping ? smaller(place * n, length - n) : head + place * n);
    return present;
  }

  // Moves `at` to one element of an edge, if `edge` stands for one.
  HK_FN bool find_edge(u8* const* pointer, At& at, Index edge) const {
    outer.advance(at, edge / edges_per_run);
    const Index head = head_of(pointer, at);
    const Index place = edge % edges_per_run;
    const Index element = place < n ? place : head + whole_pieces(head) * n + place - n;
    if (element >= (place < n ? head : length)) return false;
    move(at, element);
    return true;
  }

 private:
  // With no anchor, pieces start where their run does.
  static HK_FN Index head_of(u8* const* pointer, const At& at) {
    if constexpr (Config::anchor < 0) {
      return 0;
    } else {
      return elements_to_alignment<Config, n>(pointer, at);
    }
  }

  HK_FN Index whole_pieces(Index head) const { return Index(Bits<sizeof(Index)>(length - head) / n); }

  template <int k, Access access = Config::operand[k].access>
  static constexpr bool knows_step =
      is_routed && (access == Access::aligned || access == Access::unaligned || access == Access::broadcast);
  template <int k>
  static constexpr int known_step = Config::operand[k].access == Access::broadcast ? 0
                                    : Config::operand[k].backwards                 ? -1
                                                                                   : 1;

  template <int... k>
  HK_FN void move(OffsetList<Index, k...>& at, Index elements) const {
    at = {{at.of[k] + elements * (knows_step<k> ? known_step<k> : step[k])...}};
  }
};

}  // namespace hk
