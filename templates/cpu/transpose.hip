// Transposes blocks of memory through registers. `Bits` is an unsigned type of the element's size.
#pragma once
#include "cpu/pack.hip"

namespace hk {

template <int bytes>
using BitsOf = Choose<bytes <= 2, Choose<bytes == 1, u8, u16>, Choose<bytes == 4, u32, u64>>;

struct Matrix {
  u8* start;
  i64 pitch;  // In bytes.
  template <class Bits>
  HK_FN u8* at(i64 row, i64 column) const {
    return start + row * pitch + column * i64(sizeof(Bits));
  }
};

// Interleaves one half of each group of `side` lanes. With groups of 16 bytes it is one instruction.
template <int side, int half, class V>
HK_FN V zip_groups(V a, V b) {
  return shuffle<lanes_in<V>>(
      a, b, [](int i) { return i / side * side + half * side / 2 + i % side / 2 + i % 2 * lanes_in<V>; });
}

template <int side, class V, int... g>
HK_FN void write_groups(V row, u8* start, i64 distance, Indices<int, g...>) {
  (write(start + g * distance, slice<g * side, side>(row)), ...);
}

// `groups` squares side by side, of which each register holds one row of each. Row r starts at from(r).
template <class Bits, int side, int groups, class From>
HK_FN void transpose_squares(From from, Matrix to) {
  using Row = Pack<Bits, side * groups>;
  Row rows[side];
  HK_UNROLL
  for (int r = 0; r < side; ++r) rows[r] = read<Row>(from(r));
  if constexpr (side > 1) {
    HK_UNROLL
    for (int round = 1; round < side; round *= 2) {
      Row zipped[side];
      HK_UNROLL
      for (int r = 0; r < side / 2; ++r) {
        zipped[2 * r] = zip_groups<side, 0>(rows[r], rows[r + side / 2]);
        zipped[2 * r + 1] = zip_groups<side, 1>(rows[r], rows[r + side / 2]);
      }
      HK_UNROLL
      for (int r = 0; r < side; ++r) rows[r] = zipped[r];
    }
  }
  HK_UNROLL
  for (int r = 0; r < side; ++r)
    write_groups<side>(rows[r], to.at<Bits>(r, 0), side * to.pitch, UpTo<groups>{});
}

// `from` has at least `side` rows and side * most_groups columns. Squares at the edges overlap their
// neighbours. Calls touch(address) for each line of `to` as it gets there.
template <class Bits, int side, int most_groups, class Touch>
HK_FN void transpose(Matrix from, Matrix to, i64 rows, i64 columns, Touch touch) {
  constexpr int width = side * smaller<int>(most_groups, register_bytes / 16);
  constexpr int line = line_bytes / sizeof(Bits);
  HK_NO_UNROLL
  for (i64 wanted_row = 0; wanted_row < rows; wanted_row += side) {
    const i64 row = smaller(wanted_row, rows - side);
    HK_NO_UNROLL
    for (i64 wanted = 0; wanted < columns; wanted += width) {
      const i64 column = smaller(wanted, columns - width);
      const auto source = [&](int r) HK_INLINED { return from.at<Bits>(row + r, column); };
      const Matrix target{to.at<Bits>(column, row), to.pitch};
      if (wanted_row % line == 0 || wanted_row + side >= rows) {
        HK_UNROLL
        for (int r = 0; r < width; ++r) touch(target.at<Bits>(r, 0));
      }
      transpose_squares<Bits, side, width / side>(source, target);
    }
  }
}

// Each group of `side` lanes is shuffled by itself.
template <int side, bool zips, class V, int few, int... p>
HK_FN void regroup(V (&packs)[few], Indices<int, p...>) {
  constexpr int n = lanes_in<V>;
  const V result[] = {pick<n>(packs, [](int i) {
    const int mixed = zips ? p * side + i % side : i % side * few + p;
    return i / side * side + (zips ? mixed % few * n + mixed / few : mixed / side * n + mixed % side);
  })...};
  ((packs[p] = result[p]), ...);
}

// Between `few` planes of `length` elements, side * most_groups or more, and the same elements interleaved.
template <class Bits, int few, int side, int most_groups, bool zips, class Touch>
HK_FN void transpose_few(u8* interleaved, Matrix planes, i64 length, Touch touch) {
  constexpr int groups = smaller<int>(most_groups, register_bytes / 16);
  constexpr int n = side * groups;
  constexpr int group_bytes = side * sizeof(Bits);
  using V = Pack<Bits, n>;
  HK_NO_UNROLL
  for (i64 wanted = 0; wanted < length; wanted += n) {
    const i64 i = smaller(wanted, length - n);
    u8* const mixed = interleaved + i * few * sizeof(Bits);
    V packs[few];
    HK_UNROLL
    for (int p = 0; p < few; ++p) {
      packs[p] = zips ? read<V>(planes.at<Bits>(p, i))
                      : read_groups<Bits, side, groups>(mixed + p * group_bytes, few * group_bytes);
    }
    regroup<side, zips>(packs, UpTo<few>{});
    HK_UNROLL
    for (int p = 0; p < few; ++p) {
      if constexpr (zips) {
        write_groups<side>(packs[p], mixed + p * group_bytes, few * group_bytes, UpTo<groups>{});
      } else {
        write(planes.at<Bits>(p, i), packs[p]);
      }
    }
    HK_UNROLL
    for (int line = 0; line < few * sizeof(V); line += line_bytes) touch(mixed + line);
  }
}

}  // namespace hk
