#include "generator/language/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "generator/spec/canonical.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {

bool Terms::is_none(int term) const {
  const Term::Kind kind = (*this)[term].kind;
  return kind == Term::Kind::omitted || (kind == Term::Kind::name && !values_[term]);
}

std::string Terms::description(int term) const {
  if (is_none(term)) return "None";
  const std::optional<Shaped>& value = values_[term];
  if (!value) return (*this)[term].kind == Term::Kind::string ? "a string" : "a list";
  if (value->typed.number) return fmt::format("{}", *value->typed.number);
  if (value->typed.scalar) return "a scalar, whose value comes at launch";
  return fmt::format("{} of shape {}", value->typed.is_float() ? "a computed float" : "a computed value",
                     spec::show(value->shape));
}

const Shaped& Terms::value(int term, std::string_view what) const {
  const std::optional<Shaped>& value = values_[term];
  if (!value)
    throw ErrorAt((*this)[term].text, fmt::format("{} takes a value, not {}", what, description(term)));
  return *value;
}

double Terms::number(int term, std::string_view what) const {
  if (const std::optional<Shaped>& value = values_[term]; value && value->shape.empty()) {
    if (const auto known = value->typed.known_integer()) return static_cast<double>(*known);
    if (value->typed.number) return *value->typed.number;
  }
  throw ErrorAt((*this)[term].text, fmt::format("{} takes a number, not {}", what, description(term)));
}

std::int64_t Terms::integer(int term, std::string_view what) const {
  if (const std::optional<Shaped>& value = values_[term]; value && value->shape.empty()) {
    if (const auto known = value->typed.known_integer()) return *known;
    if (const auto whole = value->typed.number ? spec::whole_number(*value->typed.number) : std::nullopt)
      return *whole;
  }
  throw ErrorAt((*this)[term].text,
                fmt::format("{} takes whole numbers, from numbers and size() with + - * // %, not {}", what,
                            description(term)));
}

std::vector<int> Terms::entries(int term) const {
  return (*this)[term].kind == Term::Kind::list ? (*this)[term].operands : std::vector{term};
}

Dims Terms::integers(int term, std::string_view what) const {
  Dims numbers;
  for (const int entry : entries(term)) numbers.push_back(integer(entry, what));
  return numbers;
}

Arguments::Arguments(const Terms& terms, const Term& call, std::span<const std::string_view> parameters,
                     std::size_t required)
    : terms_(terms),
      parameters_(parameters),
      function_(spec::folded(call.text)),
      positional_(call.operands.size()),
      given_(call.operands) {
  if (given_.size() > parameters.size())
    spec::refuse("'{}' takes at most {} ({}), not {}", function_,
                 parameters.size() == 1 ? "1 argument" : fmt::format("{} arguments", parameters.size()),
                 fmt::join(parameters, ", "), given_.size());
  given_.resize(parameters.size(), -1);
  for (const auto& [keyword, value] : call.keywords) {
    const auto found = std::ranges::find(parameters, spec::folded(keyword));
    if (found == parameters.end())
      throw ErrorAt(keyword, spec::unknown_name("keyword", keyword, {parameters.begin(), parameters.end()}));
    if (std::exchange(given_[found - parameters.begin()], value) >= 0)
      throw ErrorAt(keyword, fmt::format("'{}' is given twice", keyword));
  }
  for (std::size_t place = 0; place < given_.size(); ++place) {
    if (place < required && given_[place] < 0)
      spec::refuse("'{}' needs its argument '{}'", function_, parameters[place]);
    if (place < required || given_[place] < 0 || !terms.is_none(given_[place])) continue;
    given_[place] = -1;
    is_axis_none_ |= parameters[place] == "axis";
  }
}

std::size_t Arguments::place_of(std::string_view name) const {
  return std::ranges::find(parameters_, name) - parameters_.begin();
}

std::string_view Arguments::string(std::string_view name) const {
  const Term& given = terms_[term(name)];
  if (given.kind != Term::Kind::string)
    throw ErrorAt(given.text, fmt::format("'{}' takes a string in quotes", name));
  return given.text;
}

int Arguments::axis(const Dims& shape, std::int64_t by_default) const {
  return graph::checked_dimensions("axis", {listed_axis(by_default)}, shape).front();
}

std::int64_t Arguments::listed_axis(std::int64_t by_default) const {
  // In NumPy it means all axes as one, so the default would be a wrong result.
  if (is_axis_none_) spec::refuse("'{}' takes no axis=None: use reshape(x, [-1]) for that", function_);
  return has("axis") ? integer("axis") : by_default;
}

}  // namespace hipkiln::language
