#include "generator/language/tokens.hpp"

namespace hipkiln::language {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_name(char c) { return starts_name(c) || is_digit(c); }

std::size_t token_length(std::string_view rest) {
  std::size_t length = 1;
  const auto extend_while = [&](auto belongs) {
    while (length < rest.size() && belongs(rest[length])) ++length;
    return length;
  };
  if (is_name(rest)) return extend_while(continues_name);
  if (is_number(rest)) {
    const bool is_hexadecimal = rest.starts_with("0x") || rest.starts_with("0X");
    return extend_while([&](char c) {
      const bool after_e = !is_hexadecimal && (rest[length - 1] == 'e' || rest[length - 1] == 'E');
      return continues_name(c) || c == '.' || (after_e && (c == '+' || c == '-'));
    });
  }
  if (is_string(rest)) {
    extend_while([&](char c) { return c != rest[0] && c != '\n'; });
    return rest.substr(length).starts_with(rest[0]) ? length + 1 : length;
  }
  if (rest[0] == '#') return extend_while([](char c) { return c != '\n'; });
  for (const std::string_view sign : {"...", "**=", "//=", "<<=", ">>=", "<=", ">=", "==", "!=", "**", "//",
                                      "<<",  ">>",  "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^="}) {
    if (rest.starts_with(sign)) return sign.size();
  }
  return extend_while(
      [&](char c) { return (rest[0] & c & 0x80) != 0; });  // Keeps a non-ASCII character whole.
}

}  // namespace

bool is_name(std::string_view token) { return !token.empty() && starts_name(token[0]); }

bool is_number(std::string_view token) {
  if (token.starts_with('.')) token.remove_prefix(1);
  return !token.empty() && is_digit(token[0]);
}

bool is_string(std::string_view token) { return token.starts_with('"') || token.starts_with('\''); }

std::string_view Tokens::next() {
  while (!rest_.empty()) {
    const std::string_view token = rest_.substr(0, token_length(rest_));
    const char first = token[0];
    rest_.remove_prefix(token.size());
    if (first == '(' || first == '[') ++open_brackets_;
    if (first == ')' || first == ']') --open_brackets_;
    const bool is_space =
        first == ' ' || first == '\t' || first == '\r' || (first == '\n' && open_brackets_ > 0);
    if (!is_space && first != '#') return token;
  }
  return rest_;
}

}  // namespace hipkiln::language
