#include "generator/ir/builder.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <utility>

#include "generator/ir/queries.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::ir {

AxisSet axes_of(std::span<const Affine> index) {
  AxisSet axes = 0;
  for (const Affine& entry : index) axes |= axes_of(entry);
  return axes;
}

Value Builder::add(Node node) {
  Hash hash;
  hash.add_leaf(node.op);
  for (const NodeId operand : operands_of(node)) {
    hash.add(operand);
    node.axes |= program_.nodes[operand].axes;
  }
  if (const auto* reduce = std::get_if<Reduce>(&node.op)) node.axes &= ~reduce->over;
  if (const auto* sort = std::get_if<Sort>(&node.op)) node.axes &= ~axes_of(sort->order);
  const DType type = node.type;
  return {this, interning_.add(program_.nodes, std::move(node), hash), type};
}

Value Builder::constant(DType type, Number value) { return add({.type = type, .op = Constant{value}}); }

Value Builder::argument(DType type, Argument argument) {
  return add({.type = type, .op = std::move(argument)});
}

Value Builder::position(DType type, const Affine& index) {
  return add({type, axes_of({&index, 1}), Position{index}});
}

Value Builder::load(Load load) {
  const DType type = program_.tensors[load.tensor].dtype;
  const AxisSet axes = axes_of(load.index) | axes_of(load.bounds);
  return add({type, axes, std::move(load)});
}

Value Builder::apply(Function function, std::span<const Value> operands) {
  std::vector<DType> types;
  types.reserve(operands.size());
  for (const Value& operand : operands) types.push_back(operand.type);
  const std::optional<DType> type = result_type(function, types);
  if (!type)
    throw InternalError(std::string(info_of(function).name) + " doesn't take operands of these types");
  return apply(function, operands, *type);
}

Value Builder::apply(Function function, std::span<const Value> operands, DType type) {
  Apply apply{.function = function};
  for (const Value& operand : operands) apply.operands.push_back(operand.id);
  // So that `a * b` and `b * a` are one node, and so have one rounding.
  if (info_of(function).commutes) std::ranges::sort(apply.operands);
  return add({.type = type, .op = std::move(apply)});
}

Value Builder::reduce(Reduction reduction, Value operand, AxisSet over) {
  const scalar::ReductionInfo& info = info_of(reduction);
  const DType type = info.gives_index ? DType::i64 : operand.type;
  if (over != 0) return add({.type = type, .op = Reduce{reduction, operand.id, over}});
  switch (info.of_one) {
    case scalar::OfOne::itself: return operand;
    case scalar::OfOne::zero: return constant(type, scalar::number_as(type, 0));
    case scalar::OfOne::one: return constant(type, scalar::number_as(type, 1));
    case scalar::OfOne::itself_less_itself: return call(Function::subtract, operand, operand);
  }
  throw InternalError("a reduction has no value for one element");
}

Value Builder::scan(const Scan& scan) {
  return add({program_.nodes[scan.operand].type, axes_of(scan.order), scan});
}

Value Builder::sort(const Sort& sort) {
  return add({sort.gives_index ? DType::i64 : program_.nodes[sort.operand].type, axes_of(sort.rank), sort});
}

void Builder::store(Access access, Value value) {
  const AxisSet axes = axes_of(access.index);
  program_.stores.push_back({std::move(access), axes, value.id});
}

void Builder::finish() {
  const std::vector<bool> needed = needed_by(program_, program_.stores);
  std::vector<Node> nodes = std::exchange(program_.nodes, {});
  std::vector<NodeId> numbers(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (!needed[id]) continue;
    replace_operands(nodes[id], [&](NodeId operand) { return numbers[operand]; });
    numbers[id] = static_cast<NodeId>(program_.nodes.size());
    program_.nodes.push_back(std::move(nodes[id]));
  }
  for (Store& store : program_.stores)
    store.replace_operands([&](NodeId operand) { return numbers[operand]; });
}

}  // namespace hipkiln::ir
