#include "generator/ops/fused_functions.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "generator/scalar/function_table.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops::fused {
namespace {

using scalar::Range;
__extension__ using Wide = __int128;

bool has_float(Operands operands) { return std::ranges::any_of(operands, &Typed::is_float); }

// A result that may wrap may be any integer.
Range spanning(std::initializer_list<Wide> ends) {
  const Range all = scalar::whole_numbers_of(DType::i64);
  const auto [least, greatest] = std::minmax(ends);
  if (least < all.least || greatest > all.greatest) return all;
  return {static_cast<std::int64_t>(least), static_cast<std::int64_t>(greatest)};
}

// Unary functions ignore `b`.
Range range_of(Function function, Range a, Range b) {
  const auto at = info_of(function).of_integers;
  const auto [least, greatest] = std::minmax(
      {at(a.least, b.least), at(a.least, b.greatest), at(a.greatest, b.least), at(a.greatest, b.greatest)});
  // The others have their extremes at the ends.
  return spanning({function == Function::abs ? 0 : least, greatest});
}

template <class Convert>
Value applied(Function function, Operands operands, const Convert& convert) {
  const Value first = convert(operands[0]);
  return operands.size() == 1 ? call(function, first) : call(function, first, convert(operands[1]));
}

// Gives a float, whatever its operands are.
template <Function function>
Typed real(const Values& values, Operands operands) {
  return {applied(function, operands, [&](const Typed& operand) { return values.as_float(operand); })};
}

// Keeps integers exact.
template <Function function>
Typed exact(const Values& values, Operands operands) {
  if (has_float(operands)) return real<function>(values, operands);
  const Range range = range_of(function, operands.front().range, operands.back().range);
  const DType type = type_for(joined(range, joined(operands.front().range, operands.back().range)));
  const Value value =
      applied(function, operands, [&](const Typed& operand) { return operand.value.to(type); });
  return values.integer(value, range, operands);
}

// A float tensor's elements stay values of its dtype.
template <Function function>
Typed changing_sign(const Values& values, Operands operands) {
  Typed result = exact<function>(values, operands);
  if (result.is_float()) result.dtype = operands[0].dtype;
  if (function == Function::negate && operands[0].number) result.number = -*operands[0].number;
  return result;
}

// The dtype of the float tensors among the choices, if the others are numbers that it holds.
std::optional<DType> dtype_holding(Operands choices) {
  const auto tensor = std::ranges::find_if(choices, [](const Typed& x) { return x.is_float() && x.dtype; });
  const std::optional<DType> dtype = tensor == choices.end() ? std::nullopt : tensor->dtype;
  const auto is_held = [&](const Typed& x) {
    return x.number ? dtype && scalar::rounded_to(*dtype, *x.number) == *x.number : x.dtype == dtype;
  };
  return std::ranges::all_of(choices, is_held) ? dtype : std::nullopt;
}

// A choice between bools is a bool.
Typed among(Typed result, Operands choices) {
  if (result.is_float()) result.dtype = dtype_holding(choices);
  if (!std::ranges::all_of(choices, &Typed::is_bool)) return result;
  return {.value = result.value.to(DType::boolean), .range = result.range};
}

template <Function function>
Typed extreme(const Values& values, Operands operands) {
  return among(exact<function>(values, operands), operands);
}

Typed rectified(const Values& values, Operands operands) {
  Typed result = exact<Function::maximum>(values, std::array{operands[0], values.number(0)});
  if (result.is_float()) result.dtype = operands[0].dtype;
  return result;
}

Typed where(const Values& values, Operands operands) {
  const Value condition = operands[0].value.to(DType::boolean);
  const Operands choices = operands.subspan(1);
  if (has_float(choices)) {
    const Value if_true = values.as_float(choices[0]);
    return among({select(condition, if_true, values.as_float(choices[1]))}, choices);
  }
  const Range range = joined(choices[0].range, choices[1].range);
  const Value if_true = choices[0].value.to(type_for(range));
  const Value chosen = select(condition, if_true, choices[1].value.to(if_true.type));
  return among(values.integer(chosen, range, choices), choices);
}

template <Function function, bool is_swapped = false>
Typed comparison(const Values& values, Operands operands) {
  const DType type = type_for(joined(operands[0].range, operands[1].range));
  const auto side = [&](int own) {
    return has_float(operands) ? values.compared_with(operands[own], operands[1 - own])
                               : operands[own].value.to(type);
  };
  const Value left = side(0);
  const Value right = side(1);
  return {.value = is_swapped ? call(function, right, left) : call(function, left, right), .range = {0, 1}};
}

// An i64, such as a row's label, is narrowed where it is known, and not its partner widened at every element.
Typed equality(const Values& values, Operands operands) {
  if (has_float(operands) || type_for(operands[0].range) == type_for(operands[1].range))
    return comparison<Function::equal>(values, operands);
  const std::size_t wide = type_for(operands[0].range) == DType::i64 ? 0 : 1;
  const Value whole = operands[wide].value.to(DType::i64);
  const Value low = whole.to(DType::i32);
  const Value fits = call(Function::equal, low.to(DType::i64), whole);
  const Value matches = call(Function::equal, operands[1 - wide].value.to(DType::i32), low);
  return {.value = call(Function::logical_and, fits, matches), .range = {0, 1}};
}

Typed sigmoid(const Values& values, Operands operands) {
  const Value x = values.as_float(operands[0]);
  const Value one = x.constant(1);
  return {one / (one + call(Function::exp, -x))};
}

// A square is common, and a general power costs tens of instructions.
Typed power(const Values& values, Operands operands) {
  if (operands[1].number != 2) return real<Function::pow>(values, operands);
  const Value base = values.as_float(operands[0]);
  return {base * base};
}

// A function of the table that has no entry yet gets the one that its typing calls for.
template <std::size_t place>
void add_table_row(std::vector<Elementwise>& functions) {
  constexpr const scalar::FunctionInfo& row = scalar::function_table[place];
  if constexpr (row.is_in_language) {
    constexpr bool is_real = row.typing == scalar::Typing::real;
    static_assert(is_real || row.typing == scalar::Typing::exact);
    if (!spec::find_named(functions, row.name))
      functions.push_back({row.name, row.arity, is_real ? real<row.function> : exact<row.function>});
  }
}

template <std::size_t... places>
std::vector<Elementwise> with_table_rows(std::vector<Elementwise> functions, std::index_sequence<places...>) {
  (add_table_row<places>(functions), ...);
  return functions;
}

}  // namespace

const std::vector<Elementwise>& elementwise_functions() {
  static const auto& functions = *new std::vector<Elementwise>(with_table_rows(
      {
          {"where", 3, where},
          {"abs", 1, changing_sign<Function::abs>},
          {"sigmoid", 1, sigmoid},
          {"pow", 2, power},
          {"minimum", 2, extreme<Function::minimum>},
          {"maximum", 2, extreme<Function::maximum>},
          {"relu", 1, rectified},
      },
      std::make_index_sequence<std::size(scalar::function_table)>()));
  return functions;
}

Typed apply_operator(std::string_view sign, const Values& values, Operands operands) {
  static const auto& operators = *new std::vector<Elementwise>{
      {"+", 2, exact<Function::add>},
      {"-", 2, exact<Function::subtract>},
      {"*", 2, exact<Function::multiply>},
      {"/", 2, real<Function::divide>},
      {"<", 2, comparison<Function::less>},
      {"<=", 2, comparison<Function::less_equal>},
      {">", 2, comparison<Function::less, true>},
      {">=", 2, comparison<Function::less_equal, true>},
      {"==", 2, equality},
      {"!=", 2, comparison<Function::not_equal>},
  };
  if (operands.size() == 1) return changing_sign<Function::negate>(values, operands);
  return spec::find_named(operators, sign)->apply(values, operands);
}

}  // namespace hipkiln::ops::fused
