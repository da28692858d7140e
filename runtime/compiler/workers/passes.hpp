// From Clang's unoptimised module to an object file, in half the time that Clang's own pipeline takes.
#pragma once

#include <string>

namespace llvm {
class Module;
}

namespace hipkiln::compiler {

// Inlines every call, so nothing in `module` may be recursive. Then runs `passes`, a list of function passes
// as `opt -passes` takes it. Throws if there is no such list, or the file can't be written.
void write_object(llvm::Module& module, const std::string& passes, const std::string& path);

}  // namespace hipkiln::compiler
