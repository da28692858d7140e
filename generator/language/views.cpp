// The views of fused programs: their checks, around those of graph/views.hpp.
#include "generator/graph/views.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "generator/language/exactness.hpp"
#include "generator/language/forms.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

using scalar::Wide;
using spec::refuse;
using spec::show;

// Refuses a shape that is too large with this extent in it.
void set_extent(Dims& shape, int dimension, Wide extent) {
  shape[dimension] =
      static_cast<std::int64_t>(std::min<Wide>(extent, std::numeric_limits<std::int64_t>::max()));
  if (shape[dimension] != extent) refuse("the result: an extent of shape {} overflows an i64", show(shape));
  spec::check_shape("the result", shape);
}

Shaped size(const Values& values, const Arguments& arguments) {
  const auto& [x, shape] = arguments.value("x");
  if (!arguments.has("axis"))
    return {values.extent(spec::element_count(shape), fmt::format("size of %{}", x.value.id))};
  const int d = arguments.axis(shape, 0);
  return {values.extent(shape[d], fmt::format("size {} of %{}", d, x.value.id))};
}

Shaped arange(const Values& values, const Arguments& arguments) {
  const std::int64_t count = std::max<std::int64_t>(0, arguments.integer("n"));
  // A count that is written in the program is no further reason for a kernel.
  const bool is_written = arguments.value("n").typed.number.has_value();
  const scalar::Range range =
      is_written ? scalar::Range{0, std::max<std::int64_t>(count, 2) - 1} : range_for_extent(count);
  return {{.value = values.builder().iota(type_for(range), count), .range = range, .reads_tensor = true},
          {count}};
}

Shaped reshape(const Values& /*values*/, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const Dims shape = graph::checked_new_shape(arguments.integers("shape"), x.shape);
  Shaped result = rearranged(x, [&](Value value) { return graph::reshape(value, shape); });
  if (!x.typed.in_dtype) return result;
  result.typed.in_dtype = std::make_shared<const std::function<std::optional<Value>(DType)>>(
      [before = x.typed.in_dtype, from = x.shape, shape](DType dtype) {
        const std::optional<Value> value = (*before)(dtype);
        return value ? std::optional(graph::reshape(graph::broadcast(*value, from), shape)) : std::nullopt;
      });
  return result;
}

Shaped permute(const Values& /*values*/, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const std::vector<int> order = graph::checked_permutation("axes", arguments.integers("axes"), x.shape);
  return rearranged(x, [&](Value value) { return graph::permute(value, order); });
}

Shaped flip(const Values& /*values*/, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  if (arguments.has("axes") && arguments.has("axis")) refuse("'flip' is given both 'axes' and 'axis'");
  const std::string_view key = arguments.has("axis") ? "axis" : "axes";
  const graph::Axes axes = arguments.has(key) ? graph::checked_axes("axes", arguments.integers(key), x.shape)
                                              : graph::all_axes(x.shape);
  return rearranged(x, [&](Value value) { return graph::flip(value, axes); });
}

Shaped broadcast(const Values& /*values*/, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const Dims shape = arguments.integers("shape");
  spec::check_shape("the result", shape);
  if (graph::broadcast_shape(x.shape, shape) != shape)
    refuse("shape {} does not broadcast to {}", show(x.shape), show(shape));
  return {x.typed, shape};
}

Shaped roll(const Values& /*values*/, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  if (!arguments.has("axis")) {
    const std::int64_t shift = arguments.integer("shift");
    return rearranged(x, [&](Value value) {
      return graph::reshape(graph::roll(graph::reshape(value, {spec::element_count(x.shape)}), 0, shift),
                            x.shape);
    });
  }
  Dims shifts = arguments.integers("shift");
  const std::vector<int> dimensions = graph::checked_dimensions("axes", arguments.integers("axis"), x.shape);
  if (shifts.size() == 1) shifts.assign(dimensions.size(), std::int64_t{shifts.front()});
  if (shifts.size() != dimensions.size())
    refuse("'shift' {} needs one entry, or one for each axis", show(shifts));
  return rearranged(x, [&](Value value) {
    for (std::size_t place = 0; place < shifts.size(); ++place)
      value = graph::roll(value, dimensions[place], shifts[place]);
    return value;
  });
}

// A value whose elements come from several others, to which `combine` is applied in their common type.
Typed combined(const Values& values, std::span<const Shaped> parts, const Combination& combine) {
  const auto at_their_shapes = [&](std::vector<Value> own) {
    for (std::size_t place = 0; place < own.size(); ++place)
      own[place] = graph::broadcast(own[place], parts[place].shape);
    return combine(std::move(own));
  };
  std::vector<Typed> operands;
  std::vector<Value> bits;
  for (const Shaped& part : parts) {
    operands.push_back(part.typed);
    if (part.typed.bits && (bits.empty() || part.typed.bits->type == bits.front().type))
      bits.push_back(*part.typed.bits);
  }
  const auto apply = [&](const Values& in, Operands choices) {
    return chosen_among(in, choices, at_their_shapes);
  };
  Typed result = applied_exactly(values, apply, operands);
  result.reads_tensor = std::ranges::any_of(operands, &Typed::reads_tensor);
  if (bits.size() == parts.size()) result.bits = at_their_shapes(bits);
  return result;
}

Shaped concat(const Values& values, const Arguments& arguments) {
  std::vector<Shaped> parts;
  const int list = arguments.term("values");
  if (arguments.terms()[list].kind != Term::Kind::list)
    refuse("'concat' takes a list, as in concat([a, b], axis=0)");
  for (const int entry : arguments.terms().entries(list))
    parts.push_back(arguments.terms().value(entry, "'concat'"));
  if (parts.empty()) refuse("'concat' needs at least one value");
  Dims shape = parts.front().shape;
  const int d = arguments.axis(shape, 0);
  for (const Shaped& part : std::span(parts).subspan(1)) {
    if (part.shape.size() != shape.size() ||
        graph::without(part.shape, graph::axis(d)) != graph::without(shape, graph::axis(d)))
      refuse("shapes {} and {} differ in more than axis {}", show(parts.front().shape), show(part.shape), d);
    set_extent(shape, d, Wide{shape[d]} + part.shape[d]);
  }
  return {combined(values, parts, [&](const std::vector<Value>& own) { return graph::concat(own, d); }),
          shape};
}

std::vector<graph::Padding> paddings_of(const Arguments& arguments, Dims& shape) {
  const std::vector<int> pairs = arguments.terms().entries(arguments.term("widths"));
  if (pairs.size() > shape.size())
    refuse("'pad' has widths for {} axes, but the shape is {}", pairs.size(), show(shape));
  std::vector<graph::Padding> paddings;
  for (auto d = static_cast<int>(shape.size() - pairs.size()); const int pair : pairs) {
    if (arguments.terms()[pair].kind != Term::Kind::list)
      refuse("'pad' takes a pair [before, after] for each of the last axes, as in pad(x, [[1, 1]])");
    const Dims widths = arguments.terms().integers(pair, "'pad'");
    if (widths.size() != 2 || std::ranges::min(widths) < 0)
      refuse("'pad' takes a pair [before, after] for each of the last axes, neither negative, not {}",
             show(widths));
    set_extent(shape, d, Wide{shape[d]} + widths[0] + widths[1]);
    paddings.push_back({d++, widths[0], widths[1]});
  }
  return paddings;
}

struct PadMode {
  std::string_view name;
  Value (*pad)(Value, graph::Padding);
};
constexpr PadMode pad_modes[] = {{"constant", nullptr},
                                 {"edge", graph::pad_with_edge},
                                 {"reflect", graph::pad_by_reflecting},
                                 {"wrap", graph::pad_by_wrapping}};

Shaped pad(const Values& values, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const std::string_view name = arguments.has("mode") ? arguments.string("mode") : "constant";
  const PadMode* mode = spec::find_named(pad_modes, name);
  if (!mode) throw ErrorAt(name, spec::unknown_name("mode", name, spec::names_in(pad_modes)));
  Dims shape = x.shape;
  std::vector<graph::Padding> paddings = paddings_of(arguments, shape);
  std::erase_if(paddings, [](const graph::Padding& padding) { return padding.before + padding.after == 0; });
  if (mode->pad) {
    if (arguments.has("value")) refuse("'pad' takes a 'value' only in the mode 'constant'");
    for (const graph::Padding& padding : paddings) {
      if (x.shape[padding.dimension] == 0)
        refuse("axis {} of shape {} is empty, so mode '{}' has nothing to pad it with", padding.dimension,
               show(x.shape), mode->name);
    }
    return rearranged(x, [&](Value value) {
      for (const graph::Padding& padding : paddings) value = mode->pad(value, padding);
      return value;
    });
  }
  const Shaped filler = arguments.has("value")
                            ? arguments.value("value")
                            : Shaped{x.typed.is_bool() ? values.truth(false) : values.number(0)};
  if (spec::element_count(filler.shape) != 1)
    refuse("'value' takes one element, not shape {}", show(filler.shape));
  const auto surround = [&](const std::vector<Value>& own) {
    Value value = own[0];
    for (const graph::Padding& padding : paddings)
      value = pad_with(value, padding, graph::reshape(own[1], {}));
    return value;
  };
  return {combined(values, std::array{x, filler}, surround), shape};
}

Shaped windows(const Values& /*values*/, const Arguments& arguments) {
  const Shaped& x = arguments.value("x");
  const Dims sizes = arguments.integers("sizes");
  const auto one_for_each = [&](std::string_view name, Dims listed) {
    if (arguments.has(name)) listed = arguments.integers(name);
    if (listed.size() == 1 && name != "axes") listed.assign(sizes.size(), std::int64_t{listed.front()});
    if (listed.size() != sizes.size())
      refuse("'{}' {} needs one entry for each of the sizes {}", name, show(listed), show(sizes));
    if (name != "axes" && std::ranges::any_of(listed, [](std::int64_t entry) { return entry < 1; }))
      refuse("'{}' {} must all be 1 or more", name, show(listed));
    return listed;
  };
  Dims last_axes(one_for_each("sizes", {}).size());
  std::iota(last_axes.begin(), last_axes.end(), -std::ssize(sizes));
  const std::vector<int> dimensions =
      graph::checked_dimensions("axes", one_for_each("axes", last_axes), x.shape);
  const Dims strides = one_for_each("strides", {1});
  const Dims dilations = one_for_each("dilations", {1});

  std::vector<graph::Window> shapes;
  Dims shape = x.shape;
  for (std::size_t place = 0; place < sizes.size(); ++place) {
    const int d = dimensions[place];
    const Wide spare = x.shape[d] - Wide{sizes[place] - 1} * dilations[place] - 1;
    if (spare < 0)
      refuse("a window of {} with dilation {} doesn't fit in axis {} of shape {}", sizes[place],
             dilations[place], d, show(x.shape));
    shape.push_back(sizes[place]);
    set_extent(shape, d, spare / strides[place] + 1);
    shapes.push_back({d, sizes[place], strides[place], dilations[place]});
  }
  return rearranged(x, [&](Value value) { return graph::windows(value, shapes); });
}

}  // namespace

std::vector<Form> view_forms() {
  return {
      {"size", {"x", "axis"}, 1, size},
      {"arange", {"n"}, 1, arange},
      {"reshape", {"x", "shape"}, 2, reshape},
      {"permute", {"x", "axes"}, 2, permute},
      {"flip", {"x", "axes", "axis"}, 1, flip},
      {"broadcast", {"x", "shape"}, 2, broadcast},
      {"roll", {"x", "shift", "axis"}, 2, roll},
      {"concat", {"values", "axis"}, 1, concat},
      {"pad", {"x", "widths", "mode", "value"}, 2, pad},
      {"windows", {"x", "sizes", "axes", "strides", "dilations"}, 2, windows},
  };
}

}  // namespace hipkiln::language
