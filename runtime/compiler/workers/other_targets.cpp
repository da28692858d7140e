// LLD and Clang start every target that LLVM was built with, which would double a static worker's size. These
// keep the linker from fetching any. The machine's own is linked whole, and overrides them.
#define LLVM_TARGET(name)                                             \
  extern "C" [[gnu::weak]] void LLVMInitialize##name##Target() {}     \
  extern "C" [[gnu::weak]] void LLVMInitialize##name##TargetInfo() {} \
  extern "C" [[gnu::weak]] void LLVMInitialize##name##TargetMC() {}   \
  extern "C" [[gnu::weak]] void LLVMInitialize##name##AsmParser() {}  \
  extern "C" [[gnu::weak]] void LLVMInitialize##name##AsmPrinter() {}
#include <llvm/Config/Targets.def>
