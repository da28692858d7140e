// Specs and cases as JSON. What has its default value is left out.
#include <nlohmann/json.hpp>

#include <cmath>

#include "generator/spec/json_text.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::spec {
namespace {

struct AsJson {
  Json operator()(const auto& value) const { return value; }

  Json operator()(double value) const {
    if (std::isfinite(value)) return value;
    if (std::isnan(value)) return "nan";
    return value > 0 ? "inf" : "-inf";
  }

  Json operator()(const Scalars& scalars) const {
    Json object = Json::object();
    for (const auto& [name, value] : scalars)
      object[name] = value.is_integer() ? Json(value.integer()) : (*this)(static_cast<double>(value));
    return object;
  }

  Json operator()(const Values& values) const {
    Json list = Json::array();
    for (const scalar::Number& number : values.numbers) list.push_back(std::visit(*this, number));
    return values.is_list ? list : list[0];
  }

  Json operator()(const TensorSpec& tensor) const {
    Json object = Json::object();
    if (tensor.dtype) object["dtype"] = name_of(*tensor.dtype);
    if (tensor.shape) object["shape"] = *tensor.shape;
    if (tensor.strides) object["strides"] = *tensor.strides;
    if (tensor.offset != 0) object["offset"] = tensor.offset;
    if (tensor.alignment != full_alignment) object["alignment"] = tensor.alignment;
    if (tensor.alpha != 1) object["alpha"] = (*this)(tensor.alpha);
    if (tensor.beta != 0) object["beta"] = (*this)(tensor.beta);
    return object;
  }

  Json operator()(const Spec& spec) const {
    Json object = Json::object();
    if (!spec.name.empty()) object["name"] = spec.name;
    object["op"] = spec.op;
    for (const auto& [key, value] : spec.attributes) object[key] = std::visit(*this, value);
    if (spec.specialize == Specialize::exact) object["specialize"] = "exact";
    if (spec.specialize == Specialize::list) object["specialize"] = "list";
    if (spec.specialize == Specialize::general) object["specialize"] = "general";
    if (spec.specialize == Specialize::dynamic) object["specialize"] = "dynamic";
    if (spec.batch_invariant) object["batch_invariant"] = true;
    Json& tensors = object["tensors"] = Json::object();
    for (const auto& [name, tensor] : spec.tensors) tensors[name] = tensor ? (*this)(*tensor) : Json();
    return object;
  }
};

constexpr AsJson as_json;

}  // namespace

std::string to_json(const Attribute& value) { return one_line(std::visit(as_json, value)); }

std::string to_json(const Case& test_case) {
  if (test_case.error) return test_case.malformed_json;
  Json object = as_json(test_case.spec);
  if (test_case.refuse) object["refuse"] = *test_case.refuse;
  for (const auto& [name, test] : test_case.test_data) {
    Json& tensor = object["tensors"][name];
    if (test.data) tensor["data"] = as_json(*test.data);
    if (test.range) tensor["range"] = as_json(*test.range);
    if (test.expect) tensor["expect"] = as_json(*test.expect);
    if (test.rtol != 0) tensor["rtol"] = as_json(test.rtol);
    if (test.atol != 0) tensor["atol"] = as_json(test.atol);
  }
  return one_line(object);
}

}  // namespace hipkiln::spec

std::string hipkiln::to_json(const Spec& spec) { return spec::one_line(spec::as_json(spec)); }
