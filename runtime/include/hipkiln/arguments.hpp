// The arguments of the one-line calls that have many, for designated initialisers. docs/ops.md has each op's
// meaning. An optional input or any output that is left out doesn't exist.
#pragma once

#include <hipkiln/tensor.hpp>

#include <cstdint>
#include <optional>
#include <string_view>

namespace hipkiln {

enum class ReduceFn : std::uint8_t { sum, mean, prod, min, max, var, l1, l2, logsumexp, argmin, argmax };
enum class Stats : std::uint8_t { batch, given };
enum class Activation : std::uint8_t { none, relu, leaky_relu };

struct ReduceOptions {
  ReduceFn fn = ReduceFn::sum;
  std::optional<Ints> axes = {};  ///< All if unset. `Ints{}` is none.
  bool keepdims = false;
  double correction = 0;
};

struct LogOptions {
  double bias = 0;
  bool abs = false;
  bool avoid_zero = false;  ///< `log` only.
  ConstTensor roi = {};
};

struct FusedOptions {
  bool deterministic = true;  ///< False lets `put` add floats in any order, by atomics.
};

/// Batch norm with the batch's own statistics.
struct BatchNorm {
  ConstTensor x = {}, scale = {}, shift = {}, residual = {};
  Tensor y = {}, mean = {}, variance = {}, mask = {}, running_mean = {}, running_variance = {};
  double eps = 1e-5;
  std::int64_t axis = 1;
  Activation activation = Activation::none;
  double slope = 0.01;
  double momentum = 0.1;
};

/// Batch norm with given statistics.
struct BatchNormGiven {
  ConstTensor x = {}, scale = {}, shift = {}, residual = {}, mean = {}, variance = {};
  Tensor y = {}, mask = {};
  double eps = 1e-5;
  std::int64_t axis = 1;
  Activation activation = Activation::none;
  double slope = 0.01;
};

struct BatchNormBackward {
  ConstTensor x = {}, dy = {}, mean = {}, variance = {}, scale = {}, mask = {};
  Tensor dx = {}, dscale = {}, dshift = {}, dresidual = {};
  double eps = 1e-5;
  std::int64_t axis = 1;
  Stats stats = Stats::batch;
  double slope = 0;
};

struct BatchNormStats {
  ConstTensor x = {};
  Tensor mean = {}, variance = {}, count = {};
  std::int64_t axis = 1;
};

struct PreluBackward {
  ConstTensor x = {}, weight = {}, dy = {};
  Tensor dx = {}, dweight = {};
  std::int64_t axis = 1;
};

/// The tensors of layer, RMS and group norm. RMS norm has no `shift` or `mean`.
struct Norm {
  ConstTensor x = {}, scale = {}, shift = {};
  Tensor y = {}, mean = {}, rstd = {};
  double eps = 1e-5;
};

/// The tensors of their gradients. RMS norm has no `mean` or `dshift`.
struct NormBackward {
  ConstTensor x = {}, dy = {}, scale = {}, mean = {}, rstd = {};
  Tensor dx = {}, dscale = {}, dshift = {};
};

/// A tensor or scalar of a fused program.
template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

}  // namespace hipkiln
