#include "runtime/compiler/workers/front_end.hpp"

#include <clang/Frontend/Utils.h>
#include <clang/Lex/PreprocessorOptions.h>

#include <stdexcept>

namespace hipkiln::compiler {
namespace {

constexpr const char* source_name = "kernel.cpp";

clang::DiagnosticOptions* options_of_messages() {
  static const auto options = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
  options->ShowCarets = true;
  return options.get();
}

}  // namespace

Log::Log() : stream_(text_), printer_(stream_, options_of_messages()) {}

std::unique_ptr<clang::CompilerInstance> make_front_end(const std::vector<std::string>& options,
                                                        const std::string& source, Log& log) {
  std::vector<const char*> arguments{"clang++", source_name};
  for (const std::string& option : options) arguments.push_back(option.c_str());
  clang::CreateInvocationOptions driver;
  driver.Diags = clang::CompilerInstance::createDiagnostics(options_of_messages(), &log.printer(), false);
  // With an empty file system, the driver neither searches for a GCC nor reads a configuration file.
  driver.VFS = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(arguments, driver);
  if (!invocation || driver.Diags->hasErrorOccurred()) throw std::runtime_error(log.text());

  // The driver assumes a process that ends after one file.
  invocation->getFrontendOpts().DisableFree = false;
  invocation->getCodeGenOpts().DisableFree = false;
  invocation->getPreprocessorOpts().addRemappedFile(
      source_name, llvm::MemoryBuffer::getMemBufferCopy(source, source_name).release());

  auto compiler = std::make_unique<clang::CompilerInstance>();
  compiler->setInvocation(std::move(invocation));
  compiler->createDiagnostics(&log.printer(), false);
  compiler->createFileManager(driver.VFS);
  compiler->setVerboseOutputStream(log.stream());
  return compiler;
}

}  // namespace hipkiln::compiler
