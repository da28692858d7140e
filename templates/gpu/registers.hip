// A thread's pieces of the inputs, loaded once for all sweeps and kept in their storage dtypes.
#pragma once
#include "gpu/pieces.hip"

namespace hk {

// An operand's entry in Config::keeping.
struct Keeping {
  int step;  // The first that reads it, or -1 if it isn't kept.
};

// The memo comes after the operands.
template <class Op, class Config>
struct Registers {
  u32 words[Config::operands + 1][Config::register_turns][Config::piece_words];

  template <int s, class Io>
  struct Filler {
    Registers& registers;
    const Io& io;
    int turn;

    template <int k, class T, int n>
    HK_FN void load(Vec<T, n>& values) const {
      if constexpr (Config::keeping[k].step == s) {
        io.template fetch<k>(values);
        registers.template store<k>(turn, values);
      }
    }
    template <class Values>
    HK_FN bool recall(Values&) const {
      return false;
    }
  };

  template <int s = 1, class Io>
  HK_FN void fill(const Io& io, int turn) {
    using Step = typename Op::template Step<s>;
    typename Step::template Inputs<Config::vector> unused;
    Step::load(Filler<s, Io>{*this, io, turn}, unused);
    if constexpr (s + 2 < Op::steps) fill<s + 2>(io, turn);
  }

  template <int k, class T, int n>
  HK_FN void store(int turn, const Vec<T, n>& values) {
    HK_UNROLL
    for (int w = 0; w < values.words; ++w) words[k][turn][w] = values.word[w];
  }

  template <int k, class T, int n>
  HK_FN void load(int turn, Vec<T, n>& values) const {
    HK_UNROLL
    for (int w = 0; w < values.words; ++w) values.word[w] = words[k][turn][w];
  }
};

struct NoRegisters {};

}  // namespace hk
