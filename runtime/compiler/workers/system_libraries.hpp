// The libraries that a kernel may call. The loader knows where they are, so no development package is needed.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace hipkiln::compiler {

const std::vector<std::string>& system_library_paths();

// Before glibc 2.35, libmvec has only five functions. Each other one that `module` calls by the vector ABI's
// name gets a body, which calls libm a lane at a time.
void define_missing_vector_functions(llvm::Module& module);

}  // namespace hipkiln::compiler
