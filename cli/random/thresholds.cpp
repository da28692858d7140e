#include "cli/random/thresholds.hpp"

#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <optional>
#include <set>

#include "cli/cases.hpp"
#include "cli/random/dice.hpp"
#include "cli/random/plan_change.hpp"
#include "generator/make_schedule.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::cli {
namespace {

// After this many specs without a new change, the search takes it that there is none left.
constexpr std::int64_t patience = 400;
// An axis of 1 is no axis, so the step from there is to another problem and not over a threshold.
constexpr std::int64_t least_extent = 2;

struct Sample {
  std::int64_t extent = 0;
  Spec spec;
  plan::Schedule schedule;
};

// One random spec at every length of one of its axes.
class SpecFamily {
 public:
  SpecFamily(const RandomOptions& options, const plan::Target& target, std::int64_t index)
      : options_(options), target_(target), index_(index) {
    Dims drawn;
    std::int64_t bytes = 0;
    random_spec(options, index, [&](Dims& shape, DType dtype) {
      drawn = shape;
      bytes = spec::element_count(shape) * size_of(dtype);
    });
    if (drawn.empty() || bytes == 0) return;
    axis_ = Dice(options.seed, ~index).between(0, std::ssize(drawn) - 1);
    const std::int64_t slice_bytes = bytes / drawn[axis_];
    const std::int64_t least = std::max(least_extent, (options.min_bytes() + slice_bytes - 1) / slice_bytes);
    const std::int64_t most = options.max_bytes() / slice_bytes;
    if (least >= most) return;
    const std::int64_t extent = std::max(least, drawn[axis_]);
    // Where the plan follows the extent's factors of 2, steps keep them, or every step would be a change.
    if (change(at(extent), at(extent + 1)))
      step_ = std::min<std::int64_t>(2 * (extent & -extent), full_alignment);
    first_ = extent - (extent - least) / step_ * step_;
    last_ = extent + (most - extent) / step_ * step_;
  }

  // Doubles the extent, and bisects wherever that makes a change that `seen` lacks. Adds those to `seen`.
  std::vector<Threshold> new_thresholds(std::set<std::string>& seen) const {
    std::vector<Threshold> found;
    if (first_ >= last_) return found;
    for (Sample low = at(first_); low.extent < last_;) {
      Sample high = at(std::min(last_, low.extent + std::max(step_, low.extent / step_ * step_)));
      if (const auto overall = change(low, high); overall && !seen.contains(*overall)) {
        bisect(low, high);
        // An attribute that follows the extent, such as the number of groups, makes it another problem.
        const bool is_alike = low.spec.attributes == high.spec.attributes;
        if (const std::string name = *change(low, high); is_alike && seen.insert(name).second)
          found.push_back({low.spec, high.spec, name});
        if (!is_alike) break;
      }
      low = std::move(high);
    }
    return found;
  }

 private:
  [[nodiscard]] Sample at(std::int64_t extent) const {
    Spec spec = random_spec(options_, index_, [&](Dims& shape, DType) {
      if (axis_ < std::ssize(shape)) shape[axis_] = extent;
    });
    spec.specialize = Specialize::layout;  // An exact kernel changes with every extent.
    plan::Schedule schedule = plan::make_schedule(Entry{.test_case = {.spec = spec}}.graph(), target_);
    return {extent, std::move(spec), std::move(schedule)};
  }

  [[nodiscard]] std::optional<std::string> change(const Sample& low, const Sample& high) const {
    return plan_change(low.schedule, high.schedule, target_);
  }

  // Brings two samples whose plans differ together, until they are one step apart and still differ.
  void bisect(Sample& low, Sample& high) const {
    while (high.extent - low.extent > step_) {
      Sample middle = at(low.extent + (high.extent - low.extent) / step_ / 2 * step_);
      Sample& replaced = change(low, middle) ? high : low;
      replaced = std::move(middle);
    }
  }

  const RandomOptions& options_;
  const plan::Target& target_;
  std::int64_t index_;
  std::int64_t axis_ = 0;
  // The extents that keep the spec within the options' sizes.
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
  std::int64_t step_ = 1;
};

}  // namespace

std::vector<Threshold> find_thresholds(const RandomOptions& options, std::int64_t count) {
  const plan::Target target = plan::parse_target(options.thresholds);
  std::vector<Threshold> thresholds;
  std::set<std::string> seen;
  for (std::int64_t index = 0, fruitless = 0; std::ssize(thresholds) < count; ++index) {
    const std::vector<Threshold> found = SpecFamily(options, target, index).new_thresholds(seen);
    thresholds.insert(thresholds.end(), found.begin(), found.end());
    fruitless = found.empty() ? fruitless + 1 : 0;
    if (fruitless < patience) continue;
    if (seen.empty()) {
      throw SpecError(
          fmt::format("found no change in {}'s plans from {} to {} bytes: widen --min-bytes and --max-bytes",
                      target.name, options.min_bytes(), options.max_bytes()));
    }
    seen.clear();
    fruitless = 0;
  }
  thresholds.resize(count);
  return thresholds;
}

}  // namespace hipkiln::cli
