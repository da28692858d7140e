// A translation unit that stays open between jobs. What precedes `#pragma hdrstop` is parsed once, and a
// template that one job has instantiated is there for the next, which halves the front end's time.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace hipkiln::compiler {

// The unoptimised module of `source`, valid until the next call. What follows the pragma is put in a
// namespace of its own, so that no job sees another's names; it must define no macro. Null if there is no
// such line, or on any error: a compile of the whole source then says what is wrong.
std::unique_ptr<llvm::Module> module_from_open_unit(const std::string& source,
                                                    const std::vector<std::string>& options);

}  // namespace hipkiln::compiler
