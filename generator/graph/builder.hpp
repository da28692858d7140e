// Builds a graph from expressions, so that an op reads like its formula.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "generator/common/interning.hpp"
#include "generator/graph/graph.hpp"
#include "generator/graph/shapes.hpp"
#include "generator/scalar/operators.hpp"

namespace hipkiln::graph {

class Builder;
struct Tape;

// A node of the graph under construction.
struct Value : scalar::Operators<Value> {
  Value() = default;
  Value(Builder* its_builder, NodeId its_id, DType its_type)
      : builder(its_builder), id(its_id), type(its_type) {}

  [[nodiscard]] Dims shape() const;
  [[nodiscard]] Value to(DType dtype) const;
  [[nodiscard]] Value constant(double number) const;  // Of this value's type.
  [[nodiscard]] Value apply(Function function, std::initializer_list<Value> operands) const;

  Builder* builder = nullptr;
  NodeId id = 0;
  DType type = DType::f32;
};

// Equal nodes are made once, views of views become one, and those that change nothing aren't made.
class Builder {
 public:
  Builder() = default;
  // For a pass that builds a graph again: it starts with all of `model` but the nodes and the outputs.
  explicit Builder(Graph model);
  Value add(Node node);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] Value value_of(NodeId id) { return {this, id, graph_.nodes[id].type}; }

  // The type of floating-point arithmetic, and the same unless that would round values of this integer dtype.
  [[nodiscard]] DType real() const { return real_; }
  [[nodiscard]] DType real_for(DType dtype) const {
    return !is_floating(dtype) && size_of(dtype) >= 4 ? DType::f64 : real_;
  }
  void set_real(DType type) { real_ = type; }

  void start_tape();
  [[nodiscard]] Tape* tape() const { return tape_.get(); }  // Null before that.

  TensorId add_tensor(spec::Tensor tensor);
  Value elements_of(TensorId tensor);
  Value unknown(DType type, const Dims& shape);
  Value iota(DType type, std::int64_t extent);
  Value constant(DType type, scalar::Number value);
  Value argument(DType type, Argument argument);
  Value count(const std::string& name, DType type, std::int64_t count);

  // The values that a launch may replace. The last two take the name of one that has been added.
  void add_scalar(scalar::LaunchScalar scalar);
  [[nodiscard]] Scalar scalar(const std::string& name) const;
  Value scalar_argument(const std::string& name, DType type, scalar::Binding binding = {});

  Value convert(Value value, DType type, Function how = Function::convert);
  // Both throw SpecError for shapes that don't broadcast.
  Value apply(Function function, std::span<const Value> operands);
  Value gather(Value source, const std::vector<std::optional<Value>>& index, std::optional<Value> when = {});
  Value scatter(const Scatter& scatter);
  Value scan(const Scan& scan);
  Value sort(const Sort& sort, std::int64_t count);
  Value reduce(Reduction reduction, Value operand, Axes over);
  Value view(Value operand, const Dims& shape, std::vector<Affine> index);
  Value reshape(Value operand, const Dims& shape);
  Value concat(const std::vector<Value>& parts, int dimension);

  // The value before a last reshape. Loops over that shape fuse better with what it comes from.
  Value before_reshape(Value value);
  void output(TensorId tensor, Value value, std::optional<Value> when = {});

  // The verified graph, without the nodes that no output needs, and with its tensors listed in `order`.
  Graph finish(const std::vector<TensorId>& order) &&;

 protected:
  Graph graph_;

 private:
  [[nodiscard]] Dims broadcast_shape_of(std::span<const Value> values) const;
  void replace_stand_ins();

  Interning interning_;
  std::shared_ptr<Tape> tape_;
  std::unordered_map<std::string, int> scalar_places_;
  DType real_ = DType::f32;
};

inline Dims Value::shape() const { return builder->graph().nodes[id].shape; }
inline Value Value::to(DType dtype) const { return builder->convert(*this, dtype); }
inline Value Value::constant(double number) const {
  return builder->constant(type, scalar::number_as(type, number));
}
inline Value Value::apply(Function function, std::initializer_list<Value> operands) const {
  return builder->apply(function, operands);
}

inline Value reduce(Reduction reduction, Value x, Axes over) { return x.builder->reduce(reduction, x, over); }
inline std::optional<NodeId> id_of(std::optional<Value> value) {
  return value ? std::optional(value->id) : std::nullopt;
}
// x's elements at `index` along one dimension.
Value take_along(Value x, int dimension, Value index, std::optional<Value> when = {});
inline Value sum(Value x, Axes over) { return reduce(Reduction::sum, x, over); }

}  // namespace hipkiln::graph
