// The recipe of an op that has none of its own: its example in the op table, at another size.
#include <hipkiln/error.hpp>

#include <algorithm>

#include "cli/cases.hpp"
#include "cli/random/spec_builder.hpp"
#include "generator/ops/op_table.hpp"

namespace hipkiln::cli {
namespace {

// An op tells what it takes only by refusing the rest.
constexpr int attempts = 200;

using Tensors = std::vector<spec::Tensor>;

// With everything inferred. Throws SpecError.
Tensors tensors_of(const Spec& spec) { return Entry{.test_case = {.spec = spec}}.graph().tensors; }

class ExampleRecipe {
 public:
  ExampleRecipe(RandomSpecBuilder& builder, const ops::OpInfo& op)
      : builder_(builder),
        dice_(builder.dice),
        op_(op),
        example_(parse_spec(op.example)),
        tensors_(tensors_of(example_)),
        first_(tensors_.front()) {}

  void draw() {
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const DType dtype = is_floating(first_.dtype) ? builder_.floating_dtype() : first_.dtype;
      if (is_accepted(dtype, random_shape(dtype))) return;
    }
    builder_.spec.attributes = example_.attributes;
    builder_.spec.tensors = example_.tensors;
  }

 private:
  [[nodiscard]] bool has_given_shape(const spec::Tensor& tensor) const {
    return example_.tensors.contains(tensor.name) && example_.tensors.at(tensor.name)->shape;
  }

  // Tensors of other shapes follow the first input axis by axis, so with them it keeps its rank.
  Dims random_shape(DType dtype) {
    const auto rank = static_cast<int>(first_.shape.size());
    const bool keeps_rank = std::ranges::any_of(tensors_, [&](const spec::Tensor& tensor) {
      return has_given_shape(tensor) && tensor.shape != first_.shape;
    });
    return keeps_rank ? builder_.shape(dtype, rank, rank) : builder_.shape(dtype, 1);
  }

  // Each extent that the tensor shares with the first input in the example changes with it.
  [[nodiscard]] Dims resized(const spec::Tensor& tensor, const Dims& first_shape) const {
    if (tensor.shape == first_.shape) return first_shape;
    Dims shape = tensor.shape;
    auto unmatched = first_.shape.begin();
    for (std::int64_t& extent : shape) {
      const auto match = std::find(unmatched, first_.shape.end(), extent);
      if (match == first_.shape.end()) continue;
      extent = first_shape[match - first_.shape.begin()];
      unmatched = match + 1;
    }
    return shape;
  }

  void draw_attributes(std::int64_t rank) {
    builder_.spec.attributes = example_.attributes;
    for (const ops::AttributeInfo& attribute : op_.attributes) {
      const std::string name(attribute.name);
      if (attribute.default_value && name == "axis")
        builder_.spec.attributes.emplace(name, *attribute.default_value);
      if (name == "axis" && rank > 0 && !dice_.chance(0.6)) builder_.set(name, dice_.between(0, rank - 1));
      if (attribute.type == ops::AttributeType::boolean && builder_.exotic(0.5))
        builder_.set(name, dice_.chance(0.5));
      if (attribute.type == ops::AttributeType::choice && builder_.exotic(0.5))
        builder_.set(name, std::string(dice_.pick(attribute.choices)));
    }
  }

  void draw_inputs(DType dtype, const Dims& shape) {
    builder_.spec.tensors.clear();
    for (const spec::Tensor& tensor : tensors_) {
      if (tensor.is_output) continue;
      const DType usual = tensor.dtype == first_.dtype ? dtype : tensor.dtype;
      const bool may_differ = is_floating(usual) && &tensor != &first_;
      builder_.input(tensor.name, may_differ ? builder_.floating_like(usual) : usual, resized(tensor, shape));
    }
  }

  // The op infers their shapes and usual dtypes.
  void draw_outputs(const Dims& shape) {
    Spec bare = builder_.spec;
    for (const spec::Tensor& tensor : tensors_) {
      if (!tensor.is_output) continue;
      TensorSpec& output = bare.tensors[tensor.name].emplace();
      if (has_given_shape(tensor)) output.shape = resized(tensor, shape);
    }
    Tensors outputs = tensors_of(bare);
    std::erase_if(outputs, [](const spec::Tensor& tensor) { return !tensor.is_output; });
    if (outputs.size() > 1 && builder_.exotic(0.25)) {
      const auto dropped = outputs.begin() + dice_.between(0, std::ssize(outputs) - 1);
      builder_.spec.tensors[dropped->name] = std::nullopt;
      outputs.erase(dropped);
    }
    for (const spec::Tensor& output : outputs) {
      builder_.output(output.name,
                      is_floating(output.dtype) ? builder_.floating_like(output.dtype) : output.dtype,
                      output.shape);
    }
  }

  bool is_accepted(DType dtype, const Dims& shape) {
    try {
      draw_attributes(std::ssize(shape));
      draw_inputs(dtype, shape);
      draw_outputs(shape);
      tensors_of(builder_.spec);
      return true;
    } catch (const SpecError&) {
      return false;
    }
  }

  RandomSpecBuilder& builder_;
  Dice& dice_;
  const ops::OpInfo& op_;
  Spec example_;
  Tensors tensors_;  // The example's, inputs first.
  const spec::Tensor& first_;
};

}  // namespace

void draw_from_example(RandomSpecBuilder& builder) {
  ExampleRecipe(builder, ops::find_op(builder.spec.op)).draw();
}

}  // namespace hipkiln::cli
