// One recipe an op family. An op without one is drawn from its example.
#include "cli/random/specs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "cli/random/spec_builder.hpp"
#include "generator/ops/op_table.hpp"

namespace hipkiln::cli {
namespace {

using enum DType;

bool is_backward(const RandomSpecBuilder& builder) { return builder.spec.op.ends_with("_backward"); }

DType operand_dtype(RandomSpecBuilder& builder) {
  return is_backward(builder) ? builder.floating_dtype() : builder.any_dtype();
}

DType statistics_dtype(DType dtype) { return dtype == f64 ? f64 : f32; }

// For an op from x to y, whose gradient goes from dy to dx.
void connect(RandomSpecBuilder& builder, DType x_dtype, const Dims& x, DType y_dtype, const Dims& y) {
  if (is_backward(builder)) {
    builder.input("dy", y_dtype, y);
    builder.output("dx", x_dtype, x);
  } else {
    builder.input("x", x_dtype, x);
    builder.output("y", y_dtype, y);
  }
}

void connect(RandomSpecBuilder& builder, DType dtype, const Dims& x, const Dims& y) {
  connect(builder, dtype, x, builder.exotic(0.1) ? operand_dtype(builder) : dtype, y);
}

// Some of the default outputs, and at least one.
void some_outputs(RandomSpecBuilder& builder,
                  const std::vector<std::tuple<std::string, DType, Dims>>& outputs) {
  const std::int64_t dropped = builder.exotic(0.25) ? builder.dice.between(0, std::ssize(outputs) - 1) : -1;
  for (std::int64_t index = 0; const auto& [name, dtype, shape] : outputs) {
    if (index++ == dropped) {
      builder.spec.tensors[name] = std::nullopt;
    } else {
      builder.output(name, dtype, shape);
    }
  }
}

std::int64_t channel_axis(RandomSpecBuilder& builder, const Dims& shape) {
  const std::int64_t axis = builder.exotic(0.3) ? builder.dice.between(0, std::ssize(shape) - 1) : 1;
  builder.set("axis", axis);
  return axis;
}

void copy(RandomSpecBuilder& builder) {
  const DType from = builder.any_dtype();
  const DType to = builder.dice.chance(0.5) ? from : builder.any_dtype();
  const Dims y = builder.shape(size_of(from) > size_of(to) ? from : to);
  Dims x = builder.dice.chance(0.2) ? reduced_shape(y, builder.axes(y), true) : y;
  if (!x.empty() && builder.dice.chance(0.05)) x.erase(x.begin());
  connect(builder, from, x, to, y);
}

void permute(RandomSpecBuilder& builder) {
  const DType dtype = operand_dtype(builder);
  const Dims x = builder.shape(dtype, 2);
  Dims perm = builder.dice.permutation(x.size());
  if (std::ranges::is_sorted(perm)) std::ranges::reverse(perm);
  Dims y;
  for (const std::int64_t axis : perm) y.push_back(x[axis]);
  builder.set("perm", perm);
  connect(builder, dtype, x, y);
}

void reshape(RandomSpecBuilder& builder) {
  const DType dtype = operand_dtype(builder);
  const Dims x = builder.shape(dtype);
  const Dims y = builder.refactor(x);
  if (!is_backward(builder)) builder.set("shape", y);
  connect(builder, dtype, x, y);
}

void reverse(RandomSpecBuilder& builder) {
  const DType dtype = operand_dtype(builder);
  const Dims shape = builder.shape(dtype);
  builder.set("axes", builder.axes(shape));
  connect(builder, dtype, shape, shape);
}

void replicate(RandomSpecBuilder& builder) {
  const DType dtype = operand_dtype(builder);
  const Dims y = builder.shape(dtype, 1);
  if (!is_backward(builder)) builder.set("count", y[0]);
  connect(builder, dtype, Dims(y.begin() + 1, y.end()), y);
}

void replica_sum(RandomSpecBuilder& builder) {
  const DType dtype = operand_dtype(builder);
  const Dims x = builder.shape(dtype, 1);
  connect(builder, dtype, x, is_floating(dtype) ? dtype : i64, Dims(x.begin() + 1, x.end()));
}

void reduce(RandomSpecBuilder& builder) {
  const DType dtype = operand_dtype(builder);
  const Dims x = builder.shape(dtype);
  const bool keep = builder.dice.chance(0.3);
  const Dims axes = builder.axes(x);
  std::string fn = builder.dice.pick({"sum", "mean"});
  if (!is_backward(builder) && builder.dice.chance(0.7)) {
    fn = builder.dice.pick({"prod", "min", "max", "var", "l1", "l2", "logsumexp", "argmin", "argmax"});
  }
  if (fn.starts_with("arg") && std::ranges::count(x, 0) > 0) fn = "max";
  builder.set("fn", fn);
  builder.set("axes", axes);
  if (!is_backward(builder)) builder.set("keepdims", keep);
  if (fn == "var") builder.set("correction", builder.dice.between(0, 1));

  DType result = builder.floating_like(is_floating(dtype) ? dtype : f32);
  if (fn.starts_with("arg") || (!is_floating(dtype) && (fn == "sum" || fn == "prod" || fn == "l1")))
    result = fn.starts_with("arg") || !builder.exotic(0.2) ? i64 : f64;
  if (!is_floating(dtype) && (fn == "min" || fn == "max")) result = dtype;
  connect(builder, dtype, x, result, reduced_shape(x, axes, keep));
}

void logarithm(RandomSpecBuilder& builder) {
  const DType dtype =
      builder.dice.chance(0.7) ? builder.floating_dtype() : builder.dice.pick({i16, i8, u8, i32});
  const DType result = builder.floating_like(is_floating(dtype) ? dtype : f32);
  const bool has_region = builder.exotic(0.3);
  const Dims shape = builder.shape(size_of(dtype) > size_of(result) ? dtype : result, has_region ? 2 : 0);
  if (builder.dice.chance(0.4)) builder.set("abs", true);
  if (builder.exotic(0.2)) builder.set("bias", builder.dice.pick({0.5, 128.0}));
  if (builder.spec.op == "log" && builder.exotic(0.3)) builder.set("avoid_zero", true);
  if (has_region)
    builder.input("roi", builder.dice.pick({i32, u32}), {shape[0], 2 * (std::ssize(shape) - 1)});
  connect(builder, dtype, shape, result, shape);
}

void batch_norm(RandomSpecBuilder& builder) {
  Dice& dice = builder.dice;
  const bool given = dice.chance(0.2);
  const DType dtype = given && builder.exotic(0.25) ? i8 : builder.floating_dtype();
  const DType statistics = statistics_dtype(dtype);
  const Dims shape = builder.shape(dtype, 2);
  const Dims channels = {shape[channel_axis(builder, shape)]};
  builder.input("x", dtype, shape);
  builder.output("y", is_floating(dtype) ? builder.floating_like(dtype) : dtype, shape);
  for (const char* name : {"scale", "shift"}) {
    if (!builder.exotic(0.25)) builder.input(name, statistics, channels);
  }
  if (dice.chance(0.2)) builder.input("residual", dtype, shape);
  if (dice.chance(0.4)) {
    builder.set("activation", std::string(dice.pick({"relu", "relu", "leaky_relu"})));
    if (builder.exotic(0.5)) builder.output("mask", u8, shape);
  }
  if (given) {
    builder.set("stats", std::string("given"));
    for (const char* name : {"mean", "variance"}) builder.input(name, statistics, channels);
    return;
  }
  some_outputs(builder, {{"mean", statistics, channels}, {"variance", statistics, channels}});
  if (builder.exotic(0.3)) {
    for (const char* name : {"running_mean", "running_variance"})
      builder.output(name, statistics, channels, false);
  }
}

void batch_norm_backward(RandomSpecBuilder& builder) {
  const DType dtype = builder.floating_dtype();
  const DType statistics = statistics_dtype(dtype);
  const Dims shape = builder.shape(dtype, 2);
  const Dims channels = {shape[channel_axis(builder, shape)]};
  for (const char* name : {"x", "dy"}) builder.input(name, dtype, shape);
  for (const char* name : {"mean", "variance"}) builder.input(name, statistics, channels);
  if (builder.exotic(0.35)) {
    builder.input("mask", u8, shape);
    builder.set("slope", builder.dice.pick({0.0, 0.1}));
  }
  if (builder.spec.op.ends_with("_reduce")) {
    return some_outputs(builder, {{"dscale", statistics, channels}, {"dshift", statistics, channels}});
  }
  if (!builder.exotic(0.25)) builder.input("scale", statistics, channels);
  if (builder.exotic(0.2)) builder.output("dresidual", dtype, shape);
  if (builder.spec.op.ends_with("_apply")) {
    for (const char* name : {"dscale", "dshift"}) builder.input(name, statistics, channels);
    builder.input("count", builder.dice.pick({i64, f32}), {1});
    builder.output("dx", dtype, shape);
    return;
  }
  if (builder.exotic(0.2)) builder.set("stats", std::string("given"));
  some_outputs(builder,
               {{"dx", dtype, shape}, {"dscale", statistics, channels}, {"dshift", statistics, channels}});
}

void prelu(RandomSpecBuilder& builder) {
  const DType dtype = builder.floating_dtype();
  const DType weight_dtype = builder.floating_like(dtype);
  const bool single = builder.dice.chance(0.3);
  const Dims shape = builder.shape(dtype, single ? 1 : 2);
  const Dims weights = {single ? 1 : shape[channel_axis(builder, shape)]};
  builder.input("x", dtype, shape);
  builder.input("weight", weight_dtype, weights);
  if (is_backward(builder)) {
    builder.input("dy", dtype, shape);
    some_outputs(builder, {{"dx", dtype, shape}, {"dweight", weight_dtype, weights}});
  } else {
    builder.output("y", dtype, shape);
  }
}

// What layer, RMS and group norm share.
void norm_tensors(RandomSpecBuilder& builder, DType dtype, const Dims& shape, const Dims& weights,
                  const Dims& rows) {
  const bool centred = !builder.spec.op.starts_with("rms");
  const DType statistics = statistics_dtype(dtype);
  const DType weight_dtype = builder.exotic(0.4) ? statistics : dtype;
  builder.input("x", dtype, shape);
  if (!builder.exotic(0.25)) builder.input("scale", weight_dtype, weights);
  if (is_backward(builder)) {
    builder.input("dy", dtype, shape);
    if (centred) builder.input("mean", statistics, rows);
    builder.input("rstd", statistics, rows);
    if (centred) builder.output("dshift", weight_dtype, weights);
    some_outputs(builder, {{"dx", dtype, shape}, {"dscale", weight_dtype, weights}});
    return;
  }
  if (centred && !builder.exotic(0.25)) builder.input("shift", weight_dtype, weights);
  builder.output("y", dtype, shape);
  if (builder.exotic(0.4)) {
    if (centred) builder.output("mean", statistics, rows);
    builder.output("rstd", statistics, rows);
  }
}

void row_norm(RandomSpecBuilder& builder) {
  const DType dtype = builder.floating_dtype();
  const Dims shape = builder.shape(dtype, 1);
  Dims axes(builder.dice.chance(0.7) ? 1 : builder.dice.between(1, std::ssize(shape)));
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  if (builder.exotic(0.2)) axes = {builder.dice.between(0, std::ssize(shape) - 1)};
  builder.set("axes", axes);
  Dims weights;
  for (const std::int64_t axis : axes) weights.push_back(shape[axis < 0 ? axis + std::ssize(shape) : axis]);
  norm_tensors(builder, dtype, shape, weights, reduced_shape(shape, axes, false));
}

void group_norm(RandomSpecBuilder& builder) {
  const DType dtype = builder.floating_dtype();
  const Dims shape = builder.shape(dtype, 2, 5);
  Dims divisors = {1};
  for (std::int64_t count = 2; count <= std::min<std::int64_t>(shape[1], 256); ++count) {
    if (shape[1] % count == 0) divisors.push_back(count);
  }
  const std::int64_t groups = builder.dice.pick(divisors);
  builder.set("groups", groups);
  norm_tensors(builder, dtype, shape, {shape[1]}, {shape[0], groups});
}

struct Recipe {
  std::string_view op;
  void (*draw)(RandomSpecBuilder&);
  int weight = 1;
  bool portable = true;
};

std::vector<Recipe> make_recipes() {
  std::vector<Recipe> table = {
      {"copy", copy, 6},
      {"permute", permute, 8},
      {"permute_backward", permute},
      {"reshape", reshape, 2},
      {"reshape_backward", reshape},
      {"reverse", reverse, 3},
      {"reverse_backward", reverse},
      {"replicate", replicate, 2},
      {"replicate_backward", replicate},
      {"replica_sum", replica_sum, 2},
      {"replica_sum_backward", replica_sum},
      {"reduce", reduce, 16},
      {"reduce_backward", reduce, 2},
      {"log", logarithm, 2},
      {"log1p", logarithm, 2},
      {"batch_norm", batch_norm, 6},
      {"batch_norm_backward", batch_norm_backward, 5},
      {"batch_norm_backward_reduce", batch_norm_backward, 1, false},
      {"batch_norm_backward_apply", batch_norm_backward, 1, false},
      {"prelu", prelu, 2},
      {"prelu_backward", prelu, 3},
      {"softmax", draw_from_example, 2},
      {"softmax_backward", draw_from_example},
      {"log_softmax", draw_from_example},
      {"log_softmax_backward", draw_from_example},
      {"layer_norm", row_norm, 2},
      {"layer_norm_backward", row_norm, 2},
      {"rms_norm", row_norm},
      {"rms_norm_backward", row_norm},
      {"group_norm", group_norm},
      {"group_norm_backward", group_norm},
      {"fused", draw_program, 8, false},
      {"fused", draw_indexing_program, 16, false},
  };
  for (const ops::OpInfo& op : ops::op_table()) {
    if (std::ranges::count(table, op.name, &Recipe::op) == 0)
      table.push_back({op.name, draw_from_example, 2, false});
  }
  return table;
}

const Recipe& choose(const RandomOptions& options, Dice& dice) {
  static const std::vector<Recipe> recipes = make_recipes();
  std::vector<std::string_view> wanted;
  wanted.reserve(options.ops.size());
  for (const std::string& name : options.ops) wanted.push_back(ops::find_op(name).name);
  std::vector<const Recipe*> urn;
  for (const Recipe& recipe : recipes) {
    const bool listed = wanted.empty() || std::ranges::count(wanted, recipe.op) > 0;
    if (listed && (recipe.portable || !options.portable)) urn.insert(urn.end(), recipe.weight, &recipe);
  }
  if (urn.empty()) throw SpecError(fmt::format("--ops {} leaves no op to draw", fmt::join(options.ops, ",")));
  return *dice.pick(urn);
}

}  // namespace

Spec random_spec(const RandomOptions& options, std::int64_t index, const Resize& resize) {
  if (options.min_bytes() > options.max_bytes()) {
    throw SpecError(
        fmt::format("--min-bytes {} is above --max-bytes {}", options.min_bytes(), options.max_bytes()));
  }
  if (options.max_bytes() > RandomOptions::largest) throw SpecError("random tensors are at most 1TB");
  Dice dice(options.seed, index);
  const Recipe& recipe = choose(options, dice);
  RandomSpecBuilder builder(options, dice, resize);
  builder.spec.op = recipe.op;
  builder.spec.name = fmt::format("random-{}-{}", options.seed, index);
  recipe.draw(builder);
  return std::move(builder.spec);
}

}  // namespace hipkiln::cli
