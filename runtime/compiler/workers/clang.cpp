// The worker that compiles and links shared objects for this machine, with Clang's and LLD's libraries.
#include <clang/CodeGen/CodeGenAction.h>
#include <lld/Common/Driver.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/TargetSelect.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <stdexcept>

#include "runtime/compiler/workers/front_end.hpp"
#include "runtime/compiler/workers/open_unit.hpp"
#include "runtime/compiler/workers/passes.hpp"
#include "runtime/compiler/workers/serve.hpp"
#include "runtime/compiler/workers/system_libraries.hpp"

LLD_HAS_DRIVER(elf)

namespace hipkiln::compiler {
namespace {

constexpr std::string_view passes_option = "--passes=";

std::vector<const char*> joined(std::vector<const char*> arguments, const std::vector<std::string>& more) {
  for (const std::string& argument : more) arguments.push_back(argument.c_str());
  return arguments;
}

// Removes our own option, which Clang doesn't know.
std::optional<std::string> take_passes(std::vector<std::string>& options) {
  const auto found = std::ranges::find_if(
      options, [](const std::string& option) { return option.starts_with(passes_option); });
  if (found == options.end()) return {};
  std::string passes = found->substr(passes_option.size());
  options.erase(found);
  return passes;
}

void compile(CompileJob job, const std::string& object) {
  const std::optional<std::string> passes = take_passes(job.options);
  if (passes) {
    if (const auto module = module_from_open_unit(job.source, job.options)) {
      write_object(*module, *passes, object);
      return;
    }
  }
  Log log;
  llvm::LLVMContext context;
  const std::unique_ptr<clang::CompilerInstance> compiler = make_front_end(job.options, job.source, log);
  compiler->getFrontendOpts().OutputFile = object;
  compiler->getCodeGenOpts().DisableLLVMPasses = passes.has_value();
  if (passes) {
    clang::EmitLLVMOnlyAction action(&context);
    if (!compiler->ExecuteAction(action)) throw std::runtime_error(log.text());
    write_object(*action.takeModule(), *passes, object);
  } else {
    clang::EmitObjAction action(&context);
    if (!compiler->ExecuteAction(action)) throw std::runtime_error(log.text());
  }
}

void link(const std::string& object, const std::string& shared_object) {
  const std::vector<const char*> arguments =
      joined({"ld.lld", "-shared", "-Bsymbolic", "--eh-frame-hdr", "--threads=1", "--no-mmap-output-file",
              "-o", shared_object.c_str(), object.c_str(), "--as-needed"},
             system_library_paths());
  std::string log;
  llvm::raw_string_ostream log_stream(log);
  const lld::Result result = lld::lldMain(arguments, log_stream, log_stream, {{lld::Gnu, &lld::elf::link}});
  if (!result.canRunAgain) {
    llvm::errs() << log;
    std::_Exit(1);
  }
  if (result.retCode != 0) throw std::runtime_error(log);
}

Message answer(const Message& request) {
  const std::filesystem::path scratch = std::filesystem::temp_directory_path();
  const std::string object = scratch / "kernel.o";
  const std::string shared_object = scratch / "kernel.so";
  compile(read_compile_job(request), object);
  link(object, shared_object);
  const auto bytes = llvm::MemoryBuffer::getFile(shared_object);
  if (!bytes) throw std::system_error(bytes.getError(), shared_object);
  return {verb_ok, (*bytes)->getBuffer().str()};
}

}  // namespace
}  // namespace hipkiln::compiler

int main(int argc, char** argv) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  hipkiln::compiler::serve_parent(argc, argv, hipkiln::compiler::answer);
}
