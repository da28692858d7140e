// Scans and sorts.
#include "generator/graph/softmax.hpp"
#include "generator/graph/tape.hpp"
#include "generator/graph/views.hpp"
#include "generator/language/forms.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

using graph::Reduction;

Value running(Reduction reduction, Value x, const Dims& shape, int dimension) {
  return x.builder->scan({reduction, broadcast(x, shape).id, dimension});
}

// Values that are elements of x.
Typed among_those_of(const Typed& x, Value value) {
  return {.value = x.is_bool() ? value.to(DType::boolean) : value,
          .range = x.range,
          .dtype = x.dtype,
          .reads_tensor = true,
          .indices = x.indices};
}

template <Reduction reduction>
Shaped running_total(const Values& /*values*/, const Arguments& arguments) {
  const auto& [x, shape] = arguments.value("x");
  const int d = arguments.axis(shape, -1);
  if (x.is_float()) return {{.value = running(reduction, x.value, shape, d), .reads_tensor = true}, shape};
  const Range range = reduction == Reduction::sum
                          ? at_the_ends(Function::multiply, x.range, {0, range_for_extent(shape[d]).greatest})
                      : x.is_bool() ? x.range
                                    : scalar::whole_numbers_of(DType::i64);
  const Value totals = running(reduction, x.value.to(type_for(range)), shape, d);
  return {{.value = totals, .range = range, .dtype = DType::i64, .reads_tensor = true}, shape};
}

template <Reduction reduction>
Shaped running_extreme(const Values& /*values*/, const Arguments& arguments) {
  const auto& [x, shape] = arguments.value("x");
  const Value operand = x.is_float() ? x.value : x.value.to(type_for(x.range));
  return {among_those_of(x, running(reduction, operand, shape, arguments.axis(shape, -1))), shape};
}

Shaped logcumsumexp(const Values& values, const Arguments& arguments) {
  const auto& [x, shape] = arguments.value("x");
  const Value totals = graph::logcumsumexp(broadcast(values.as_float(x), shape), arguments.axis(shape, -1));
  return {{.value = totals, .reads_tensor = true}, shape};
}

struct Order {
  int dimension = 0;
  std::int64_t count = 0;
  bool descends = false;
};

// In the fewest bits that hold them, since a sort's passes and its room go by those.
Value keys_of(const Typed& x) {
  if (x.is_bool()) return x.value.to(DType::u8);
  if (x.bits && x.is_float() && size_of(x.bits->type) == 1) return x.bits->to(DType::bf16);
  return x.bits.value_or(x.value);
}

Shaped sorted(const Values& values, const Shaped& source, Order order, bool gives_index) {
  const auto& [x, shape] = source;
  const auto [d, count, descends] = order;
  const Value keys = broadcast(keys_of(x), shape);
  Value result =
      gives_index ? broadcast(values.builder().constant(DType::i64, std::int64_t{0}), shape) : keys;
  if (shape[d] > 1 && count == 1) {
    const Value wide = broadcast(x.is_float() ? x.value : x.value.to(type_for(x.range)), shape);
    result = reduce(gives_index ? Reduction::argmax : Reduction::max, wide, graph::axis(d));
    // One of equals gets the gradient, as with any other count.
    if (!gives_index && x.is_float() && values.builder().tape())
      result = with_gradient_of(result, take_along(wide, d, reduce(Reduction::argmax, wide, graph::axis(d))));
  } else {
    result = count > 1 ? values.builder().sort({keys.id, d, descends, gives_index}, count)
                       : slice(result, d, 0, count);
  }
  if (gives_index) {
    const Range range = range_for_extent(shape[d]);
    return {{.value = result.to(type_for(range)),
             .range = range,
             .dtype = DType::i64,
             .reads_tensor = true,
             .indices = Range{0, shape[d] - 1}},
            result.shape()};
  }
  if (x.bits) return {values.element(result.to(x.bits->type)), result.shape()};
  return {among_those_of(x, result.to(x.value.type)), result.shape()};
}

template <bool gives_index>
Shaped sort(const Values& values, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const int d = arguments.axis(x.shape, -1);
  return sorted(values, x,
                {d, x.shape[d], arguments.has("descending") && arguments.number("descending") != 0},
                gives_index);
}

template <bool gives_index>
Shaped topk(const Values& values, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const int d = arguments.axis(x.shape, -1);
  const std::int64_t k = arguments.integer("k");
  if (k < 0 || k > x.shape[d])
    spec::refuse("'k' must be from 0 to the axis's length {}, not {}", x.shape[d], k);
  return sorted(values, x, {d, k, true}, gives_index);
}

}  // namespace

std::vector<Form> order_forms() {
  const std::vector<std::string_view> of_scan{"x", "axis"};
  const std::vector<std::string_view> of_sort{"x", "axis", "descending"};
  const std::vector<std::string_view> of_topk{"x", "k", "axis"};
  return {{"cumsum", of_scan, 1, running_total<Reduction::sum>},
          {"cumprod", of_scan, 1, running_total<Reduction::prod>},
          {"cummax", of_scan, 1, running_extreme<Reduction::max>},
          {"cummin", of_scan, 1, running_extreme<Reduction::min>},
          {"logcumsumexp", of_scan, 1, logcumsumexp},
          {"sort", of_sort, 1, sort<false>},
          {"argsort", of_sort, 1, sort<true>},
          {"topk", of_topk, 2, topk<false>},
          {"argtopk", of_topk, 2, topk<true>}};
}

}  // namespace hipkiln::language
