#include "generator/graph/squares.hpp"

#include <cmath>
#include <limits>

namespace hipkiln::graph {
namespace {

// Every finite value is below 2 to this power.
int top_exponent(DType type) {
  return type == DType::f64 ? std::numeric_limits<double>::max_exponent
                            : std::numeric_limits<float>::max_exponent;
}

// Of a shrunk sum. Below it, the plain sum has 24 binades to spare for what cancels on the way.
int least_shrunk_exponent(DType type) { return top_exponent(type) - 24 - 2 * scalar::shrink_exponent(type); }

Value power_of_two(Value like, int exponent) { return like.constant(std::ldexp(1, exponent)); }

bool squares_may_leave_range(DType source, DType type) {
  return source == type || (type == DType::f32 && (source == DType::bf16 || source == DType::i64));
}

Value sum_of_squares(Value x, Axes over) { return sum(x * x, over); }

}  // namespace

SumOfSquares::SumOfSquares(Value plain, Value shrunk)
    : is_shrunk_(less(power_of_two(shrunk, least_shrunk_exponent(shrunk.type)), shrunk)) {
  total_ = select(*is_shrunk_, shrunk, plain);
}

SumOfSquares SumOfSquares::of_values(Value x, DType source, Axes over) {
  if (!squares_may_leave_range(source, x.type)) return SumOfSquares(sum_of_squares(x, over));
  // The floor is nothing beside a sum that needs shrinking, and keeps a CPU from its slow subnormal products.
  const int shrink = scalar::shrink_exponent(x.type);
  const Value floored =
      maximum(call(Function::abs, x), power_of_two(x, shrink - top_exponent(x.type) / 2 + 8));
  return {sum_of_squares(x, over), sum_of_squares(floored * power_of_two(x, -shrink), over)};
}

SumOfSquares SumOfSquares::of_deviations(Value x, DType source, Axes over) {
  const Value plain = reduce(Reduction::squared_deviations, x, over);
  if (!squares_may_leave_range(source, x.type)) return SumOfSquares(plain);
  return {plain, reduce(Reduction::shrunk_deviations, x, over)};
}

Value SumOfSquares::unit(int power) const {
  return select(*is_shrunk_, power_of_two(total_, power * scalar::shrink_exponent(total_.type)),
                total_.constant(1));
}

Value SumOfSquares::divided_by(Value count) const {
  return is_shrunk_ ? total_ / count * unit(1) * unit(1) : total_ / count;
}

Value SumOfSquares::root() const {
  const Value root = call(Function::sqrt, total_);
  return is_shrunk_ ? root * unit(1) : root;
}

Value SumOfSquares::reciprocal_root(Value count, Value eps) const {
  if (!is_shrunk_) return call(Function::rsqrt, total_ / count + eps);
  return call(Function::rsqrt, total_ / count + eps * unit(-1) * unit(-1)) * unit(-1);
}

Value euclidean_norm(Value x, DType source, Axes over) {
  const Value root = SumOfSquares::of_values(x, source, over).root();
  if (!squares_may_leave_range(source, x.type)) return root;
  // This makes the least subnormal's square normal, and leaves every sum that counts as tiny finite.
  const int top = top_exponent(x.type);
  const int growth = top * 3 / 4 - 6;
  const Value grown = call(Function::sqrt, sum_of_squares(x * power_of_two(x, growth), over));
  return select(less(root, power_of_two(x, -top / 4)), grown * power_of_two(x, -growth), root);
}

}  // namespace hipkiln::graph
