#include "cli/random/spec_builder.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/data/host_tensor.hpp"

namespace hipkiln::cli {
namespace {

using enum DType;

constexpr int shape_attempts = 1000;

// `round` shapes reach the vector paths; the others end just before, on or just after a tile's edge.
std::int64_t snap(Dice& dice, double extent, bool round) {
  const auto whole = std::max<std::int64_t>(1, std::llround(extent));
  const std::int64_t power = std::int64_t{1} << std::llround(std::log2(static_cast<double>(whole)));
  if (round) return whole < 16 || dice.chance(0.5) ? power : whole / 8 * 8;
  return dice.chance(0.4) ? std::max<std::int64_t>(1, power + dice.between(-1, 1)) : whole;
}

// Outermost first.
Dims axis_order(std::size_t rank, bool channels_last) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (channels_last && rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

// Leaves a gap after every run of `padded_axis`, and between elements if `step` is above 1.
Dims strides_in(const Dims& shape, const Dims& order, std::int64_t step = 1, std::int64_t padded_axis = -1,
                std::int64_t padding = 0) {
  Dims strides(shape.size());
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = step;
    const std::int64_t extent = std::max<std::int64_t>(shape[*axis], 1);
    step *= extent + (*axis == padded_axis ? std::min(padding, extent) : 0);
  }
  return strides;
}

}  // namespace

RandomSpecBuilder::RandomSpecBuilder(const RandomOptions& options, const Dice& seeded, Resize resize)
    : dice(seeded),
      options_(options),
      resize_(std::move(resize)),
      layout_(
          dice.pick({Layout::dense, Layout::dense, Layout::channels_last, Layout::mixed, Layout::mixed})) {
  if (exotic(0.2)) spec.specialize = Specialize::exact;
}

DType RandomSpecBuilder::floating_dtype() {
  if (exotic(0.08)) return dice.pick({f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz});
  return dice.pick({f32, f32, f32, f16, f16, bf16, bf16, f64});
}

DType RandomSpecBuilder::any_dtype() {
  if (dice.chance(0.6)) return floating_dtype();
  return exotic(0.25) ? dice.pick({u32, u16, boolean}) : dice.pick({i64, i32, i16, i8, u8, u8});
}

DType RandomSpecBuilder::floating_like(DType dtype) { return exotic(0.15) ? floating_dtype() : dtype; }

Dims RandomSpecBuilder::extents(double elements, int rank) {
  Dims shape(rank);
  const bool round = dice.chance(0.4);
  int axes_left = rank;
  for (const std::int64_t axis : dice.permutation(rank)) {
    double extent = elements;
    if (axes_left > 1) {
      const double most = dice.chance(0.25) ? std::min(elements, 9.0) : std::pow(elements, 2.0 / axes_left);
      extent = dice.log_uniform(std::min(most, 1.3), most);
    }
    shape[axis] = snap(dice, extent, round);
    elements = std::max(1.0, elements / static_cast<double>(shape[axis]));
    --axes_left;
  }
  return shape;
}

Dims RandomSpecBuilder::shape(DType dtype, int min_rank, int rank_limit) {
  const double least = std::max(1.0, static_cast<double>(options_.min_bytes()) / size_of(dtype));
  const double most = std::max(1.0, static_cast<double>(options_.max_bytes()) / size_of(dtype));
  const bool may_be_tiny = options_.min_bytes() == 0;
  for (int attempt = 0; attempt < shape_attempts; ++attempt) {
    const auto rank =
        dice.chance(0.75) ? dice.pick({1, 2, 2, 2, 3, 3, 4, 4}) : dice.between(0, spec::max_op_rank);
    if (rank < min_rank || rank > rank_limit) continue;
    double elements = dice.log_uniform(least, most);
    // Tiny tensors all take the same few paths, so lean away from them.
    for (int draw = 0; may_be_tiny && draw < 2; ++draw) {
      elements = std::max(elements, dice.log_uniform(least, most));
    }
    Dims shape = extents(elements, static_cast<int>(rank));
    if (may_be_tiny && rank > 0 && exotic(0.02)) shape[dice.between(0, rank - 1)] = 0;
    const std::int64_t bytes = element_count(shape) * size_of(dtype);
    if (bytes < options_.min_bytes() || bytes > options_.max_bytes()) continue;
    if (resize_) resize_(shape, dtype);
    return shape;
  }
  throw SpecError(fmt::format("found no shape of {} to {} bytes: widen --min-bytes and --max-bytes",
                              options_.min_bytes(), options_.max_bytes()));
}

Dims RandomSpecBuilder::refactor(const Dims& shape) {
  Dims other(dice.between(1, 4), 1);
  const auto any_extent = [&]() -> std::int64_t& { return other[dice.between(0, std::ssize(other) - 1)]; };
  for (std::int64_t extent : shape) {
    for (std::int64_t factor = 2; factor * factor <= extent; ++factor) {
      for (; extent % factor == 0; extent /= factor) any_extent() *= factor;
    }
    any_extent() *= extent;
  }
  return other;
}

Dims RandomSpecBuilder::axes(const Dims& shape) {
  const std::int64_t rank = std::ssize(shape);
  if (rank == 0 || exotic(0.03)) return {};
  Dims chosen = dice.permutation(rank);
  chosen.resize(dice.chance(0.5) ? 1 : dice.between(1, rank));
  for (std::int64_t& axis : chosen) axis -= dice.chance(0.2) ? rank : 0;
  return chosen;
}

const TensorSpec* RandomSpecBuilder::input_to_overwrite(DType dtype, const Dims& shape) {
  std::vector<const TensorSpec*> inputs;
  for (const auto& [name, tensor] : spec.tensors) {
    if (std::ranges::count(overwritable_, name) > 0 && size_of(*tensor->dtype) == size_of(dtype))
      inputs.push_back(&*tensor);
  }
  // The same draws whatever the extents, so that a resized spec keeps its other choices.
  if (inputs.empty() || !exotic(0.5)) return nullptr;
  Dice choice(dice.bits());
  std::erase_if(inputs, [&](const TensorSpec* input) { return input->shape != shape; });
  return inputs.empty() ? nullptr : choice.pick(inputs);
}

TensorSpec& RandomSpecBuilder::add(const std::string& name, DType dtype, const Dims& shape, bool is_output) {
  TensorSpec& tensor = spec.tensors[name].emplace(TensorSpec{.dtype = dtype, .shape = shape});
  if (layout_ == Layout::dense || shape.empty()) return tensor;
  if (layout_ == Layout::channels_last) {
    tensor.strides = strides_in(shape, axis_order(shape.size(), true));
    return tensor;
  }

  const auto any_axis = [&] { return dice.between(0, std::ssize(shape) - 1); };
  const Dims order =
      dice.chance(0.3) ? dice.permutation(shape.size()) : axis_order(shape.size(), dice.chance(0.2));
  const std::int64_t step = dice.chance(0.06) ? 2 : 1;
  const std::int64_t padded_axis = dice.chance(0.5) ? order.back() : any_axis();
  const std::int64_t padding = dice.chance(0.35) ? dice.pick({1, 2, 3, 8, 16}) : 0;
  Dims strides = strides_in(shape, order, step, padded_axis, padding);
  std::erase(overwritable_, name);
  if (!is_output && exotic(0.12)) {
    strides[any_axis()] = dice.pick({0, 0, 0, 1});
  } else if (!is_output) {
    overwritable_.push_back(name);
  }
  if (dice.chance(0.3)) tensor.offset = dice.pick({1, 1, 2, 3, 4, 7, 8});
  if (exotic(0.2)) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 0 || dice.chance(0.5)) continue;
      tensor.offset += (shape[axis] - 1) * strides[axis];
      strides[axis] = -strides[axis];
    }
  }
  tensor.strides = strides;
  return tensor;
}

TensorSpec& RandomSpecBuilder::input(const std::string& name, DType dtype, const Dims& shape) {
  return add(name, dtype, shape, false);
}

TensorSpec& RandomSpecBuilder::output(const std::string& name, DType dtype, const Dims& shape,
                                      bool may_scale) {
  const TensorSpec* overwritten = input_to_overwrite(dtype, shape);
  TensorSpec& tensor = add(name, dtype, shape, true);
  // The runner then tries the two in place.
  if (overwritten) {
    tensor.strides = overwritten->strides;
    tensor.offset = overwritten->offset;
  }
  if (may_scale && is_floating(dtype) && exotic(0.2)) {
    tensor.alpha = dice.pick({1.0, 1.0, 0.5, -1.75});
    tensor.beta = dice.pick({0.0, 1.0, 1.0, -0.25});
  }
  return tensor;
}

Dims reduced_shape(const Dims& shape, const Dims& axes, bool keep) {
  Dims reduced;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const auto names_it = [&](std::int64_t named) {
      return named == axis || named == axis - std::ssize(shape);
    };
    if (std::ranges::none_of(axes, names_it)) {
      reduced.push_back(shape[axis]);
    } else if (keep) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

}  // namespace hipkiln::cli
