#include "runtime/compiler/workers/open_unit.hpp"

#include <clang/Basic/TargetInfo.h>
#include <clang/Interpreter/Interpreter.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "runtime/compiler/workers/front_end.hpp"

namespace hipkiln::compiler {
namespace {

constexpr std::string_view divider = "\n#pragma hdrstop\n";
// A unit never frees a job's syntax trees. Starting another costs about one compile.
constexpr int jobs_per_unit = 64;

class OpenUnit {
 public:
  OpenUnit(std::string_view preamble, const std::vector<std::string>& options)
      : preamble_(preamble), options_(options) {
    std::vector<std::string> incremental = options;
    incremental.insert(incremental.end(), {"-c", "-Xclang", "-fincremental-extensions"});
    std::unique_ptr<clang::CompilerInstance> compiler = make_front_end(incremental, "", log_);
    compiler->getFrontendOpts().ProgramAction = clang::frontend::EmitLLVMOnly;
    compiler->getCodeGenOpts().DisableLLVMPasses = true;
    compiler->getCodeGenOpts().ClearASTBeforeBackend = false;
    if (!compiler->createTarget()) return;
    auto created = clang::Interpreter::create(std::move(compiler));
    if (!created) {
      llvm::consumeError(created.takeError());
      return;
    }
    parser_ = std::move(*created);
    if (!parse(preamble_)) parser_.reset();
  }

  [[nodiscard]] bool serves(std::string_view preamble, const std::vector<std::string>& options) const {
    return jobs_ < jobs_per_unit && preamble == preamble_ && options == options_;
  }

  std::unique_ptr<llvm::Module> module_of(std::string_view text) {
    if (!parser_) return nullptr;
    return parse("namespace job_" + std::to_string(jobs_++) + " {\n" + std::string(text) + "\n}\n");
  }

 private:
  std::unique_ptr<llvm::Module> parse(const std::string& text) {
    auto parsed = parser_->Parse(text);
    if (parsed) return std::move(parsed->TheModule);
    llvm::consumeError(parsed.takeError());
    return nullptr;
  }

  std::string preamble_;
  std::vector<std::string> options_;
  Log log_;
  std::unique_ptr<clang::Interpreter> parser_;
  int jobs_ = 0;
};

// Clang repeats an inline definition in each module that uses it, but leaves any other in the first. Only a
// function with a C name, or with one of the vector ABI's, can come from a library.
bool lacks_a_definition(const llvm::Module& module) {
  return std::ranges::any_of(module.global_values(), [](const llvm::GlobalValue& value) {
    const bool has_library_name = !value.getName().starts_with("_Z") || value.getName().starts_with("_ZGV");
    return value.isDeclaration() && !(llvm::isa<llvm::Function>(value) && has_library_name);
  });
}

}  // namespace

std::unique_ptr<llvm::Module> module_from_open_unit(const std::string& source,
                                                    const std::vector<std::string>& options) {
  static std::optional<OpenUnit> unit;
  const std::size_t end = source.find(divider);
  if (end == std::string::npos) return nullptr;
  const std::string_view preamble = std::string_view(source).substr(0, end + 1);
  if (!unit || !unit->serves(preamble, options)) unit.emplace(preamble, options);
  if (auto module = unit->module_of(std::string_view(source).substr(end + divider.size()));
      module && !lacks_a_definition(*module)) {
    return module;
  }
  unit.reset();
  return nullptr;
}

}  // namespace hipkiln::compiler
