#include "generator/language/parser.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "generator/language/program_error.hpp"
#include "generator/language/tokens.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::language {
namespace {

using enum Term::Kind;

// Python's binary operators between the comparisons and the unary ones, loosest first.
constexpr std::array<std::string_view, 4> levels[] = {{"|"},        {"^"},      {"&"},
                                                      {"<<", ">>"}, {"+", "-"}, {"*", "/", "//", "%"}};

template <class Number, class... Base>
std::optional<Number> whole_text_as(std::string_view digits, Base... base) {
  Number value = 0;
  const char* start = std::to_address(digits.begin());
  const char* end = start + digits.size();
  const auto result = std::from_chars(start, end, value, base...);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

class Parser {
 public:
  explicit Parser(std::string_view program)
      : program_(program), tokens_(program), next_(tokens_.next()), after_(tokens_.next()) {}

  Syntax parse_program() {
    while (!next_.empty()) {
      if (accept({";", "\n"})) continue;
      if (!is_name(next_)) expected("a name to assign to");
      const std::string_view target = take();
      syntax_.assignments.push_back({target, parse_assigned_value(target)});
      if (!next_.empty() && !accept({";", "\n"})) expected("an operator, ';' or a line end");
    }
    if (syntax_.assignments.empty()) expected("an assignment");
    return std::move(syntax_);
  }

 private:
  std::string_view take() { return std::exchange(next_, std::exchange(after_, tokens_.next())); }

  std::optional<std::string_view> accept_any(std::span<const std::string_view> options) {
    if (next_.empty() || std::ranges::find(options, next_) == options.end()) return {};
    return take();
  }
  std::optional<std::string_view> accept(std::initializer_list<std::string_view> options) {
    return accept_any(options);
  }

  void expect(std::string_view token) {
    if (!accept({token})) expected(fmt::format("'{}'", token));
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (next_ == "and" || next_ == "or")
      refuse_at(program_, next_, fmt::format("there is no '{}'; write (a) & (b), or (a) | (b)", next_));
    std::string found = fmt::format("'{}'", spec::excerpt(next_));
    if (next_.empty() || next_ == "\n") found = next_.empty() ? "the end" : "a line end";
    refuse_at(program_, next_, fmt::format("expected {}, but found {}", what, found));
  }

  int add(Term term) {
    const bool is_signed_number =
        term.kind == operation && term.operands.size() == 1 && syntax_.terms[term.operands[0]].kind == number;
    if (term.kind == call || (term.kind == operation && !is_signed_number) || term.kind == subscript)
      ++operations_;
    if (operations_ > max_program_operations)
      refuse_at(program_, term.text,
                fmt::format("its length is above the limit of {} operations", max_program_operations));
    if (syntax_.terms.size() == max_program_terms)
      refuse_at(program_, term.text,
                fmt::format("its length is above the limit of {} terms", max_program_terms));
    syntax_.terms.push_back(std::move(term));
    return static_cast<int>(syntax_.terms.size()) - 1;
  }

  int add_operation(std::string_view sign, std::vector<int> operands, std::optional<int> chained_to = {}) {
    return add({.kind = operation, .text = sign, .operands = std::move(operands), .chained_to = chained_to});
  }

  int parse_assigned_value(std::string_view target) {
    if (const auto sign =
            accept({"+=", "-=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=", "<<=", ">>="})) {
      const int old = add({.kind = name, .text = target});
      return add_operation(sign->substr(0, sign->size() - 1), {old, parse_comparison()});
    }
    expect("=");
    return parse_comparison();
  }

  int parse_comparison() {
    int left = parse_level(0);
    std::optional<int> chain;
    while (const auto sign = accept({"<", "<=", ">", ">=", "==", "!="})) {
      const int right = parse_level(0);
      chain = add_operation(*sign, {std::exchange(left, right), right}, chain);
    }
    return chain.value_or(left);
  }

  int parse_level(std::size_t level) {
    if (level == std::size(levels)) return parse_factor();
    int left = parse_level(level + 1);
    while (const auto sign = accept_any(levels[level]))
      left = add_operation(*sign, {left, parse_level(level + 1)});
    return left;
  }

  // Every recursion passes through here.
  int parse_factor() {
    if (depth_ > max_program_nesting)
      refuse_at(program_, next_,
                fmt::format("its nesting is deeper than the limit of {}", max_program_nesting));
    // Its digits alone are past the integers.
    if (next_ == "-" && after_ == "9223372036854775808") {
      take();
      return add({.text = take(), .number = std::numeric_limits<std::int64_t>::min()});
    }
    ++depth_;
    const auto sign = accept({"-", "+", "~"});
    const int operand = sign ? parse_factor() : parse_power();
    --depth_;
    return sign && sign != "+" ? add_operation(*sign, {operand}) : operand;
  }

  int parse_power() {
    int base = parse_primary();
    while (const auto bracket = accept({"["})) {
      Term term{.kind = subscript, .text = *bracket, .operands = {base}};
      if (next_ == "]") expected("an index");
      parse_entries("]", [&] {
        const int entry = parse_index();
        const Term& own = syntax_.terms[entry];
        // As in Python, a tuple that is the whole subscript stands for its entries: `x[()]`.
        const bool is_all = term.operands.size() == 1 && next_ == "]" && own.kind == list && own.text == "(";
        const std::span<const int> entries = is_all ? own.operands : std::span(&entry, 1);
        term.operands.insert(term.operands.end(), entries.begin(), entries.end());
      });
      base = add(std::move(term));
    }
    const auto sign = accept({"**"});
    return sign ? add_operation(*sign, {base, parse_factor()}) : base;
  }

  template <class ParseEntry>
  void parse_entries(std::string_view closing, const ParseEntry& parse_entry) {
    while (!accept({closing})) {
      parse_entry();
      if (next_ != closing && !accept({","})) expected(fmt::format("',' or '{}'", closing));
    }
  }

  int parse_index() {
    if (next_ == "...") return add({.kind = ellipsis, .text = take()});
    const auto parse_bound = [&] {
      return next_ == ":" || next_ == "," || next_ == "]" ? add({.kind = omitted, .text = next_})
                                                          : parse_comparison();
    };
    const int start = next_ == ":" ? parse_bound() : parse_comparison();
    const auto colon = accept({":"});
    if (!colon) return start;
    const int stop = parse_bound();
    const int step = accept({":"}) ? parse_bound() : add({.kind = omitted, .text = next_});
    return add({.kind = slice, .text = *colon, .operands = {start, stop, step}});
  }

  int parse_primary() {
    if (const auto bracket = accept({"(", "["})) return parse_bracketed(*bracket);
    if (is_number(next_)) return add({.text = next_, .number = parse_literal()});
    if (is_string(next_)) {
      if (next_.size() < 2 || next_.back() != next_.front())
        refuse_at(program_, next_, "this string has no closing quote");
      const std::string_view quoted = take();
      return add({.kind = string, .text = quoted.substr(1, quoted.size() - 2)});
    }
    if (!is_name(next_)) expected("a name, a number or '('");
    const std::string_view token = take();
    return accept({"("}) ? parse_call(token) : add({.kind = name, .text = token});
  }

  int parse_bracketed(std::string_view bracket) {
    Term term{.kind = list, .text = bracket};
    if (bracket == "(" && next_ != ")") {
      term.operands.push_back(parse_comparison());
      if (!accept({","})) {
        expect(")");
        return term.operands.front();
      }
    }
    parse_entries(bracket == "(" ? ")" : "]", [&] { term.operands.push_back(parse_comparison()); });
    return add(std::move(term));
  }

  int parse_call(std::string_view function) {
    Term term{.kind = call, .text = function};
    parse_entries(")", [&] {
      if (!is_name(next_) || after_ != "=") return term.operands.push_back(parse_comparison());
      const std::string_view keyword = take();
      take();
      term.keywords.push_back({keyword, parse_comparison()});
    });
    return add(std::move(term));
  }

  Scalar parse_literal() {
    const std::string_view token = take();
    std::string digits = spec::folded(token);
    std::erase(digits, '_');
    if (digits.starts_with("0x") || digits.starts_with("0b")) {
      if (const auto bits = whole_text_as<std::uint64_t>(digits.substr(2), digits[1] == 'x' ? 16 : 2))
        return static_cast<std::int64_t>(*bits);
      refuse_at(program_, token, fmt::format("'{}' is not a number that 64 bits hold", spec::excerpt(token)));
    }
    if (const auto integer = whole_text_as<std::int64_t>(digits)) return *integer;
    if (const auto real = whole_text_as<double>(digits)) return *real;
    refuse_at(program_, token, fmt::format("'{}' is not a number that an f64 holds", spec::excerpt(token)));
  }

  std::string_view program_;
  Tokens tokens_;
  std::string_view next_;
  std::string_view after_;
  int depth_ = 0;
  std::size_t operations_ = 0;
  Syntax syntax_;
};

}  // namespace

Syntax parse(std::string_view program) {
  if (program.size() > max_program_bytes) {
    spec::refuse("'program': its length, {} bytes, is above the limit of {}", program.size(),
                 max_program_bytes);
  }
  return Parser(program).parse_program();
}

void refuse_at(std::string_view program, std::string_view place, std::string_view message) {
  const auto offset = static_cast<std::size_t>(place.data() - program.data());
  throw ProgramError(fmt::format("'program', {}: {}\n{}", spec::line_and_column(program, offset), message,
                                 spec::line_with_caret(program, offset)),
                     offset, message);
}

}  // namespace hipkiln::language
