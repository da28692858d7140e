#include <fmt/format.h>

#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/options.hpp"
#include "cli/runner/suite.hpp"
#include "runtime/compiler/shell.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

struct Test {
  Selection selection;
  std::string device;
  std::string tuning;
  std::string data;
  int repeat = 1;
  int jobs = 0;
  bool sim_reverse = false;
  bool verbose = false;
  bool json = false;

  [[nodiscard]] std::string data_kind() const {
    if (!data.empty()) return data;
    return selection.random_count > 0 ? "mixed" : "plain";
  }

  [[nodiscard]] std::string reproduce(const Context& context, const Entry& entry) const {
    std::string line =
        fmt::format("hipkiln test {} --device {}", selection.arguments_for(entry), context.device().name);
    if (data_kind() != (entry.file.empty() ? "mixed" : "plain")) line += " --data " + data_kind();
    if (!tuning.empty()) line += " --tuning " + compiler::shell_quoted(tuning);
    if (repeat > 1) line += fmt::format(" --repeat {}", repeat);
    return sim_reverse ? line + " --sim-reverse" : line;
  }

  void print(const Context& context, const Entry& entry, const Verdict& verdict) const {
    if (verdict.status == Exit::success) {
      if (verbose && !json) fmt::print("ok   {}\n", entry.place());
      return;
    }
    if (json && verdict.status == Exit::test_failed) return;
    std::FILE* stream = verdict.status == Exit::test_failed ? stdout : stderr;
    fmt::print(stream, "FAIL {}: {}\n", entry.place(), verdict.message);
    if (entry.file.empty()) fmt::print(stream, "  spec: {}\n", to_json(entry.test_case.spec));
    fmt::print(stream, "  reproduce: {}\n", reproduce(context, entry));
  }

  [[nodiscard]] Exit run() const {
    const CheckOptions options{.data = {.seed = selection.random.seed, .kind = parse_data_kind(data_kind())},
                               .repeat = repeat,
                               .tuning = parse_tuning(tuning)};
    const std::vector<Entry> entries = selection.load();
    const Context context(device, {.sim_reverse = sim_reverse});
    warn_of_idle_keys(options.tuning, runtime::target_of(context));
    const SuiteResult result =
        run_suite(context, entries, options, jobs,
                  [&](const Entry& entry, const Verdict& verdict) { print(context, entry, verdict); });
    if (json) {
      Json::Object report =
          suite_report(entries, result, [&](const Entry& entry) { return reproduce(context, entry); });
      report.emplace(report.begin(), "device", context.device().name);
      print_json(report);
    } else {
      fmt::print("{}\n", result.summary());
    }
    return result.status;
  }
};

}  // namespace

Command test_command() {
  const auto test = std::make_shared<Test>();
  return {
      .name = "test",
      .summary = "Run specs, and compare with their expected values or the reference interpreter",
      .options = test->selection.all_options() + test->selection.general_option() +
                 std::vector<Option>{
                     device_option(test->device),
                     {"--data", &test->data,
                      "Random values: plain, ties, special or mixed (the default with --random)"},
                     {"--repeat", &test->repeat, "Run each spec this many times, and require the same bits"},
                     tuning_option(test->tuning),
                     {"--sim-reverse", &test->sim_reverse, "On sim, run threads and blocks last to first"},
                     jobs_option(test->jobs),
                     {"-v,--verbose", &test->verbose, "List the specs that pass too"},
                     json_option(test->json)},
      .run = [test] { return test->run(); }};
}

}  // namespace hipkiln::cli
