// Clang's front end, set up for one list of options.
#pragma once

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>

#include <memory>
#include <string>
#include <vector>

namespace hipkiln::compiler {

// Collects Clang's messages. It must outlive the compiler that writes to it.
class Log {
 public:
  Log();

  [[nodiscard]] const std::string& text() const { return text_; }
  llvm::raw_ostream& stream() { return stream_; }
  clang::DiagnosticConsumer& printer() { return printer_; }

 private:
  std::string text_;
  llvm::raw_string_ostream stream_;
  clang::TextDiagnosticPrinter printer_;
};

// Sees no file but `source`. Throws if the options are wrong.
std::unique_ptr<clang::CompilerInstance> make_front_end(const std::vector<std::string>& options,
                                                        const std::string& source, Log& log);

}  // namespace hipkiln::compiler
