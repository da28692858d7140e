// The worker that compiles and links shared objects for this machine, with Clang's and LLD's libraries.
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/PrecompiledPreamble.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Frontend/Utils.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <dlfcn.h>
#include <link.h>
#include <lld/Common/Driver.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/TargetSelect.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <stdexcept>

#include "runtime/compiler/workers/passes.hpp"
#include "runtime/compiler/workers/serve.hpp"

LLD_HAS_DRIVER(elf)

namespace hipkiln::compiler {
namespace {

constexpr const char* source_name = "kernel.cpp";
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

// What comes before `#pragma hdrstop`, parsed once for all the jobs that start with it. Null if there is no
// such line, or on an error.
const clang::PrecompiledPreamble* preamble_of(const CompileJob& job,
                                              const clang::CompilerInvocation& invocation,
                                              const clang::CreateInvocationOptions& driver) {
  static std::optional<clang::PrecompiledPreamble> preamble;
  static std::vector<std::string> options;
  const std::size_t end = job.source.find("\n#pragma hdrstop\n");
  if (end == std::string::npos) return nullptr;
  const llvm::StringRef text(job.source.data(), end + 1);
  if (!preamble || preamble->getContents() != text || options != job.options) {
    clang::PreambleCallbacks none;
    auto built = clang::PrecompiledPreamble::Build(
        invocation, llvm::MemoryBuffer::getMemBuffer(job.source, source_name).get(),
        {static_cast<unsigned>(text.size()), /*PreambleEndsAtStartOfLine=*/true}, *driver.Diags, driver.VFS,
        std::make_shared<clang::PCHContainerOperations>(), /*StoreInMemory=*/true, "", none);
    if (!built || driver.Diags->hasErrorOccurred()) return nullptr;
    preamble = std::move(*built);
    options = job.options;
  }
  return &*preamble;
}

void compile(CompileJob job, const std::string& object) {
  const std::optional<std::string> passes = take_passes(job.options);
  std::string log;
  llvm::raw_string_ostream log_stream(log);
  const auto diagnostic_options = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
  diagnostic_options->ShowCarets = true;
  clang::TextDiagnosticPrinter printer(log_stream, diagnostic_options.get());

  clang::CreateInvocationOptions driver;
  driver.Diags = clang::CompilerInstance::createDiagnostics(diagnostic_options.get(), &printer, false);
  // With an empty file system, the driver neither searches for a GCC nor reads a configuration file.
  driver.VFS = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  std::shared_ptr<clang::CompilerInvocation> invocation =
      clang::createInvocation(joined({"clang++", source_name}, job.options), driver);
  if (!invocation || driver.Diags->hasErrorOccurred()) throw std::runtime_error(log);

  invocation->getFrontendOpts().OutputFile = object;
  invocation->getCodeGenOpts().DisableLLVMPasses = passes.has_value();
  // The driver assumes a process that ends after one file.
  invocation->getFrontendOpts().DisableFree = false;
  invocation->getCodeGenOpts().DisableFree = false;

  const clang::PrecompiledPreamble* preamble = preamble_of(job, *invocation, driver);
  if (driver.Diags->hasErrorOccurred()) throw std::runtime_error(log);
  llvm::MemoryBuffer* source = llvm::MemoryBuffer::getMemBuffer(job.source, source_name).release();
  if (preamble != nullptr) {
    preamble->AddImplicitPreamble(*invocation, driver.VFS, source);
  } else {
    invocation->getPreprocessorOpts().addRemappedFile(source_name, source);
  }

  llvm::LLVMContext context;
  clang::CompilerInstance compiler;
  compiler.setInvocation(std::move(invocation));
  compiler.createDiagnostics(&printer, false);
  compiler.createFileManager(driver.VFS);
  compiler.setVerboseOutputStream(log_stream);
  if (passes) {
    clang::EmitLLVMOnlyAction action(&context);
    if (!compiler.ExecuteAction(action)) throw std::runtime_error(log);
    write_object(*action.takeModule(), *passes, object);
  } else {
    clang::EmitObjAction action(&context);
    if (!compiler.ExecuteAction(action)) throw std::runtime_error(log);
  }
}

// What a kernel may call. The loader knows where they are, so no development package is needed.
std::vector<std::string> find_system_libraries() {
  std::vector<std::string> paths;
  for (const char* name : {"libm.so.6", "libmvec.so.1", "libc.so.6", "libgcc_s.so.1"}) {
    void* library = ::dlopen(name, RTLD_LAZY);
    const link_map* map = nullptr;
    if (library != nullptr && ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) {
      paths.emplace_back(map->l_name);
    }
  }
  return paths;
}

void link(const std::string& object, const std::string& shared_object) {
  static const std::vector<std::string> libraries = find_system_libraries();
  const std::vector<const char*> arguments =
      joined({"ld.lld", "-shared", "-Bsymbolic", "--eh-frame-hdr", "--threads=1", "--no-mmap-output-file",
              "-o", shared_object.c_str(), object.c_str(), "--as-needed"},
             libraries);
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
