#include "cli/timing/stopwatch.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <iterator>

#include "cli/parallel.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

// `sim` and `reference` are slow enough that no cache matters to them.
std::int64_t displaced_bytes(const Context& context) {
  return is_gpu(context) || context.device().name == "cpu" ? 128 << 20 : 4096;
}

Spec displacing_sum(const Context& context) {
  return {.op = "reduce",
          .attributes = {{"fn", std::string("sum")}},
          .tensors = {{"x", TensorSpec{.dtype = DType::f32, .shape = Dims{displaced_bytes(context) / 4}}}}};
}

}  // namespace

bool is_gpu(const Context& context) {
  return context.device().name.starts_with("hip") || context.device().name.starts_with("cuda");
}

void Contender::attempt(const std::function<void()>& step) {
  if (status != Exit::success) return;
  try {
    step();
  } catch (const std::exception& thrown) {
    status = status_for(thrown);
    error = thrown.what();
  }
}

std::vector<Race> races_of(const std::vector<Entry>& entries) {
  std::vector<Race> races;
  for (const Entry& entry : entries) {
    if (!entry.test_case.refuse) races.push_back({.entry = &entry, .graph = entry.graph()});
  }
  return races;
}

void prepare_all(const Context& context, std::span<Race> races, int jobs) {
  std::vector<std::pair<const Race*, Contender*>> work;
  for (Race& race : races) {
    for (Contender& contender : race.contenders) work.emplace_back(&race, &contender);
  }
  Progress progress("compiling", work.size());
  parallel_for(work.size(), jobs, [&](std::size_t index) {
    Contender& contender = *work[index].second;
    contender.attempt(
        [&] { contender.plan = runtime::prepare(context, work[index].first->graph, contender.tuning); });
    progress.advance();
  });
}

Stopwatch::Stopwatch(const Context& context, int repeats)
    : context_(context),
      repeats_(repeats),
      arena_(context),
      displace_(context.prepare(displacing_sum(context))),
      displaced_(context.allocate(displaced_bytes(context))),
      displace_result_(context.allocate(sizeof(float))),
      displace_workspace_(context.allocate(displace_.workspace_bytes())) {
  if (repeats < 1) throw SpecError("--repeat is 0, but must be at least 1");
  // Pages that were never written may all be one page of zeros, which displaces nothing.
  const std::vector<float> ones(std::min<std::size_t>(displaced_.size() / sizeof(float), 1 << 20), 1);
  for (std::size_t start = 0; start < displaced_.size(); start += ones.size() * sizeof(float)) {
    displaced_.upload(ones.data(), ones.size() * sizeof(float), start);
  }
}

std::vector<double> Stopwatch::times_us(const Plan& plan, std::span<const void* const> buffers, int runs) {
  const Workspace workspace = arena_.workspace(plan.workspace_bytes());
  return runtime::time_launches(
      context_, [&](Stream stream) { plan.launch(buffers, workspace, stream); },
      [&](Stream stream) {
        displace_.launch({displaced_.data(), displace_result_.data()}, displace_workspace_.as_workspace(),
                         stream);
      },
      runs);
}

void Stopwatch::run(Race& race) {
  // A host's speed drifts with what else runs on it, so there the contenders take turns.
  const int rounds = is_gpu(context_) || race.contenders.size() == 1 ? 1 : repeats_;
  std::vector<const void*> buffers;
  std::vector<std::vector<double>> times(race.contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < times.size(); ++index) {
      Contender& contender = race.contenders[index];
      contender.attempt([&] {
        if (buffers.empty()) buffers = arena_.place(race.entry->test_case, race.graph);
        std::vector<double>& own = times[index];
        std::ranges::copy(times_us(*contender.plan, buffers, repeats_ / rounds), std::back_inserter(own));
        std::ranges::sort(own);
        contender.time_us = own[own.size() / 2];
      });
    }
  }
}

}  // namespace hipkiln::cli
