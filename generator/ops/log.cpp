// log and log1p, over a whole tensor or over a region of each sample that is read on the device.
#include <algorithm>
#include <limits>

#include "generator/ops/families.hpp"
#include "generator/ops/op_builder.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

using spec::refuse;

struct Region {
  Value x;
  std::optional<Value> inside;
};

Region read_region(OpBuilder& op, const spec::Tensor& x) {
  const DType roi_dtype = op.input("roi").dtype;
  if (roi_dtype != DType::i32 && roi_dtype != DType::u32)
    refuse("tensor 'roi': dtype must be i32 or u32, not {}", name_of(roi_dtype));
  if (x.shape.empty()) refuse("tensor 'roi' needs a batch axis, but x has rank 0");
  const std::int64_t inner_rank = std::ssize(x.shape) - 1;
  const Value table = op.fetch("roi", {x.shape[0], 2 * inner_rank});
  if (inner_rank == 0) return {op.elements(x)};
  const auto along = [&](int d, Value row) { return reshape(row, collapsed(x.shape, ~graph::axis(d))); };
  const auto roi = [&](std::int64_t column) { return along(0, pick(table, 1, column)).to(DType::i64); };

  // Outside the region, begin + position reaches twice the extent.
  const bool is_small = std::ranges::max(x.shape) <= std::numeric_limits<std::int32_t>::max() / 2;
  const DType type = is_small ? DType::i32 : DType::i64;
  std::vector<std::optional<Value>> index(1);
  std::optional<Value> inside;
  for (int d = 1; d <= inner_rank; ++d) {
    const Value extent = op.argument(DType::i64, {"extent " + std::to_string(d), x.shape[d]});
    const Value asked = roi(d - 1);
    const Value is_negative = less(asked, asked.constant(0));
    const Value begin = select(is_negative, extent, minimum(asked, extent));
    const Value room = extent - begin;
    const Value length = minimum(roi(inner_rank + d - 1), room).to(type);
    const Value position = along(d, op.iota(type, x.shape[d]));
    const Value within = less(position, length);
    inside = inside ? call(Function::logical_and, *inside, within) : within;
    index.emplace_back(begin.to(type) + position);
  }
  return {op.gather(op.elements(x), index, inside), inside};
}

void logarithm(OpBuilder& op, Function function) {
  const spec::Tensor& x = op.input("x");
  op.lay_out_like(x);
  const Region region = op.has("roi") ? read_region(op, x) : Region{op.elements(x)};
  Value value = region.x;
  if (const auto bias = op.attribute<double>("bias"); bias != 0) {
    // The bias may cancel all but an integer's last digits.
    value = value.to(op.real_for(x.dtype));
    op.add_scalar({"bias", bias});
    value = value + op.scalar_argument("bias", value.type);
  }
  value = value.to(op.real());
  if (op.attribute<bool>("abs")) value = call(Function::abs, value);
  if (function == Function::log && op.attribute<bool>("avoid_zero")) {
    const Value smallest = value.constant(std::numeric_limits<float>::denorm_min());
    value = select(is_zero(value), smallest, value);
  }
  op.write("y", x.shape, call(function, value), is_floating(x.dtype) ? x.dtype : DType::f32, region.inside);
}

}  // namespace

std::vector<OpInfo> log_ops() {
  const AttributeInfo bias = launch_scalar("bias", "added to x first", 0);
  const AttributeInfo abs{"abs", AttributeType::boolean, "then take the absolute value", false};
  const std::vector inputs{
      needed("x", "any dtype", ValueHint::positive),
      if_named("roi", "i32 or u32, [batch, 2 * (rank - 1)]: each sample's begins, then its lengths",
               ValueHint::roi)};
  const TensorInfo y = result("y", "x's shape; f32 for integer x; untouched outside the region");
  return {
      {.name = "log",
       .summary = "the natural logarithm",
       .attributes = {bias,
                      abs,
                      {"avoid_zero", AttributeType::boolean, "then replace 0 by the smallest positive f32",
                       false}},
       .inputs = inputs,
       .outputs = {y},
       .example =
           R"({"op":"log","abs":true,"avoid_zero":true,"tensors":{"x":{"dtype":"u8","shape":[2,8,8]}}})",
       .formula = [](OpBuilder& op) { logarithm(op, Function::log); }},
      {.name = "log1p",
       .summary = "log(1 + x), accurate near 0",
       .attributes = {bias, abs},
       .inputs = inputs,
       .outputs = {y},
       .example =
           R"({"op":"log1p","abs":true,"tensors":{"x":{"dtype":"i16","shape":[2,8,8]},"roi":{"dtype":"i32","shape":[2,4]}}})",
       .formula = [](OpBuilder& op) { logarithm(op, Function::log1p); }},
  };
}

}  // namespace hipkiln::ops
