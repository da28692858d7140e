// A map whose neighbouring points share elements or vectors. A thread takes a tile of points, which the op has
// written out: each of its operands is one element. Config says which piece of which operand here holds it.
#pragma once
#include "gpu/pieces.hip"

namespace hk {

// One access, or one position. It is there only where its entries of Config::bound hold, which name pieces.
struct TilePiece {
  int operand;
  int width;
  int first_bound;
  int bounds;
};

struct TileElement {
  int piece;
  int lane;
};

template <class Op, class Config>
struct Stencil {
  using Index = typename Config::Index;

  struct Geometry {
    Grid<Index> grid;
    Index tiles;
    Axes<Index, Config::operands, Config::rank> axes;
    Index offset[Config::pieces];
  };

  u8* const* pointer;
  const Geometry& geometry;
  Offsets<Index, Config::operands> at = {};
  mutable u32 word[Config::pieces][4] = {};

  template <class T, int p, int k = Config::piece[p].operand>
  HK_FN T position() const {
    return T(i64(pointer[k])) + T(at.of[k] + geometry.offset[p]);
  }

  template <int first, int count>
  HK_FN bool all_hold() const {
    if constexpr (count == 0) {
      return true;
    } else {
      constexpr Bound bound = Config::bound[first];
      return ((position<Index, bound.operand>() < 0) == bound.is_negative) & all_hold<first + 1, count - 1>();
    }
  }

  // By halves, since compilers limit the depth of templates.
  template <bool outwards, int first = 0, int count = Config::pieces>
  HK_FN void move_pieces() {
    constexpr TilePiece piece = Config::piece[first];
    constexpr Operand operand = Config::operand[piece.operand];
    if constexpr (count > 1) {
      move_pieces<outwards, first, count / 2>();
      move_pieces<outwards, first + count / 2, count - count / 2>();
    } else if constexpr (operand.written == outwards && operand.access != Access::position) {
      u8* address = pointer[piece.operand] + i64(at.of[piece.operand] + geometry.offset[first]) * operand.bytes;
      if (!all_hold<piece.first_bound, piece.bounds>()) return;
      if constexpr (outwards) {
        write<Space::global, piece.width * operand.bytes>(address, word[first]);
      } else {
        read<Space::global, piece.width * operand.bytes>(address, word[first]);
      }
    }
  }

  template <int e, class T>
  HK_FN void load(Vec<T, 1>& value) const {
    constexpr TileElement element = Config::element[e];
    constexpr int byte = element.lane * sizeof(T);
    if constexpr (Config::operand[Config::piece[element.piece].operand].access == Access::position) {
      value.set(0, position<T, element.piece>());
#ifdef __CUDACC_RTC__
    } else if constexpr (sizeof(T) == 1 && Config::piece[element.piece].width > 1) {
      // One instruction, where the compiler would shift and mask.
      value.word[0] = __byte_perm(word[element.piece][byte / 4], 0, 0x4440 + byte % 4);
      __builtin_assume(value.word[0] < 256);
#endif
    } else {
      value.word[0] = word[element.piece][byte / 4] >> byte % 4 * 8;
      if constexpr (sizeof(T) == 8) value.word[1] = word[element.piece][byte / 4 + 1];
    }
  }

  template <int e, class T>
  HK_FN void store(const Vec<T, 1>& value) const {
    constexpr TileElement element = Config::element[e];
    constexpr int byte = element.lane * sizeof(T);
    word[element.piece][byte / 4] |= value.word[0] << byte % 4 * 8;
    if constexpr (sizeof(T) == 8) word[element.piece][byte / 4 + 1] = value.word[1];
  }

  template <class Step>
  HK_FN void run_step(const typename Op::Arguments& arguments, typename Op::Kept& kept) const {
    if constexpr (!Step::idle) {
      typename Step::template Inputs<1> in;
      Step::load(*this, in);
      apply_and_store<Step, 1>(*this, arguments, kept, in);
    }
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    const Index block = geometry.grid.block();
    const Index tile = block * geometry.grid.threads + thread_index();
    if ((sizeof(Index) == 8 && block < 0) || tile >= geometry.tiles) return;
    Stencil stencil{launch.pointer, geometry};
    geometry.axes.advance(stencil.at, tile);
    stencil.template move_pieces<false>();
    typename Op::Kept kept;
    stencil.template run_step<typename Op::template Step<0>>(launch.arguments, kept);
    stencil.template run_step<typename Op::template Step<1>>(launch.arguments, kept);
    stencil.template move_pieces<true>();
  }
};

}  // namespace hk
