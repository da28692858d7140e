// What C++'s expressions and Python's decorator record of a function, and the program's text for it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace hipkiln::runtime {

struct Trace {
  struct Step {
    // Its text, with a hole for each operand: "sum($, axes=[$])", or "@ * @" where an operand that is itself
    // an operator needs brackets. A number has no operands, and a parameter has its name here.
    std::string pattern;
    std::vector<int> operands = {};  // Earlier steps.
    std::string place = {};          // "model.py:12".
  };
  struct Result {
    int value = 0;
    std::optional<int> target = {};  // The parameter that it updates.
    std::string name = {};           // If it updates none.
  };

  std::size_t parameters = 0;  // They are the first steps.
  std::vector<Step> steps;
  std::vector<Result> results;
  // An output's default dtype follows the first float tensor that is read. This makes that the first
  // parameter.
  bool reads_parameters_in_order = false;
};

// Replaces each name that the language would refuse or misread, and each that is missing or taken.
void make_names_safe(Trace& trace);

// How often each step is an operand of one that a result needs, or is a result.
std::vector<int> count_uses(const Trace& trace);

// The names must be safe. Its length is in proportion to the trace's, and its nesting is bounded.
std::string text_of(const Trace& trace);

// The operation at this byte of that text, as the user knows it: "model.py:12, in `x + sum(...)`".
std::string operation_at(const Trace& trace, std::size_t offset);

}  // namespace hipkiln::runtime
