#include "cli/random/views.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

namespace hipkiln::cli {
namespace {

std::string listed(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

std::string sliced(const std::string& x, std::int64_t axis, const std::string& slice) {
  return fmt::format("{}[{}{}]", x, fmt::join(std::vector<std::string_view>(axis, ":, "), ""), slice);
}

// One axis, and perhaps the last as well.
Dims one_or_two_axes(Dice& dice, const Dims& shape) {
  const std::int64_t last = std::ssize(shape) - 1;
  const std::int64_t axis = dice.between(0, last);
  return axis < last && dice.chance(0.5) ? Dims{axis, last} : Dims{axis};
}

std::string padded(Dice& dice, const Viewed& x, const Dims& axes, std::int64_t before, std::int64_t after) {
  std::vector<std::string> widths;
  for (std::int64_t axis = axes.front(); axis < std::ssize(x.shape); ++axis)
    widths.push_back(std::ranges::count(axes, axis) > 0 ? listed({before, after}) : "[0, 0]");
  return fmt::format("pad({}, [{}], {})", x.text, fmt::join(widths, ", "),
                     dice.pick({"value=0", "value=1", "mode='edge'", "mode='reflect'", "mode='wrap'"}));
}

std::string pooled(Dice& dice, const std::string& x, const Dims& axes, std::int64_t size, std::int64_t stride,
                   std::int64_t dilation) {
  const Dims window_axes = axes.size() == 1 ? Dims{-1} : Dims{-2, -1};
  return fmt::format("{}(windows({}, {}, axes={}, strides={}, dilations={}), axes={}, keepdims=False)",
                     dice.pick({"max", "min", "mean"}), x, listed(Dims(axes.size(), size)), listed(axes),
                     stride, dilation, listed(window_axes));
}

// Its stretches along one axis, in another order and with other signs.
std::string shuffled(Dice& dice, const Viewed& x, std::int64_t axis) {
  const std::int64_t extent = x.shape[axis];
  const std::int64_t count = dice.pick({2, 2, 2, 3, 6});
  const bool are_equal = dice.chance(0.5);
  Dims ends{0, extent};
  for (std::int64_t part = 1; part < count; ++part)
    ends.push_back(are_equal ? extent * part / count : dice.between(0, extent));
  std::ranges::sort(ends);
  std::vector<std::string> parts;
  for (const std::int64_t part : dice.permutation(count))
    parts.push_back(dice.pick({"", "", "-"}) +
                    sliced(x.text, axis, fmt::format("{}:{}", ends[part], ends[part + 1])));
  return fmt::format("concat([{}], axis={})", fmt::join(parts, ", "), axis);
}

Viewed permuted(Dice& dice, const Viewed& x) {
  const Dims order = dice.permutation(x.shape.size());
  Viewed result{fmt::format("permute({}, {})", x.text, listed(order)), {}};
  for (const std::int64_t axis : order) result.shape.push_back(x.shape[axis]);
  return result;
}

Viewed reshaped(const Viewed& x, const Dims& shape) {
  return {fmt::format("reshape({}, {})", x.text, listed(shape)), shape};
}

}  // namespace

std::string rearranged(RandomSpecBuilder& builder, const Viewed& x) {
  Dice& dice = builder.dice;
  const Dims axes = one_or_two_axes(dice, x.shape);
  const std::int64_t axis = axes.front();
  const std::int64_t reach = dice.between(1, 2);
  switch (dice.between(0, 6)) {
    case 0: return fmt::format("flip({}, axes={})", x.text, listed(axes));
    case 1: return fmt::format("roll({}, {}, axis={})", x.text, dice.between(-9, 9), axis);
    case 2: return sliced(padded(dice, x, {axis}, reach, 0), axis, fmt::format(":-{}", reach));
    case 3: return pooled(dice, padded(dice, x, axes, reach, reach), axes, 3, 1, reach);
    case 4: return shuffled(dice, x, axis);
    case 5: return reshaped(permuted(dice, reshaped(x, builder.refactor(x.shape))), x.shape).text;
    default: break;
  }
  const Viewed grouped = reshaped(x, builder.refactor(x.shape));
  const std::string centred =
      fmt::format("{0} - max({0}, axes={1})", grouped.text, listed(builder.axes(grouped.shape)));
  return reshaped({centred, grouped.shape}, x.shape).text;
}

Viewed in_another_shape(RandomSpecBuilder& builder, const Viewed& x) {
  Dice& dice = builder.dice;
  const Dims axes = one_or_two_axes(dice, x.shape);
  const std::int64_t axis = axes.front();
  const std::int64_t some = dice.between(1, 3);
  Dims shape = x.shape;
  switch (dice.between(0, 5)) {
    case 0: return permuted(dice, x);
    case 1: return reshaped(permuted(dice, x), builder.refactor(x.shape));
    case 2:
      shape[axis] = (shape[axis] + some - 1) / some;
      return {sliced(x.text, axis, fmt::format("::{}", dice.chance(0.5) ? some : -some)), shape};
    case 3:
      for (const std::int64_t own : axes) shape[own] += some + 1;
      return {padded(dice, x, axes, some, 1), shape};
    case 4:
      for (const std::int64_t own : axes) shape[own] = (shape[own] - 1) / some + 1;
      return {pooled(dice, padded(dice, x, axes, 1, 1), axes, 3, some, 1), shape};
    default: break;
  }
  shape[axis] *= 2;
  return {fmt::format("concat([{0}, -{0}], axis={1})", x.text, axis), shape};
}

}  // namespace hipkiln::cli
