#pragma once

#include <hipkiln/error.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace hipkiln::language {

// A fault at a place in a program's text. Whoever wrote that text for a user can tell it in the user's terms.
struct ProgramError : SpecError {
  ProgramError(const std::string& message, std::size_t its_offset, std::string_view its_cause)
      : SpecError(message), offset(its_offset), cause(its_cause) {}

  std::size_t offset;
  std::string cause;
};

}  // namespace hipkiln::language
