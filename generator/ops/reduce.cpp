#include "generator/ops/reduce.hpp"

#include <limits>

#include "generator/scalar/numbers.hpp"
#include "generator/ops/families.hpp"
#include "generator/ops/squares.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

using spec::refuse;
using spec::show;

constexpr double wrap = 0x1p64;

// A float may be wider than the op's own type already.
Value as_real(const Lowering& op, Value x) { return x.type == DType::f64 ? x : x.to(op.real()); }

Value count_of(Lowering& op, AxisSet over, DType type) {
  return op.count_argument(fmt::format("count over {} as {}", over, name_of(type)), type, op.points_in(over));
}

Value extreme(Lowering& op, std::string_view fn, Value x, AxisSet over) {
  const bool is_min = fn.ends_with("min");
  const bool is_empty = op.points_in(over) == 0;
  const DType integer = x.type == DType::i64 || x.type == DType::u32 ? DType::i64 : DType::i32;
  const Value operand = is_floating(x.type) ? as_real(op, x) : x.to(integer);
  if (fn.starts_with("arg")) {
    if (is_empty) refuse("'{}' has no result, since a reduced axis is empty", fn);
    return op.reduce(is_min ? Reduction::argmin : Reduction::argmax, operand, over);
  }
  if (is_empty && !is_floating(x.type)) {
    const scalar::Range limits = scalar::whole_numbers_of(x.type);
    return op.constant(integer, is_min ? limits.greatest : limits.least);
  }
  return op.reduce(is_min ? Reduction::min : Reduction::max, operand, over);
}

// No float holds every i64, but f64 holds the distances that matter to a variance.
Value above_least(Lowering& op, Value x, AxisSet over) {
  const Value distance = x - extreme(op, "min", x, over);
  const Value real = distance.to(DType::f64);
  return select(less(distance, distance.constant(0)), real + real.constant(wrap), real);
}

Value variance(Lowering& op, Value x, DType source, AxisSet over, double correction) {
  if (x.type == DType::i64) x = above_least(op, x, over);
  x = is_floating(x.type) ? as_real(op, x) : x.to(op.real_for(x.type));
  const SumOfSquares deviations = SumOfSquares::of_deviations(x, source, over);
  const auto count = static_cast<double>(op.points_in(over));
  const double divisor =
      count > 0 && count > correction ? count - correction : std::numeric_limits<double>::quiet_NaN();
  return deviations.divided_by(op.argument(
      x.type, {fmt::format("count over {} less {} as {}", over, correction, name_of(x.type)), divisor}));
}

Value mean(Lowering& op, Value x, AxisSet over) {
  const Value total =
      is_floating(x.type) ? sum(as_real(op, x), over) : unwrapped(op, "sum", x, over).to(op.real_for(x.type));
  return total / count_of(op, over, total.type);
}

// `x` has the type to compute in.
Value added_or_multiplied(std::string_view fn, Value x, AxisSet over) {
  if (fn == "prod") return x.builder->reduce(Reduction::prod, x, over);
  return sum(fn == "l1" ? call(Function::abs, x) : x, over);
}

Value wrapping(Lowering& op, std::string_view fn, Value x, AxisSet over) {
  const bool fits_i32 =
      x.type == DType::boolean && op.points_in(over) <= std::numeric_limits<std::int32_t>::max();
  return added_or_multiplied(fn, x.to(fits_i32 ? DType::i32 : DType::i64), over).to(DType::i64);
}

DType result_dtype(std::string_view fn, DType x) {
  if (fn.starts_with("arg")) return DType::i64;
  if (is_floating(x) || fn == "min" || fn == "max") return x;
  return adds_or_multiplies(fn) ? DType::i64 : DType::f32;
}

void write_reduced(Lowering& op, const std::string& name, const View& view, std::string_view fn, Value x,
                   AxisSet over, double correction = 0) {
  Value value = reduce_with(op, fn, x, over, correction);
  if (!op.has(name)) return;
  const DType dtype = op.output(name, view.shape, result_dtype(fn, x.type)).dtype;
  if (fn.starts_with("arg")) op.check_holds(name, "indices up to", op.points_in(over) - 1);
  if (adds_or_multiplies(fn) && !is_floating(x.type) && is_floating(dtype))
    value = unwrapped(op, fn, x, over);
  op.write(name, view, value, dtype);
}

void reduce(Lowering& op) {
  const View view = op.loop_over(op.input("x").shape);
  const AxisSet over = op.listed_axes(view);
  write_reduced(op, "y", op.attribute<bool>("keepdims") ? view.collapsed(over) : view.without(over),
                op.attribute<std::string>("fn"), op.fetch("x", view), over,
                op.attribute<double>("correction"));
}

void reduce_backward(Lowering& op) {
  const View view = op.loop_over(op.required_shape("dx"));
  const AxisSet over = op.listed_axes(view);
  const Value dy = op.fetch("dy", op.either("dy", view.without(over), view.collapsed(over)));
  if (op.is("fn", "sum")) return op.write("dx", view, dy, dy.type);
  const Value real = dy.to(op.real_for(dy.type));
  op.write("dx", view, real / count_of(op, over, real.type), result_dtype("mean", dy.type));
}

void sum_replicas(Lowering& op, const std::string& source, const std::string& target) {
  const View view = op.loop_over(op.input(source).shape);
  if (view.rank() == 0) refuse("tensor '{}': shape [] has rank 0, so no leading axis of replicas", source);
  if (op.has_attribute("count") && op.attribute<std::int64_t>("count") != view.shape[0]) {
    refuse("'count' is {}, but tensor '{}' has shape {}", op.attribute<std::int64_t>("count"), source,
           show(view.shape));
  }
  const AxisSet replicas = view.axes_at(0);
  write_reduced(op, target, view.without(replicas), "sum", op.fetch(source, view), replicas);
}

}  // namespace

const std::vector<std::string_view>& reduce_functions() {
  static const auto& names = *new std::vector<std::string_view>{
      "sum", "mean", "prod", "min", "max", "var", "l1", "l2", "logsumexp", "argmin", "argmax"};
  return names;
}

bool adds_or_multiplies(std::string_view fn) { return fn == "sum" || fn == "prod" || fn == "l1"; }

Value unwrapped(Lowering& op, std::string_view fn, Value x, AxisSet over) {
  const Value real = x.to(DType::f64);
  const Value rough = added_or_multiplied(fn, real, over);
  if (fn == "prod") {
    // A product that has overflowed would make NaN of a later 0.
    const Value least = op.reduce(Reduction::min, call(Function::abs, real), over);
    return select(is_zero(least), least, rough);
  }
  const Value wrapped = wrapping(op, fn, x, over);
  if (x.type != DType::i64 && op.points_in(over) <= std::numeric_limits<std::int32_t>::max()) return wrapped;
  // The rough sum says how often the exact one has wrapped.
  const Value low = wrapped.to(DType::f64);
  return low + call(Function::round_even, (rough - low) * real.constant(1 / wrap)) * real.constant(wrap);
}

Value reduce_with(Lowering& op, std::string_view fn, Value x, AxisSet over, double correction,
                  std::optional<DType> source) {
  if (fn.ends_with("min") || fn.ends_with("max")) return extreme(op, fn, x, over);
  if (adds_or_multiplies(fn))
    return is_floating(x.type) ? added_or_multiplied(fn, as_real(op, x), over) : wrapping(op, fn, x, over);
  if (fn == "var") return variance(op, x, source.value_or(x.type), over, correction);
  if (fn == "mean") return mean(op, x, over);
  if (fn == "l2") return euclidean_norm(as_real(op, x), source.value_or(x.type), over);
  x = as_real(op, x);
  const Value largest = op.reduce(Reduction::max, x, over);
  return largest + call(Function::log, op.reduce(Reduction::exp_sum, x, over));
}

std::vector<OpInfo> reduce_ops() {
  using enum AttributeType;
  const AttributeInfo axes{"axes", integers, "the axes to reduce; all if left out, none if []"};
  return {
      {.name = "reduce",
       .summary = "one function of the elements along some axes",
       .attributes = {{.name = "fn",
                       .type = choice,
                       .summary = "the function",
                       .required = true,
                       .choices = reduce_functions()},
                      axes,
                      {"keepdims", boolean, "whether y keeps the reduced axes, at size 1", false},
                      {"correction", real, "var divides by the element count less this", 0.0}},
       .inputs = {needed("x", "any dtype and layout")},
       .outputs = {result(
           "y",
           "i64 for an index and an integer sum, prod or l1; f32 for an integer mean, var, l2 or logsumexp")},
       .example =
           R"({"op":"reduce","fn":"mean","axes":[0,2,3],"tensors":{"x":{"dtype":"f16","shape":[2,3,8,8]},"y":{"dtype":"f32"}}})",
       .lower = reduce},
      {.name = "reduce_backward",
       .summary = "the gradient of a sum or a mean",
       .attributes = {{.name = "fn",
                       .type = choice,
                       .summary = "the forward function",
                       .required = true,
                       .choices = {"sum", "mean"}},
                      axes},
       .inputs = {needed("dy", "with or without the reduced axes")},
       .outputs = {result("dx", "needs its shape")},
       .example =
           R"({"op":"reduce_backward","fn":"mean","axes":[1],"tensors":{"dy":{"dtype":"f32","shape":[4]},"dx":{"shape":[4,6]}}})",
       .lower = reduce_backward},
      {.name = "replica_sum",
       .summary = "the sum over the leading axis",
       .inputs = {needed("x", "rank 1 or more")},
       .outputs = {result("y", "i64 for integer x")},
       .example = R"({"op":"replica_sum","tensors":{"x":{"dtype":"f32","shape":[3,4,6]}}})",
       .lower = [](Lowering& op) { sum_replicas(op, "x", "y"); }},
      {.name = "replicate_backward",
       .summary = "the gradient of replicate: the sum over the leading axis",
       .attributes = {{.name = "count",
                       .summary = "the number of replicas; dy's first extent if left out",
                       .minimum = 0}},
       .inputs = {needed("dy", "the gradient of y")},
       .outputs = {result("dx", "i64 for integer dy")},
       .example =
           R"({"op":"replicate_backward","tensors":{"dy":{"dtype":"f32","shape":[3,4,6]},"dx":{"beta":1}}})",
       .lower = [](Lowering& op) { sum_replicas(op, "dy", "dx"); }},
  };
}

}  // namespace hipkiln::ops
