#include "generator/plan/gpu/pieces.hpp"

#include <algorithm>
#include <cstdlib>

#include "generator/plan/numbers.hpp"

namespace hipkiln::plan::gpu {
namespace {

constexpr std::int64_t few_pieces = 64;

bool has_inner_words(const Operand& operand, int width) {
  return !operand.written && operand.bytes() < 4 && width * operand.bytes() >= 8;
}

// A run has about `width` edge elements, each as dear as a piece. They are then a quarter of the work.
bool is_long_enough_to_peel(std::span<const Axis> axes, int width) {
  const bool is_one_run = points_in(axes) == axes.front().extent;
  return axes.front().extent >= (is_one_run ? 2 : 4 * width) * std::int64_t{width};
}

bool is_aligned(const Nest& nest, std::span<const Axis> axes, int k, int width, bool peeled) {
  if (peeled && k == nest.primary) return true;
  const Operand& operand = nest.operands[k];
  const Operand& anchor = nest.operands[nest.primary];
  const int unit = std::min(width, vector_bytes / operand.bytes());
  if (operand.alignment < unit * operand.bytes() || (peeled && anchor.alignment < unit * anchor.bytes()))
    return false;
  // A peeled piece starts where the anchor's offset is a multiple of the width.
  const std::int64_t direction = axes.front().strides[k];
  const std::int64_t follows = peeled ? direction : 0;
  if ((operand.offset - follows * anchor.offset + (direction < 0 ? 1 : 0)) % unit != 0) return false;
  return std::ranges::all_of(axes.subspan(1), [&](const Axis& axis) {
    return (axis.strides[k] - follows * axis.strides[nest.primary]) % unit == 0;
  });
}

bool all_large_are_aligned(const Nest& nest, const Axis& along, const Pieces& pieces) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (nest.is_large(k) && std::abs(along.strides[k]) == 1 && pieces.routes[k].access != Access::aligned)
      return false;
  }
  return true;
}

// Single elements, a piece apart, would reach memory as many partly written sectors.
bool scatters_stores(const Nest& nest, const Pieces& pieces) {
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    const Operand& operand = nest.operands[k];
    if (operand.written && operand.footprint >= nest.operands[nest.primary].footprint &&
        pieces.routes[k].access != Access::aligned)
      return true;
  }
  return false;
}

// Whether position k has one sign all along each piece.
bool keeps_its_sign(const Nest& nest, std::span<const Axis> axes, int k, int width, bool peeled) {
  const std::int64_t step = axes.front().strides[k];
  if (step == 0 || width == 1) return true;
  return !peeled && std::abs(step) == 1 && (nest.operands[k].offset + (step < 0 ? 1 : 0)) % width == 0 &&
         std::ranges::all_of(axes.subspan(1), [&](const Axis& axis) { return axis.strides[k] % width == 0; });
}

Route route_inside(const Nest& nest, std::span<const Axis> axes, int operand, int width, bool peeled) {
  const Operand& own = nest.operands[operand];
  const std::int64_t stride = axes.front().strides[operand];
  if (own.is_sign ? keeps_its_sign(nest, axes, operand, width, peeled)
                  : own.is_position && stride == 0 && width > 1)
    return {Access::sign};
  if (own.is_position) return {Access::position};
  if (width == 1) return {Access::strided};
  if (stride == 0) return {Access::broadcast};
  if (std::abs(stride) != 1) return {Access::strided};
  if (is_aligned(nest, axes, operand, width, peeled)) return {Access::aligned, stride < 0, width};
  return has_inner_words(own, width) ? Route{Access::unaligned, stride < 0} : Route{Access::strided};
}

}  // namespace

Route route_of(const Nest& nest, std::span<const Axis> axes, int operand, int width, bool peeled) {
  const std::vector<Bound>& bounds = nest.operands[operand].bounds;
  Route route = route_inside(nest, axes, operand, width, peeled);
  route.is_bounded = !bounds.empty();
  const Dims& steps = axes.front().strides;
  route.is_still = steps[operand] == 0 &&
                   std::ranges::all_of(bounds, [&](const Bound& bound) { return steps[bound.operand] == 0; });
  route.counts = route.access == Access::position && width > 1 && steps[operand] == 1 &&
                 keeps_its_sign(nest, axes, operand, width, peeled);
  route.straddles = !std::ranges::all_of(
      bounds, [&](const Bound& bound) { return keeps_its_sign(nest, axes, bound.operand, width, peeled); });
  return route;
}

Pieces pieces_of(const Nest& nest, std::span<const Axis> axes, int width, bool peeled) {
  Pieces pieces{.width = width, .peeled = peeled};
  for (int k = 0; k < std::ssize(nest.operands); ++k)
    pieces.routes.push_back(route_of(nest, axes, k, width, peeled));
  return pieces;
}

int full_width(const Nest& nest, const Axis& along) {
  if (nest.is_general || along.strides[nest.primary] != 1 || !nest.is_large(nest.primary)) return 1;
  int largest = 1;
  for (int k = 0; k < std::ssize(nest.operands); ++k) {
    if (nest.is_large(k) && along.strides[k] != 0) largest = std::max(largest, nest.operands[k].bytes());
  }
  return vector_bytes / largest;
}

Pieces choose_pieces(const Nest& nest, std::span<const Axis> axes, int widest, bool may_peel) {
  const Axis& along = axes.front();
  for (int width = widest; width > 1; width /= 2) {
    for (const int tried : {width, width / 2}) {
      if (along.extent % tried != 0 || (tried < width && (width < widest || tried == 1))) continue;
      Pieces pieces = pieces_of(nest, axes, tried);
      if (all_large_are_aligned(nest, along, pieces)) return pieces;
    }
    Pieces pieces = pieces_of(nest, axes, width);
    if (along.extent % width == 0 && pieces.routes[nest.primary].access == Access::aligned) return pieces;
    // In a short run, half pieces cost less than edges do.
    const bool halves_fit = along.extent < few_pieces * width && width == widest && width >= 4 &&
                            along.extent % (width / 2) == 0 &&
                            is_aligned(nest, axes, nest.primary, width / 2, false);
    if (!may_peel || halves_fit || !is_long_enough_to_peel(axes, width)) continue;
    pieces = pieces_of(nest, axes, width, true);
    if (!scatters_stores(nest, pieces)) return pieces;
  }
  return pieces_of(nest, axes, 1);
}

Pieces overlapping_pieces(const Nest& nest, std::span<const Axis> axes, int width) {
  Pieces pieces = pieces_of(nest, axes, width);
  pieces.overlaps = true;
  for (std::size_t k = 0; k < nest.operands.size(); ++k) {
    Route& route = pieces.routes[k];
    // The last piece starts at no multiple of the width.
    route.counts = false;
    route.straddles = route.is_bounded;
    if (route.access != Access::aligned) continue;
    route.access = has_inner_words(nest.operands[k], width) ? Access::unaligned : Access::strided;
    route.backwards = route.backwards && route.access == Access::unaligned;
    route.width = 1;
  }
  return pieces;
}

int bytes_in_flight(const Nest& nest) {
  const int bytes = nest.large_input_bytes();
  return bytes > 0 ? bytes : nest.operands[nest.primary].bytes();
}

std::int64_t slots_in(std::span<const Axis> axes, int width) {
  return axes.front().extent / width * points_in(axes.subspan(1));
}

std::int64_t edges_in(std::span<const Axis> axes, const Pieces& pieces) {
  return pieces.peeled ? points_in(axes.subspan(1)) * 2 * pieces.width : 0;
}

Geometry runs_geometry(std::span<const Axis> axes, const Pieces& pieces) {
  const Axis& along = axes.front();
  Geometry runs;
  const std::int64_t run_slots =
      pieces.overlaps ? divide_up(along.extent, pieces.width) : along.extent / pieces.width;
  runs.add("slots", run_slots * points_in(axes.subspan(1)));
  runs.add("edges", edges_in(axes, pieces));
  runs.add_divisor("slots_per_run", run_slots);
  runs.add("length", along.extent);
  runs.add_array("step", along.strides);
  runs.add_axes("outer", axes.subspan(1), along.strides.size());
  return runs;
}

Axes joined(const Axes& inner, const Axes& outer) {
  Axes axes = inner;
  axes.insert(axes.end(), outer.begin(), outer.end());
  return axes;
}

}  // namespace hipkiln::plan::gpu
