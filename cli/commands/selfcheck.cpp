#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <memory>

#include "cache/replacement.hpp"
#include "cli/commands/commands.hpp"
#include "cli/files.hpp"
#include "cli/machine.hpp"
#include "cli/options.hpp"
#include "cli/runner/suite.hpp"
#include "cli/timing/benchmark.hpp"

namespace hipkiln::cli {
namespace {

struct BuiltInFile {
  std::string_view path;  // In the source tree.
  const char* text;
};

std::vector<Entry> built_in_entries(std::string_view prefix) {
  static const std::vector<BuiltInFile> files = {
#include "built_in_specs.inc"
  };
  std::vector<Entry> entries;
  for (const auto& [path, text] : files) {
    if (path.starts_with(prefix))
      std::ranges::move(parse_entries(text, std::string(path)), std::back_inserter(entries));
  }
  return entries;
}

class SelfCheck {
 public:
  std::string device;
  std::string output = "hipkiln-selfcheck.json";
  std::string filter;
  std::int64_t random_count = 400;
  bool no_large = false;
  int jobs = 0;
  bool json = false;

  Exit run() {
    report_ = Machine().report();
    save("opening the device");
    const Context context(device);
    report_.emplace_back("device", context.device().name);
    say(fmt::format("{} ({})", context.device().name, context.device().description));
    if (device == "auto" && !is_gpu(context)) say("No GPU was found: `hipkiln devices` says why.");

    test(context, "conformance", built_in_entries("tests/specs/cases/"), {});
    test(context, "random", random_entries({}, random_count),
         {.data = {.kind = DataKind::mixed}, .repeat = 2});
    if (!no_large && (is_gpu(context) || context.device().name == "cpu")) {
      test(context, "large", built_in_entries("tests/specs/large"), {});
      bench(context, built_in_entries("bench/"));
    }
    if (selected_ == 0) throw SpecError(fmt::format("no spec matches --filter {:?}", filter));
    const Json report = save(nullptr);
    if (json) print_json(report);
    say(fmt::format("{}. The report is {}", status_ == Exit::success ? "All passed" : "There were failures",
                    output));
    return status_;
  }

 private:
  void say(const std::string& line) const {
    fmt::print(json ? stderr : stdout, "{}\n", line);
    std::fflush(stdout);
  }

  // A GPU fault can end the process, so the file always holds what is known, and the step that was under way.
  Json save(const char* step) const {
    Json::Object report = report_;
    report.emplace_back("unfinished_step", step != nullptr ? Json(step) : Json());
    report.emplace_back("passed", step == nullptr && status_ == Exit::success);
    // A stream can't take a report back, so it gets only the last.
    if (step == nullptr || !cache::is_stream(output)) write_file(output, to_text(report) + "\n");
    return report;
  }

  void apply_filter(std::vector<Entry>& entries) {
    std::erase_if(entries, [&](const Entry& entry) { return entry.label.find(filter) == std::string::npos; });
    selected_ += entries.size();
  }

  void test(const Context& context, const char* step, std::vector<Entry> entries,
            const CheckOptions& options) {
    apply_filter(entries);
    save(step);
    const SuiteResult result =
        run_suite(context, entries, options, jobs, [&](const Entry& entry, const Verdict& verdict) {
          if (verdict.status != Exit::success)
            say(fmt::format("FAIL {}: {}", entry.place(), verdict.message));
        });
    report_.emplace_back(step, suite_report(entries, result, [&](const Entry& entry) {
                           return fmt::format("hipkiln test {} --device {} --repeat {}",
                                              Selection().arguments_for(entry), context.device().name,
                                              options.repeat);
                         }));
    status_ = std::max(status_, result.status);
    say(fmt::format("{}: {}", step, result.summary()));
  }

  void bench(const Context& context, std::vector<Entry> entries) {
    apply_filter(entries);
    save("benchmark");
    Benchmark benchmark(context, entries, {.jobs = jobs});
    benchmark.run();
    report_.emplace_back("benchmark", benchmark.report());
    status_ = std::max(status_, benchmark.status());
    say(fmt::format("benchmark: {:.2f} of the floor over {} cases, streaming {:.0f} GB/s",
                    benchmark.mean_share(0), entries.size(), benchmark.streaming_gb_s()));
  }

  Json::Object report_;
  std::size_t selected_ = 0;
  Exit status_ = Exit::success;
};

}  // namespace

Command selfcheck_command() {
  const auto check = std::make_shared<SelfCheck>();
  return {
      .name = "selfcheck",
      .summary = "Run the conformance specs, random specs and the benchmark here, and write one report",
      .options = {device_option(check->device),
                  {"-o,--output", &check->output, "The report's file"},
                  {"--random", &check->random_count, "How many random specs"},
                  {"--filter", &check->filter, "Only the specs whose name contains this"},
                  {"--no-large", &check->no_large, "Leave out the benchmark and the specs that need 5 GB"},
                  jobs_option(check->jobs),
                  json_option(check->json)},
      .run = [check] { return check->run(); }};
}

}  // namespace hipkiln::cli
