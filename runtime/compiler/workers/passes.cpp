#include "runtime/compiler/workers/passes.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>
#include <stdexcept>
#include <system_error>

#include "runtime/compiler/workers/system_libraries.hpp"

namespace hipkiln::compiler {
namespace {

// Each function names its own instruction set. The machine is kept, since it holds the tables of those.
llvm::TargetMachine& machine_for(const std::string& triple) {
  static std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines;
  std::unique_ptr<llvm::TargetMachine>& machine = machines[triple];
  if (!machine) {
    std::string error;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
    if (target == nullptr) throw std::runtime_error(error);
    machine.reset(target->createTargetMachine(triple, "", "", {}, llvm::Reloc::PIC_, {},
                                              llvm::CodeGenOptLevel::Aggressive));
  }
  return *machine;
}

void run_passes(llvm::Module& module, llvm::TargetMachine& machine, const std::string& pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(components);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    throw std::runtime_error(llvm::toString(std::move(error)));
  passes.run(module, modules);
}

// From the outside in, which copies each body once for each use. LLVM's inliners copy it at every level.
void inline_into(llvm::Function& entry) {
  llvm::SmallVector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(entry)) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) calls.push_back(call);
  }
  while (!calls.empty()) {
    llvm::CallBase* call = calls.pop_back_val();
    llvm::InlineFunctionInfo inlined;
    llvm::InlineFunction(*call, inlined, /*MergeAttributes=*/true, nullptr, /*InsertLifetime=*/false);
    calls.append(inlined.InlinedCallSites);
  }
}

// The names of a module and its constants tell how many jobs came before, and the same job should always give
// the same bytes.
void forget_names(llvm::Module& module) {
  module.setSourceFileName("kernel");
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (!variable.isDiscardableIfUnused()) continue;
    variable.setLinkage(llvm::GlobalValue::PrivateLinkage);
    variable.setComdat(nullptr);
    variable.setName("");
  }
}

}  // namespace

void write_object(llvm::Module& module, const std::string& passes, const std::string& path) {
  llvm::TargetMachine& machine = machine_for(module.getTargetTriple());
  forget_names(module);
  // Leaves less to copy.
  run_passes(module, machine, "function(sroa)");
  for (llvm::Function& function : module) {
    if (!function.isDiscardableIfUnused()) inline_into(function);
  }
  run_passes(module, machine, "globaldce,function(" + passes + "),globaldce");
  define_missing_vector_functions(module);

  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (error) throw std::system_error(error, path);
  llvm::legacy::PassManager code_generator;
  if (machine.addPassesToEmitFile(code_generator, file, nullptr, llvm::CodeGenFileType::ObjectFile))
    throw std::runtime_error("LLVM can't write objects for " + module.getTargetTriple());
  code_generator.run(module);
}

}  // namespace hipkiln::compiler
