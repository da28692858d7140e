#include "generator/spec/case_reader.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "generator/spec/canonical.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::spec {
namespace {

[[noreturn]] void refuse_value(std::string_view key, std::string_view expected, const Json& value) {
  refuse("'{}' must be {}, not {}", key, expected, excerpt(one_line(value)));
}

std::optional<scalar::Number> as_number(const Json& value) {
  const bool fits = !value.is_number_unsigned() || std::in_range<std::int64_t>(value.get<std::uint64_t>());
  if (value.is_number_integer() && fits) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) return {};
  const std::string word = folded(value.get_ref<const std::string&>());
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (word == "inf" || word == "+inf" || word == "infinity") return std::numeric_limits<double>::infinity();
  if (word == "-inf" || word == "-infinity") return -std::numeric_limits<double>::infinity();
  return {};
}

Scalar read_scalar(std::string_view key, const Json& value) {
  const auto number = as_number(value);
  if (!number) refuse_value(key, "a number", value);
  return std::visit([](auto n) { return Scalar(n); }, *number);
}

double read_real(std::string_view key, const Json& value) { return read_scalar(key, value); }

double read_tolerance(std::string_view key, const Json& value) {
  const double tolerance = read_real(key, value);
  if (tolerance >= 0) return tolerance;
  refuse_value(key, "at least 0", value);
}

const std::string& read_text(std::string_view key, const Json& value) {
  if (!value.is_string()) refuse_value(key, "a string", value);
  return value.get_ref<const std::string&>();
}

Values read_values(std::string_view key, const Json& json) {
  Values values{.is_list = json.is_array()};
  const auto add = [&](const Json& element) {
    const auto number = element.is_boolean() ? std::int64_t{element.get<bool>()} : as_number(element);
    if (!number) refuse_value(key, R"(one or a flat list of numbers, "nan", "inf" or "-inf")", element);
    values.numbers.push_back(*number);
  };
  if (!values.is_list) add(json);
  for (std::size_t i = 0; values.is_list && i < json.size(); ++i) add(json[i]);
  return values;
}

// Calls `visit(key in lower case, key as written, value)`.
template <class Visit>
void for_each_key(const Json& object, Visit visit) {
  std::set<std::string> seen;
  for (const auto& [written, value] : object.get_ref<const Json::object_t&>()) {
    const auto [key, is_new] = seen.insert(folded(written));
    if (!is_new) refuse("key '{}' is given twice", excerpt(*key));
    visit(*key, written, value);
  }
}

class Reader {
 public:
  Reader(const Bindings& bindings, Case& result) : bindings_(bindings), result_(result) {}

  void read_spec(const Json& object) {
    Spec& spec = result_.spec;
    const ops::OpInfo& op = find_op(object);
    spec.op = op.name;
    for_each_key(object, [&](const std::string& key, const std::string& written, const Json& value) {
      if (key == "op" || key == "vary" || key == "$schema") return;
      if (value.is_null() && (key == "name" || key == "refuse" || key == "specialize")) return;
      if (key == "name") {
        spec.name = read_text(key, value);
      } else if (key == "refuse") {
        result_.refuse = read_text(key, value);
      } else if (key == "specialize") {
        spec.specialize = read_specialize(read_text(key, bound(value)));
      } else if (key == "batch_invariant") {
        spec.batch_invariant = !value.is_null() && read_flag(key, bound(value));
      } else if (key == "tensors") {
        read_tensors(op, value);
      } else if (const ops::AttributeInfo& attribute = find_attribute(op, written); !value.is_null()) {
        spec.attributes[key] = read_attribute(attribute, bound(value));
      }
    });
    spec = canonical(spec);
  }

 private:
  const ops::OpInfo& find_op(const Json& object) const {
    if (!object.is_object()) refuse("a spec must be a JSON object, not {}", excerpt(one_line(object)));
    const Json* name = find_member(object, "op");
    if (!name) refuse("the spec has no key 'op': {}", excerpt(one_line(object)));
    return ops::find_op(read_text("op", bound(*name)));
  }

  const Json& bound(const Json& value) const {
    const auto binding = value.is_string() ? bindings_.find(value.get<std::string>()) : bindings_.end();
    return binding == bindings_.end() ? value : *binding->second;
  }

  static bool read_flag(std::string_view key, const Json& value) {
    if (value == true || value == 1) return true;
    if (value != false && value != 0) refuse_value(key, "true or false", value);
    return false;
  }

  static Specialize read_specialize(const std::string& word) {
    if (same_name(word, "layout")) return Specialize::layout;
    if (same_name(word, "exact")) return Specialize::exact;
    if (same_name(word, "list")) return Specialize::list;
    if (same_name(word, "general")) return Specialize::general;
    if (same_name(word, "dynamic")) return Specialize::dynamic;
    throw SpecError(unknown_name("specialize", word, {"layout", "exact", "list", "general", "dynamic"}));
  }

  Dims read_dims(std::string_view key, const Json& list) const {
    if (!list.is_array()) refuse_value(key, "a list of whole numbers", list);
    Dims dims;
    for (const Json& entry : list) {
      const Json& value = bound(entry);
      const std::optional<std::int64_t> number =
          value.is_string() ? product_of(key, value.get<std::string>()) : read_integer(key, value);
      if (!number)
        refuse_value(key, "whole numbers, names that 'vary' gives numbers, or their products", list);
      dims.push_back(*number);
    }
    return dims;
  }

  // Of "T*768". Nothing unless a name is among its factors.
  std::optional<std::int64_t> product_of(std::string_view key, std::string text) const {
    std::erase(text, ' ');
    std::int64_t product = 1;
    bool has_name = false;
    for (std::size_t start = 0, end = 0; end < text.size(); start = end + 1) {
      end = std::min(text.find('*', start), text.size());
      const auto binding = bindings_.find(text.substr(start, end - start));
      std::int64_t factor = 0;
      if (binding != bindings_.end()) {
        factor = read_integer(key, *binding->second);
        has_name = true;
      } else if (const auto [stop, error] = std::from_chars(&text[start], &text[end], factor);
                 error != std::errc() || stop != &text[end]) {
        return std::nullopt;
      }
      if (__builtin_mul_overflow(product, factor, &product))
        refuse("'{}': {} doesn't fit an i64", key, excerpt(text));
    }
    return has_name ? std::optional(product) : std::nullopt;
  }

  Values read_range(std::string_view key, const Json& list) const {
    constexpr std::string_view expected = "two finite numbers, the least and the greatest";
    if (!list.is_array() || list.size() != 2) refuse_value(key, expected, list);
    const double least = read_real(key, bound(list[0]));
    const double greatest = read_real(key, bound(list[1]));
    if (!std::isfinite(greatest - least) || least > greatest) refuse_value(key, expected, list);
    return {{*as_number(bound(list[0])), *as_number(bound(list[1]))}};
  }

  Attribute read_attribute(const ops::AttributeInfo& attribute, const Json& value) const {
    using enum ops::AttributeType;
    if (attribute.type == real) return read_real(attribute.name, value);
    if (attribute.type == integers && value.is_array()) return read_dims(attribute.name, value);
    if (attribute.type == scalars && value.is_object()) {
      Scalars named;
      for (const auto& entry : value.items())
        named[entry.key()] = read_scalar(excerpt(entry.key()), bound(entry.value()));
      return named;
    }
    if (value.is_boolean()) return value.get<bool>();
    if (value.is_string()) return value.get<std::string>();
    if (value.is_number()) return std::visit([](auto n) { return Attribute(n); }, *as_number(value));
    refuse_attribute(attribute, one_line(value));
  }

  void read_tensors(const ops::OpInfo& op, const Json& tensors) {
    if (!tensors.is_object()) refuse_value("tensors", "an object of tensors by name", tensors);
    for (const auto& [name, value] : tensors.get_ref<const Json::object_t&>()) {
      auto& tensor = result_.spec.tensors[name];
      if (value.is_null()) continue;
      TestData test;
      try {
        tensor = read_tensor(value, test);
      } catch (const SpecError& error) {
        refuse("tensor '{}': {}", excerpt(name), error.what());
      }
      if (test.data || test.expect || test.range)
        result_.test_data[op.any_tensors ? name : folded(name)] = std::move(test);
    }
  }

  TensorSpec read_tensor(const Json& object, TestData& test) const {
    if (!object.is_object()) refuse("it must be an object or null, not {}", excerpt(one_line(object)));
    static const auto& keys =
        *new std::vector<std::string_view>{"dtype", "shape", "strides", "offset", "alignment", "alpha",
                                           "beta",  "data",  "range",   "expect", "rtol",      "atol"};
    TensorSpec tensor;
    for_each_key(object, [&](const std::string& key, const std::string& written, const Json& value) {
      if (std::ranges::count(keys, key) == 0) throw SpecError(unknown_name("key", written, keys));
      if (value.is_null()) return;
      if (key == "dtype") {
        tensor.dtype = parse_dtype(read_text(key, bound(value)));
      } else if (key == "shape" || key == "strides") {
        (key == "shape" ? tensor.shape : tensor.strides) = read_dims(key, bound(value));
      } else if (key == "offset") {
        tensor.offset = read_integer(key, bound(value));
      } else if (key == "alignment") {
        const std::int64_t alignment = read_integer(key, bound(value));
        if (!std::in_range<int>(alignment)) refuse_value(key, "a power of two below 2^31", value);
        tensor.alignment = static_cast<int>(alignment);
      } else if (key == "alpha" || key == "beta") {
        (key == "alpha" ? tensor.alpha : tensor.beta) = read_real(key, bound(value));
      } else if (key == "data" || key == "expect") {
        (key == "data" ? test.data : test.expect) = read_values(key, value);
      } else if (key == "range") {
        test.range = read_range(key, bound(value));
      } else {
        (key == "rtol" ? test.rtol : test.atol) = read_tolerance(key, value);
      }
    });
    return tensor;
  }

  const Bindings& bindings_;
  Case& result_;
};

}  // namespace

const Json* find_member(const Json& object, std::string_view key) {
  if (!object.is_object()) return nullptr;
  for (const auto& [written, value] : object.get_ref<const Json::object_t&>()) {
    if (same_name(written, key)) return &value;
  }
  return nullptr;
}

std::int64_t read_integer(std::string_view key, const Json& value) {
  if (const auto number = as_number(value)) {
    if (const auto* integer = std::get_if<std::int64_t>(&*number)) return *integer;
    if (const auto whole = whole_number(std::get<double>(*number))) return *whole;
  }
  refuse("'{}' takes whole numbers that fit an i64, not {}", key, excerpt(one_line(value)));
}

void read_case(const Json& object, const Bindings& bindings, Case& result) {
  Reader(bindings, result).read_spec(object);
}

}  // namespace hipkiln::spec
