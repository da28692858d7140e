#include "generator/language/values.hpp"

#include <algorithm>

#include "generator/graph/views.hpp"

namespace hipkiln::language {
namespace {

using scalar::whole_numbers_of;

// NumPy's: the smallest that holds both.
DType common_dtype(DType a, DType b) {
  using enum DType;
  const Range both = joined(whole_numbers_of(a), whole_numbers_of(b));
  for (const DType dtype : {u8, i8, u16, i16, u32, i32}) {
    if (whole_numbers_of(dtype).holds(both)) return dtype;
  }
  return i64;
}

Value saturated(const Typed& typed, Range limits) {
  if (limits.holds(typed.range)) return typed.value;
  Value value = typed.value.to(type_for(typed.range));
  const auto limit = [&](std::int64_t number) { return value.builder->constant(value.type, number); };
  if (typed.range.least < limits.least) value = maximum(value, limit(limits.least));
  if (typed.range.greatest > limits.greatest) value = minimum(value, limit(limits.greatest));
  return value;
}

}  // namespace

DType Typed::own_dtype(DType default_float) const {
  return is_float() ? default_float : is_bool() ? DType::boolean : dtype.value_or(DType::i64);
}

std::optional<std::int64_t> Typed::greatest_index() const {
  return indices ? std::optional(std::max(indices->greatest, -(indices->least + 1))) : std::nullopt;
}

Value Typed::to_store_as(DType target) const {
  if (bits && bits->type == target) return *bits;
  if (const std::optional<Value> narrowed = in_dtype ? (*in_dtype)(target) : std::nullopt) return *narrowed;
  if (is_float()) return is_floating(target) ? value : real.value_or(value);
  if (target == DType::boolean) return value;
  return is_floating(target) ? real.value_or(value) : saturated(*this, whole_numbers_of(target));
}

Shaped rearranged(const Shaped& x, const std::function<Value(Value)>& view) {
  Shaped result{x.typed, view(broadcast(x.typed.value, x.shape)).shape()};
  const auto rearrange = [&](Value& value) {
    if (!value.shape().empty()) value = view(broadcast(value, x.shape));
  };
  result.typed.in_dtype.reset();
  rearrange(result.typed.value);
  for (std::optional<Value>* other : {&result.typed.real, &result.typed.in_f64, &result.typed.bits}) {
    if (*other) rearrange(**other);
  }
  return result;
}

Typed Values::truth(bool holds) const {
  const std::int64_t one_or_zero = holds ? 1 : 0;
  return {.value = builder_.constant(DType::boolean, one_or_zero),
          .range = {one_or_zero, one_or_zero},
          .number = one_or_zero};
}

Typed Values::extent(std::int64_t extent, const std::string& name) const {
  const Range range = range_for_extent(extent);
  // One node may stand for values of several shapes, so the extent is part of the name.
  return {.value = builder_.argument(type_for(range), {name + " = " + std::to_string(extent), extent}),
          .range = range,
          .extent = extent};
}

Typed Values::number(Scalar number) const {
  const Value real = builder_.constant(real_, static_cast<double>(number));
  if (!number.is_integer()) return {.value = real, .number = number};
  const Range range{number.integer(), number.integer()};
  return {.value = builder_.constant(type_for(range), range.least),
          .range = range,
          .real = real,
          .number = number};
}

// Where an integer meets a float, the launch converts it. So 2 and 2.5 there share a kernel.
Typed Values::scalar(const std::string& name) const {
  const Value real = builder_.scalar_argument(name, real_);
  if (!builder_.scalar(name).is_integer()) return {.value = real, .scalar = name};
  return {.value = builder_.scalar_argument(name, DType::i64),
          .range = whole_numbers_of(DType::i64),
          .real = real,
          .scalar = name};
}

Typed Values::element(Value value) const {
  if (value.type == DType::f64 && real_ != DType::f64)
    return {.value = value.to(real_),
            .real = value,
            .in_f64 = value,
            .bits = value,
            .is_from_wide = true,
            .reads_tensor = true};
  if (is_floating(value.type))
    return {.value = value.to(real_), .dtype = value.type, .bits = value, .reads_tensor = true};
  return {.value = value,
          .range = whole_numbers_of(value.type),
          .dtype = value.type == DType::boolean ? std::nullopt : std::optional(value.type),
          .bits = value,
          .reads_tensor = true};
}

Typed Values::integer(Value value, Range range, std::span<const Typed> operands) const {
  Typed result = range.least == range.greatest ? number(range.least) : Typed{.value = value, .range = range};
  for (const Typed& operand : operands) {
    if (operand.dtype) result.dtype = common_dtype(*operand.dtype, result.dtype.value_or(*operand.dtype));
  }
  return result;
}

Value Values::as_float(const Typed& typed) const { return typed.real.value_or(typed.value).to(real_); }

Value Values::as_f64(const Typed& typed) const {
  // The program's constants have one zero, so -0 is computed.
  if (typed.number && *typed.number != 0) return builder_.constant(DType::f64, *typed.number);
  if (typed.scalar) return builder_.scalar_argument(*typed.scalar, DType::f64);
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
  if (typed.number)
    return builder_.constant(
        real, std::get<double>(scalar::bound_value({.precision = dtype}, real, *typed.number)) + 0.0);
  if (typed.scalar) return builder_.scalar_argument(*typed.scalar, real, {.precision = dtype});
  return as_float(typed).to(dtype).to(real);
}

}  // namespace hipkiln::language
