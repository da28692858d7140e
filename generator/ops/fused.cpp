// A user's program, on the tensors of its spec.
#include "generator/language/translator.hpp"
#include "generator/ops/families.hpp"
#include "generator/ops/op_builder.hpp"

namespace hipkiln::ops {
namespace {

class SpecTensors final : public language::Tensors {
 public:
  explicit SpecTensors(OpBuilder& op) : op_(op) {}

  [[nodiscard]] std::vector<std::string_view> names() const override {
    std::vector<std::string_view> names;
    for (const auto& entry : op_.spec().tensors) names.emplace_back(entry.first);
    return names;
  }
  [[nodiscard]] bool has(const std::string& name) const override { return op_.has(name); }
  [[nodiscard]] const Dims* given_shape(const std::string& name) const override {
    return op_.given_shape(name) ? &op_.required_shape(name) : nullptr;
  }

  Value read(const std::string& name, bool is_updated) override {
    return op_.elements(is_updated ? op_.updated(name) : op_.input(name));
  }
  DType declare_output(const std::string& name, const Dims& shape, DType default_dtype,
                       std::optional<std::int64_t> greatest_index) override {
    const DType dtype = op_.output(name, shape, default_dtype).dtype;
    if (greatest_index) op_.check_holds(name, "indices up to", *greatest_index);
    return dtype;
  }
  void write(const std::string& name, Value value) override {
    op_.write(name, value.shape(), value, value.type);
  }

 private:
  OpBuilder& op_;
};

void fused(OpBuilder& op) {
  SpecTensors tensors(op);
  language::translate(op.attribute<std::string>("program"), op.attribute<Scalars>("scalars"), tensors, op);
}

}  // namespace

std::vector<OpInfo> fused_ops() {
  return {
      {.name = "fused",
       .summary =
           "a program of elementwise functions, reductions, views and indices; its names are the tensors",
       .attributes = {{.name = "program",
                       .type = AttributeType::text,
                       .summary = "assignments, separated by ';' or line ends",
                       .required = true},
                      {"scalars", AttributeType::scalars, "launch arguments that the program reads by name",
                       Scalars{}},
                      {"deterministic", AttributeType::boolean,
                       "false lets 'put' add floats in any order, by atomics", true}},
       .example =
           R"({"op":"fused","program":"y = x * rsqrt(mean(x * x, axes=[-1]) + eps) * w","scalars":{"eps":1e-6},)"
           R"("tensors":{"x":{"dtype":"bf16","shape":[4,96]},"w":{"dtype":"f32","shape":[96]},"y":{}}})",
       .formula = fused,
       .any_tensors = true},
  };
}

}  // namespace hipkiln::ops
