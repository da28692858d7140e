// The op table for people and for editors.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "generator/ops/op_table.hpp"
#include "generator/spec/dtype_names.hpp"
#include "generator/spec/json_text.hpp"
#include "generator/spec/messages.hpp"
#include "generator/spec/spec_file.hpp"

namespace hipkiln::ops {
namespace {

using spec::Json;

std::string_view type_name(AttributeType type) {
  switch (type) {
    case AttributeType::boolean: return "boolean";
    case AttributeType::integer: return "integer";
    case AttributeType::real: return "number";
    case AttributeType::choice: return "choice";
    case AttributeType::text: return "string";
    case AttributeType::integers: return "integers";
    case AttributeType::scalars: return "scalars";
  }
  throw InternalError("an attribute's type has no name");
}

std::string_view presence_name(Presence presence) {
  switch (presence) {
    case Presence::required: return "required";
    case Presence::optional: return "optional";
    case Presence::by_default: return "default";
  }
  throw InternalError("a presence has no name");
}

std::string describe_attribute(const AttributeInfo& attribute) {
  std::string form(type_name(attribute.type));
  if (!attribute.choices.empty()) form = fmt::format("{}", fmt::join(attribute.choices, " | "));
  if (attribute.required) form += ", required";
  if (attribute.default_value) form += ", default " + spec::to_json(*attribute.default_value);
  return fmt::format("  {:<18}{} ({})\n", attribute.name, attribute.summary, form);
}

std::string describe_tensors(std::string_view title, const std::vector<TensorInfo>& tensors) {
  std::string text = tensors.empty() ? "" : fmt::format("\n{}:\n", title);
  for (const TensorInfo& tensor : tensors) {
    text += fmt::format("  {:<18}{}{}\n", tensor.name,
                        tensor.presence == Presence::optional ? "optional; " : "", tensor.summary);
  }
  return text;
}

Json reference_to(std::string_view definition) {
  return {{"$ref", fmt::format("#/definitions/{}", definition)}};
}

Json attribute_schema(const AttributeInfo& attribute) {
  Json value = reference_to(type_name(attribute.type));
  if (!attribute.choices.empty()) value = {{"enum", attribute.choices}};
  if (attribute.minimum) value = {{"type", type_name(attribute.type)}, {"minimum", *attribute.minimum}};
  Json schema{{"description", attribute.summary}, {"anyOf", {value, reference_to("varied")}}};
  if (attribute.default_value) schema["default"] = Json::parse(spec::to_json(*attribute.default_value));
  return schema;
}

Json tensors_schema(const OpInfo& op) {
  if (op.any_tensors) return {{"additionalProperties", reference_to("tensor")}};
  Json schema{{"additionalProperties", false}};
  for (const auto* tensors : {&op.inputs, &op.outputs}) {
    for (const TensorInfo& tensor : *tensors) {
      const bool is_required = tensor.presence == Presence::required;
      schema["properties"][std::string(tensor.name)] = {
          {"description", tensor.summary}, {"allOf", {reference_to(is_required ? "input" : "tensor")}}};
      if (is_required) schema["required"].push_back(tensor.name);
    }
  }
  return schema;
}

Json op_schema(const OpInfo& op, const Json& common_keys) {
  Json then{{"description", op.summary}, {"additionalProperties", false}};
  for (const auto& key : common_keys.items()) then["properties"][key.key()] = true;
  then["properties"]["tensors"] = tensors_schema(op);
  for (const AttributeInfo& attribute : op.attributes) {
    then["properties"][std::string(attribute.name)] = attribute_schema(attribute);
    if (attribute.required) then["required"].push_back(attribute.name);
  }
  return {{"if", {{"properties", {{"op", {{"const", op.name}}}}}, {"required", {"op"}}}}, {"then", then}};
}

// What no op changes. The schema describes the tidy spelling: lower case, and names in `vary` capitalised.
constexpr std::string_view schema_frame = R"json({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "hipkiln spec file",
  "allowComments": true,
  "if": {"type": "array"},
  "then": {"items": {"$ref": "#/definitions/spec"}},
  "else": {"$ref": "#/definitions/spec"},
  "definitions": {
    "varied": {"type": "string", "pattern": "^([0-9]+ *[*] *)*[A-Z]", "description": "a name from vary"},
    "boolean": {"type": "boolean"},
    "string": {"type": "string"},
    "integer": {"anyOf": [{"type": "integer"}, {"$ref": "#/definitions/varied"}]},
    "integers": {"anyOf": [{"type": "array", "items": {"$ref": "#/definitions/integer"}, "maxItems": 16},
                           {"$ref": "#/definitions/integer"}]},
    "number": {"anyOf": [{"type": "number"}, {"enum": ["nan", "inf", "-inf"]}, {"$ref": "#/definitions/varied"}]},
    "scalars": {"type": "object", "additionalProperties": {"$ref": "#/definitions/number"}},
    "element": {"anyOf": [{"type": ["number", "boolean"]}, {"enum": ["nan", "inf", "-inf"]}]},
    "values": {"anyOf": [{"$ref": "#/definitions/element"},
                         {"type": "array", "items": {"$ref": "#/definitions/element"}}]},
    "input": {"type": "object", "required": ["dtype", "shape"], "allOf": [{"$ref": "#/definitions/tensor"}]},
    "tensor": {
      "type": ["object", "null"],
      "additionalProperties": false,
      "properties": {
        "dtype": {"anyOf": [{"$ref": "#/definitions/dtype"}, {"$ref": "#/definitions/varied"}]},
        "shape": {"$ref": "#/definitions/integers"},
        "strides": {"description": "in elements", "allOf": [{"$ref": "#/definitions/integers"}]},
        "offset": {"description": "in elements, to element 0", "allOf": [{"$ref": "#/definitions/integer"}]},
        "alignment": {"description": "in bytes, of the buffer", "allOf": [{"$ref": "#/definitions/integer"}]},
        "alpha": {"description": "the result's factor", "allOf": [{"$ref": "#/definitions/number"}]},
        "beta": {"description": "the old contents' factor", "allOf": [{"$ref": "#/definitions/number"}]},
        "data": {"$ref": "#/definitions/values"},
        "range": {"type": "array", "minItems": 2, "maxItems": 2, "items": {"type": ["number", "string"]}},
        "expect": {"$ref": "#/definitions/values"},
        "rtol": {"type": "number", "minimum": 0},
        "atol": {"type": "number", "minimum": 0}
      }
    },
    "range": {"type": "object", "required": ["min", "max"], "additionalProperties": false,
              "properties": {"min": {"type": "integer"}, "max": {"type": "integer"}}},
    "spec": {
      "type": "object",
      "required": ["op", "tensors"],
      "properties": {
        "$schema": {"type": "string"},
        "name": {"type": "string"},
        "op": {"anyOf": [{"$ref": "#/definitions/op"}, {"$ref": "#/definitions/varied"}]},
        "tensors": {"type": "object"},
        "vary": {"type": "object", "description": "names that take each of their values in turn",
                 "additionalProperties": {"anyOf": [{"type": "array", "minItems": 1},
                                                    {"$ref": "#/definitions/range"}]}},
        "specialize": {"anyOf": [{"enum": ["layout", "exact", "list", "general", "dynamic"]}, {"$ref": "#/definitions/varied"}]},
        "batch_invariant": {"anyOf": [{"type": "boolean"}, {"$ref": "#/definitions/varied"}]},
        "refuse": {"type": "string", "description": "the spec must be rejected with this word"}
      }
    }
  }
})json";

}  // namespace

std::string describe(const OpInfo& op) {
  std::string text = fmt::format("{}: {}\n", op.name, op.summary);
  if (!op.attributes.empty()) text += "\nattributes:\n";
  for (const AttributeInfo& attribute : op.attributes) text += describe_attribute(attribute);
  return fmt::format("{}{}{}\nexample:\n  {}\n", text, describe_tensors("inputs", op.inputs),
                     describe_tensors("outputs", op.outputs), op.example);
}

std::string describe_as_json(const OpInfo& op) {
  Json object{{"name", op.name}, {"summary", op.summary}, {"attributes", Json::array()}};
  for (const AttributeInfo& attribute : op.attributes) {
    Json entry{{"name", attribute.name},
               {"type", type_name(attribute.type)},
               {"summary", attribute.summary},
               {"required", attribute.required}};
    if (attribute.default_value) entry["default"] = Json::parse(spec::to_json(*attribute.default_value));
    if (!attribute.choices.empty()) entry["choices"] = attribute.choices;
    object["attributes"].push_back(entry);
  }
  for (const auto& [key, tensors] : {std::pair("inputs", &op.inputs), std::pair("outputs", &op.outputs)}) {
    object[key] = Json::array();
    for (const TensorInfo& tensor : *tensors) {
      object[key].push_back(
          {{"name", tensor.name}, {"presence", presence_name(tensor.presence)}, {"summary", tensor.summary}});
    }
  }
  object["example"] = Json::parse(op.example);
  return spec::one_line(object);
}

std::string json_schema() {
  Json schema = Json::parse(schema_frame);
  Json& definitions = schema["definitions"];
  definitions["dtype"] = {{"enum", spec::dtype_names()}};
  definitions["op"] = {{"enum", spec::names_in(op_table())}};
  const Json common_keys = definitions["spec"]["properties"];
  for (const OpInfo& op : op_table()) definitions["spec"]["allOf"].push_back(op_schema(op, common_keys));
  return schema.dump(2);
}

}  // namespace hipkiln::ops
