// For the commands that messages give.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace hipkiln::compiler {

// One word of a POSIX shell, in quotes only if it needs them.
inline std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=:,./").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

}  // namespace hipkiln::compiler
