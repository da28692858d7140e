// A worker keeps its translation unit open, which no job may be able to tell.
#include <doctest/doctest.h>
#include <hipkiln/error.hpp>

#include <span>
#include <string>
#include <vector>

#include "cli/cases.hpp"
#include "generator/make_schedule.hpp"
#include "runtime/compiler/compiler_pool.hpp"
#include "runtime/compiler/job.hpp"
#include "runtime/device/host.hpp"
#include "runtime/tools.hpp"

namespace hipkiln {
namespace {

class OneWorker {
 public:
  std::string compile(const compiler::Request& request) {
    return pool_.compile(compiler::job_for(request, options_), pool_.toolchains(request.backend).front());
  }

  // `text` follows the pragma, and defines `value`.
  int answer_of(const std::string& preamble, const std::string& text) {
    const std::string code =
        compile({.backend = compiler::Backend::cpu,
                 .name = "answer",
                 .source = preamble + "\n#pragma hdrstop\n" + text +
                           "\nint entry(int) __asm__(\"answer\");\nint entry(int i) { return value(i); }\n"});
    return device::SharedObject(std::as_bytes(std::span(code))).function<int(int)>("answer")(1);
  }

 private:
  compiler::StoreOptions options_ = compiler::StoreOptions::from_environment();
  compiler::CompilerPool pool_{options_};
};

TEST_CASE("a kernel's bytes don't depend on what its worker compiled before") {
  const plan::Target target = plan::parse_target("cpu");
  std::vector<compiler::Request> requests;
  for (const cli::Entry& entry : cli::load_entries({STRATEGIES})) {
    if (!entry.label.starts_with("rows/") && !entry.label.starts_with("chained")) continue;
    requests.push_back(
        runtime::request_for(plan::make_schedule(entry.graph(), target).kernels.at(0), target));
  }
  REQUIRE(requests.size() > 2);
  OneWorker forwards;
  OneWorker backwards;
  std::vector<std::string> codes(requests.size());
  for (std::size_t r = 0; r < requests.size(); ++r) codes[r] = forwards.compile(requests[r]);
  for (std::size_t r = requests.size(); r-- > 0;)
    CHECK_MESSAGE((backwards.compile(requests[r]) == codes[r]), requests[r].name);
}

TEST_CASE("each job has its own names, and all that precedes the pragma") {
  OneWorker worker;
  const std::string table = "template <int n> constexpr int table[] = {0, n};";
  CHECK(worker.answer_of(table, "int own = 1; int value(int i) { return own + table<10>[i]; }") == 11);
  CHECK(worker.answer_of(table, "int own = 2; int value(int i) { return own + table<10>[i]; }") == 12);
  CHECK_THROWS_AS(worker.answer_of(table, "int value(int) { return own; }"), CompileError);

  // These are not inline, so Clang would define them in one module only.
  const std::string plain = "int table[] = {0, 20}; int twice(int x) { return 2 * x; }";
  CHECK(worker.answer_of(plain, "int value(int i) { return table[i]; }") == 20);
  CHECK(worker.answer_of(plain, "int value(int i) { return twice(i); }") == 2);
}

}  // namespace
}  // namespace hipkiln
