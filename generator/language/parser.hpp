// The text of a fused program to a syntax tree. The tree knows nothing of tensors or of which functions
// exist.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hipkiln::language {

inline constexpr std::size_t max_program_bytes = 8 << 20;
inline constexpr int max_program_nesting = 64;
inline constexpr std::size_t max_program_operations = 100'000;  // Operators, calls and subscripts.
inline constexpr std::size_t max_program_terms = 1'000'000;     // Those, and names, numbers and lists.

struct Keyword {
  std::string_view name;
  int value = 0;
};

struct Term {
  enum class Kind : std::uint8_t {
    number,
    name,
    call,
    operation,
    subscript,  // Of its first operand, by the others.
    list,
    string,   // Its text is what is between the quotes.
    slice,    // Start, stop and step.
    omitted,  // One of those.
    ellipsis,
  };

  Kind kind = Kind::number;
  std::string_view text;      // A part of the program's text, so it also gives the position.
  Scalar number;              // An integer if it has no point or exponent.
  std::vector<int> operands;  // Earlier terms.
  std::vector<Keyword> keywords;
  // In `a < b < c`, the term `a < b` for the second `<`: the chain holds where both do.
  std::optional<int> chained_to;
};

struct Assignment {
  std::string_view name;
  int value = 0;  // The last of this assignment's terms, which follow those of the one before.
};

struct Syntax {
  std::vector<Term> terms;
  std::vector<Assignment> assignments;
};

// The result points into `program`. Throws SpecError with line and column.
Syntax parse(std::string_view program);

// Throws SpecError with the line and column of `place`, a part of `program`, and a caret under it.
[[noreturn]] void refuse_at(std::string_view program, std::string_view place, std::string_view message);

}  // namespace hipkiln::language
