#include "generator/graph/softmax.hpp"

namespace hipkiln::graph {
namespace {

Value total_of(Value x, Value largest, Axes row) {
  const Value exp_sum = reduce(Reduction::exp_sum, x, row);
  return exp_sum + (largest + -largest);
}

}  // namespace

Value softmax(Value x, Axes row) {
  const Value largest = reduce(Reduction::max, x, row);
  const Value total = total_of(x, largest, row);
  const Value reciprocal = x.constant(1) / total;
  return call(Function::exp, x - largest) * reciprocal;
}

Value log_softmax(Value x, Axes row) {
  const Value largest = reduce(Reduction::max, x, row);
  const Value log_total = call(Function::log, total_of(x, largest, row));
  return x - largest - log_total;
}

}  // namespace hipkiln::graph
