#include "cli/timing/benchmark.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <cmath>

#include "cli/options.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

Entry streaming_copy(const Context& context) {
  const std::int64_t bytes = is_gpu(context) ? 1 << 30 : context.device().name == "cpu" ? 512 << 20 : 1 << 18;
  const TensorSpec x{.dtype = DType::f32, .shape = Dims{bytes / 4}};
  return {.test_case = {.spec = {.op = "copy", .tensors = {{"x", x}}}}, .label = "streaming"};
}

// The best of several shapes of the kernel stands for the memory's speed.
Race streaming_race(const Context& context, const Entry& copy) {
  Race race{.entry = &copy, .graph = copy.graph(), .contenders = {{.tuning = plan::Tuning{}}}};
  if (context.device().name == "cpu") {
    // Which way of prefetching is fastest depends on the core.
    race.contenders.push_back({.tuning = plan::Tuning{{"prefetch_bytes", 0}}});
    for (const int lead : {256, 4096})
      race.contenders.push_back({.tuning = plan::Tuning{{"prefetch_bytes", lead}, {"prefetch_pages", 1}}});
  }
  if (!is_gpu(context)) return race;
  for (const int unroll : {1, 2, 4}) {
    for (const int block : {128, 256, 512}) {
      race.contenders.push_back({.tuning = plan::Tuning{{"unroll", unroll}, {"block", block}}});
    }
  }
  return race;
}

Json::Object contender_report(const Contender& contender) {
  if (contender.status != Exit::success) return {{"time_us", Json()}, {"error", contender.error}};
  return {{"time_us", contender.time_us},
          {"strategy", strategies_of(*contender.plan)},
          {"workspace_bytes", contender.plan->workspace_bytes()}};
}

}  // namespace

std::string strategies_of(const Plan& plan) {
  std::string text;
  for (const plan::Kernel& kernel : runtime::schedule_of(plan).kernels) {
    text += (text.empty() ? "" : "+") + kernel.strategy;
  }
  return text;
}

Benchmark::Benchmark(const Context& context, const std::vector<Entry>& entries, const BenchOptions& options)
    : context_(context), races_(races_of(entries)), stopwatch_(context, options.repeats) {
  for (Race& race : races_) {
    race.contenders.emplace_back();
    for (const plan::Tuning& tuning : options.tunings) race.contenders.push_back({.tuning = tuning});
  }
  const Entry copy = streaming_copy(context);
  races_.push_back(streaming_race(context, copy));
  prepare_all(context, races_, options.jobs);
  Race streaming = std::move(races_.back());
  races_.pop_back();

  stopwatch_.run(streaming);
  for (const Contender& contender : streaming.contenders) {
    if (contender.status != Exit::success)
      throw DeviceError("the streaming kernel failed: " + contender.error);
    streaming_gb_s_ = std::max(streaming_gb_s_, floor_bytes(streaming.graph) / contender.time_us / 1e3);
  }
}

void Benchmark::run(const std::function<void(const Race&)>& report) {
  for (Race& race : races_) {
    stopwatch_.run(race);
    if (report) report(race);
  }
}

double Benchmark::mean_share(std::size_t column) const {
  double logs = 0;
  double count = 0;
  for (const Race& race : races_) {
    const Contender& contender = race.contenders[column];
    if (contender.status != Exit::success || contender.time_us <= 0 || floor_us(race) <= 0) continue;
    logs += std::log(floor_us(race) / contender.time_us);
    ++count;
  }
  return count == 0 ? 0 : std::exp(logs / count);
}

Exit Benchmark::status() const {
  Exit gravest = Exit::success;
  for (const Race& race : races_) {
    for (const Contender& contender : race.contenders) gravest = std::max(gravest, contender.status);
  }
  return gravest;
}

Json::Object Benchmark::report() const {
  Json::Array results;
  for (const Race& race : races_) {
    Json::Object result = contender_report(race.contenders[0]);
    result.insert(
        result.begin(),
        {{"name", race.entry->label}, {"bytes", floor_bytes(race.graph)}, {"floor_us", floor_us(race)}});
    Json::Object tunings;
    for (const Contender& other : std::span(race.contenders).subspan(1)) {
      tunings.emplace_back(tuning_text(*other.tuning), contender_report(other));
    }
    if (!tunings.empty()) result.emplace_back("tunings", tunings);
    results.emplace_back(result);
  }
  return {{"device", context_.device().name},   {"description", context_.device().description},
          {"target", context_.device().target}, {"streaming_gb_s", streaming_gb_s_},
          {"mean_share", mean_share(0)},        {"results", results}};
}

}  // namespace hipkiln::cli
