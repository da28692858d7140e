// Elementwise work where some inputs are contiguous along other axes than the outputs. A block reads a tile
// of those along their own axes into shared memory, and then works along the outputs'.
#pragma once
#include "gpu/pieces.hip"

namespace hk {

template <class Op, class Config>
struct Transpose {
  using Index = typename Config::Index;
  using At = Offsets<Index, Config::operands>;
  using Step = typename Op::template Step<1>;
  static constexpr int n = Config::vector;
  static constexpr u32 line_bytes = 128;  // One word from each bank of shared memory.

  // "Across" is the staged inputs' direction, and "along" the outputs'. Each may be several axes.
  struct Geometry {
    Grid<Index> grid;
    Index across_extent;
    Index along_extent;
    Divisor<Index> across_tiles;
    Divisor<Index> band;  // The tiles that blocks take along, before they step across.
    Divisor<Index> bands;
    Axes<Index, Config::operands, Config::across_rank> across;
    Axes<Index, Config::operands, Config::along_rank> along;
    Axes<Index, Config::operands, Config::batch_rank> batch;
  };

  // The place of the tile's element `i` of the piece at `along`. The xor spreads a column over the banks, and
  // keeps each piece that was read whole.
  template <int k>
  static HK_FN u8* in_tile(u32 along, u32 across, u32 i = 0) {
    constexpr u32 bytes = Config::operand[k].bytes;
    constexpr u32 row = Config::tile_across * bytes;
    constexpr u32 unit = larger(Config::read_vector * bytes, 4u);
    if constexpr (Config::margin > 0) along += i, i = 0;
    const u32 plain = along * row + across * bytes;
    const u32 spread = plain ^ (plain / larger(line_bytes, n * row) * unit % line_bytes);
    return shared_memory() + Config::operand[k].on_chip * Config::tile_across * Config::tile_along +
           (spread ^ (i * row % line_bytes)) + i * row / line_bytes * line_bytes;
  }

  struct Io : Piece<Config> {
    u32 along;
    u32 across;

    template <int k, class T, int count>
    HK_FN void load(Vec<T, count>& values) const {
      if constexpr (Config::operand[k].on_chip >= 0) {
        HK_UNROLL
        for (int i = 0; i < count; ++i)
          values.set(i, read_value<Space::shared, T>(in_tile<k>(along, across, i)));
      } else {
        Piece<Config>::template load<k>(values);
      }
    }
  };

  const Launch<Op, Geometry>& launch;
  const Geometry& geometry;
  Index first_along;
  Index first_across;
  Index own_across;  // Where the last tile has moved back, it skips what lies before this.
  At at = {};
  typename Op::Kept kept = {};

  // Reads a staged input's tile. Places beyond the tensor's edge get elements from inside it.
  template <int k>
  HK_FN void visit() const {
    constexpr int width = Config::read_vector;
    constexpr u32 pieces_per_row = Config::tile_across / width;
    constexpr int rows = Config::threads / pieces_per_row;
    constexpr int passes = Config::tile_along / rows;
    const u32 across = u32(thread_index()) % pieces_per_row * width;
    const u32 along = u32(thread_index()) / pieces_per_row;
    Piece<Config> column{launch.pointer, geometry.across.axis[0].stride, at};
    geometry.across.advance(column.at, smaller(first_across + Index(across), geometry.across_extent - width));
    Vec<Bits<Config::operand[k].bytes>, width> values[passes];
    HK_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      Piece<Config> piece = column;
      const Index row = smaller(first_along + Index(along) + pass * rows, geometry.along_extent - 1);
      geometry.along.advance(piece.at, pass * rows < Config::margin ? larger(row, Index(0)) : row);
      piece.template load<k>(values[pass]);
    }
    HK_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      write<Space::shared, width * Config::operand[k].bytes>(in_tile<k>(along + pass * rows, across),
                                                             values[pass].word);
    }
  }

  static constexpr int rows = Config::threads / (Config::tile_along / n);
  static constexpr int passes = Config::tile_across / rows;

  // A wave takes a line of each of several rows, whose elements share words or pieces in the tile.
  HK_FN Io first_piece() const {
    constexpr u32 side_by_side =
        smaller<u32>(Config::tile_along / n, line_bytes / (n * Config::operand[Config::anchor].bytes));
    const u32 thread = thread_index();
    return {{launch.pointer, geometry.along.axis[0].stride, at},
            (thread / (side_by_side * rows) * side_by_side + thread % side_by_side) * n,
            thread / side_by_side % rows};
  }

  HK_FN bool owns(Index across) const {
    return Config::moves_back ? across >= own_across : across < geometry.across_extent;
  }

  HK_FN void write_rows() {
    Io column = first_piece();
    if (first_along + Index(column.along) >= geometry.along_extent) return;
    geometry.along.advance(column.at, first_along + Index(column.along));
    constexpr int batch = smaller(passes, 4);
    HK_UNROLL
    for (int first = 0; first < passes; first += batch) {
      Io io[batch];
      typename Step::template Inputs<n> in[batch];
      HK_UNROLL
      for (int u = 0; u < batch; ++u) {
        io[u] = column;
        io[u].across += (first + u) * rows;
        geometry.across.advance(io[u].at,
                                smaller(first_across + Index(io[u].across), geometry.across_extent - 1));
        Step::load(io[u], in[u]);
      }
      HK_UNROLL
      for (int u = 0; u < batch; ++u) {
        if (owns(first_across + Index(io[u].across)))
          apply_and_store<Step, n>(io[u], launch.arguments, kept, in[u]);
      }
    }
  }

  // For output rows that start anywhere. Tiles overlap by a margin, inside which each row's share of the tile
  // starts where that row is aligned.
  HK_FN void write_shifted_rows() {
    const Io column = first_piece();
    if (column.along >= Config::tile_along - Config::margin) return;
    HK_NO_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      Io io = column;
      io.across += pass * rows;
      if (!owns(first_across + Index(io.across))) continue;
      geometry.across.advance(io.at, first_across + Index(io.across));
      io.along += elements_to_alignment<Config, Config::margin>(launch.pointer, io.at);
      const Index along = first_along + Index(io.along);
      if (along >= 0 && along <= geometry.along_extent - n) {
        write_piece<n>(io, along);
        continue;
      }
      HK_NO_UNROLL
      for (int i = 0; i < n; ++i, ++io.along) {
        if (along + i >= 0 && along + i < geometry.along_extent) write_piece<1>(io, along + i);
      }
    }
  }

  template <int count>
  HK_FN void write_piece(Io io, Index along) {
    geometry.along.advance(io.at, along);
    typename Step::template Inputs<count> in;
    Step::load(io, in);
    apply_and_store<Step, count>(io, launch.arguments, kept, in);
  }

  static HK_FN void run(const Launch<Op, Geometry>& launch, const Geometry& geometry) {
    follow_previous_kernel();
    Index block = geometry.grid.block();
    if (sizeof(Index) == 8 && block < 0) return;
    const Index in_band = geometry.band.take_digit(block);
    const Index across = geometry.across_tiles.take_digit(block) * Config::tile_across;
    const Index along_tile = geometry.bands.take_digit(block) * geometry.band.value + in_band;
    const Index along = along_tile * (Config::tile_along - Config::margin) - Config::margin;
    if (along >= geometry.along_extent) return;  // The last band may have room for more.
    // Where pieces don't divide the extent, the last tile moves back.
    const Index last = geometry.across_extent - Config::tile_across;
    Transpose tile{launch, geometry, along, Config::moves_back ? smaller(across, last) : across, across};
    geometry.batch.advance(tile.at, block);
    for_operands_on_chip<Config>(tile);
    tile.kept = uniform_values<Op, Config>(launch);
    block_barrier();
    if constexpr (Config::margin > 0) {
      tile.write_shifted_rows();
    } else {
      tile.write_rows();
    }
  }
};

}  // namespace hk
