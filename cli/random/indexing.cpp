#include "cli/random/indexing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace hipkiln::cli {
namespace {

std::int64_t any_axis(Dice& dice, const Dims& shape) {
  const std::int64_t last = std::ssize(shape) - 1;
  return dice.pick({last, last, std::ranges::max_element(shape) - shape.begin(), dice.between(0, last)});
}

// From 1 to `most`, with the same draws whatever that is.
std::int64_t some_count(Dice& dice, std::int64_t most) {
  const std::int64_t spread = std::llround(dice.log_uniform(1, static_cast<double>(most)));
  return std::min(most, dice.pick<std::int64_t>({1, 2, 8, 50, spread, spread, spread, most, most}));
}

Dims with_extent(Dims shape, std::int64_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

// Indices vary along the axis, and along most of the others.
Dims along(Dice& dice, Dims shape, std::int64_t axis, std::int64_t count) {
  for (std::int64_t& extent : shape) extent = dice.chance(0.15) ? 1 : extent;
  return with_extent(shape, axis, count);
}

std::string new_input(RandomSpecBuilder& builder, char letter, DType dtype, const Dims& shape) {
  std::string name = fmt::format("{}{}", letter, builder.spec.tensors.size());
  builder.input(name, dtype, shape);
  return name;
}

std::string size_along(const std::string& x, std::int64_t axis) {
  return fmt::format("size({}, {})", x, axis);
}

// With `strays`, some are out of range.
std::string indices(RandomSpecBuilder& builder, const Dims& shape, const std::string& length, bool strays) {
  using enum DType;
  Dice& dice = builder.dice;
  const std::string i =
      new_input(builder, 'i', dice.pick({i64, i64, i64, i32, i32, i32, i16, u32, u8}), shape);
  const char* pattern = strays ? dice.pick({"{0}", "{0} % (3 * {1}) - {1} - 1", "{0} % 5 - 1"})
                               : dice.pick({"{0}", "{0} % {1}", "{0} % (2 * {1}) - {1}", "{0} % 3 % {1}"});
  return fmt::format(fmt::runtime(pattern), i, length);
}

std::string take(RandomSpecBuilder& builder, const char* function, const std::string& x, std::int64_t axis,
                 const Dims& of_indices) {
  const bool fills = builder.dice.chance(0.3);
  return fmt::format("{}({}, {}, axis={}{})", function, x,
                     indices(builder, of_indices, size_along(x, axis), fills), axis, fills ? ", fill=2" : "");
}

std::string put(RandomSpecBuilder& builder, const char* function, const std::string& x, std::int64_t axis,
                const Dims& of_indices, const std::string& updates) {
  const bool drops = builder.dice.chance(0.3);
  const char* fn = builder.dice.pick({"set", "set", "add", "add", "add", "max", "min"});
  return fmt::format("{}({}, {}, {}, axis={}, fn='{}'{})", function, x,
                     indices(builder, of_indices, size_along(x, axis), drops), updates, axis, fn,
                     drops ? ", drop=True" : "");
}

// A table with a row for some of the places of x's leading axes.
struct Table {
  Table(Dice& dice, const Dims& of_x) {
    const auto split =
        of_x.begin() + dice.pick({std::ssize(of_x), std::max<std::int64_t>(1, std::ssize(of_x) - 1),
                                  dice.between(1, std::ssize(of_x))});
    of_indices.assign(of_x.begin(), split);
    shape.push_back(some_count(dice, spec::element_count(of_indices)));
    shape.insert(shape.end(), split, of_x.end());
  }

  Dims of_indices;
  Dims shape;
};

std::string order_along(Dice& dice, const char* function, const std::string& x, std::int64_t axis) {
  return fmt::format("{}({}, axis={}{})", function, x, axis, dice.chance(0.5) ? ", descending=True" : "");
}

Viewed first_along(Dice& dice, const char* function, const Viewed& x) {
  const std::int64_t axis = any_axis(dice, x.shape);
  const std::int64_t k = some_count(dice, x.shape[axis]);
  return {fmt::format("{}({}, {}, axis={})", function, x.text, k, axis), with_extent(x.shape, axis, k)};
}

}  // namespace

std::string gathered(RandomSpecBuilder& builder, const Operand& x) {
  Dice& dice = builder.dice;
  const std::int64_t axis = any_axis(dice, x.shape);
  switch (dice.between(0, 2)) {
    case 0: return take(builder, "take", x.text, axis, {x.shape[axis]});
    case 1: return take(builder, "take_along", x.text, axis, along(dice, x.shape, axis, x.shape[axis]));
    default: break;
  }
  const Table table(dice, x.shape);
  const std::string rows = new_input(builder, 'e', x.dtype, table.shape);
  return fmt::format("({} + {})", x.text, take(builder, "take", rows, 0, table.of_indices));
}

std::string scattered(RandomSpecBuilder& builder, const Operand& x) {
  Dice& dice = builder.dice;
  const std::int64_t axis = any_axis(dice, x.shape);
  const std::int64_t count = some_count(dice, x.shape[axis]);
  const std::string updates =
      dice.chance(0.15) ? "1" : new_input(builder, 'e', x.dtype, with_extent(x.shape, axis, count));
  if (dice.chance(0.5)) return put(builder, "put", x.text, axis, {count}, updates);
  return put(builder, "put_along", x.text, axis, along(dice, x.shape, axis, count), updates);
}

std::string scanned(RandomSpecBuilder& builder, const Operand& x) {
  Dice& dice = builder.dice;
  std::vector<const char*> patterns = {"cumsum({0}, axis={1})", "cumsum({0}, axis={1})",
                                       "cummax({0}, axis={1})", "cummin({0}, axis={1})"};
  // Odd factors never wrap to 0, and those near 1 keep a long product in range.
  if (x.is_whole) patterns.push_back("(cumprod({0} | 1, axis={1}) % 251)");
  if (is_floating(x.dtype))
    patterns.insert(patterns.end(),
                    {"cumprod(1 + tanh({0}) / size({0}, {1}), axis={1})", "logcumsumexp({0}, axis={1})"});
  const char* pattern = dice.pick(patterns);
  return fmt::format(fmt::runtime(pattern), x.text, any_axis(dice, x.shape));
}

std::string sorted(RandomSpecBuilder& builder, const Operand& x) {
  Dice& dice = builder.dice;
  const std::int64_t axis = any_axis(dice, x.shape);
  if (dice.chance(0.6)) return order_along(dice, "sort", x.text, axis);
  const DType dtype = builder.any_dtype();
  const std::string keys = new_input(builder, 's', dtype, along(dice, x.shape, axis, x.shape[axis]));
  return fmt::format("take_along({}, {}, axis={})", x.text, order_along(dice, "argsort", keys, axis), axis);
}

std::string with_noise(RandomSpecBuilder& builder, const Operand& x) {
  Dice& dice = builder.dice;
  std::vector<std::string> extents;
  extents.reserve(x.shape.size());
  for (std::int64_t axis = 0; axis < std::ssize(x.shape); ++axis)
    extents.push_back(dice.chance(0.1) ? "1" : size_along(x.text, axis));
  const std::string seed = dice.chance(0.5) ? "0x123456789" : new_input(builder, 'n', DType::i64, {1});
  const std::string arguments =
      fmt::format("[{}], {}{}", fmt::join(extents, ", "), seed, dice.pick({"", ", stream=-3"}));
  const char* pattern = is_floating(x.dtype) && dice.chance(0.5)
                            ? dice.pick({"({} + normal({}))", "({} - uniform({}))"})
                            : "where(uniform({1}) < 0.3, 0, {0})";
  return fmt::format(fmt::runtime(pattern), x.text, arguments);
}

std::string indexed(RandomSpecBuilder& builder, const Operand& x) {
  return builder.dice.pick({gathered, gathered, scattered, scattered, scanned, scanned, scanned, sorted,
                            sorted, with_noise})(builder, x);
}

Viewed indexed_to_another_shape(RandomSpecBuilder& builder, const Operand& x) {
  Dice& dice = builder.dice;
  const std::int64_t axis = any_axis(dice, x.shape);
  const std::int64_t count = some_count(dice, x.shape[axis]);
  const Dims shape = with_extent(x.shape, axis, count);
  switch (dice.between(0, 6)) {
    case 0: return {take(builder, "take", x.text, axis, {count}), shape};
    case 1: return {take(builder, "take_along", x.text, axis, along(dice, x.shape, axis, count)), shape};
    case 2:
    case 3: return first_along(dice, "topk", x);
    case 4: {
      Operand row = x;
      row.text = fmt::format("reshape({}, [-1])", x.text);
      row.shape = {spec::element_count(x.shape)};
      return {dice.pick({scanned, sorted})(builder, row), row.shape};
    }
    default: break;
  }
  const Table table(dice, x.shape);
  const std::string base = dice.chance(0.5) ? fmt::format("broadcast(0, [{}])", fmt::join(table.shape, ", "))
                                            : new_input(builder, 'e', x.dtype, table.shape);
  return {put(builder, "put", base, 0, table.of_indices, x.text), table.shape};
}

Viewed ranked(RandomSpecBuilder& builder, const Viewed& tensor) {
  Dice& dice = builder.dice;
  if (dice.chance(0.6)) return first_along(dice, "argtopk", tensor);
  return {order_along(dice, "argsort", tensor.text, any_axis(dice, tensor.shape)), tensor.shape};
}

}  // namespace hipkiln::cli
