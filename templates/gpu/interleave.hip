// Transposition with one skinny axis, such as pixels to planes and back. A thread takes a piece of the long
// axis with all of the skinny one, and reorders it in registers.
#pragma once
#include "gpu/pieces.hip"

namespace hk {

// Packed operands (Access::special) have the skinny axis innermost, with no gaps; the others are planes.
template <class Op, class Config>
struct Interleave {
  using Index = typename Config::Index;
  using Step = typename Op::template Step<1>;
  static constexpr int n = Config::vector;
  static constexpr int planes = Config::planes;

  struct Geometry {
    Grid<Index> grid;
    Index pieces;  // Of the long axis.
    Divisor<Index> blocks_per_run;
    Index step[Config::operands];
    Index plane_step[Config::operands];
    Axes<Index, Config::operands, Config::batch_rank> batch;
  };

  struct Io {
    Piece<Config> piece;
    const Geometry& geometry;

    HK_FN Piece<Config> in_plane(int plane) const {
      Piece<Config> moved = piece;
      moved.at.add(plane, geometry.plane_step);
      return moved;
    }

    template <int k, class T>
    HK_FN void load(Vec<T, n * planes>& values) const {
      if constexpr (Config::operand[k].access == Access::special) {
        read<Space::global, n * planes * sizeof(T), n * sizeof(T)>(piece.template address<k>(), values.word);
      } else {
        HK_UNROLL
        for (int plane = 0; plane < planes; ++plane) {
          Vec<T, n> part;
          in_plane(plane).template load<k>(part);
          HK_UNROLL
          for (int i = 0; i < n; ++i) values.set(i * planes + plane, part.get(i));
        }
      }
    }

    template <int k, class T>
    HK_FN void store(const Vec<T, n * planes>& values) const {
      if constexpr (Config::operand[k].access == Access::special) {
        write<Space::shared, n * planes * sizeof(T), n * sizeof(T)>(staged<k>(thread_index() * planes),
                                                                    values.word);
      } else {
        HK_UNROLL
        for (int plane = 0; plane < planes; ++plane) {
          Vec<T, n> part;
          HK_UNROLL
          for (int i = 0; i < n; ++i) part.set(i, values.get(i * planes + plane));
          in_plane(plane).template store<k>(part);
        }
      }
    }
  };

  template <int k>
  static HK_FN u8* staged(int piece) {
    return shared_memory() + Config::operand[k].on_chip * Config::threads * planes * n +
           piece * n * Config::operand[k].bytes;
  }

  // Packed outputs pass through shared memory, so that neighbouring threads write neighbouring pieces.
  struct Flush {
    Piece<Config> first;
    Index pieces;

    template <int k>
    HK_FN void visit() const {
      constexpr int bytes = n * Config::operand[k].bytes;
      HK_UNROLL
      for (int pass = 0; pass < planes; ++pass) {
        const int piece = pass * Config::threads + thread_index();
        if (piece >= pieces) return;
        u32 word[(bytes + 3) / 4];
        read<Space::shared, bytes>(staged<k>(piece), word);
        write<Space::global, bytes>(first.template address<k>() + piece * bytes, word);
      }
    }
  };

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const Index first_piece = geometry.blocks_per_run.take_digit(block) * Config::threads;
    const Index pieces = smaller(geometry.pieces - first_piece, Index(Config::threads));
    Piece<Config> first{launch.pointer, geometry.step};
    geometry.batch.advance(first.at, block);
    HK_UNROLL
    for (int k = 0; k < Config::operands; ++k) first.at.of[k] += first_piece * n * geometry.step[k];

    if (thread_index() < pieces) {
      Io io{first, geometry};
      HK_UNROLL
      for (int k = 0; k < Config::operands; ++k) io.piece.at.of[k] += thread_index() * n * geometry.step[k];
      auto kept = uniform_values<Op, Config>(launch);
      typename Step::template Inputs<n * planes> in;
      Step::load(io, in);
      apply_and_store<Step, n * planes>(io, launch.arguments, kept, in);
    }
    if constexpr (Config::flushes) {
      block_barrier();
      for_operands_on_chip<Config>(Flush{first, pieces * planes});
    }
  }
};

}  // namespace hk
