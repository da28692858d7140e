// Cuts a program's text into names, numbers, strings and signs.
#pragma once

#include <string_view>

namespace hipkiln::language {

bool is_name(std::string_view token);
bool is_number(std::string_view token);
bool is_string(std::string_view token);  // It may lack its closing quote.

// As in Python, a line end inside brackets is a space.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  // Empty at the end.
  std::string_view next();

 private:
  std::string_view rest_;
  int open_brackets_ = 0;
};

}  // namespace hipkiln::language
