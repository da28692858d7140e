// The rows of a sort, through the steps of its Op: step 1 gives the keys, and step 3 takes the results.
#pragma once
#include "gpu/pieces.hip"
#include "gpu/sort_keys.hip"

namespace hk {

template <class Op, class Config>
struct RowsToSort {
  using Index = typename Config::Index;
  using Key = typename KeyOrder<Config>::Key;

  Index count;
  Index length;
  Index ranks;  // The first so many are wanted.
  Axes<Index, Config::operands, Config::kept_rank> kept;
  Axes<Index, Config::operands, Config::reduced_rank> reduced;
  Axes<Index, Config::operands, Config::ranked_rank> ranked;

  struct Row {
    Piece<Config> start;
    const typename Op::Arguments* arguments;
    typename Op::Kept values;
  };

  template <class Launch>
  HK_FN Row row(const Launch& launch, Index number) const {
    Row found{{launch.pointer, reduced.axis[0].stride}, &launch.arguments};
    kept.advance(found.start.at, number);
    run<0, 1>(found, found.start);
    run<2, 1>(found, found.start);
    return found;
  }

  // The keys of the piece that starts at `place`.
  template <int n>
  HK_FN Vec<Key, n> keys_at(Row row, Index place) const {
    Vec<Key, n> keys;
    KeysIo<n> io{row.start, &keys};
    reduced.advance(io.at, place);
    run<1, n>(row, io);
    return keys;
  }
  HK_FN Key key_at(const Row& row, Index place) const { return keys_at<1>(row, place).get(0); }

  // The key that was at `place` has this rank.
  HK_FN void put(Row row, Index rank, Key key, Index place) const {
    ResultsIo io{row.start, key, place};
    ranked.advance(io.at, rank);
    run<3, 1>(row, io);
  }

 private:
  template <int n>
  struct KeysIo : Piece<Config> {
    Vec<Key, n>* keys;

    template <int k, class T>
    HK_FN void store(const Vec<T, n>& values) const {
      *keys = bit_cast<Vec<Key, n>>(values);
    }
  };

  struct ResultsIo : Piece<Config> {
    Key key;
    Index place;

    template <int k, class T>
    HK_FN void load(Vec<T, 1>& values) const {
      if constexpr (k == Config::values) {
        values.set(0, bit_cast<T>(key));
      } else if constexpr (k == Config::places) {
        values.set(0, T(place));
      } else {
        Piece<Config>::template load<k>(values);
      }
    }
  };

  template <int number, int n, class Io>
  static HK_FN void run(Row& row, const Io& io) {
    using Step = typename Op::template Step<number>;
    if constexpr (!Step::idle) {
      typename Step::template Inputs<n> in;
      Step::load(io, in);
      apply_and_store<Step, n>(io, *row.arguments, row.values, in);
    }
  }
};

// The operand of the keys points at the scratch space. Its parts start at multiples of 256 bytes.
template <class T, class Config, class Launch>
HK_FN Array<Space::global, T> scratch_part(const Launch& launch, i64 start) {
  return {launch.pointer[Config::keys] + start * 256};
}

}  // namespace hk
