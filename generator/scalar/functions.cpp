#include "generator/scalar/functions.hpp"

#include <algorithm>
#include <array>

#include "generator/scalar/function_table.hpp"

namespace hipkiln::scalar {
namespace {

// The interpreter asks for a row at every element, so a search would be too slow.
constexpr auto places = [] {
  std::array<std::size_t, std::size(function_table)> by_number{};
  for (std::size_t place = 0; place < by_number.size(); ++place)
    by_number.at(static_cast<std::size_t>(function_table[place].function)) = place;
  return by_number;
}();
static_assert(std::ranges::all_of(function_table,
                                  [](const FunctionInfo& row) {
                                    return std::ranges::count(function_table, row.function,
                                                              &FunctionInfo::function) == 1;
                                  }),
              "a function has two rows");

std::string pattern(const FunctionInfo& info, const Spelling& spelling, std::string_view scope, DType type) {
  if (!is_floating(type) && !spelling.for_integers.empty()) return std::string(spelling.for_integers);
  if (!spelling.usual.empty()) return std::string(spelling.usual);
  std::string call = std::string(scope).append(info.name).append("({0}");
  for (int operand = 1; operand < info.arity; ++operand) call += ", {" + std::to_string(operand) + "}";
  return call + ")";
}

}  // namespace

const FunctionInfo& info_of(Function function) {
  return function_table[places.at(static_cast<std::size_t>(function))];
}

std::optional<DType> result_type(Function function, std::span<const DType> operands) {
  const FunctionInfo& info = info_of(function);
  if (std::ssize(operands) != info.arity) return std::nullopt;
  if (info.typing == Typing::choice || info.typing == Typing::check) {
    if (operands.front() != DType::boolean) return std::nullopt;
    operands = operands.subspan(1);
  }
  const DType type = operands.front();
  if (std::ranges::count(operands, type) != std::ssize(operands)) return std::nullopt;
  const bool is_real = type == DType::f32 || type == DType::f64;
  const bool is_integer = type == DType::i32 || type == DType::i64;
  const auto only_if = [](bool holds, DType result) { return holds ? std::optional(result) : std::nullopt; };
  switch (info.typing) {
    case Typing::conversion:
    case Typing::reinterpretation: break;
    case Typing::real: return only_if(is_real, type);
    case Typing::integer: return only_if(is_integer, type);
    case Typing::exact: return only_if(is_real || is_integer, type);
    case Typing::comparison: return only_if(is_real || is_integer, DType::boolean);
    case Typing::logical: return only_if(type == DType::boolean, type);
    case Typing::choice: return type;
    case Typing::check: return only_if(is_integer, DType::boolean);
  }
  return std::nullopt;
}

bool converts(Function function, std::span<const DType> operands, DType result) {
  if (operands.size() != 1) return false;
  const Typing typing = info_of(function).typing;
  const bool keeps_width =
      size_of(operands[0]) == size_of(result) && operands[0] != DType::boolean && result != DType::boolean;
  return typing == Typing::conversion || (typing == Typing::reinterpretation && keeps_width);
}

std::string gpu_pattern(Function function, DType type) {
  const FunctionInfo& info = info_of(function);
  return pattern(info, info.gpu, "hk::", type);
}

std::string cpu_pattern(Function function, DType type) {
  const FunctionInfo& info = info_of(function);
  return pattern(info, info.cpu, "", type);
}

}  // namespace hipkiln::scalar
