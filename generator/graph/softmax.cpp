#include "generator/graph/softmax.hpp"

#include <cmath>

#include "generator/graph/activations.hpp"
#include "generator/graph/tape.hpp"
#include "generator/graph/views.hpp"

namespace hipkiln::graph {
namespace {

Value total_of(Value x, Value largest, Axes row) {
  const Value exp_sum = reduce(Reduction::exp_sum, x, row);
  return exp_sum + (largest + -largest);
}

Value running_logarithm(Value x, int d) {
  const Value logarithm = call(Function::log, x.builder->scan({Reduction::exp_sum, x.id, d}));
  return x.builder->scan({Reduction::max, x.id, d}) + logarithm;
}

// At each i, the sum of weight[j] * exp(a[i] + b[j]) over j from i on, or up to i. The weights go into the
// exponent, each sign apart, so that nothing overflows.
Value running_weighted_sum(Value a, Value b, Value weight, int d, bool is_from_here_on) {
  const Axes flipped = is_from_here_on ? axis(d) : 0;
  const auto of_positive = [&](Value own) {
    const Value is_absent = call(Function::less_equal, own, own.constant(0));
    const Value terms = select(is_absent, own.constant(-HUGE_VAL), call(Function::log, own) + b);
    return call(Function::exp, a + flip(running_logarithm(flip(terms, flipped), d), flipped));
  };
  return with_gradients(of_positive(weight) - of_positive(-weight), {a, b, weight}, [=](Value y, Value dy) {
    const Value of_weight = running_weighted_sum(b, a, dy, d, !is_from_here_on);
    return std::vector{dy * y, weight * of_weight, of_weight};
  });
}

}  // namespace

Value softmax_gradient(Value y, Value dy, Axes row) { return y * (dy - sum(dy * y, row)); }

Value softmax(Value x, Axes row) {
  const Value largest = reduce(Reduction::max, x, row);
  const Value total = total_of(x, largest, row);
  const Value reciprocal = x.constant(1) / total;
  return with_gradients(exponential(x - largest) * reciprocal, {x},
                        [=](Value y, Value dy) { return std::vector{softmax_gradient(y, dy, row)}; });
}

Value log_softmax(Value x, Axes row) {
  const Value largest = reduce(Reduction::max, x, row);
  const Value log_total = call(Function::log, total_of(x, largest, row));
  return with_gradients(x - largest - log_total, {x}, [=](Value /*y*/, Value dy) {
    return std::vector{dy - softmax(x, row) * sum(dy, row)};
  });
}

Value logsumexp(Value x, Axes row) {
  const Value largest = reduce(Reduction::max, x, row);
  return with_gradients(largest + call(Function::log, reduce(Reduction::exp_sum, x, row)), {x},
                        [=](Value /*y*/, Value dy) { return std::vector{softmax(x, row) * dy}; });
}

Value logcumsumexp(Value x, int dimension) {
  return with_gradients(running_logarithm(x, dimension), {x}, [=](Value y, Value dy) {
    return std::vector{running_weighted_sum(x, -y, dy, dimension, true)};
  });
}

}  // namespace hipkiln::graph
