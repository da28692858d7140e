#include "runtime/api/traced_program.hpp"

#include <utility>

#include "cache/hash.hpp"
#include "generator/language/parser.hpp"
#include "generator/spec/messages.hpp"

namespace hipkiln::runtime {

TracedProgram::TracedProgram(Trace trace, const FusedOptions& options)
    : trace_(std::move(trace)), options_(options) {
  if (trace_.results.empty()) spec::refuse("a program needs a result or an update, and this has none");
  make_names_safe(trace_);
  const std::vector<int> uses = count_uses(trace_);
  std::size_t operations = 0;
  for (std::size_t id = 0; id < uses.size(); ++id) {
    if (id < trace_.parameters)
      slots_.push_back({trace_.steps[id].pattern, uses[id] > 0 ? Use::read : Use::none});
    if (uses[id] > 0 && !trace_.steps[id].operands.empty()) ++operations;
  }
  if (operations > language::max_program_operations)
    spec::refuse("the program has {} operations, and the limit is {}", operations,
                 language::max_program_operations);
  for (const Trace::Result& result : trace_.results) {
    if (!result.target) {
      slots_.push_back({result.name, Use::result});
    } else if (std::exchange(slots_[*result.target].use, Use::updated) == Use::updated) {
      spec::refuse("the program updates '{}' twice", slots_[*result.target].name);
    }
  }
  HashedProgram program{.text = text_of(trace_)};
  if (program.text.size() > language::max_program_bytes)
    spec::refuse("the program takes {} bytes to write down, and the limit is {}", program.text.size(),
                 language::max_program_bytes);
  program.hash = cache::hash_of(program.text);
  program_ = std::make_shared<const HashedProgram>(std::move(program));
}

void TracedProgram::add_to(Call& call) const {
  call.program(program_);
  if (!options_.deterministic) call.flag("deterministic", false);
}

}  // namespace hipkiln::runtime
