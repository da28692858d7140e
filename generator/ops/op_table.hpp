// What each op takes and gives. Validation, `hipkiln ops` and the JSON Schema all read this one table.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hipkiln::ops {

class OpBuilder;

enum class AttributeType : std::uint8_t { boolean, integer, real, choice, text, integers, scalars };

struct AttributeInfo {
  std::string_view name;
  AttributeType type = AttributeType::integer;
  std::string_view summary;
  std::optional<Attribute> default_value = {};
  bool required = false;  // With neither this nor a default, `summary` says what leaving it out means.
  std::vector<std::string_view> choices = {};
  std::optional<double> minimum = {};
  bool is_launch_scalar = false;  // Its value selects no kernel, beyond whether it is 0.
};

enum class Presence : std::uint8_t {
  required,    // An input that must be named.
  optional,    // Exists when it is named.
  by_default,  // An output that exists unless it is null.
};

// The random values that suit a tensor which an op reads.
enum class ValueHint : std::uint8_t {
  any,           // Both signs, of order 1.
  positive,      // Well above 0: variance, rstd, what a logarithm takes, softmax's y.
  negative,      // log_softmax's y.
  near_one,      // The factors of a product, which would otherwise overflow or vanish.
  mask,          // 0 or 1.
  roi,           // [batch, 2 * (rank - 1)]: begins and then lengths, within the tensor "x".
  element_count  // A whole number from 1 up.
};

struct TensorInfo {
  std::string_view name;
  Presence presence = Presence::required;
  std::string_view summary;
  ValueHint hint = ValueHint::any;
};

struct OpInfo {
  std::string_view name;
  std::string_view summary;
  std::vector<AttributeInfo> attributes;
  std::vector<TensorInfo> inputs;  // A name may be in both lists: the attributes then decide which it is.
  std::vector<TensorInfo> outputs;
  std::string_view example;  // A whole spec, as one line of JSON.
  void (*formula)(OpBuilder&) = nullptr;
  bool any_tensors = false;  // `fused`: the program names the tensors.
};

const std::vector<OpInfo>& op_table();

// Takes any letter case. Throws SpecError with the nearest name.
const OpInfo& find_op(std::string_view name);

// The op's attributes, tensors and example as text for a terminal, and as a JSON object.
std::string describe(const OpInfo& op);
std::string describe_as_json(const OpInfo& op);

// A JSON Schema (draft 7) of a spec file.
std::string json_schema();

// The table's hint, adjusted for the spec's attributes.
ValueHint value_hint(const Spec& spec, std::string_view tensor);

}  // namespace hipkiln::ops
