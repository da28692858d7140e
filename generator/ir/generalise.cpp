#include "generator/ir/generalise.hpp"

#include <algorithm>
#include <string>

#include "generator/ir/queries.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::ir {
namespace {

bool is_number(const Node& node) {
  return std::holds_alternative<Constant>(node.op) || std::holds_alternative<Argument>(node.op);
}

// A compiler turns these into multiplications, if it knows the divisor.
bool divides_integers(const Node& node) {
  return !is_floating(node.type) && (applies(node, Function::floor_divide) ||
                                     applies(node, Function::remainder) || applies(node, Function::fmod));
}

}  // namespace

Program generalised(const Program& program) {
  Program result = program;
  result.nodes.clear();
  std::vector<NodeId> ids(program.nodes.size());
  const auto add = [&](Node node) {
    result.nodes.push_back(std::move(node));
    return static_cast<NodeId>(result.nodes.size()) - 1;
  };
  const auto use = [&](NodeId id, bool keeps_constant) {
    Node node = program.nodes[id];
    if (!is_number(node)) return ids[id];
    const auto* constant = std::get_if<Constant>(&node.op);
    if (constant && !keeps_constant && size_of(node.type) >= 4) node.op = Argument{.value = constant->value};
    if (auto* argument = std::get_if<Argument>(&node.op))
      argument->name = "number " + std::to_string(result.nodes.size());
    return add(std::move(node));
  };

  const std::vector<bool> needed = needed_by(program, program.stores);
  for (std::size_t id = 0; id < ids.size(); ++id) {
    Node node = program.nodes[id];
    if (!needed[id] || is_number(node)) continue;
    const bool keeps_constant = divides_integers(node);
    replace_operands(node, [&](NodeId operand) { return use(operand, keeps_constant); });
    if (auto* apply = std::get_if<Apply>(&node.op); apply && info_of(apply->function).commutes)
      std::ranges::sort(apply->operands);
    ids[id] = add(std::move(node));
  }
  for (Store& store : result.stores) store.replace_operands([&](NodeId id) { return use(id, false); });
  return result;
}

}  // namespace hipkiln::ir
