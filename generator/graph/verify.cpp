#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>

#include "generator/graph/graph.hpp"
#include "generator/graph/shapes.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::graph {
namespace {

using spec::element_count;

// Each gives what is wrong with the node, or null.
struct Fault {
  const char* operator()(const Constant& constant) const { return of_number(constant.value); }
  const char* operator()(const Argument& argument) const {
    if (argument.binding && argument.binding->scalar >= std::ssize(graph.scalars))
      return "its scalar is missing";
    return of_number(argument.value);
  }
  const char* operator()(const Input& input) const {
    if (input.tensor < 0 || input.tensor >= std::ssize(graph.tensors)) return "its tensor is missing";
    const spec::Tensor& tensor = graph.tensors[input.tensor];
    return unless_it_is(tensor.dtype, tensor.shape);
  }
  const char* operator()(const Unknown& /*unknown*/) const { return "its value is unknown"; }
  const char* operator()(const Iota& /*iota*/) const {
    return node.shape.size() == 1 && is_index(node) ? nullptr : "it is no row of indices";
  }
  const char* operator()(const Apply& apply) const {
    std::vector<DType> types;
    types.reserve(apply.operands.size());
    for (const NodeId operand : apply.operands) types.push_back(at(operand).type);
    const bool converts = scalar::converts(apply.function, types, node.type);
    const std::optional<DType> type = converts ? node.type : scalar::result_type(apply.function, types);
    return type ? unless_it_is(*type, shape_of(apply.operands)) : "its function doesn't take its operands";
  }
  const char* operator()(const Reduce& reduce) const {
    const Node& operand = at(reduce.operand);
    if ((reduce.over & ~all_axes(operand.shape)) != 0) return "it reduces a dimension that isn't there";
    if (!is_arithmetic(operand)) return "its operand is no type of arithmetic";
    return unless_it_is(info_of(reduce.reduction).gives_index ? DType::i64 : operand.type,
                        collapsed(operand.shape, reduce.over));
  }
  const char* operator()(const View& view) const {
    const Node& operand = at(view.operand);
    if (view.index.size() != operand.shape.size()) return "it needs an index for each dimension";
    for (std::size_t d = 0; d < view.index.size(); ++d) {
      for (const Affine::Term& term : view.index[d].terms) {
        if (term.axis < 0 || term.axis >= std::ssize(node.shape))
          return "it follows a dimension that isn't there";
      }
      if (!scalar::Range{0, operand.shape[d] - 1}.holds(view.index[d].range(node.shape)))
        return "it reaches outside its operand";
    }
    return unless_it_is(operand.type, node.shape);
  }
  const char* operator()(const Reshape& reshape) const {
    const Node& operand = at(reshape.operand);
    if (element_count(operand.shape) != element_count(node.shape)) return "it has another number of elements";
    return unless_it_is(operand.type, node.shape);
  }
  const char* operator()(const Concat& concat) const {
    if (concat.dimension < 0 || concat.dimension >= std::ssize(node.shape))
      return "its dimension isn't there";
    Dims shape = node.shape;
    std::int64_t total = 0;
    for (const NodeId id : concat.parts) {
      const Node& part = at(id);
      if (part.shape.size() == shape.size()) total += shape[concat.dimension] = part.shape[concat.dimension];
      if (part.type != node.type || part.shape != shape || shape[concat.dimension] == 0)
        return "a part doesn't fit";
    }
    return total == node.shape[concat.dimension] ? nullptr : "its shape is wrong";
  }
  const char* operator()(const Gather& gather) const {
    const Node& source = at(gather.source);
    if (gather.index.size() != source.shape.size()) return "it needs an entry for each dimension";
    std::optional<Dims> shape = source.shape;
    std::vector<NodeId> operands;
    for (std::size_t d = 0; const std::optional<NodeId> entry : gather.index) {
      if (entry && !is_index(at(*entry))) return "an index is no i32 or i64";
      if (entry) {
        operands.push_back(*entry);
        (*shape)[d] = 1;
      }
      ++d;
    }
    if (!is_condition(gather.when, node.shape)) return "its condition doesn't fit";
    if (gather.when) operands.push_back(*gather.when);
    for (const NodeId id : operands) shape = shape ? broadcast_shape(*shape, at(id).shape) : shape;
    return node.shape.size() == source.shape.size() ? unless_it_is(source.type, shape) : "its rank is wrong";
  }
  const char* operator()(const Scatter& scatter) const {
    const Node& updates = at(scatter.updates);
    if (!differs_only_along(updates, scatter.dimension)) return "its updates don't fit";
    if (scatter.fold ? !is_arithmetic(updates) : updates.type != node.type)
      return "its updates have another type";
    if (!is_index(at(scatter.index)) ||
        broadcast_shape(at(scatter.index).shape, updates.shape) != updates.shape)
      return "its index doesn't fit";
    if (!is_condition(scatter.when, updates.shape)) return "its condition doesn't fit";
    return unless_it_is(at(scatter.base).type, at(scatter.base).shape);
  }
  const char* operator()(const Scan& scan) const {
    const Node& operand = at(scan.operand);
    if (!differs_only_along(operand, scan.dimension) || node.shape[scan.dimension] < 2)
      return "it has no row";
    if (!is_arithmetic(operand)) return "its operand is no type of arithmetic";
    return is_condition(scan.restart, node.shape) ? unless_it_is(operand.type, operand.shape)
                                                  : "its condition doesn't fit";
  }
  const char* operator()(const Sort& sort) const {
    const Node& operand = at(sort.operand);
    if (!differs_only_along(operand, sort.dimension)) return "its shape is wrong";
    const std::int64_t count = node.shape[sort.dimension];
    if (count < 2 || count > operand.shape[sort.dimension]) return "it takes too few or too many";
    return unless_it_is(sort.gives_index ? DType::i64 : operand.type, node.shape);
  }

  [[nodiscard]] bool differs_only_along(const Node& other, int dimension) const {
    return dimension >= 0 && dimension < std::ssize(node.shape) && other.shape.size() == node.shape.size() &&
           without(other.shape, axis(dimension)) == without(node.shape, axis(dimension));
  }
  [[nodiscard]] bool is_condition(std::optional<NodeId> id, const Dims& shape) const {
    return !id || (at(*id).type == DType::boolean && broadcast_shape(at(*id).shape, shape) == shape);
  }
  static bool is_arithmetic(const Node& node) { return size_of(node.type) >= 4 && node.type != DType::u32; }
  [[nodiscard]] const Node& at(NodeId id) const { return graph.nodes[id]; }
  static bool is_index(const Node& node) { return node.type == DType::i32 || node.type == DType::i64; }

  [[nodiscard]] std::optional<Dims> shape_of(const std::vector<NodeId>& operands) const {
    std::optional<Dims> shape = Dims{};
    for (const NodeId operand : operands) shape = shape ? broadcast_shape(*shape, at(operand).shape) : shape;
    return shape;
  }
  [[nodiscard]] const char* of_number(scalar::Number number) const {
    if (std::holds_alternative<double>(number) != is_floating(node.type))
      return "its number has another type";
    return unless_it_is(node.type, Dims{});
  }
  [[nodiscard]] const char* unless_it_is(DType type, const std::optional<Dims>& shape) const {
    return node.type != type ? "its type is wrong" : node.shape != shape ? "its shape is wrong" : nullptr;
  }

  const Graph& graph;
  const Node& node;
};

const char* fault_of(const Graph& graph, const Output& output) {
  const auto exists = [&](NodeId id) { return id >= 0 && id < std::ssize(graph.nodes); };
  if (output.tensor < 0 || output.tensor >= std::ssize(graph.tensors) || !exists(output.value) ||
      !exists(output.when.value_or(0))) {
    return "it names something that is missing";
  }
  const spec::Tensor& tensor = graph.tensors[output.tensor];
  const Dims& shape = graph.nodes[output.value].shape;
  if (!tensor.is_output || output_to(graph, output.tensor) != &output) return "its tensor can't take it";
  if (element_count(shape) != element_count(tensor.shape)) return "it has another number of elements";
  if (!output.when) return nullptr;
  const Node& when = graph.nodes[*output.when];
  return when.type == DType::boolean && when.shape == shape ? nullptr : "its condition doesn't fit";
}

}  // namespace

void verify(const Graph& graph) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const char* fault = element_count(node.shape) == 0 ? "it is empty" : nullptr;
    for_each_operand(node, [&](NodeId operand) {
      if (operand < 0 || operand >= id) fault = "an operand doesn't come before it";
    });
    if (fault == nullptr) fault = std::visit(Fault{graph, node}, node.op);
    if (fault != nullptr)
      throw InternalError(fmt::format("node %{} of the graph of {}: {}", id, graph.label, fault));
  }
  for (int number = 0; const Output& output : graph.outputs) {
    if (const char* fault = fault_of(graph, output))
      throw InternalError(fmt::format("output {} of the graph of {}: {}", number, graph.label, fault));
    ++number;
  }
}

}  // namespace hipkiln::graph
