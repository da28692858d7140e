#include "generator/ops/fused_values.hpp"

#include <algorithm>

namespace hipkiln::ops::fused {
namespace {

using scalar::whole_numbers_of;

// NumPy's: the smallest that holds both.
DType common_dtype(DType a, DType b) {
  using enum DType;
  const scalar::Range both = joined(whole_numbers_of(a), whole_numbers_of(b));
  for (const DType dtype : {u8, i8, u16, i16, u32, i32}) {
    if (whole_numbers_of(dtype).holds(both)) return dtype;
  }
  return i64;
}

Value saturated(const Typed& typed, scalar::Range limits) {
  if (limits.holds(typed.range)) return typed.value;
  Value value = typed.value.to(type_for(typed.range));
  const auto limit = [&](std::int64_t number) { return value.builder->constant(value.type, number); };
  if (typed.range.least < limits.least) value = maximum(value, limit(limits.least));
  if (typed.range.greatest > limits.greatest) value = minimum(value, limit(limits.greatest));
  return value;
}

}  // namespace

DType type_for(scalar::Range range) {
  return whole_numbers_of(DType::i32).holds(range) ? DType::i32 : DType::i64;
}

scalar::Range joined(scalar::Range a, scalar::Range b) {
  return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
}

Typed Values::number(Scalar number) const {
  const Value real = op_.constant(real_, static_cast<double>(number));
  if (!number.is_integer()) return {.value = real, .number = number};
  const scalar::Range range{number.integer(), number.integer()};
  return {
      .value = op_.constant(type_for(range), range.least), .range = range, .real = real, .number = number};
}

// Where an integer meets a float, the launch converts it. So 2 and 2.5 there share a kernel.
Typed Values::scalar(const std::string& name) const {
  const Value real = op_.scalar_argument(name, real_);
  if (!op_.scalar(name).is_integer()) return {.value = real, .scalar = name};
  return {.value = op_.scalar_argument(name, DType::i64),
          .range = whole_numbers_of(DType::i64),
          .real = real,
          .scalar = name};
}

Typed Values::element(Value value) const {
  if (is_floating(value.type)) return {.value = value.to(real_), .dtype = value.type, .reads_tensor = true};
  return {.value = value,
          .range = whole_numbers_of(value.type),
          .dtype = value.type == DType::boolean ? std::nullopt : std::optional(value.type),
          .reads_tensor = true};
}

Typed Values::integer(Value value, scalar::Range range, std::span<const Typed> operands) const {
  Typed result = range.least == range.greatest ? number(range.least) : Typed{.value = value, .range = range};
  for (const Typed& operand : operands) {
    if (operand.dtype) result.dtype = common_dtype(*operand.dtype, result.dtype.value_or(*operand.dtype));
  }
  return result;
}

Value Values::as_float(const Typed& typed) const { return typed.real.value_or(typed.value).to(real_); }

Value Values::as_f64(const Typed& typed) const {
  // The program's constants have one zero, so -0 is computed.
  if (typed.number && *typed.number != 0) return op_.constant(DType::f64, *typed.number);
  if (typed.scalar) return op_.scalar_argument(*typed.scalar, DType::f64);
  return typed.in_f64.value_or(typed.real.value_or(typed.value)).to(DType::f64);
}

Value Values::compared_with(const Typed& typed, const Typed& other) const {
  const DType real = real_;
  const auto needs_f64 = [&](const Typed& side, const Typed& partner) {
    return side.outgrows(real) && (!side.is_float() || partner.is_without_f32());
  };
  if (needs_f64(typed, other) || needs_f64(other, typed)) return as_f64(typed);
  if (typed.reads_tensor || !other.is_float() || other.dtype.value_or(real) == real) return as_float(typed);
  const DType dtype = *other.dtype;
  // Adding 0 turns -0 into the one zero that the program's constants have.
  if (typed.number) return op_.constant(real, scalar::rounded_to(dtype, *typed.number) + 0.0);
  if (typed.scalar) return op_.scalar_argument(*typed.scalar, real, {.precision = dtype});
  return as_float(typed).to(dtype).to(real);
}

void Values::write(const std::string& name, const View& view, const Typed& typed, DType default_float) const {
  if (!op_.has(name)) return;
  const DType own = typed.is_float()  ? default_float
                    : typed.is_bool() ? DType::boolean
                                      : typed.dtype.value_or(DType::i64);
  const DType dtype = op_.output(name, view.shape, own).dtype;
  if (typed.indices)
    op_.check_holds(name, "indices up to", std::max(typed.indices->greatest, -(typed.indices->least + 1)));
  Value value = typed.is_float() && !is_floating(dtype) ? typed.real.value_or(typed.value) : typed.value;
  if (!typed.is_float() && dtype != DType::boolean) {
    value = is_floating(dtype) ? typed.real.value_or(value) : saturated(typed, whole_numbers_of(dtype));
  }
  op_.write(name, view, value, dtype);
}

}  // namespace hipkiln::ops::fused
