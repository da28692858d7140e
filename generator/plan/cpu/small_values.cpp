#include "generator/plan/cpu/small_values.hpp"

#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace hipkiln::plan::cpu {
namespace {

using ir::Function;
using ir::NodeId;

bool has_value(DType type, const ir::Number& number) {
  if (const auto* real = std::get_if<double>(&number))
    return is_floating(type) && scalar::rounded_to(type, *real) == *real;
  const std::int64_t whole = std::get<std::int64_t>(number);
  return !is_floating(type) && scalar::whole_numbers_of(type).holds({whole, whole});
}

class Rewriting {
 public:
  explicit Rewriting(ir::Program program) : program_(std::move(program)) {}

  ir::Program run() && {
    std::vector<NodeId> numbers;
    for (ir::Node& node : std::exchange(program_.nodes, {})) {
      replace_operands(node, [&](NodeId operand) { return numbers[operand]; });
      if (std::optional<ir::Node> small = small_form(node))
        node.op = ir::Apply{Function::convert, {add(std::move(*small))}};
      numbers.push_back(add(std::move(node)));
    }
    for (ir::Store& store : program_.stores) {
      store.replace_operands([&](NodeId operand) { return numbers[operand]; });
      const std::optional<NodeId> small = before_widening(store.value);
      if (small && !store.fold && type_of(*small) == program_.tensors[store.tensor].dtype)
        store.value = *small;
    }
    return std::move(program_);
  }

 private:
  [[nodiscard]] DType type_of(NodeId id) const { return program_.nodes[id].type; }

  NodeId add(ir::Node node) {
    program_.nodes.push_back(std::move(node));
    return static_cast<NodeId>(program_.nodes.size()) - 1;
  }

  [[nodiscard]] std::optional<NodeId> before_widening(NodeId id) const {
    const ir::Node& node = program_.nodes[id];
    if (!applies(node, Function::convert) || size_of(node.type) < 4) return std::nullopt;
    const NodeId from = operands_of(node).front();
    const DType type = type_of(from);
    // An 8-bit float may saturate on its way back.
    const bool is_small = is_floating(type)
                              ? size_of(type) == 2 && is_floating(node.type)
                              : size_of(type) < 4 && type != DType::boolean && !is_floating(node.type);
    return is_small ? std::optional(from) : std::nullopt;
  }

  // Replaces the values by small ones of one type, if it can.
  std::optional<DType> shrink(std::span<NodeId> values) {
    std::optional<DType> type;
    for (const NodeId value : values) {
      if (const std::optional<NodeId> small = before_widening(value)) type = type_of(*small);
    }
    if (!type) return std::nullopt;
    for (NodeId& value : values) {
      const auto* constant = std::get_if<ir::Constant>(&program_.nodes[value].op);
      const std::optional<NodeId> small =
          constant && has_value(*type, constant->value) ? add({*type, 0, *constant}) : before_widening(value);
      if (!small || type_of(*small) != type) return std::nullopt;
      value = *small;
    }
    return type;
  }

  std::optional<ir::Node> small_form(ir::Node node) {
    std::optional<DType> type;
    const bool is_integer = !is_floating(node.type);
    if (auto* reduce = std::get_if<ir::Reduce>(&node.op)) {
      if (is_integer && (reduce->reduction == ir::Reduction::min || reduce->reduction == ir::Reduction::max))
        type = shrink({&reduce->operand, 1});
    } else if (applies(node, Function::select) ||
               (is_integer && (applies(node, Function::minimum) || applies(node, Function::maximum)))) {
      type = shrink(std::span(std::get<ir::Apply>(node.op).operands).last(2));
    }
    if (!type) return std::nullopt;
    node.type = *type;
    return node;
  }

  ir::Program program_;
};

}  // namespace

ir::Program choose_before_widening(const ir::Program& program) { return Rewriting(program).run(); }

}  // namespace hipkiln::plan::cpu
