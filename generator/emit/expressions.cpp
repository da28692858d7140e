#include "generator/emit/expressions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "generator/emit/functors.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::emit {
namespace {

std::string literal(DType dtype, const ir::Number& number) {
  const std::string_view type = dtype == DType::boolean ? "bool" : storage_type(dtype);
  if (const auto* whole = std::get_if<std::int64_t>(&number)) {
    // Written unsigned, since the lowest i64 is no negated literal.
    return *whole >= 0 ? fmt::format("{}({})", type, *whole)
                       : fmt::format("{}({:#x}ull)", type, static_cast<std::uint64_t>(*whole));
  }
  if (size_of(dtype) < 4)
    return fmt::format("convert<{}>({})", type,
                       literal(DType::f32, scalar::rounded_to(dtype, std::get<double>(number))));
  const double real =
      dtype == DType::f32 ? static_cast<float>(std::get<double>(number)) : std::get<double>(number);
  if (std::isnan(real)) return fmt::format("{}(bit_cast<f32>(0x7fc00000u))", type);
  if (std::isinf(real)) return fmt::format("{}<{}>()", real > 0 ? "highest" : "lowest", type);
  return dtype == DType::f32 ? fmt::format("{:#}f", static_cast<float>(real)) : fmt::format("{:#}", real);
}

bool is_real_zero(const ir::Node& node) {
  const auto* constant = std::get_if<ir::Constant>(&node.op);
  return constant != nullptr && is_floating(node.type) &&
         std::visit([](auto number) { return number == 0; }, constant->value);
}

bool is_count(const ir::Node& node) {
  const auto* argument = std::get_if<ir::Argument>(&node.op);
  return argument != nullptr && argument->is_count;
}

bool is_in_memory_form(const ir::Node& node) { return std::holds_alternative<ir::Load>(node.op); }

}  // namespace

std::string_view storage_type(DType dtype) { return dtype == DType::boolean ? "bool8" : name_of(dtype); }

std::string total_name(std::size_t index, std::size_t count) {
  std::string name = "totals";
  for (std::size_t i = 0; i < index; ++i) name += ".rest";
  return index + 1 < count ? name + ".first" : name;
}

std::string totals_type(std::span<const plan::Total> totals, bool ascending, std::string_view lanes) {
  if (totals.empty()) return "NoTotals";
  if (totals.size() > 1) {
    return fmt::format("Both<{}, {}>", totals_type(totals.first(1), ascending, lanes),
                       totals_type(totals.subspan(1), ascending, lanes));
  }
  const plan::Total& total = totals.front();
  const std::string type =
      fmt::format(fmt::runtime(total.info().type), fmt::arg("type", storage_type(total.type)),
                  fmt::arg("index", storage_type(total.position_type)), fmt::arg("lanes", lanes),
                  fmt::arg("ascending", ascending));
  return total.restart ? fmt::format("Restarting<{}>", type) : type;
}

std::string Expressions::name(ir::NodeId id) const {
  const ir::Node& node = body_.program().nodes[id];
  if (const auto* constant = std::get_if<ir::Constant>(&node.op)) return literal(node.type, constant->value);
  if (std::holds_alternative<ir::Argument>(node.op)) return fmt::format("arguments.v{}", id);
  return fmt::format("{}v{}", std::ranges::binary_search(body_.steps[step_].nodes, id) ? "" : "kept.", id);
}

std::string Expressions::value(ir::NodeId id) const {
  return type(id) == "bool8" ? fmt::format("convert<bool>({})", name(id)) : name(id);
}

std::string Expressions::type(ir::NodeId id) const {
  const ir::Node& node = body_.program().nodes[id];
  return std::string(node.type == DType::boolean && !is_in_memory_form(node) ? "bool"
                                                                             : storage_type(node.type));
}

std::string Expressions::definition(ir::NodeId id) const {
  const ir::Node& node = body_.program().nodes[id];
  if (const auto* apply = std::get_if<ir::Apply>(&node.op)) return applied(node, *apply);
  if (const auto* gather = ir::as_gather(node)) return gathered(id, *gather);
  if (const auto* reduce = std::get_if<ir::Reduce>(&node.op))
    return fmt::format("{}.{}", accumulator(*reduce), info_of(reduce->reduction).gpu_result);
  if (const auto* scan = std::get_if<ir::Scan>(&node.op)) {
    return fmt::format("{}.{}", total_name(total_for(*scan), body_.steps[step_].totals.size()),
                       info_of(scan->reduction).gpu_result);
  }
  if (ir::as_bound(node))
    return fmt::format("in.x{}.get(i) {} 0", body_.operand_of[id],
                       body_.bound_of(id).is_negative ? "<" : ">=");
  return fmt::format("in.x{}.get(i)", body_.operand_of[id]);
}

std::string Expressions::applied(const ir::Node& node, const ir::Apply& apply) const {
  const auto operand = [&](std::size_t i) -> std::string {
    if (i >= apply.operands.size()) return "";
    const ir::NodeId id = apply.operands[i];
    const bool hides = info_of(apply.function).orders && is_real_zero(body_.program().nodes[id]);
    return hides ? fmt::format("hidden({})", value(id)) : value(id);
  };
  if (apply.function == ir::Function::divide && is_count(body_.program().nodes[apply.operands[1]]))
    return fmt::format("divide_by_count({}, {})", operand(0), operand(1));
  return fmt::format(fmt::runtime(gpu_pattern(apply.function, node.type)), operand(0), operand(1), operand(2),
                     fmt::arg("to", node.type == DType::boolean ? "bool" : storage_type(node.type)));
}

std::string Expressions::address(const ir::Access& access, std::string_view prefix) const {
  std::string text = fmt::format("arguments.{}_start", prefix);
  const Dims& strides = body_.program().strides_of(access);
  for (std::size_t d = 0; d < access.computed.size(); ++d) {
    text += " + " + value(access.computed[d]);
    if (strides[d] != 1 || body_.program().is_general())
      text += fmt::format(" * arguments.{}_stride{}", prefix, d);
  }
  return text;
}

std::string Expressions::gathered(ir::NodeId id, const ir::Load& gather) const {
  const std::string fetch = fmt::format("fetch({})", address(gather, fmt::format("v{}", id)));
  return gather.when ? fmt::format("{} ? {} : {}{{}}", value(*gather.when), fetch, type(id)) : fetch;
}

std::size_t Expressions::total_for(const ir::Scan& scan) const {
  const std::vector<plan::Total>& totals = body_.steps[step_].totals;
  return std::ranges::find_if(
             totals, [&](const plan::Total& one) { return one.gives(plan::total_of(scan), scan.restart); }) -
         totals.begin();
}

std::string Expressions::accumulator(const ir::Reduce& reduce) const {
  const std::vector<plan::Total>& totals = body_.steps[step_ - 1].totals;
  const auto total = std::ranges::find_if(totals, [&](const plan::Total& one) { return one.gives(reduce); });
  return total_name(total - totals.begin(), totals.size());
}

}  // namespace hipkiln::emit
