#include "generator/plan/nest.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "generator/ir/queries.hpp"

namespace hipkiln::plan {
namespace {

// Counts stay below this, so that indices which overshoot the end by a few blocks still fit in 32 bits.
constexpr std::int64_t most_narrow_points = std::int64_t{1} << 30;

// The operands, the most important first.
std::vector<int> by_weight(const std::vector<Operand>& operands) {
  std::vector<int> order(operands.size());
  for (int k = 0; k < std::ssize(order); ++k) order[k] = k;
  std::int64_t most_elements = 0;
  for (const Operand& operand : operands)
    most_elements = std::max(most_elements, operand.footprint / operand.bytes());
  std::ranges::stable_sort(order, std::greater{}, [&](int k) {
    const Operand& operand = operands[k];
    // The memory that a gather or a scatter moves may be more than any operand has.
    const bool steers_most = operand.steered_points / 2 > most_elements;
    return std::tuple(!operand.is_sorts, operand.sweeps > 0 || steers_most,
                      operand.sweeps > 0 && operand.written, steers_most, operand.footprint);
  });
  return order;
}

// The same by what no batch changes. A tensor's rank stands in for its size.
std::vector<int> by_fixed_weight(const Body& body) {
  const ir::Program& program = body.program();
  const auto rank_of = [&](const Operand& operand) {
    if (operand.is_position) return std::size_t{0};
    const auto found = std::ranges::find(program.buffers, operand.buffer);
    return found == program.buffers.end() ? std::numeric_limits<std::size_t>::max()
                                          : program.tensors[found - program.buffers.begin()].shape.size();
  };
  std::vector<int> order(body.operands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int k) {
    const Operand& operand = body.operands[k];
    const bool steers_all = operand.steered_points == points_in(program, body.kept | body.reduced);
    std::int64_t terms = 1;
    for (int a = 0; a < std::ssize(program.extents); ++a)
      terms *= ir::contains(body.reduced, a) && operand.strides[a] != 0 ? program.extents[a] : 1;
    return std::tuple(!operand.is_sorts, operand.sweeps > 0 || steers_all,
                      operand.sweeps > 0 && operand.written, steers_all, !operand.is_position, terms,
                      rank_of(operand));
  });
  return order;
}

// For i below n, n * p + i has the sign of p. So a sign that is constant along `inner` may be made to count
// it.
bool merge(Nest& nest, Axis& inner, const Axis& outer) {
  std::vector<std::size_t> refined;
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    const std::int64_t next = outer.strides[k];
    if (next % inner.extent == 0 && next / inner.extent == inner.strides[k]) continue;
    if (!nest.operands[k].is_sign || inner.strides[k] != 0 || std::abs(next) != 1 ||
        nest.span_of(k) + 1 >= std::numeric_limits<std::int32_t>::max() / inner.extent)
      return false;
    refined.push_back(k);
  }
  for (const std::size_t k : refined) {
    const std::int64_t step = outer.strides[k];
    for (Axes* axes : {&nest.kept, &nest.reduced, &nest.ranked}) {
      for (Axis& axis : *axes) axis.strides[k] *= inner.extent;
    }
    inner.strides[k] = step;
    nest.operands[k].offset = nest.operands[k].offset * inner.extent + (step < 0 ? inner.extent - 1 : 0);
  }
  inner.extent *= outer.extent;
  return true;
}

void merge_neighbours(Nest& nest, Axes& axes) {
  for (std::ptrdiff_t a = 1; a < std::ssize(axes);) {
    if (merge(nest, axes[a - 1], axes[a])) {
      axes.erase(axes.begin() + a);
    } else {
      ++a;
    }
  }
}

Axis axis_of(Nest& nest, const Dims& extents, int a, bool flips) {
  Axis axis{.extent = extents[a]};
  for (Operand& operand : nest.operands) {
    if (flips) operand.offset += (axis.extent - 1) * operand.strides[a];
    axis.strides.push_back(flips ? -operand.strides[a] : operand.strides[a]);
  }
  return axis;
}

Axes axes_in_order(Nest& nest, const Dims& extents, const Affine& order) {
  std::vector<Affine::Term> digits = order.terms;
  std::ranges::sort(digits, {}, [](Affine::Term term) { return std::abs(term.coefficient); });
  Axes axes;
  for (const auto& [a, coefficient] : digits) axes.push_back(axis_of(nest, extents, a, coefficient < 0));
  return axes;
}

Axes ordered_axes(Nest& nest, const Dims& extents, ir::AxisSet set, const std::vector<int>& weights) {
  Axes axes;
  for (int a = static_cast<int>(extents.size()); a-- > 0;) {
    if (ir::contains(set, a))
      axes.push_back(axis_of(nest, extents, a, nest.operands[nest.primary].strides[a] < 0));
  }
  std::ranges::stable_sort(axes, {}, [&](const Axis& axis) {
    Dims key;
    for (const int k : weights) {
      key.push_back(axis.strides[k] == 0 ? std::numeric_limits<std::int64_t>::max()
                                         : std::abs(axis.strides[k]));
    }
    return key;
  });
  if (axes.empty()) axes.push_back({.strides = Dims(nest.operands.size())});
  return axes;
}

bool depends_on_order(const Step& step) {
  return std::ranges::any_of(step.totals, [](const Total& total) {
    return is_floating(total.type) && !total.finds_position() && !total.restart;
  });
}

}  // namespace

Nest make_nest(const Body& body) {
  const bool has_fixed_order =
      body.program().is_batch_invariant && std::ranges::any_of(body.steps, depends_on_order);
  const std::vector<int> weights = has_fixed_order ? by_fixed_weight(body) : by_weight(body.operands);
  Nest nest{.operands = body.operands,
            .primary = weights.front(),
            .gathered_bytes = body.gathered_bytes,
            .has_fixed_order = has_fixed_order,
            .narrowest_tensor_bytes = body.program().narrowest_tensor_bytes,
            .is_general = body.program().is_general()};
  nest.kept = ordered_axes(nest, body.program().extents, body.kept, weights);
  nest.reduced = body.stage->work == Work::reduce
                     ? ordered_axes(nest, body.program().extents, body.reduced, weights)
                     : axes_in_order(nest, body.program().extents, body.stage->order);
  nest.ranked = axes_in_order(nest, body.program().extents, body.stage->rank);
  merge_neighbours(nest, nest.ranked);
  merge_neighbours(nest, nest.reduced);
  merge_neighbours(nest, nest.kept);
  // The axes on the two sides of an order merge if either has extent 1.
  if (nest.is_general && body.stage->work != Work::reduce) pad(nest.kept, 2, nest.operands.size());
  return nest;
}

bool Nest::is_large(int operand) const {
  const Operand& own = operands[operand];
  if (own.sweeps == 0 || own.is_position || own.is_sorts) return false;
  const Operand& first = operands[primary];
  return own.footprint / own.bytes() > std::max(first.footprint / first.bytes(), first.steered_points) / 16;
}

int Nest::large_input_bytes() const {
  int bytes = 0;
  for (int k = 0; k < std::ssize(operands); ++k) {
    if (is_large(k) && !operands[k].written) bytes += operands[k].bytes();
  }
  return bytes;
}

std::int64_t Nest::bytes_moved() const {
  std::int64_t bytes = gathered_bytes;
  for (const Operand& operand : operands) bytes += operand.footprint;
  return bytes;
}

std::int64_t Nest::span_of(std::size_t operand) const {
  std::int64_t span = operands[operand].reach;
  for (const Axes* axes : {&kept, &reduced, &ranked}) {
    for (const Axis& axis : *axes) span += (axis.extent - 1) * std::abs(axis.strides[operand]);
  }
  return span;
}

bool Nest::needs_wide_indices() const {
  if (is_general) return true;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (span_of(k) >= std::numeric_limits<std::int32_t>::max()) return true;
  }
  return points_in(kept) > most_narrow_points / points_in(reduced);
}

bool Nest::ascends(int operand) const { return !is_general && is_dense(reduced, operand); }

std::int64_t points_in(std::span<const Axis> axes) {
  std::int64_t points = 1;
  for (const Axis& axis : axes) points *= axis.extent;
  return points;
}

void pad(Axes& axes, std::size_t rank, std::size_t operands) {
  axes.resize(std::max(axes.size(), rank), {.strides = Dims(operands)});
}

Axis split_off(Axis& axis, std::int64_t taken) {
  Axis inner{taken, axis.strides};
  axis.extent /= taken;
  for (std::int64_t& stride : axis.strides) stride *= taken;
  return inner;
}

Dims extents_of(std::span<const Axis> axes) {
  Dims extents;
  for (const Axis& axis : axes) {
    if (axis.extent != 1) extents.insert(extents.begin(), axis.extent);
  }
  return extents;
}

bool is_dense(std::span<const Axis> axes, int operand, std::int64_t unit) {
  for (const Axis& axis : axes) {
    if (axis.extent != 1 && axis.strides[operand] != unit) return false;
    unit *= axis.extent;
  }
  return true;
}

}  // namespace hipkiln::plan
