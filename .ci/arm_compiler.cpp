// Takes the place of system_libraries.cpp and open_unit.cpp in a worker that runs here and compiles for Arm,
// which is many times quicker than an emulated one.
#include <llvm/IR/Module.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include "runtime/compiler/workers/open_unit.hpp"
#include "runtime/compiler/workers/system_libraries.hpp"

// Clang's driver asks for this, and gets the program's definition before LLVM's own.
std::string llvm::sys::getDefaultTargetTriple() {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  return "aarch64-unknown-linux-gnu";
}

namespace hipkiln::compiler {

const std::vector<std::string>& system_library_paths() {
  static const std::vector<std::string> paths{ARM_LIBRARIES "/libm.so.6", ARM_LIBRARIES "/libc.so.6",
                                              ARM_LIBRARIES "/libgcc_s.so.1"};
  return paths;
}

// Clang's interpreter runs some code of its target when a unit is closed, so none is opened.
std::unique_ptr<llvm::Module> module_from_open_unit(const std::string&, const std::vector<std::string>&) {
  return nullptr;
}

// Arm's kernels call none.
void define_missing_vector_functions(llvm::Module&) {}

}  // namespace hipkiln::compiler
