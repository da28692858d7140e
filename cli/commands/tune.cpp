#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/options.hpp"
#include "cli/timing/agreement.hpp"
#include "cli/timing/benchmark.hpp"
#include "generator/make_schedule.hpp"
#include "runtime/api/tuning.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

// A smaller gain is within the noise of a median, and the planner's own choice stays.
constexpr double least_gain = 1.02;

std::vector<HostTensor> outputs_of(const Context& context, Arena& arena, const Race& race, const Plan& plan) {
  const std::vector<const void*> buffers = arena.place(race.entry->test_case, race.graph);
  plan.launch(buffers, arena.workspace(plan.workspace_bytes()));
  context.synchronize();
  std::vector<HostTensor> outputs;
  for (std::size_t id = 0; id < buffers.size(); ++id) {
    if (!race.graph.tensors[id].is_output) continue;
    arena.download(buffers[id], outputs.emplace_back(race.graph.tensors[id]).buffer());
  }
  return outputs;
}

// Disqualifies the contenders whose outputs differ from the first one's.
void check_contenders(const Context& context, Arena& arena, Race& race) {
  std::vector<HostTensor> wanted;
  Contender& first = race.contenders[0];
  first.attempt([&] { wanted = outputs_of(context, arena, race, *first.plan); });
  if (first.status != Exit::success) return race.contenders.resize(1);
  for (Contender& contender : std::span(race.contenders).subspan(1)) {
    contender.attempt([&] {
      const std::vector<HostTensor> outputs = outputs_of(context, arena, race, *contender.plan);
      for (std::size_t index = 0; index < outputs.size(); ++index) {
        if (const Fault fault = compare_schedules(race.graph, outputs[index], wanted[index])) {
          contender.status = Exit::test_failed;
          contender.error = *fault;
        }
      }
    });
  }
}

const Contender& winner_of(const Race& race) {
  const Contender* best = &race.contenders.front();
  for (const Contender& contender : race.contenders) {
    const bool gains = contender.time_us * least_gain < race.contenders.front().time_us;
    if (contender.status == Exit::success && gains && contender.time_us < best->time_us) best = &contender;
  }
  return *best;
}

struct Tune {
  Selection selection;
  std::string device;
  int repeats = default_repeats;
  int jobs = 0;
  bool json = false;

  [[nodiscard]] Exit run() const {
    const std::vector<Entry> entries = selection.load();
    std::vector<Race> races = races_of(entries);
    const Context context(device);
    const std::optional<plan::Target> target = runtime::target_of(context);
    // A simulator's times say nothing of its target, for which the winners would be stored.
    if (!target || context.device().name.starts_with("sim")) {
      throw SpecError(fmt::format("--device is {}, but tune needs a GPU or cpu", context.device().name));
    }
    for (Race& race : races) {
      for (const plan::Tuning& tuning : plan::tuning_candidates(race.graph, *target)) {
        race.contenders.push_back({.tuning = tuning});
      }
    }
    Stopwatch stopwatch(context, repeats);
    prepare_all(context, races, jobs);

    Exit status = Exit::success;
    Json::Array results;
    for (Race& race : races) {
      check_contenders(context, stopwatch.arena(), race);
      stopwatch.run(race);
      for (const Contender& contender : race.contenders) {
        status = std::max(status, contender.status);
        if (contender.status == Exit::success) continue;
        fmt::print(stderr, "{} with {}: {}\n", race.entry->place(), tuning_text(*contender.tuning),
                   contender.error);
      }
      const Contender& first = race.contenders.front();
      if (first.status != Exit::success) continue;
      const Contender& winner = winner_of(race);
      runtime::store_tuning(runtime::store_of(context), race.graph, *target, *winner.tuning);
      results.emplace_back(Json::Object{{"name", race.entry->label},
                                        {"schedules", race.contenders.size()},
                                        {"default_us", first.time_us},
                                        {"time_us", winner.time_us},
                                        {"tuning", tuning_text(*winner.tuning)}});
      if (json) continue;
      const std::string choice = &winner == &first ? "the default"
                                                   : fmt::format("{} (the default: {:.1f} us)",
                                                                 tuning_text(*winner.tuning), first.time_us);
      fmt::print("{}: {:.1f} us with {}, the best of {}\n", race.entry->label, winner.time_us, choice,
                 race.contenders.size());
      std::fflush(stdout);
    }
    if (json) print_json(Json::Object{{"device", context.device().name}, {"results", results}});
    return status;
  }
};

}  // namespace

Command tune_command() {
  const auto tune = std::make_shared<Tune>();
  return {.name = "tune",
          .summary = "Time a few schedules of each spec, and keep the fastest in the cache for later calls",
          .options = tune->selection.file_options("FILE") +
                     std::vector<Option>{device_option(tune->device),
                                         {"--repeat", &tune->repeats, "Take the median of this many runs"},
                                         jobs_option(tune->jobs),
                                         json_option(tune->json)},
          .run = [tune] { return tune->run(); }};
}

}  // namespace hipkiln::cli
