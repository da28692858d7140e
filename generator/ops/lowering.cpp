#include "generator/ops/lowering.hpp"

#include <algorithm>
#include <numeric>

#include "generator/scalar/numbers.hpp"
#include "generator/ops/lower.hpp"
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

AxisSet View::axes_at(const std::vector<int>& dimensions) const {
  AxisSet set = 0;
  for (const int d : dimensions) set |= axes_at(d);
  return set;
}

View View::without(AxisSet removed) const {
  View rest;
  for (int d = 0; d < rank(); ++d) {
    if ((axes_at(d) & removed) != 0) continue;
    rest.shape.push_back(shape[d]);
    rest.index.push_back(index[d]);
  }
  return rest;
}

View View::collapsed(AxisSet removed) const {
  View rest = *this;
  for (int d = 0; d < rank(); ++d) {
    if ((axes_at(d) & removed) == 0) continue;
    rest.shape[d] = 1;
    rest.index[d] = {};
  }
  return rest;
}

std::vector<int> checked_dimensions(std::string_view key, const Dims& listed, const Dims& shape) {
  const auto rank = std::ssize(shape);
  std::vector<int> dimensions;
  for (const std::int64_t entry : listed) {
    if (entry < -rank || entry >= rank) {
      refuse("'{}' {} is out of range for shape {}, of rank {}", key,
             key == "axis" ? std::to_string(entry) : show(listed), show(shape), rank);
    }
    const auto d = static_cast<int>(entry < 0 ? entry + rank : entry);
    if (std::ranges::count(dimensions, d) != 0) refuse("'{}' {} lists axis {} twice", key, show(listed), d);
    dimensions.push_back(d);
  }
  return dimensions;
}

AxisSet checked_axes(std::string_view key, const Dims& listed, const View& view) {
  if (view.rank() == 0 && (listed == Dims{0} || listed == Dims{-1})) return 0;
  return view.axes_at(checked_dimensions(key, listed, view.shape));
}

Lowering::Lowering(const Spec& spec) : spec_(spec::canonical(spec)), op_(find_op(spec_.op)) {
  for (const auto& [name, tensor] : spec_.tensors) {
    if (tensor && tensor->dtype == DType::f64) real_ = DType::f64;
  }
  program_.label = op_.name;
  program_.rounds_before_adding = op_.any_tensors;
  if (has_attribute("fn")) program_.label += "_" + attribute<std::string>("fn");
  program_.specialize = spec_.specialize;
  // Lowerings hold references to the tensors.
  program_.tensors.reserve(spec_.tensors.size() + op_.outputs.size());
}

ir::Program Lowering::run() && {
  op_.lower(*this);
  const auto& tensors = program_.tensors;
  if (std::ranges::none_of(tensors, &spec::Tensor::is_output))
    refuse("{}: 'tensors' leaves no output", op_.name);

  const auto place = [&](spec::TensorId id) {
    const auto& listed = tensors[id].is_output ? op_.outputs : op_.inputs;
    const auto entry = std::ranges::find(listed, tensors[id].name, &TensorInfo::name);
    // Not by a program's text, whose rewriting would then swap the caller's buffers.
    const auto stated = std::distance(spec_.tensors.begin(), spec_.tensors.find(tensors[id].name));
    return std::tuple(tensors[id].is_output, entry - listed.begin(), stated);
  };
  std::vector<spec::TensorId> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, place);
  return take_program(order);
}

const Attribute& Lowering::attribute_or_default(const std::string& key) const {
  const auto found = spec_.attributes.find(key);
  return found != spec_.attributes.end() ? found->second
                                         : spec::find_attribute(op_, key).default_value.value();
}

AxisSet Lowering::listed_axis(const View& view) const {
  return checked_axes("axis", {attribute<std::int64_t>("axis")}, view);
}

AxisSet Lowering::listed_axes(const View& view) const {
  if (!has_attribute("axes") && !spec::find_attribute(op_, "axes").default_value) return view.axes();
  return checked_axes("axes", attribute<Dims>("axes"), view);
}

int Lowering::index_of_scalar(const std::string& name) const {
  return static_cast<int>(std::ranges::find(program_.scalars, name, &scalar::LaunchScalar::name) -
                          program_.scalars.begin());
}

void Lowering::add_scalar(scalar::LaunchScalar scalar) {
  if (index_of_scalar(scalar.name) < std::ssize(program_.scalars)) return;
  if (program_.scalars.size() == scalar::max_scalars) refuse("there are more than {} scalars", scalar::max_scalars);
  program_.scalars.push_back(std::move(scalar));
}

Value Lowering::scalar_argument(const std::string& name, DType type, scalar::Binding binding) {
  binding.scalar = index_of_scalar(name);
  return argument(type, {.name = fmt::format("{}scalar {} as {} from {}", binding.is_complement ? "1 - " : "",
                                             binding.scalar, name_of(type), name_of(binding.precision)),
                         .value = scalar::bound_value(binding, type, scalar(name)),
                         .binding = binding});
}

Value Lowering::attribute_argument(const std::string& key, scalar::Binding binding) {
  add_scalar({key, attribute<double>(key), spec::find_attribute(op_, key).minimum});
  return scalar_argument(key, real_, binding);
}

View Lowering::loop_over(const Dims& shape) {
  View view{.shape = shape};
  for (const std::int64_t extent : shape) view.index.push_back(add_axis(extent));
  return view;
}

const TensorSpec* Lowering::given(const std::string& name) const {
  const auto found = spec_.tensors.find(name);
  return found != spec_.tensors.end() && found->second ? &*found->second : nullptr;
}

bool Lowering::has(const std::string& name) const {
  if (spec_.tensors.contains(name)) return given(name) != nullptr;
  const TensorInfo* output = spec::find_named(op_.outputs, name);
  return output && output->presence == Presence::by_default;
}

const Dims* Lowering::given_shape(const std::string& name) const {
  const TensorSpec* tensor = given(name);
  return tensor && tensor->shape ? &*tensor->shape : nullptr;
}

const Dims& Lowering::required_shape(const std::string& name) const {
  const Dims* shape = given_shape(name);
  if (!shape) refuse("{} needs a 'shape' for {}", op_.name, owner(name));
  spec::check_shape(owner(name), *shape);
  return *shape;
}

View Lowering::either(const std::string& name, const View& preferred, const View& other) const {
  const Dims* shape = given_shape(name);
  return shape && shape->size() == other.shape.size() ? other : preferred;
}

const spec::Tensor* Lowering::declared(std::string_view name) const {
  const auto found = std::ranges::find(program_.tensors, name, &spec::Tensor::name);
  return found == program_.tensors.end() ? nullptr : &*found;
}

const spec::Tensor& Lowering::declare(const std::string& name, const TensorSpec& complete, bool is_output) {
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
  return program_.tensors.emplace_back(std::move(tensor));
}

const spec::Tensor& Lowering::input(const std::string& name) {
  if (const spec::Tensor* known = declared(name)) return *known;
  const TensorSpec* tensor = given(name);
  if (!tensor) refuse("{} needs the input {} in 'tensors'", op_.name, owner(name));
  if (!tensor->dtype) refuse("{} needs a 'dtype' for {}", op_.name, owner(name));
  required_shape(name);
  return declare(name, *tensor, false);
}

const spec::Tensor& Lowering::floating_input(const std::string& name) {
  const spec::Tensor& tensor = input(name);
  if (is_floating(tensor.dtype)) return tensor;
  refuse("{}: {} needs a floating-point dtype, not {}", owner(name), op_.name, name_of(tensor.dtype));
}

Value Lowering::fetch(const std::string& name, const View& view) {
  const spec::Tensor& tensor = input(name);
  if (tensor.shape != view.shape) {
    refuse("{}: shape is {}, but {} needs {}", owner(name), show(tensor.shape), op_.name, show(view.shape));
  }
  return load(id_of(tensor), view.index, view.strides);
}

const spec::Tensor& Lowering::output(const std::string& name, const Dims& shape, DType default_dtype) {
  if (const spec::Tensor* known = declared(name)) return *known;
  TensorSpec tensor = given(name) ? *given(name) : TensorSpec{};
  spec::check_shape(owner(name), tensor.shape.value_or(shape));
  if (tensor.shape && *tensor.shape != shape) {
    refuse("{}: shape is {}, but {} gives {}", owner(name), show(*tensor.shape), op_.name, show(shape));
  }
  tensor.shape = shape;
  tensor.dtype = tensor.dtype.value_or(default_dtype);
  return declare(name, tensor, true);
}

void Lowering::check_holds(const std::string& name, std::string_view what, std::int64_t greatest) const {
  const DType dtype = declared(name)->dtype;
  const std::int64_t limit = scalar::whole_numbers_of(dtype).greatest;
  if (greatest <= limit) return;
  refuse("{}: it must hold {} {}, but its dtype {} ({} bits) is exact only up to {}", owner(name), what,
         greatest, name_of(dtype), 8 * size_of(dtype), limit);
}

void Lowering::write(const std::string& name, const View& view, Value value, DType default_dtype,
                     std::optional<Value> when) {
  if (!has(name)) return;
  const spec::TensorId id = id_of(output(name, view.shape, default_dtype));
  if (const TensorSpec* tensor = given(name); tensor && is_scaled(*tensor)) {
    value = value.to(real_);
    const auto factor = [&](const scalar::LaunchScalar& scalar) {
      add_scalar(scalar);
      return scalar_argument(scalar.name, real_);
    };
    if (tensor->alpha != 1) value = factor({name + ".alpha", tensor->alpha}) * value;
    if (tensor->beta != 0) {
      const Value beta =
          factor({.name = name + ".beta", .value = tensor->beta, .selects_kernel_at_zero = true});
      value = value + beta * load(id, view.index, view.strides).to(real_);
    }
  }
  store(id, view.index, value, when, view.strides);
}

ir::Program lower(const Spec& spec) { return Lowering(spec).run(); }

}  // namespace hipkiln::ops
