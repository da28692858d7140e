// The method of `bench` and `tune`.
#pragma once

#include <hipkiln/context.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/cases.hpp"
#include "cli/timing/arena.hpp"
#include "generator/plan/schedule.hpp"

namespace hipkiln::cli {

inline constexpr int default_repeats = 15;

// One schedule of a case: its plan and then its time, or why it has none.
struct Contender {
  std::optional<plan::Tuning> tuning;
  std::optional<Plan> plan;
  double time_us = 0;
  Exit status = Exit::success;
  std::string error;

  // Runs `step` unless an earlier one failed, and keeps what it throws.
  void attempt(const std::function<void()>& step);
};

struct Race {
  const Entry* entry = nullptr;
  graph::Graph graph;
  std::vector<Contender> contenders;
};

// A race for each entry that isn't meant to be refused, with no contenders yet. Throws SpecError for a bad
// one.
std::vector<Race> races_of(const std::vector<Entry>& entries);

// Compiles for all the contenders at once, before anything is timed.
void prepare_all(const Context& context, std::span<Race> races, int jobs);

class Stopwatch {
 public:
  Stopwatch(const Context& context, int repeats);

  Arena& arena() { return arena_; }

  // Gives every contender that has a plan its median time.
  void run(Race& race);

 private:
  // The caches are displaced before each run.
  std::vector<double> times_us(const Plan& plan, std::span<const void* const> buffers, int runs);

  Context context_;
  int repeats_;
  Arena arena_;
  Plan displace_;
  Buffer displaced_;
  Buffer displace_result_;
  Buffer displace_workspace_;
};

bool is_gpu(const Context& context);

}  // namespace hipkiln::cli
