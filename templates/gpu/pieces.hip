// A piece is a few neighbours along one axis that a thread handles together. This file moves the pieces of an
// operand, each in the way that its strides and alignment allow.
#pragma once
#include "axes.hip"
#include "gpu/math.hip"
#include "gpu/narrowed.hip"

#include "accumulators.hip"

namespace hk {

enum class Access {
  aligned,    // Stride 1 or -1, at an address that vector accesses accept.
  unaligned,  // Stride 1 or -1, of 1- or 2-byte elements; read only.
  broadcast,  // Stride 0.
  strided,    // One access an element.
  position,   // No memory: the value is the offset.
  sign,       // The same where the first element's will do: all are equal, or only a shared sign is used.
  special,    // The skeleton has its own way.
};

struct Operand {
  int bytes;  // Of an element.
  Access access;
  bool backwards;  // Its stride is -1.
  bool written;
  // Where it has a place in shared memory: the bytes an element of the operands placed before it. Else -1.
  int on_chip;
  bool streams;  // Its lines needn't stay in the cache.
  // It has elements only where these entries of Config::bound hold. Elsewhere a load gives 0.
  int first_bound = 0;
  int bounds = 0;
  bool straddles = false;  // They may hold for only a part of a piece.
};

// Holds where a position operand is at least 0, or else where it is negative.
struct Bound {
  int operand;
  bool is_negative;
};

template <class T, int n>
HK_FN Vec<T, n> reversed(const Vec<T, n>& forwards) {
  Vec<T, n> backwards;
  HK_UNROLL
  for (int i = 0; i < n; ++i) backwards.set(i, forwards.get(n - 1 - i));
  return backwards;
}

// The `Io` that a step's load and store are given: one piece in global memory.
template <class Config>
struct Piece {
  using Index = typename Config::Index;
  u8* const* pointer;
  const Index* step;  // Each operand's stride along the piece.
  Offsets<Index, Config::operands> at;

  template <int k>
  HK_FN u8* address(int i = 0) const {
    return pointer[k] + i64(at.of[k] + i * step[k]) * Config::operand[k].bytes;
  }

  // Negative if a bound of operand k fails both for element `i` and for element `j`.
  template <int k, int done = 0>
  HK_FN Index margin(int i, int j) const {
    if constexpr (done == Config::operand[k].bounds) {
      return 0;
    } else {
      constexpr Bound bound = Config::bound[Config::operand[k].first_bound + done];
      constexpr int b = bound.operand;
      constexpr Index flip = bound.is_negative ? -1 : 0;
      const Index first = Index(i64(pointer[b])) + at.of[b];
      return (((first + i * step[b]) ^ flip) & ((first + j * step[b]) ^ flip)) | margin<k, done + 1>(i, j);
    }
  }

  template <int k, class T, int n>
  HK_FN void load(Vec<T, n>& values) const {
    if constexpr (Config::operand[k].bounds == 0) {
      load_inside<k>(values);
    } else if constexpr (n == 1 || !Config::operand[k].straddles) {
      if (margin<k>(0, 0) >= 0) load_inside<k>(values);
    } else if ((margin<k>(0, 0) | margin<k>(n - 1, n - 1)) >= 0) {
      load_inside<k>(values);
    } else if (margin<k>(0, n - 1) >= 0) {
      HK_UNROLL
      for (int i = 0; i < n; ++i)
        values.set(i, margin<k>(i, i) >= 0 ? read_value<Space::global, T>(address<k>(i)) : T{});
    }
  }

  template <int k, class T, int n>
  HK_FN void load_inside(Vec<T, n>& values) const {
    constexpr Access access = Config::operand[k].access;
    if constexpr (access == Access::position || access == Access::sign) {
      // In place of an address, the pointer holds the position at index 0.
      HK_UNROLL
      for (int i = 0; i < n; ++i)
        values.set(i, T(i64(pointer[k])) + T(at.of[k] + (access == Access::sign ? 0 : i) * step[k]));
    } else if constexpr (n == 1 || access == Access::aligned || access == Access::unaligned) {
      constexpr int behind = Config::operand[k].backwards ? (n - 1) * sizeof(T) : 0;
      if constexpr (Config::operand[k].streams && n * sizeof(T) == 16) {
        read_once(address<k>() - behind, values.word);
      } else if constexpr (n == 1 || access == Access::aligned) {
        read<Space::global, n * sizeof(T)>(address<k>() - behind, values.word);
      } else {
        read_unaligned<n * sizeof(T), sizeof(T)>(address<k>() - behind, values.word);
      }
      if constexpr (behind > 0) values = reversed(values);
    } else if constexpr (access == Access::broadcast) {
      const T value = read_value<Space::global, T>(address<k>());
      HK_UNROLL
      for (int i = 0; i < n; ++i) values.set(i, value);
    } else {
      HK_UNROLL
      for (int i = 0; i < n; ++i) values.set(i, read_value<Space::global, T>(address<k>(i)));
    }
  }

  template <int k, class T, int n>
  HK_FN void store(const Vec<T, n>& values) const {
    if constexpr (n > 1 && Config::operand[k].access != Access::aligned) {
      HK_UNROLL
      for (int i = 0; i < n; ++i) write_value<Space::global>(address<k>(i), values.get(i));
    } else if constexpr (n > 1 && Config::operand[k].backwards) {
      write<Space::global, n * sizeof(T)>(address<k>() - (n - 1) * sizeof(T), reversed(values).word);
    } else if constexpr (Config::operand[k].streams && n * sizeof(T) == 16) {
      write_once(address<k>(), values.word);
    } else {
      write<Space::global, n * sizeof(T)>(address<k>(), values.word);
    }
  }

  template <int k, class T, int n>
  HK_FN void store_where(const Vec<T, n>& values, const Vec<bool, n>& wanted) const {
    bool all = n > 1;
    HK_UNROLL
    for (int i = 0; i < n; ++i) all &= wanted.get(i);
    if (all) return store<k>(values);
    HK_UNROLL
    for (int i = 0; i < n; ++i) {
      if (wanted.get(i)) write_value<Space::global>(address<k>(i), values.get(i));
    }
  }
};

template <class Config>
struct PrefetchedPiece {
  const Piece<Config>& piece;

  template <int k, class Values>
  HK_FN void load(Values&) const {
    if constexpr (Config::operand[k].access == Access::aligned && Config::operand[k].bounds == 0 &&
                  Config::operand[k].on_chip < 0)
      prefetch_line(piece.template address<k>());
  }
};

// Brings what a step will load as vectors into the cache.
template <class Step, class Config>
HK_FN void prefetch_piece(const Piece<Config>& piece) {
  typename Step::template Inputs<Config::vector> unused;
  Step::load(PrefetchedPiece<Config>{piece}, unused);
}

// How many elements after `at` the anchor operand is at a multiple of `unit` elements.
template <class Config, int unit, class At>
HK_FN u32 elements_to_alignment(u8* const* pointer, const At& at) {
  constexpr int anchor = Config::anchor;
  return -(u32(u64(pointer[anchor])) / Config::operand[anchor].bytes + u32(at.of[anchor])) % unit;
}

// Applies a step that reduces nothing to one loaded piece, and stores the results.
template <class Step, int n, class Io, class Arguments, class Kept>
HK_FN void apply_and_store(const Io& io, const Arguments& arguments, Kept& kept,
                           const typename Step::template Inputs<n>& in) {
  typename Step::template Outputs<n> out;
  NoTotals none;
  HK_UNROLL
  for (int i = 0; i < n; ++i) Step::apply(arguments, kept, none, in, out, i, Turn{});
  Step::store(io, out);
}

// The values of a map that are the same for all elements.
template <class Op, class Config, class Launch>
HK_FN typename Op::Kept uniform_values(const Launch& launch) {
  using Step = typename Op::template Step<0>;
  typename Op::Kept kept;
  if constexpr (!Step::idle) {
    const typename Config::Index no_steps[Config::operands] = {};
    const Piece<Config> piece{launch.pointer, no_steps};
    typename Step::template Inputs<1> in;
    Step::load(piece, in);
    apply_and_store<Step, 1>(piece, launch.arguments, kept, in);
  }
  return kept;
}

template <class Config>
HK_FN constexpr int next_on_chip(int k) {
  while (k < Config::operands && Config::operand[k].on_chip < 0) ++k;
  return k;
}

// Calls action.template visit<k>() for each operand that has a place in shared memory.
template <class Config, int k = next_on_chip<Config>(0), class Action>
HK_FN void for_operands_on_chip(const Action& action) {
  if constexpr (k < Config::operands) {
    action.template visit<k>();
    constexpr int next = next_on_chip<Config>(k + 1);
    if constexpr (next < Config::operands) for_operands_on_chip<Config, next>(action);
  }
}

template <class Index>
struct Grid {
  Index blocks;
  Index width;      // Of the grid along x. Only kernels with 64-bit indices need its y.
  Index backwards;  // Start at the end, which the previous kernel has left in the cache.
  Index threads;    // A block.

  // -1 for the blocks that only fill up the grid's last row.
  HK_FN Index block() const {
    const Index block = sizeof(Index) == 4 ? Index(block_x()) : Index(block_y()) * width + block_x();
    if (sizeof(Index) == 8 && block >= blocks) return -1;
    return backwards ? blocks - 1 - block : block;
  }
};

// The first thing that a kernel does. Without `awaits`, it calls await_previous_kernel later.
template <bool awaits = true>
HK_FN void follow_previous_kernel() {
#ifdef HK_HAS_NEXT_KERNEL
  release_next_kernel();
#endif
#ifdef HK_HAS_PREVIOUS_KERNEL
  if (awaits) await_previous_kernel();
#endif
}

}  // namespace hk
