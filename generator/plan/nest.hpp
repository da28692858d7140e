// A body's loop axes in memory order, merged wherever every operand allows it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generator/plan/body.hpp"

namespace hipkiln::plan {

struct Axis {
  std::int64_t extent = 1;
  Dims strides;  // One an operand.
};

using Axes = std::vector<Axis>;  // Innermost first, and never empty: with no axis, one of extent 1.

constexpr int few_terms = 8;  // With a fixed order, one thread adds so many as they are written.

struct Nest {
  std::vector<Operand> operands;  // The body's, with the offsets that the axes below start from.
  Axes kept;
  Axes reduced;      // Those of a stage with an order are in that order, and none is turned round.
  Axes ranked = {};  // Of a sort, in the order of its ranks. Others have none.
  // The swept operand that matters most, a written one if it can be. Its strides are positive and ascending.
  int primary = 0;
  std::int64_t gathered_bytes = 0;
  // The order of its totals' terms may follow only from what is the same in any batch: the reduced axes, the
  // kept ones that lie inside them in memory, and the graph's dtypes. `is_large` and alignment are not.
  bool has_fixed_order = false;
  int narrowest_tensor_bytes = 0;  // The program's.
  bool is_general = false;         // Its kernels must serve any extents and alignment.

  // Whether a swept operand moves enough bytes for its access pattern to matter.
  [[nodiscard]] bool is_large(int operand) const;
  [[nodiscard]] int large_input_bytes() const;  // Of one element of each.
  [[nodiscard]] std::int64_t bytes_moved() const;
  [[nodiscard]] std::int64_t span_of(std::size_t operand) const;  // From its least offset to its greatest.
  [[nodiscard]] bool needs_wide_indices() const;
  // Whether walking the reduced axes in order gives `operand` ever greater offsets.
  [[nodiscard]] bool ascends(int operand) const;
};

Nest make_nest(const Body& body);

std::int64_t points_in(std::span<const Axis> axes);
Dims extents_of(std::span<const Axis> axes);  // Outermost first.

// Adds outer axes of extent 1, up to that rank.
void pad(Axes& axes, std::size_t rank, std::size_t operands);

// Returns the innermost `taken` steps of `axis`, which keeps the rest.
Axis split_off(Axis& axis, std::int64_t taken);

// Whether `operand`'s offset along `axes` is `unit` times their flat index.
bool is_dense(std::span<const Axis> axes, int operand, std::int64_t unit = 1);

}  // namespace hipkiln::plan
