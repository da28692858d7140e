#include "runtime/compiler/workers/system_libraries.hpp"

#include <dlfcn.h>
#include <link.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace hipkiln::compiler {
namespace {

struct Libraries {
  std::vector<void*> handles;
  std::vector<std::string> paths;

  Libraries() {
    for (const char* name : {"libm.so.6", "libmvec.so.1", "libc.so.6", "libgcc_s.so.1"}) {
      void* library = ::dlopen(name, RTLD_LAZY);
      const link_map* map = nullptr;
      if (library == nullptr || ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) continue;
      handles.push_back(library);
      paths.emplace_back(map->l_name);
    }
  }

  [[nodiscard]] bool have(const std::string& symbol) const {
    return std::ranges::any_of(handles, [&](void* library) { return ::dlsym(library, symbol.c_str()); });
  }
};

const Libraries& libraries() {
  static const Libraries opened;
  return opened;
}

void define_by_lanes(llvm::Function& function, llvm::StringRef scalar_name) {
  auto* vector = llvm::cast<llvm::FixedVectorType>(function.getReturnType());
  llvm::Type* lane_type = vector->getElementType();
  const std::vector<llvm::Type*> operand_types(function.arg_size(), lane_type);
  const llvm::FunctionCallee scalar = function.getParent()->getOrInsertFunction(
      scalar_name, llvm::FunctionType::get(lane_type, operand_types, /*isVarArg=*/false));

  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
  llvm::Value* result = llvm::PoisonValue::get(vector);
  for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
    llvm::SmallVector<llvm::Value*> operands;
    for (llvm::Argument& argument : function.args())
      operands.push_back(builder.CreateExtractElement(&argument, lane));
    result = builder.CreateInsertElement(result, builder.CreateCall(scalar, operands), lane);
  }
  builder.CreateRet(result);
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
}

}  // namespace

const std::vector<std::string>& system_library_paths() { return libraries().paths; }

void define_missing_vector_functions(llvm::Module& module) {
  for (llvm::Function& function : module) {
    // As in _ZGVdN8v_tanhf.
    llvm::StringRef name = function.getName();
    if (function.isDeclaration() && name.consume_front("_ZGV") && !libraries().have(function.getName().str()))
      define_by_lanes(function, name.split('_').second);
  }
}

}  // namespace hipkiln::compiler
