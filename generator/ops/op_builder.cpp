#include "generator/ops/op_builder.hpp"

#include <algorithm>
#include <numeric>

#include "generator/ops/graph_of.hpp"
#include "generator/scalar/numbers.hpp"
#include "generator/spec/canonical.hpp"
#include "generator/spec/layout.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::ops {
namespace {

using spec::excerpt;
using spec::refuse;
using spec::show;

bool is_scaled(const TensorSpec& tensor) { return tensor.alpha != 1 || tensor.beta != 0; }

std::string owner(const std::string& name) { return "tensor '" + excerpt(name) + "'"; }

}  // namespace

OpBuilder::OpBuilder(const Spec& spec) : spec_(spec::canonical(spec)), op_(find_op(spec_.op)) {
  for (const auto& [name, tensor] : spec_.tensors) {
    listed_.try_emplace(name, &tensor, static_cast<int>(listed_.size()));
    if (tensor && tensor->dtype == DType::f64) set_real(DType::f64);
  }
  graph_.label = op_.name;
  graph_.rounds_before_adding = op_.any_tensors;
  if (has_attribute("fn")) graph_.label += "_" + attribute<std::string>("fn");
  graph_.is_deterministic = !has_attribute("deterministic") || attribute<bool>("deterministic");
  if (spec_.specialize == Specialize::general && spec_.batch_invariant)
    spec::refuse("'batch_invariant' rules out general kernels, whose order of sums follows the whole shape");
  graph_.specialize = spec_.specialize;
  graph_.is_batch_invariant = spec_.batch_invariant;
  // Formulas hold references to the tensors.
  graph_.tensors.reserve(spec_.tensors.size() + op_.outputs.size());
}

graph::Graph OpBuilder::run() && {
  op_.formula(*this);
  const auto& tensors = graph_.tensors;
  if (std::ranges::none_of(tensors, &spec::Tensor::is_output))
    refuse("{}: 'tensors' leaves no output", op_.name);

  const auto place = [&](spec::TensorId id) {
    const auto& listed = tensors[id].is_output ? op_.outputs : op_.inputs;
    const auto entry = std::ranges::find(listed, tensors[id].name, &TensorInfo::name);
    // Not by a program's text, whose rewriting would then swap the caller's buffers.
    const int stated = op_.any_tensors ? listed_.at(tensors[id].name).second : 0;
    return std::tuple(tensors[id].is_output, entry - listed.begin(), stated);
  };
  std::vector<spec::TensorId> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, place);
  return std::move(*this).finish(order);
}

const Attribute& OpBuilder::attribute_or_default(const std::string& key) const {
  const auto found = spec_.attributes.find(key);
  return found != spec_.attributes.end() ? found->second
                                         : spec::find_attribute(op_, key).default_value.value();
}

Axes OpBuilder::listed_axis(const Dims& shape) const {
  return graph::checked_axes("axis", {attribute<std::int64_t>("axis")}, shape);
}

Axes OpBuilder::listed_axes(const Dims& shape) const {
  if (!has_attribute("axes") && !spec::find_attribute(op_, "axes").default_value)
    return graph::all_axes(shape);
  return graph::checked_axes("axes", attribute<Dims>("axes"), shape);
}

Value OpBuilder::attribute_argument(const std::string& key, scalar::Binding binding) {
  add_scalar({key, attribute<double>(key), spec::find_attribute(op_, key).minimum});
  return scalar_argument(key, real(), binding);
}

const TensorSpec* OpBuilder::given(const std::string& name) const {
  const auto found = listed_.find(name);
  if (found == listed_.end()) return nullptr;
  const std::optional<TensorSpec>& tensor = *found->second.first;
  return tensor ? &*tensor : nullptr;
}

bool OpBuilder::has(const std::string& name) const {
  if (listed_.contains(name)) return given(name) != nullptr;
  const TensorInfo* output = spec::find_named(op_.outputs, name);
  return output && output->presence == Presence::by_default;
}

void OpBuilder::check_shape(const std::string& name, const Dims& shape) const {
  spec::check_shape(owner(name), shape, op_.any_tensors ? max_rank : spec::max_op_rank);
}

const Dims* OpBuilder::given_shape(const std::string& name) const {
  const TensorSpec* tensor = given(name);
  return tensor && tensor->shape ? &*tensor->shape : nullptr;
}

const Dims& OpBuilder::required_shape(const std::string& name) const {
  const Dims* shape = given_shape(name);
  if (!shape) refuse("{} needs a 'shape' for {}", op_.name, owner(name));
  check_shape(name, *shape);
  return *shape;
}

Dims OpBuilder::either(const std::string& name, const Dims& preferred, const Dims& other) const {
  const Dims* shape = given_shape(name);
  return shape && shape->size() == other.size() ? other : preferred;
}

const spec::Tensor* OpBuilder::declared(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? nullptr : &graph_.tensors[found->second];
}

const spec::Tensor& OpBuilder::declare(const std::string& name, const TensorSpec& complete, bool is_output) {
  spec::Tensor tensor{name,     *complete.dtype, *complete.shape, {}, complete.offset, complete.alignment,
                      is_output};
  if (complete.strides) {
    tensor.strides = *complete.strides;
  } else if (is_output && model_ && model_->shape == tensor.shape) {
    tensor.strides = spec::dense_strides_like(*model_);
  } else {
    tensor.strides = spec::row_major_strides(tensor.shape);
  }
  if (is_scaled(complete) && !(is_output && is_floating(tensor.dtype))) {
    refuse("{}: alpha {} and beta {} are for floating-point outputs, and this is an {} of dtype {}",
           owner(name), complete.alpha, complete.beta, is_output ? "output" : "input", name_of(tensor.dtype));
  }
  spec::check_layout(tensor);
  tensor.alignment = std::min(tensor.alignment, full_alignment);
  return graph_.tensors[ids_[name] = add_tensor(std::move(tensor))];
}

const spec::Tensor& OpBuilder::described(const std::string& name, bool is_output) {
  if (const spec::Tensor* known = declared(name)) return *known;
  const TensorSpec* tensor = given(name);
  if (!tensor) refuse("{} needs the input {} in 'tensors'", op_.name, owner(name));
  if (!tensor->dtype) refuse("{} needs a 'dtype' for {}", op_.name, owner(name));
  required_shape(name);
  return declare(name, *tensor, is_output);
}

const spec::Tensor& OpBuilder::input(const std::string& name) { return described(name, false); }

const spec::Tensor& OpBuilder::updated(const std::string& name) { return described(name, true); }

const spec::Tensor& OpBuilder::floating_input(const std::string& name) {
  const spec::Tensor& tensor = input(name);
  if (is_floating(tensor.dtype)) return tensor;
  refuse("{}: {} needs a floating-point dtype, not {}", owner(name), op_.name, name_of(tensor.dtype));
}

Value OpBuilder::fetch(const std::string& name, const Dims& shape) {
  const spec::Tensor& tensor = input(name);
  if (tensor.shape != shape)
    refuse("{}: shape is {}, but {} needs {}", owner(name), show(tensor.shape), op_.name, show(shape));
  return elements(tensor);
}

Value OpBuilder::read(const std::string& name, const Dims& shape, const std::optional<Dims>& seen_as) {
  return reshape(fetch(name, shape), seen_as.value_or(shape)).to(real());
}

const spec::Tensor& OpBuilder::output(const std::string& name, const Dims& shape, DType default_dtype) {
  TensorSpec tensor = given(name) ? *given(name) : TensorSpec{};
  check_shape(name, tensor.shape.value_or(shape));
  if (tensor.shape && *tensor.shape != shape) {
    refuse("{}: shape is {}, but {} gives {}", owner(name), show(*tensor.shape), op_.name, show(shape));
  }
  if (const spec::Tensor* known = declared(name)) return *known;
  tensor.shape = shape;
  tensor.dtype = tensor.dtype.value_or(default_dtype);
  return declare(name, tensor, true);
}

void OpBuilder::check_holds(const std::string& name, std::string_view what, std::int64_t greatest) const {
  const DType dtype = declared(name)->dtype;
  const std::int64_t limit = scalar::whole_numbers_of(dtype).greatest;
  if (greatest <= limit) return;
  refuse("{}: it must hold {} {}, but its dtype {} ({} bits) is exact only up to {}", owner(name), what,
         greatest, name_of(dtype), 8 * size_of(dtype), limit);
}

void OpBuilder::write(const std::string& name, const Dims& shape, Value value, DType default_dtype,
                      std::optional<Value> when) {
  if (!has(name)) return;
  const spec::Tensor& out = output(name, shape, default_dtype);
  if (!when) value = before_reshape(value);
  if (const TensorSpec* tensor = given(name); tensor && is_scaled(*tensor)) {
    value = value.to(real());
    const auto factor = [&](const scalar::LaunchScalar& scalar) {
      add_scalar(scalar);
      return scalar_argument(scalar.name, real());
    };
    if (tensor->alpha != 1) value = factor({name + ".alpha", tensor->alpha}) * value;
    if (tensor->beta != 0) {
      const Value beta =
          factor({.name = name + ".beta", .value = tensor->beta, .selects_kernel_at_zero = true});
      value = value + beta * reshape(elements(out), value.shape()).to(real());
    }
  }
  Builder::output(ids_.at(name), value, when);
}

graph::Graph graph_of(const Spec& spec) { return OpBuilder(spec).run(); }

}  // namespace hipkiln::ops
