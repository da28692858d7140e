// The reductions of fused programs, and what is built on them.
#include <algorithm>
#include <limits>

#include "generator/graph/softmax.hpp"
#include "generator/graph/statistics.hpp"
#include "generator/graph/views.hpp"
#include "generator/language/exactness.hpp"
#include "generator/language/forms.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

using graph::OfIntegers;
using graph::Statistic;

struct Reducing {
  const Statistic& statistic;
  Dims shape;
  graph::Axes over = 0;
  double correction = 0;

  [[nodiscard]] std::int64_t size() const { return graph::points_in(shape, over); }
  Typed operator()(const Values& values, Operands operands) const;
};

Typed Reducing::operator()(const Values& values, Operands operands) const {
  Typed x = operands[0];
  const OfIntegers kind = statistic.of_integers;
  // Over no elements, an integer's extreme is the limit of the dtype that it is stored in.
  if (kind == OfIntegers::element && !x.is_float() && !x.is_bool() && size() == 0)
    x = values.element(x.value.to(x.dtype.value_or(DType::i64)));
  if (x.may_have_wrapped && kind == OfIntegers::real) x = {values.as_f64(x)};
  const graph::Sample sample{broadcast(x.value, shape), over, correction,
                             x.is_float() ? x.dtype : std::nullopt};
  const Value value = statistic.of(sample);
  if (kind == OfIntegers::element) return {x.is_bool() ? value.to(DType::boolean) : value, x.range, x.dtype};
  if (is_floating(value.type)) {
    Typed result{values.as_float({value})};
    if (value.type == DType::f64) result.in_f64 = result.real = value;
    return result;
  }
  Typed result = values.element(value);
  result.bits.reset();
  if (kind == OfIntegers::index) {
    result.range.least = 0;
    result.indices = {0, size() - 1};
    return result;
  }
  result.real = statistic.unwrapped(sample);
  result.is_from_total = true;
  result.may_have_wrapped = is_floating(result.real->type);
  if (!result.may_have_wrapped) {
    // By the most terms that such a sum has, so that the kernel serves other sizes.
    const std::int64_t most =
        std::max(-x.range.least, x.range.greatest) * std::numeric_limits<std::int32_t>::max();
    result.range = {-most - 1, most};
  }
  return result;
}

Shaped reduced(const Values& values, const Arguments& arguments, const Statistic& statistic, const Typed& x) {
  if (arguments.is_positional("axes"))
    spec::refuse("'{}' takes 1 value; it is a reduction, whose axes go in axes=[...]", arguments.function());
  if (arguments.has("axes") && arguments.has("axis"))
    spec::refuse("'{}' is given both 'axes' and 'axis'", arguments.function());
  if (arguments.has("correction") && !statistic.takes_correction)
    spec::refuse("'{}' takes no 'correction'", arguments.function());
  const Dims& shape = arguments.value("x").shape;
  const std::string_view key = arguments.has("axis") ? "axis" : "axes";
  const Reducing apply{statistic, shape,
                       arguments.has(key) ? graph::checked_axes("axes", arguments.integers(key), shape)
                                          : graph::all_axes(shape),
                       arguments.has("correction") ? arguments.number("correction") : 0};
  const Operands operands(&x, 1);
  Shaped result{apply.size() == 0
                    ? apply(values, operands)
                    : applied_exactly(values, apply, operands, statistic.adds ? Application(apply) : nullptr),
                graph::collapsed(shape, apply.over)};
  result.typed.reads_tensor = x.reads_tensor;
  if (!arguments.has("keepdims") || arguments.number("keepdims") != 0) return result;
  return rearranged(result, [&](Value value) { return reshape(value, graph::without(shape, apply.over)); });
}

Shaped named_statistic(const Values& values, const Arguments& arguments) {
  return reduced(values, arguments, graph::statistic_named(arguments.function()), arguments.value("x").typed);
}

Shaped of_truths(const Values& values, const Arguments& arguments, std::string_view extreme) {
  const Typed& x = arguments.value("x").typed;
  return reduced(values, arguments, graph::statistic_named(extreme),
                 {.value = x.value.to(DType::boolean), .range = {0, 1}, .reads_tensor = x.reads_tensor});
}

template <Value (*formula)(Value, graph::Axes)>
Shaped along_a_row(const Values& values, const Arguments& arguments) {
  const auto& [x, shape] = arguments.value("x");
  const graph::Axes row = graph::checked_axes("axis", {arguments.listed_axis(-1)}, shape);
  return {{.value = formula(broadcast(values.as_float(x), shape), row), .reads_tensor = x.reads_tensor},
          shape};
}

}  // namespace

std::vector<Form> reduction_forms() {
  const std::vector<std::string_view> parameters{"x", "axes", "axis", "keepdims", "correction"};
  std::vector<Form> forms{
      {"any", parameters, 1,
       [](const Values& values, const Arguments& arguments) { return of_truths(values, arguments, "max"); }},
      {"all", parameters, 1,
       [](const Values& values, const Arguments& arguments) { return of_truths(values, arguments, "min"); }},
      {"softmax", {"x", "axis"}, 1, along_a_row<graph::softmax>},
      {"log_softmax", {"x", "axis"}, 1, along_a_row<graph::log_softmax>},
  };
  for (const Statistic& statistic : graph::statistic_table())
    forms.push_back({statistic.name, parameters, 1, named_statistic});
  return forms;
}

}  // namespace hipkiln::language
