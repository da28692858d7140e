// A map whose neighbouring points share elements or vectors. A thread takes a tile of points, which the op
// has written out: each of its operands is one element. Config says which piece of which operand here holds
// it.
#pragma once
#include "gpu/pieces.hip"

namespace hk {

// One access, or one position. It is there only where its entries of Config::bound hold, which name pieces.
struct TilePiece {
  int operand;
  int width;
  int start;  // Pieces that follow one another in memory share this entry of Geometry::offset,
  int shift;  // and lie this many elements after it.
  int first_bound;
  int bounds;
  // Stores that follow one another in memory pass through shared memory as a run, so that neighbouring
  // threads write neighbouring pieces. Each thread has its run's offset there, and the pieces.
  int run_length;  // 1 for any other piece.
  int place_in_run;
  int on_chip;  // The bytes a thread of the runs before.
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
    Index offset[Config::offsets];
  };

  u8* const* pointer;
  const Geometry& geometry;
  Index first_tile;  // Of the block.
  Offsets<Index, Config::operands> at = {};
  mutable u32 word[Config::pieces][4] = {};

  template <class T, int p, int k = Config::piece[p].operand, int start = Config::piece[p].start>
  HK_FN T position() const {
    return T(i64(pointer[k])) + T(at.of[k] + geometry.offset[start]);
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

  enum class Move { load, store, flush };

  template <Move move, int p>
  HK_FN void move_piece() {
    constexpr TilePiece piece = Config::piece[p];
    constexpr int element_bytes = Config::operand[piece.operand].bytes;
    constexpr int bytes = piece.width * element_bytes;
    constexpr i64 nowhere = -0x7fffffffffffffff;
    const int threads = int(geometry.grid.threads);
    u8* const offsets = shared_memory() + piece.on_chip * threads;
    u8* const runs = offsets + threads * sizeof(i64);
    if constexpr (move == Move::flush) {
      const u32 slot = piece.place_in_run * threads + thread_index();
      const u32 owner = slot / piece.run_length;
      if (first_tile + Index(owner) >= geometry.tiles) return;
      const i64 start = read_value<Space::shared, i64>(offsets + owner * sizeof(i64));
      read<Space::shared, bytes>(runs + slot * bytes, word[p]);
      if (start != nowhere)
        write<Space::global, bytes>(pointer[piece.operand] + start + slot % piece.run_length * bytes,
                                    word[p]);
    } else {
      const i64 offset =
          (i64(at.of[piece.operand] + geometry.offset[piece.start]) + piece.shift) * element_bytes;
      const bool is_there = all_hold<piece.first_bound, piece.bounds>();
      if constexpr (move == Move::load) {
        if (is_there) read<Space::global, bytes>(pointer[piece.operand] + offset, word[p]);
      } else if constexpr (piece.run_length == 1) {
        if (is_there) write<Space::global, bytes>(pointer[piece.operand] + offset, word[p]);
      } else {
        if constexpr (piece.place_in_run == 0)
          write_value<Space::shared>(offsets + thread_index() * sizeof(i64), is_there ? offset : nowhere);
        write<Space::shared, bytes>(runs + (thread_index() * piece.run_length + piece.place_in_run) * bytes,
                                    word[p]);
      }
    }
  }

  // By halves, since compilers limit the depth of templates.
  template <Move move, int first = 0, int count = Config::pieces>
  HK_FN void move_pieces() {
    constexpr Operand operand = Config::operand[Config::piece[first].operand];
    if constexpr (count > 1) {
      move_pieces<move, first, count / 2>();
      move_pieces<move, first + count / 2, count - count / 2>();
    } else if constexpr (move == Move::flush ? Config::piece[first].run_length > 1
                                             : operand.written == (move == Move::store) &&
                                                   operand.access != Access::position) {
      move_piece<move, first>();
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
    if (sizeof(Index) == 8 && block < 0) return;
    Stencil stencil{launch.pointer, geometry, block * geometry.grid.threads};
    if (const Index tile = stencil.first_tile + thread_index(); tile < geometry.tiles) {
      geometry.axes.advance(stencil.at, tile);
      stencil.template move_pieces<Move::load>();
      typename Op::Kept kept;
      stencil.template run_step<typename Op::template Step<0>>(launch.arguments, kept);
      stencil.template run_step<typename Op::template Step<1>>(launch.arguments, kept);
      stencil.template move_pieces<Move::store>();
    }
    if constexpr (Config::flushes) {
      block_barrier();
      stencil.template move_pieces<Move::flush>();
    }
  }
};

}  // namespace hk
