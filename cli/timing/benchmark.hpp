// Times specs against the floor: the time that a streaming kernel takes for the bytes that an op must move.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/json.hpp"
#include "cli/timing/floor.hpp"
#include "cli/timing/stopwatch.hpp"

namespace hipkiln::cli {

// "rows+finish".
std::string strategies_of(const Plan& plan);

struct BenchOptions {
  std::vector<plan::Tuning> tunings;  // Timed after the schedule that a call would get.
  int repeats = default_repeats;
  int jobs = 0;
};

class Benchmark {
 public:
  // Compiles everything, and measures the streaming kernel. `entries` must outlive it.
  Benchmark(const Context& context, const std::vector<Entry>& entries, const BenchOptions& options);

  // `report` hears of each race as it ends. A failure in one doesn't stop the others.
  void run(const std::function<void(const Race&)>& report = {});

  [[nodiscard]] const std::vector<Race>& races() const { return races_; }
  [[nodiscard]] double streaming_gb_s() const { return streaming_gb_s_; }
  [[nodiscard]] double floor_us(const Race& race) const {
    return floor_bytes(race.graph) / streaming_gb_s_ / 1e3;
  }

  // The geometric mean of floor / time for each race's contender number `column`, over those that ran.
  [[nodiscard]] double mean_share(std::size_t column) const;

  [[nodiscard]] Exit status() const;
  [[nodiscard]] Json::Object report() const;

 private:
  Context context_;
  std::vector<Race> races_;
  Stopwatch stopwatch_;
  double streaming_gb_s_ = 0;
};

}  // namespace hipkiln::cli
