#include "generator/language/exactness.hpp"

#include <algorithm>

#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

bool is_any_integer(scalar::Range range) { return range.holds(scalar::whole_numbers_of(DType::i64)); }

std::vector<Typed> in_f64(const Values& wide, Operands operands) {
  std::vector<Typed> floats;
  floats.reserve(operands.size());
  for (const Typed& operand : operands)
    floats.push_back({.value = wide.as_f64(operand), .number = operand.number});
  return floats;
}

// The same steps in f64 never wrap. But where terms cancel, the integer is better if it is within their
// rounding.
Value without_wraps(const Values& wide, const Application& apply, Operands operands, const Application& add,
                    Value integer) {
  std::vector<Typed> floats = in_f64(wide, operands);
  const Value rough = apply(wide, floats).value;
  Value slack = rough.constant(0);
  if (add) {
    for (Typed& term : floats) term = {call(Function::abs, term.value)};
    slack = minimum(add(wide, floats).value * rough.constant(0x1p-40), rough.constant(0x1p62));
  }
  // An overflow times 0 is NaN, and takes the integer too.
  const Value exact = integer.to(DType::f64);
  return select(less(slack, call(Function::abs, rough - exact)), rough, exact);
}

// Other tensors and scalars count as 0, since their values come at launch.
std::optional<scalar::Range> indices_of(const Values& values, const Application& apply, Operands operands) {
  if (std::ranges::none_of(operands, [](const Typed& operand) { return operand.indices.has_value(); }))
    return std::nullopt;
  std::vector<Typed> bounded(operands.begin(), operands.end());
  for (Typed& operand : bounded) {
    if (operand.extent) {
      operand.range = {*operand.extent, *operand.extent};
    } else if (!operand.number && !operand.is_bool()) {
      operand.range = operand.indices.value_or(Range{});
    }
  }
  return apply(values, bounded).range;
}

void check_numbers(const Values& values, const Application& apply, Operands operands) {
  const auto oversized = std::ranges::find_if(operands, &Typed::is_oversized);
  if (oversized == operands.end()) return;
  std::vector<Typed> changed(operands.begin(), operands.end());
  changed[oversized - operands.begin()] = values.number(1);
  const auto is_of_tensor = [](const Typed& typed) { return !typed.is_float() && typed.dtype; };
  const Typed result = apply(values, changed);
  if (result.is_bool() ? std::ranges::any_of(operands, is_of_tensor) : is_of_tensor(result)) {
    spec::refuse("{:g} is past the 64-bit integers: give it a point for a float, or take 2^64 off it to wrap",
                 oversized->number.value_or(0));
  }
}

}  // namespace

Typed applied_exactly(const Values& values, const Application& apply, Operands operands,
                      const Application& add) {
  const DType real = values.builder().real();
  const Values wide(values.builder(), DType::f64);
  const auto any = [&](auto holds) { return std::ranges::any_of(operands, holds); };
  check_numbers(values, apply, operands);
  Typed result = apply(values, operands);
  if (result.number) result.is_oversized = operands.front().is_oversized && result.is_float();
  if (result.is_bool() || result.number || result.indices) return result;
  if (result.is_float()) {
    if (real == DType::f64 || !std::ranges::all_of(operands, &Typed::is_without_f32)) return result;
    if (!result.in_f64) result.in_f64 = apply(wide, in_f64(wide, operands)).value;
    result.is_from_wide = any([&](const Typed& operand) { return operand.outgrows(real); });
    return result;
  }
  if (!result.is_from_total) result.indices = indices_of(values, apply, operands);
  const bool may_wrap = any(&Typed::is_from_total) && !result.is_from_total && is_any_integer(result.range);
  if (may_wrap || any(&Typed::may_have_wrapped)) {
    result.real = without_wraps(wide, apply, operands, add, result.value);
    result.may_have_wrapped = true;
  }
  result.is_from_total |= any(&Typed::is_from_total);
  return result;
}

Typed applied_elementwise(const Values& values, const Elementwise& function, std::vector<Typed> operands) {
  if (function.role == Role::chooses)
    operands[0].indices.reset();  // A condition's values don't reach the result.
  if (function.role == Role::takes_wrapped) {
    for (Typed& operand : operands) operand.is_from_total = operand.may_have_wrapped = false;
  }
  const Application add = function.role == Role::adds ? Application(operator_for("+", 2).apply) : nullptr;
  Typed result = applied_exactly(values, function.apply, operands, add);
  result.reads_tensor = std::ranges::any_of(operands, &Typed::reads_tensor);

  if (std::ranges::none_of(operands, [](const Typed& operand) { return operand.extent.has_value(); }))
    return result;
  for (Typed& operand : operands) {
    const std::optional<std::int64_t> known = operand.known_integer();
    if (!known) return result;
    operand = values.number(*known);
  }
  const std::optional<std::int64_t> known = function.apply(values, operands).known_integer();
  return known ? values.extent(*known, fmt::format("%{}", result.value.id)) : result;
}

}  // namespace hipkiln::language
