#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/options.hpp"
#include "cli/timing/benchmark.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

void print_errors(const Race& race) {
  std::fflush(stdout);
  for (const Contender& contender : race.contenders) {
    if (contender.status == Exit::success) continue;
    const std::string tuning = contender.tuning ? " with " + tuning_text(*contender.tuning) : "";
    fmt::print(stderr, "{}{}: {}\n", race.entry->place(), tuning, contender.error);
  }
}

// The tunings get one narrow column each, which holds their share of the floor.
void print_table(const Context& context, Benchmark& benchmark, const std::vector<plan::Tuning>& tunings) {
  std::size_t width = 14;
  for (const Race& race : benchmark.races()) width = std::max(width, race.entry->label.size());
  fmt::print("{} ({}), streaming {:.1f} GB/s\n", context.device().name, context.device().description,
             benchmark.streaming_gb_s());
  std::string columns;
  for (std::size_t index = 0; index < tunings.size(); ++index) {
    fmt::print("#{}: {}\n", index + 1, tuning_text(tunings[index]));
    columns += fmt::format(" {:>5}", fmt::format("#{}", index + 1));
  }
  fmt::print("{:<{}} {:>9} {:>7} {:>5}{}  strategy\n", "case", width, "time us", "GB/s", "share", columns);

  benchmark.run([&](const Race& race) {
    const Contender& first = race.contenders[0];
    const auto per = [](double amount, const Contender& timed) {
      return timed.time_us > 0 ? amount / timed.time_us : 0;
    };
    fmt::print("{:<{}} {:>9.1f} {:>7.1f}", race.entry->label, width, first.time_us,
               per(floor_bytes(race.graph) / 1e3, first));
    for (const Contender& contender : race.contenders) {
      const bool ran = contender.status == Exit::success;
      fmt::print(" {:>5}", ran ? fmt::format("{:.2f}", per(benchmark.floor_us(race), contender)) : "error");
    }
    fmt::print("  {}\n", first.plan ? strategies_of(*first.plan) : "");
    print_errors(race);
  });

  fmt::print("{:<{}} {:>17}", "geometric mean", width, "");
  for (std::size_t column = 0; column <= tunings.size(); ++column) {
    fmt::print(" {:>5.3f}", benchmark.mean_share(column));
  }
  fmt::print("\n");
}

struct Bench {
  Selection selection;
  std::string device;
  std::vector<std::string> tunings;
  BenchOptions options;
  bool json = false;

  Exit run() {
    for (const std::string& text : tunings)
      options.tunings.push_back(parse_tuning(text).value_or(plan::Tuning{}));
    const std::vector<Entry> entries = selection.load();
    const Context context(device);
    for (const plan::Tuning& tuning : options.tunings) warn_of_idle_keys(tuning, runtime::target_of(context));
    Benchmark benchmark(context, entries, options);
    if (json) {
      benchmark.run(print_errors);
      print_json(benchmark.report());
    } else {
      print_table(context, benchmark, options.tunings);
    }
    return benchmark.status();
  }
};

}  // namespace

Command bench_command() {
  const auto bench = std::make_shared<Bench>();
  return {.name = "bench",
          .summary = "Time specs, and give their share of the memory's floor",
          .options =
              bench->selection.all_options() + bench->selection.general_option() +
              std::vector<Option>{
                  device_option(bench->device),
                  {"--tuning", &bench->tunings, "KEY=N[,KEY=N...]: also time this schedule. May be repeated"},
                  {"--repeat", &bench->options.repeats, "Take the median of this many runs"},
                  jobs_option(bench->options.jobs),
                  json_option(bench->json)},
          .run = [bench] { return bench->run(); }};
}

}  // namespace hipkiln::cli
