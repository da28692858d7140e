// The arguments of one call, by the names of its parameters.
#pragma once

#include <hipkiln/error.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "generator/language/parser.hpp"
#include "generator/language/values.hpp"

namespace hipkiln::language {

// A program's terms, with what those so far have come to. All that throw SpecError name `what`.
class Terms {
 public:
  explicit Terms(const Syntax& syntax) : syntax_(syntax) {}

  // Nothing for a term that is no value, such as a list.
  void add(std::optional<Shaped> value) { values_.push_back(std::move(value)); }
  [[nodiscard]] int count() const { return static_cast<int>(values_.size()); }

  const Term& operator[](int term) const { return syntax_.terms[term]; }
  [[nodiscard]] bool is_none(int term) const;
  [[nodiscard]] const Shaped& value(int term, std::string_view what) const;
  [[nodiscard]] double number(int term, std::string_view what) const;
  // One that follows from numbers and sizes alone.
  [[nodiscard]] std::int64_t integer(int term, std::string_view what) const;
  // A list's entries, or else the term itself.
  [[nodiscard]] std::vector<int> entries(int term) const;
  [[nodiscard]] Dims integers(int term, std::string_view what) const;

 private:
  [[nodiscard]] std::string description(int term) const;

  const Syntax& syntax_;
  std::vector<std::optional<Shaped>> values_;
};

// A fault in a part of a term, which the message should point at.
struct ErrorAt : SpecError {
  ErrorAt(std::string_view its_place, const std::string& message) : SpecError(message), place(its_place) {}
  std::string_view place;
};

class Arguments {
 public:
  // The first `required` parameters must be given.
  Arguments(const Terms& terms, const Term& call, std::span<const std::string_view> parameters,
            std::size_t required);

  [[nodiscard]] const Terms& terms() const { return terms_; }
  [[nodiscard]] const std::string& function() const { return function_; }
  [[nodiscard]] bool is_positional(std::string_view name) const { return place_of(name) < positional_; }
  [[nodiscard]] bool has(std::string_view name) const { return term(name) >= 0; }
  [[nodiscard]] int term(std::string_view name) const { return given_.at(place_of(name)); }

  [[nodiscard]] const Shaped& value(std::string_view name) const {
    return terms_.value(term(name), quoted(name));
  }
  [[nodiscard]] double number(std::string_view name) const { return terms_.number(term(name), quoted(name)); }
  [[nodiscard]] std::int64_t integer(std::string_view name) const {
    return terms_.integer(term(name), quoted(name));
  }
  [[nodiscard]] Dims integers(std::string_view name) const {
    return terms_.integers(term(name), quoted(name));
  }
  [[nodiscard]] std::string_view string(std::string_view name) const;
  // The dimension of `shape` that the parameter `axis` names.
  [[nodiscard]] int axis(const Dims& shape, std::int64_t by_default) const;
  [[nodiscard]] std::int64_t listed_axis(std::int64_t by_default) const;

 private:
  [[nodiscard]] std::size_t place_of(std::string_view name) const;
  static std::string quoted(std::string_view name) { return "'" + std::string(name) + "'"; }

  const Terms& terms_;
  std::span<const std::string_view> parameters_;
  std::string function_;
  std::size_t positional_;
  bool is_axis_none_ = false;
  std::vector<int> given_;  // For each parameter, or -1.
};

// A function that takes more than values.
struct Form {
  std::string_view name;
  std::vector<std::string_view> parameters;
  std::size_t required = 1;
  Shaped (*evaluate)(const Values& values, const Arguments& arguments) = nullptr;
};

}  // namespace hipkiln::language
