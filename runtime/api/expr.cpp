#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/expr.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "generator/language/tokens.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/messages.hpp"
#include "runtime/api/expr_node.hpp"

namespace hipkiln {

runtime::ExprNode::~ExprNode() {
  // The outermost destructor on this thread lets go of what those inside it hand over.
  thread_local std::vector<expr::Expr>* handed_over = nullptr;
  if (handed_over) {
    handed_over->insert(handed_over->end(), operands.begin(), operands.end());
    return;
  }
  handed_over = &operands;
  while (!operands.empty()) {
    const std::shared_ptr<ExprNode> last = std::move(operands.back().node_);
    operands.pop_back();
  }
  handed_over = nullptr;
}

namespace expr {
namespace {

using runtime::ExprNode;

Expr leaf(std::string text) {
  return ExprNode::wrap(std::make_shared<ExprNode>(std::move(text), std::vector<Expr>(), ""));
}

Expr operation(std::string pattern, std::vector<Expr> operands, Place place) {
  return ExprNode::wrap(std::make_shared<ExprNode>(std::move(pattern), std::move(operands),
                                                   fmt::format("{}:{}", place.file, place.line)));
}

Expr binary(std::string_view sign, const Term& a, const Term& b) {
  return operation(fmt::format("@ {} @", sign), {a.value, b.value}, a.place);
}

// C++ reads `a < b < c` as `(a < b) < c`, where a program's text chains the two.
Expr ordering(std::string_view sign, const Term& a, const Term& b) {
  const std::string& left = ExprNode::of(a.value).pattern;
  if (left == "@ < @" || left == "@ <= @" || left == "@ > @" || left == "@ >= @")
    spec::refuse("{}:{}: comparisons don't chain in C++: write (a < b) & (b < c)", a.place.file,
                 a.place.line);
  return binary(sign, a, b);
}

void add_values(std::vector<Expr>& values, const Argument& argument) {
  const std::vector<Expr>& own = ExprNode::values_of(argument);
  values.insert(values.end(), own.begin(), own.end());
}

// Anything else could be read as more of the program.
std::string_view checked_word(std::string_view word) {
  if (language::is_name(word) && language::Tokens(word).next() == word) return word;
  spec::refuse("'{}' is no word of the language, which has only letters, digits and '_'",
               spec::excerpt(word));
}

Expr putting(std::string_view function, const Term& x, const Term& i, const Term& v,
             const PutOptions& options) {
  static constexpr std::array<std::string_view, 4> fns = {"set", "add", "max", "min"};
  return call(function, {x.value, i.value, v.value},
              {{"axis", options.axis ? Argument(*options.axis) : Argument(none)},
               {"fn", fns.at(static_cast<std::size_t>(options.fn))},
               {"drop", options.drop}},
              x.place);
}

}  // namespace

Expr Expr::literal(bool truth) { return leaf(truth ? "True" : "False"); }
Expr Expr::literal(std::int64_t integer) { return leaf(fmt::to_string(integer)); }
Expr Expr::literal(std::uint64_t integer) { return leaf(fmt::to_string(integer)); }

Expr Expr::literal(double real) {
  const DefaultFloatMode mode;
  std::string digits = fmt::format("{}", real);  // The fewest that read back as the same number.
  if (std::isfinite(real) && digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return leaf(std::move(digits));
}

Expr parameter(std::string_view name) {
  auto node = std::make_shared<ExprNode>(std::string(name), std::vector<Expr>(), "");
  node->is_parameter = true;
  return ExprNode::wrap(std::move(node));
}

Argument::Argument(const Slice& slice, Place place) : place_(place) {
  for (const std::optional<Expr>* bound : {&slice.start, &slice.stop, &slice.step}) {
    if (bound == &slice.stop || (bound == &slice.step && slice.step)) pattern_ += ':';
    if (!bound->has_value()) continue;
    pattern_ += '$';
    values_.push_back(**bound);
  }
}

Argument::Argument(Marker marker, Place place) : pattern_(marker == none ? "None" : "..."), place_(place) {}

std::string Argument::quoted(std::string_view word) { return fmt::format("'{}'", checked_word(word)); }

void Argument::append(const Argument& entry) {
  pattern_.pop_back();
  pattern_.append(pattern_.size() > 1 ? ", " : "").append(entry.pattern_) += ']';
  add_values(values_, entry);
}

Expr Expr::operator[](const Argument& index) const {
  const std::string& entries = ExprNode::pattern_of(index);
  if (entries == "[]") return *this;
  std::vector<Expr> operands(1, *this);
  add_values(operands, index);
  return operation(entries.starts_with('[') ? "@" + entries : "@[" + entries + "]", std::move(operands),
                   index.place());
}

Expr call(std::string_view function, std::initializer_list<Argument> arguments,
          std::initializer_list<std::pair<std::string_view, Argument>> keywords, Place place) {
  std::vector<std::string> listed;
  std::vector<Expr> operands;
  for (const Argument& argument : arguments) {
    listed.push_back(ExprNode::pattern_of(argument));
    add_values(operands, argument);
  }
  for (const auto& [keyword, argument] : keywords) {
    if (ExprNode::pattern_of(argument) == "None") continue;
    listed.push_back(fmt::format("{}={}", checked_word(keyword), ExprNode::pattern_of(argument)));
    add_values(operands, argument);
  }
  return operation(fmt::format("{}({})", checked_word(function), fmt::join(listed, ", ")),
                   std::move(operands), place);
}

Expr operator-(const Term& a) { return operation("-@", std::vector(1, a.value), a.place); }
Expr operator~(const Term& a) { return operation("~@", std::vector(1, a.value), a.place); }
Expr operator+(const Term& a, const Term& b) { return binary("+", a, b); }
Expr operator-(const Term& a, const Term& b) { return binary("-", a, b); }
Expr operator*(const Term& a, const Term& b) { return binary("*", a, b); }
Expr operator/(const Term& a, const Term& b) { return binary("/", a, b); }
Expr operator%(const Term& a, const Term& b) { return binary("%", a, b); }
Expr operator&(const Term& a, const Term& b) { return binary("&", a, b); }
Expr operator|(const Term& a, const Term& b) { return binary("|", a, b); }
Expr operator^(const Term& a, const Term& b) { return binary("^", a, b); }
Expr operator<<(const Term& a, const Term& b) { return binary("<<", a, b); }
Expr operator>>(const Term& a, const Term& b) { return binary(">>", a, b); }
Expr operator<(const Term& a, const Term& b) { return ordering("<", a, b); }
Expr operator<=(const Term& a, const Term& b) { return ordering("<=", a, b); }
Expr operator>(const Term& a, const Term& b) { return ordering(">", a, b); }
Expr operator>=(const Term& a, const Term& b) { return ordering(">=", a, b); }
Expr operator==(const Term& a, const Term& b) { return binary("==", a, b); }
Expr operator!=(const Term& a, const Term& b) { return binary("!=", a, b); }
Expr floor_divide(const Term& a, const Term& b) { return binary("//", a, b); }

Expr pad(const Term& x, const Argument& widths, const PadOptions& options) {
  static constexpr std::array<std::string_view, 4> modes = {"constant", "edge", "reflect", "wrap"};
  return call("pad", {x.value, widths},
              {{"mode", modes.at(static_cast<std::size_t>(options.mode))}, {"value", options.value}},
              x.place);
}

Expr windows(const Term& x, const Argument& sizes, const WindowOptions& options) {
  return call("windows", {x.value, sizes},
              {{"axes", options.axes}, {"strides", options.strides}, {"dilations", options.dilations}},
              x.place);
}

Expr put(const Term& x, const Term& i, const Term& v, const PutOptions& options) {
  return putting("put", x, i, v, options);
}

Expr put_along(const Term& x, const Term& i, const Term& v, const PutOptions& options) {
  return putting("put_along", x, i, v, options);
}

}  // namespace expr
}  // namespace hipkiln
