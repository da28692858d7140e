#include "generator/graph/view_gradient.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "generator/graph/tape.hpp"
#include "generator/graph/views.hpp"

namespace hipkiln::graph {
namespace {

Value with_zeros(Value x, Padding padding) { return pad_with(x, padding, x.constant(0)); }

// With these extents in place of `count` dimensions from d on.
Value regrouped(Value x, int d, int count, const Dims& extents) {
  Dims shape = x.shape();
  shape.insert(shape.erase(shape.begin() + d, shape.begin() + d + count), extents.begin(), extents.end());
  return reshape(x, shape);
}

// Element i goes to step * i, with zeros between.
Value dilated(Value x, int d, std::int64_t step) {
  const std::int64_t extent = x.shape()[d];
  if (step == 1) return x;
  x = with_zeros(regrouped(x, d, 1, {extent, 1}), {d + 1, 0, step - 1});
  return slice(regrouped(x, d, 2, {extent * step}), d, 0, (extent - 1) * step + 1);
}

// Element [i, j] of dimensions d and d + 1 is added to [i + j, 0].
Value along_diagonals(Value x, int d) {
  Dims shape = x.shape();
  if (shape[d] < shape[d + 1]) {
    std::vector<int> order = dimensions_in(all_axes(shape));
    std::swap(order[d], order[d + 1]);
    return along_diagonals(permute(x, order), d);
  }
  const std::int64_t margin = shape[d + 1] - 1;
  if (margin == 0) return x;
  shape[d] += margin;
  std::vector<Affine> index = index_in_order(shape);
  index[d] = {{{d, 1}, {d + 1, -1}}, margin};
  return sum(x.builder->view(with_zeros(x, {d, margin, margin}), shape, std::move(index)), axis(d + 1));
}

// Element [i, j] of dimensions d and d + 1 is added to step * i + j of one dimension.
Value overlapped(Value x, int d, std::int64_t step) {
  const std::int64_t count = x.shape()[d];
  const std::int64_t length = x.shape()[d + 1];
  const std::int64_t steps = (length + step - 1) / step;
  x = regrouped(with_zeros(x, {d + 1, 0, steps * step - length}), d + 1, 1, {steps, step});
  x = regrouped(along_diagonals(x, d), d, 3, {(count + steps - 1) * step});
  return slice(x, d, 0, (count - 1) * step + length);
}

// For a view that leaves elements out, or repeats them in windows.
Value spread_back(const View& view, const Dims& shape, Value dy) {
  // First dy's dimensions are put in the operand's order, each going forwards, with the longest steps first.
  const Dims from = dy.shape();
  Dims arranged;
  std::vector<Affine> index(from.size());
  std::vector<Dims> steps(shape.size());
  for (std::size_t d = 0; d < shape.size(); ++d) {
    std::vector<Affine::Term> terms = view.index[d].terms;
    std::ranges::sort(terms, std::greater(), [](Affine::Term term) { return std::abs(term.coefficient); });
    for (const auto& [own, step] : terms) {
      index[own] = {{{static_cast<int>(arranged.size()), step < 0 ? -1 : 1}}, step < 0 ? from[own] - 1 : 0};
      arranged.push_back(from[own]);
      steps[d].push_back(std::abs(step));
    }
    if (terms.empty()) arranged.push_back(steps[d].emplace_back(1));
  }
  Value dx = dy.builder->view(dy, arranged, std::move(index));

  for (int d = 0; d < std::ssize(shape); ++d) {
    std::int64_t step = steps[d].back();
    for (int outer = static_cast<int>(steps[d].size()) - 2; outer >= 0; --outer) {
      const std::int64_t common = std::gcd(step, steps[d][outer]);
      dx = overlapped(dilated(dx, d + outer + 1, step / common), d + outer, steps[d][outer] / common);
      step = common;
    }
    dx = dilated(dx, d, step);
    const auto [first, last] = view.index[d].range(from);
    dx = with_zeros(dx, {d, first, shape[d] - 1 - last});
  }
  return dx;
}

}  // namespace

Value view_gradient(const View& view, const Dims& shape, Value dy, const Summing& add_up) {
  const Dims from = dy.shape();
  std::vector<Affine> back(from.size());
  Axes repeated = all_axes(from);
  bool is_whole = true;
  for (int d = 0; d < std::ssize(shape); ++d) {
    for (const Affine::Term& term : view.index[d].terms) {
      back[term.axis] = {{{d, term.coefficient}}, view.index[d].constant};
      repeated &= ~axis(term.axis);
    }
    is_whole &= shape[d] == 1 || whole_walk(view.index[d], from, shape[d]).has_value();
  }
  if (points_in(from, repeated) != 1) dy = add_up(dy, repeated);
  if (is_whole) return dy.builder->view(dy, shape, std::move(back));
  return with_gradients(spread_back(view, shape, dy), {dy},
                        [view, own = dy.shape()](Value /*dx*/, Value next) {
                          return std::vector{next.builder->view(next, own, view.index)};
                        });
}

}  // namespace hipkiln::graph
