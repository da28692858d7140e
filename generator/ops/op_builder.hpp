// What an op's formula works with: the spec's checked attributes and tensors, and the graph being built.
#pragma once

#include <hipkiln/spec.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "generator/graph/builder.hpp"
#include "generator/graph/views.hpp"
#include "generator/ops/op_table.hpp"

namespace hipkiln::ops {

using graph::Axes;
using graph::collapsed;
using graph::Function;
using graph::Reduction;
using graph::Value;
using graph::without;

class OpBuilder : public graph::Builder {
 public:
  explicit OpBuilder(const Spec& spec);
  graph::Graph run() &&;

  const Spec& spec() const { return spec_; }

  // The spec's value, or else the table's default.
  template <class T>
  const T& attribute(const std::string& key) const {
    return std::get<T>(attribute_or_default(key));
  }
  bool has_attribute(const std::string& key) const { return spec_.attributes.contains(key); }
  bool is(const std::string& key, std::string_view choice) const {
    return attribute<std::string>(key) == choice;
  }
  Value attribute_argument(const std::string& key, scalar::Binding binding = {});

  // The dimensions that the attribute `axis` or `axes` names. `axes` left out means all.
  Axes listed_axis(const Dims& shape) const;
  Axes listed_axes(const Dims& shape) const;

  // Whether an optional input is named, or an output is wanted.
  bool has(const std::string& name) const;
  // The shape that the spec gives a tensor, if any, and the same where the op can't do without it.
  const Dims* given_shape(const std::string& name) const;
  const Dims& required_shape(const std::string& name) const;
  // `preferred`, unless the spec gives the tensor the rank of `other`.
  Dims either(const std::string& name, const Dims& preferred, const Dims& other) const;

  const spec::Tensor& input(const std::string& name);
  // One that is an output too.
  const spec::Tensor& updated(const std::string& name);
  const spec::Tensor& floating_input(const std::string& name);
  Value elements(const spec::Tensor& tensor) { return elements_of(ids_.at(tensor.name)); }
  // Both check the input's shape. `fetch` gives its own dtype, and `read` gives `real()` in the shape
  // `seen_as`.
  Value fetch(const std::string& name, const Dims& shape);
  Value read(const std::string& name, const Dims& shape, const std::optional<Dims>& seen_as = {});

  // Outputs of `model`'s shape are by default dense in its axis order.
  void lay_out_like(const spec::Tensor& model) { model_ = &model; }
  const spec::Tensor& output(const std::string& name, const Dims& shape, DType default_dtype);
  // Refuses an output whose dtype doesn't hold every whole number up to `greatest`.
  void check_holds(const std::string& name, std::string_view what, std::int64_t greatest) const;
  // Stores alpha * value + beta * out in row-major order, if the output is wanted.
  void write(const std::string& name, const Dims& shape, Value value, DType default_dtype,
             std::optional<Value> when = {});

 private:
  const Attribute& attribute_or_default(const std::string& key) const;
  const TensorSpec* given(const std::string& name) const;
  const spec::Tensor* declared(const std::string& name) const;
  const spec::Tensor& declare(const std::string& name, const TensorSpec& complete, bool is_output);
  const spec::Tensor& described(const std::string& name, bool is_output);
  void check_shape(const std::string& name, const Dims& shape) const;

  Spec spec_;
  const OpInfo& op_;
  std::unordered_map<std::string_view, std::pair<const std::optional<TensorSpec>*, int>>
      listed_;  // With its place.
  std::unordered_map<std::string, spec::TensorId> ids_;
  const spec::Tensor* model_ = nullptr;
};

}  // namespace hipkiln::ops
