// A traced function, ready for one-line calls: its text, and what each operand of a call is to that.
#pragma once

#include <hipkiln/arguments.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "generator/language/program_error.hpp"
#include "runtime/api/call.hpp"
#include "runtime/api/trace.hpp"

namespace hipkiln::runtime {

class TracedProgram {
 public:
  enum class Use : std::uint8_t { none, read, updated, result };
  struct Slot {
    std::string name;
    Use use = Use::none;
  };

  // Throws SpecError for one that has no result, updates a parameter twice, or is past the language's limits.
  TracedProgram(Trace trace, const FusedOptions& options);

  // Gives a call of `fused` its attributes.
  void add_to(Call& call) const;

  [[nodiscard]] const std::shared_ptr<const HashedProgram>& program() const { return program_; }
  // The parameters, and then the results that aren't updates.
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }

  // Gives what `work` returns. If that finds a fault in the text, the error names the user's operation
  // instead.
  template <class Work>
  auto explaining(const Work& work) const try {
    return work();
  } catch (const language::ProgramError& error) {
    throw SpecError(operation_at(trace_, error.offset) + ": " + error.cause);
  }

 private:
  Trace trace_;
  FusedOptions options_;
  std::vector<Slot> slots_;
  std::shared_ptr<const HashedProgram> program_;
};

}  // namespace hipkiln::runtime
