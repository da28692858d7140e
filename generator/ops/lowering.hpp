// What an op's lowering works with: the spec's checked attributes and tensors, and the program being built.
#pragma once

#include <hipkiln/spec.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generator/ir/builder.hpp"
#include "generator/ops/op_table.hpp"

namespace hipkiln::ops {

using ir::AxisSet;
using scalar::Function;
using scalar::Reduction;
using ir::Value;

// How a tensor of some shape lies along the loop axes.
struct View {
  Dims shape;
  ir::Index index;
  std::optional<Dims> strides = {};  // Where `index` is not by the tensor's own dimensions.

  int rank() const { return static_cast<int>(shape.size()); }
  AxisSet axes() const { return ir::axes_of(index); }
  AxisSet axes_at(int dimension) const { return ir::axes_of({index[dimension]}); }
  AxisSet axes_at(const std::vector<int>& dimensions) const;

  // The dimensions that run along `removed` are dropped, or kept at size 1.
  View without(AxisSet removed) const;
  View collapsed(AxisSet removed) const;
};

// Dimensions from 0 up, in the order listed. Refuses one out of range or listed twice.
std::vector<int> checked_dimensions(std::string_view key, const Dims& listed, const Dims& shape);

// The loop axes of those dimensions. As in PyTorch, rank 0 may be given axis 0 or -1, which stands for none.
AxisSet checked_axes(std::string_view key, const Dims& listed, const View& view);

class Lowering : public ir::Builder {
 public:
  explicit Lowering(const Spec& spec);
  ir::Program run() &&;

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

  // The loop axes of the dimensions that the attribute `axis` or `axes` names. `axes` left out means all.
  AxisSet listed_axis(const View& view) const;
  AxisSet listed_axes(const View& view) const;

  // The type of floating-point arithmetic.
  DType real() const { return real_; }
  // The same, unless that would round values of this integer dtype.
  DType real_for(DType dtype) const {
    return !is_floating(dtype) && size_of(dtype) >= 4 ? DType::f64 : real_;
  }
  // For an op whose every step takes such values.
  void compute_exactly_with(DType dtype) { real_ = real_for(dtype); }
  Value count_argument(const std::string& name, DType type, std::int64_t count) {
    return argument(type, {.name = name, .value = static_cast<double>(count), .is_count = true});
  }

  // The values that a launch may replace. `scalar_argument` takes the name of one that has been added.
  void add_scalar(scalar::LaunchScalar scalar);
  Scalar scalar(const std::string& name) const { return program_.scalars[index_of_scalar(name)].value; }
  Value scalar_argument(const std::string& name, DType type, scalar::Binding binding = {});
  Value attribute_argument(const std::string& key, scalar::Binding binding = {});

  // New loop axes, one a dimension.
  View loop_over(const Dims& shape);

  // Whether an optional input is named, or an output is wanted.
  bool has(const std::string& name) const;
  // The shape that the spec gives a tensor, if any, and the same where the op can't do without it.
  const Dims* given_shape(const std::string& name) const;
  const Dims& required_shape(const std::string& name) const;
  // `preferred`, unless the spec gives the tensor the rank of `other`.
  View either(const std::string& name, const View& preferred, const View& other) const;

  const spec::Tensor& input(const std::string& name);
  const spec::Tensor& floating_input(const std::string& name);
  // Checks the input's shape against `view`. `fetch` gives its own dtype, and `read` gives `real()`.
  Value fetch(const std::string& name, const View& view);
  Value read(const std::string& name, const View& view) { return fetch(name, view).to(real_); }
  spec::TensorId id_of(const spec::Tensor& tensor) const {
    return static_cast<spec::TensorId>(&tensor - program_.tensors.data());
  }

  // Outputs of `model`'s shape are by default dense in its axis order.
  void lay_out_like(const spec::Tensor& model) { model_ = &model; }
  const spec::Tensor& output(const std::string& name, const Dims& shape, DType default_dtype);
  // Refuses an output whose dtype doesn't hold every whole number up to `greatest`.
  void check_holds(const std::string& name, std::string_view what, std::int64_t greatest) const;
  // Stores alpha * value + beta * out, if the output is wanted.
  void write(const std::string& name, const View& view, Value value, DType default_dtype,
             std::optional<Value> when = {});

 private:
  const Attribute& attribute_or_default(const std::string& key) const;
  int index_of_scalar(const std::string& name) const;
  const TensorSpec* given(const std::string& name) const;
  const spec::Tensor* declared(std::string_view name) const;
  const spec::Tensor& declare(const std::string& name, const TensorSpec& complete, bool is_output);

  Spec spec_;
  const OpInfo& op_;
  DType real_ = DType::f32;
  const spec::Tensor* model_ = nullptr;
};

}  // namespace hipkiln::ops
