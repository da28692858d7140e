// Indices from data: `take` and `put`.
#include <array>

#include "generator/graph/views.hpp"
#include "generator/language/exactness.hpp"
#include "generator/language/forms.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

using graph::Reduction;
using spec::refuse;
using spec::show;

// Places along an axis, counted from its start. They count only where `when` holds.
struct Places {
  Value index;
  std::optional<Value> when = {};
};

// A call in the form of `take_along`: x and i have one rank, and `shape` is that of what is taken or put.
struct Along {
  Shaped x;
  Shaped i;
  int dimension = 0;
  Dims shape = {};
};

Shaped reshaped(const Shaped& x, const Dims& shape) {
  return rearranged(x, [&](Value value) { return reshape(value, shape); });
}

// `shape`, with `middle` in place of one dimension.
Dims spliced(Dims shape, int dimension, const Dims& middle) {
  shape.insert(shape.erase(shape.begin() + dimension), middle.begin(), middle.end());
  return shape;
}

const Shaped& indices_in(const Arguments& arguments) {
  const Shaped& i = arguments.value("i");
  if (i.typed.is_float())
    refuse(R"('{}' takes integers for indices, not floats: use cast(i, "i64"))", arguments.function());
  if (i.typed.is_bool())
    refuse("'{}' takes integers for indices, not bools: 'where' applies a mask", arguments.function());
  return i;
}

Along along_one_axis(const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const Shaped& i = indices_in(arguments);
  const int d = arguments.axis(x.shape, -1);
  if (i.shape.size() != x.shape.size())
    refuse("'{}' needs indices of x's rank, but their shapes are {} and {}", arguments.function(),
           show(i.shape), show(x.shape));
  const std::optional<Dims> shape = graph::broadcast_shape(spliced(x.shape, d, {1}), i.shape);
  if (!shape) refuse("shapes {} and {} do not broadcast outside axis {}", show(x.shape), show(i.shape), d);
  spec::check_shape("the result", *shape);
  return {x, i, d, *shape};
}

Places places_of(const Values& values, const Along& along, bool is_checked) {
  const Typed& i = along.i.typed;
  const std::int64_t extent = along.x.shape[along.dimension];
  const Typed length = values.extent(extent, "length");
  const DType type = type_for(joined(i.range, length.range));
  const Value given = i.value.to(type);
  if (Range{0, extent - 1}.holds(i.range)) return {given};

  const Value end = length.value.to(type);
  Value index = given;
  if (i.range.least < 0) index = select(less(given, given.constant(0)), given + end, given);
  Value is_inside = less(index, end);
  if (i.range.least < 0)
    is_inside = call(Function::logical_and, is_inside, call(Function::less_equal, index.constant(0), index));
  return {index, is_checked ? is_inside.apply(Function::admit, {is_inside, given, end}) : is_inside};
}

Shaped taken(const Values& values, const Arguments& arguments, const Along& along) {
  const int d = along.dimension;
  const Places places = places_of(values, along, !arguments.has("fill"));
  const auto gather = [&](Value value) {
    // No index into an empty axis is in range.
    value = along.x.shape[d] == 0 ? broadcast(value.constant(0), spliced(along.x.shape, d, {1}))
                                  : broadcast(value, along.x.shape);
    return graph::take_along(value, d, places.index, places.when);
  };
  const Typed& x = along.x.typed;
  Typed result = x.bits ? values.element(gather(*x.bits)) : x;
  if (!x.bits) {
    result.value = gather(x.value);
    for (std::optional<Value>* other : {&result.real, &result.in_f64}) {
      if (*other) *other = gather(**other);
    }
    result.number.reset();
    result.scalar.reset();
    result.extent.reset();
    result.in_dtype.reset();
    result.reads_tensor = true;
  }
  if (!arguments.has("fill")) return {result, along.shape};

  const Shaped& fill = arguments.value("fill");
  if (graph::broadcast_shape(fill.shape, along.shape) != along.shape)
    refuse("'fill' has shape {}, which does not broadcast to {}", show(fill.shape), show(along.shape));
  const Typed is_inside = places.when ? Typed{.value = *places.when, .range = {0, 1}} : values.truth(true);
  const Elementwise& where = *spec::find_named(elementwise_functions(), "where");
  return {applied_elementwise(values, where, {is_inside, result, fill.typed}), along.shape};
}

Shaped take_along(const Values& values, const Arguments& arguments) {
  return taken(values, arguments, along_one_axis(arguments));
}

Shaped take(const Values& values, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const Shaped& i = indices_in(arguments);
  const int d = arguments.axis(x.shape, 0);
  const Dims shape = spliced(x.shape, d, i.shape);
  spec::check_shape("the result", shape);
  // x gets a dimension for each of i's, of which the last is its own.
  const Dims of_indices = i.shape.empty() ? Dims{1} : i.shape;
  Dims of_x(of_indices.size(), 1);
  of_x.back() = x.shape[d];
  const Along along{reshaped(x, spliced(x.shape, d, of_x)),
                    reshaped(i, spliced(Dims(x.shape.size(), 1), d, of_indices)),
                    d + static_cast<int>(of_x.size()) - 1, spliced(x.shape, d, of_indices)};
  return reshaped(taken(values, arguments, along), shape);
}

graph::Fold fold_in(const Arguments& arguments) {
  const std::string_view name = arguments.has("fn") ? arguments.string("fn") : "set";
  if (spec::same_name(name, "set")) return std::nullopt;
  if (spec::same_name(name, "add")) return Reduction::sum;
  if (spec::same_name(name, "max")) return Reduction::max;
  if (spec::same_name(name, "min")) return Reduction::min;
  throw SpecError(spec::unknown_name("fn", name, {"set", "add", "max", "min"}));
}

// A `put`, for values of any type.
struct Putting {
  Value operator()(Value base, Value updates) const {
    return base.builder->scatter({broadcast(base, base_shape).id, dimension, places.index.id,
                                  broadcast(updates, updates_shape).id, id_of(places.when), fold});
  }

  Dims base_shape;
  Dims updates_shape;
  int dimension = 0;
  Places places;
  graph::Fold fold;
};

// With the most updates that one of `range_for_extent` allows, so that the kernel serves other sizes.
Range range_of_totals(Range base, Range updates, std::int64_t count) {
  return at_the_ends(Function::add, base,
                     at_the_ends(Function::multiply, updates, {0, range_for_extent(count).greatest}));
}

Typed added(const Values& values, const Putting& put, const Typed& x, const Typed& v) {
  if (x.is_float() || v.is_float()) return {put(values.as_float(x), values.as_float(v))};
  const Range range = range_of_totals(x.range, v.range, put.updates_shape[put.dimension]);
  const DType type = type_for(range);
  return values.integer(put(x.value.to(type), v.value.to(type)), range, std::array{x, v});
}

bool holds_exactly(DType dtype, const Typed& x) {
  if (!is_floating(dtype)) return scalar::whole_numbers_of(dtype).holds(x.range);
  return x.number ? scalar::rounded_to(dtype, *x.number) == *x.number : x.bits && x.bits->type == dtype;
}

// Rounding and saturating keep the order, so only a sum needs the base as it was.
std::optional<Value> put_as(DType dtype, const Putting& put, const Typed& x, const Typed& v,
                            Value wide_updates) {
  const auto stored = [&](const Typed& typed) { return typed.to_store_as(dtype).to(dtype); };
  if (!put.fold) return put(stored(x), stored(v));
  if (dtype == DType::boolean || is_floating(dtype) != is_floating(wide_updates.type)) return std::nullopt;
  if (put.fold == Reduction::sum && !holds_exactly(dtype, x)) return std::nullopt;
  return put(stored(x),
             dtype == DType::i64 || dtype == DType::u32 ? wide_updates.to(DType::i64) : wide_updates);
}

Shaped put_into(const Values& values, const Arguments& arguments, const Along& along, const Typed& v) {
  const bool drops = arguments.has("drop") && arguments.number("drop") != 0;
  const Putting put{along.x.shape, along.shape, along.dimension, places_of(values, along, !drops),
                    fold_in(arguments)};
  const Typed& x = along.x.typed;
  if (!put.fold && x.bits && v.bits && x.bits->type == v.bits->type)
    return {values.element(put(*x.bits, *v.bits)), along.x.shape};

  Typed result = put.fold == Reduction::sum
                     ? added(values, put, x, v)
                     : chosen_among(values, std::array{x, v},
                                    [&](const std::vector<Value>& own) { return put(own[0], own[1]); });
  result.reads_tensor = true;
  // Integers that meet floats in a fold are rounded first.
  if (put.fold && x.is_float() != result.is_float() && !x.number) return {result, along.x.shape};
  const Value wide_updates = result.is_float() ? values.as_float(v) : v.value.to(type_for(result.range));
  const Typed updates = result.is_float() && !v.is_float() ? Typed{wide_updates} : v;
  result.in_dtype = std::make_shared<const std::function<std::optional<Value>(DType)>>(
      [=](DType dtype) { return put_as(dtype, put, x, updates, wide_updates); });
  return {result, along.x.shape};
}

Shaped updates_in(const Arguments& arguments, const Dims& shape) {
  const Shaped& v = arguments.value("v");
  if (graph::broadcast_shape(v.shape, shape) != shape)
    refuse("'{}' writes to places of shape {}, to which v's shape {} does not broadcast",
           arguments.function(), show(shape), show(v.shape));
  return {v.typed, shape};
}

Shaped put_along(const Values& values, const Arguments& arguments) {
  const Along along = along_one_axis(arguments);
  if (spliced(along.shape, along.dimension, {1}) != spliced(along.x.shape, along.dimension, {1}))
    refuse("'put_along' needs indices that broadcast to x outside axis {}, but their shapes are {} and {}",
           along.dimension, show(along.i.shape), show(along.x.shape));
  return put_into(values, arguments, along, updates_in(arguments, along.shape).typed);
}

Shaped put(const Values& values, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const Shaped& i = indices_in(arguments);
  const int d = arguments.axis(x.shape, 0);
  const Dims count{spec::element_count(i.shape)};
  const Along along{x, reshaped(i, spliced(Dims(x.shape.size(), 1), d, count)), d,
                    spliced(x.shape, d, count)};
  const Dims shape = spliced(x.shape, d, i.shape);
  spec::check_shape("the places", shape);
  return put_into(values, arguments, along, reshaped(updates_in(arguments, shape), along.shape).typed);
}

}  // namespace

std::vector<Form> index_forms() {
  const std::vector<std::string_view> of_take{"x", "i", "axis", "fill"};
  const std::vector<std::string_view> of_put{"x", "i", "v", "axis", "fn", "drop"};
  return {{"take", of_take, 2, take},
          {"take_along", of_take, 2, take_along},
          {"put", of_put, 3, put},
          {"put_along", of_put, 3, put_along}};
}

}  // namespace hipkiln::language
