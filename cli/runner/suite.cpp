#include "cli/runner/suite.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/parallel.hpp"

namespace hipkiln::cli {

std::string SuiteResult::summary() const {
  return fmt::format("{} passed, {} failed", std::ssize(verdicts) - failed, failed);
}

SuiteResult run_suite(const Context& context, const std::vector<Entry>& entries, const CheckOptions& options,
                      int jobs, const std::function<void(const Entry&, const Verdict&)>& report) {
  SuiteResult result{.verdicts = std::vector<Verdict>(entries.size())};
  Progress progress("testing", entries.size());
  parallel_for(entries.size(), jobs, [&](std::size_t index) {
    Verdict& verdict = result.verdicts[index];
    try {
      if (const Fault fault = check_case(context, entries[index].test_case, options)) {
        verdict = {Exit::test_failed, *fault};
      }
    } catch (const std::exception& error) {
      verdict = {status_for(error), error.what()};
    }
    progress.advance([&] {
      result.failed += verdict.status == Exit::success ? 0 : 1;
      result.status = std::max(result.status, verdict.status);
      if (report) report(entries[index], verdict);
    });
  });
  return result;
}

Json::Object suite_report(const std::vector<Entry>& entries, const SuiteResult& result,
                          const std::function<std::string(const Entry&)>& reproduce) {
  Json::Array failures;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (result.verdicts[index].status == Exit::success) continue;
    const Entry& entry = entries[index];
    failures.emplace_back(Json::Object{{"name", entry.label},
                                       {"file", entry.file},
                                       {"message", result.verdicts[index].message},
                                       {"reproduce", reproduce(entry)}});
  }
  return {{"passed", std::ssize(entries) - result.failed}, {"failed", result.failed}, {"failures", failures}};
}

}  // namespace hipkiln::cli
