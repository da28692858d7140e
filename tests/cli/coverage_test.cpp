// What the random specs reach.
#include <doctest/doctest.h>

#include <map>
#include <set>
#include <string>

#include "cli/cases.hpp"
#include "cli/random/thresholds.hpp"
#include "cli/runner/in_place.hpp"
#include "generator/make_schedule.hpp"
#include "generator/ops/op_table.hpp"
#include "generator/plan/strategies.hpp"

namespace hipkiln::cli {
namespace {

using KernelsByStrategy = std::map<std::string, std::vector<plan::Kernel>, std::less<>>;

plan::Target target_of(const std::string& device) {
  return plan::parse_target(device.substr(device.find(':') + 1));
}

KernelsByStrategy kernels_of(const std::vector<Entry>& entries, const plan::Target& target,
                             const plan::Tuning& tuning = {}) {
  KernelsByStrategy kernels;
  for (const Entry& entry : entries) {
    for (const plan::Kernel& kernel : plan::make_schedule(entry.graph(), target, tuning).kernels) {
      kernels[kernel.strategy].push_back(kernel);
    }
  }
  return kernels;
}

TEST_CASE("the random specs that tests/specs runs on a target reach its every strategy") {
  const std::vector<std::string> devices = {RANDOM_DEVICES};
  const std::vector<std::int64_t> seeds = {RANDOM_SEEDS};
  for (std::size_t run = 0; run < devices.size(); ++run) {
    const plan::Target target = target_of(devices[run]);
    KernelsByStrategy kernels = kernels_of(random_entries({.seed = seeds[run]}, RANDOM_COUNT), target);
    kernels.merge(kernels_of(Selection{.random_count = GENERAL_COUNT, .is_general = true}.load(), target));
    if (devices[run] == "sim:sm_90")
      kernels.merge(kernels_of(random_entries({.ops = {RING_OPS}}, RING_COUNT), target, {{"ring", 1}}));
    if (devices[run] != "cpu") {
      kernels.merge(kernels_of(random_entries({.ops = {FOLDED_OPS}}, FOLDED_COUNT), target_of("sim:gfx90a"),
                               {{"fold", 1}, {"broadcast", 1}, {"chain", 0}}));
    }
    for (const std::string_view strategy : plan::strategy_names(target)) {
      CHECK_MESSAGE(kernels.contains(strategy), std::string(strategy), " on ", devices[run]);
    }
  }
}

TEST_CASE("those runs together reach every op") {
  std::set<std::string, std::less<>> drawn;
  for (const std::int64_t seed : {RANDOM_SEEDS}) {
    for (const Entry& entry : random_entries({.seed = seed}, RANDOM_COUNT))
      drawn.insert(entry.test_case.spec.op);
  }
  for (const ops::OpInfo& op : ops::op_table()) CHECK_MESSAGE(drawn.contains(op.name), std::string(op.name));
}

TEST_CASE("each of those runs works in place for many ops, strategies and views") {
  const std::vector<std::string> devices = {RANDOM_DEVICES};
  const std::vector<std::int64_t> seeds = {RANDOM_SEEDS};
  for (std::size_t run = 0; run < devices.size(); ++run) {
    const plan::Target target = target_of(devices[run]);
    std::set<std::string> ops, strategies;
    int specs = 0, offset_views = 0, several_kernels = 0;
    for (const Entry& entry : random_entries({.seed = seeds[run]}, RANDOM_COUNT)) {
      const auto program = entry.graph();
      const plan::Schedule schedule = plan::make_schedule(program, target);
      const auto shared = choose_shared_buffers(entry.test_case, program, schedule, seeds[run]);
      if (shared.empty()) continue;
      ++specs;
      offset_views += program.tensors[shared[0].output].offset > 0;
      several_kernels += schedule.kernels.size() > 1;
      ops.insert(entry.test_case.spec.op);
      for (const plan::Kernel& kernel : schedule.kernels) strategies.insert(kernel.strategy);
    }
    MESSAGE(devices[run], " runs ", specs, " specs in place, of ", ops.size(), " ops and ", strategies.size(),
            " strategies");
    CHECK(specs >= RANDOM_COUNT / 5);
    CHECK(ops.size() >= 12);
    CHECK(2 * strategies.size() > plan::strategy_names(target).size());
    CHECK(offset_views >= 3);
    CHECK(several_kernels >= 3);
  }
}

TEST_CASE("each pair of the threshold runs crosses another change of plan") {
  const std::vector<std::string> devices = {THRESHOLD_DEVICES};
  const std::vector<std::int64_t> seeds = {THRESHOLD_SEEDS}, counts = {THRESHOLD_COUNTS};
  std::set<std::string> all;
  for (std::size_t run = 0; run < devices.size(); ++run) {
    std::set<std::string> changes;
    int of_strategy = 0;
    for (const Threshold& threshold :
         find_thresholds({.seed = seeds[run], .thresholds = target_of(devices[run]).name}, counts[run] / 2)) {
      if (changes.insert(threshold.change).second)
        of_strategy += threshold.change.find("->") != std::string::npos;
    }
    MESSAGE(devices[run], " crosses ", changes.size(), " changes, ", of_strategy, " of them of strategy");
    // A planner with fewer choices may run out of them a little early.
    CHECK(std::ssize(changes) >= counts[run] / 2 * 4 / 5);
    CHECK(of_strategy >= 10);
    CHECK(std::ssize(changes) - of_strategy >= 10);
    all.merge(changes);
  }
  MESSAGE("together they cross ", all.size());
}

TEST_CASE("plans of large tensors stay inside AMD's launch limits") {
  std::vector<Entry> entries = load_entries({SOURCE_FOLDER "/tests/specs/large.json"});
  const RandomOptions huge{.min_size = {std::int64_t{1} << 30}, .max_size = {std::int64_t{64} << 30}};
  for (const Entry& entry : random_entries(huge, 500)) entries.push_back(entry);
  for (const char* target : {"gfx90a", "gfx950", "gfx1030"}) {
    for (const Entry& entry : entries) {
      for (const plan::Kernel& kernel :
           plan::make_schedule(entry.graph(), plan::parse_target(target)).kernels) {
        INFO(kernel.strategy, " for ", std::string(target), ": ", to_json(entry.test_case.spec));
        CHECK(kernel.grid_x >= 1);
        CHECK(kernel.grid_y >= 1);
        CHECK(kernel.grid_x * kernel.block < std::int64_t{1} << 32);
        CHECK(kernel.grid_y < std::int64_t{1} << 32);
        CHECK(kernel.block <= 1024);
        CHECK(kernel.shared_bytes <= (target == std::string_view("gfx950") ? 160 : 64) << 10);
      }
    }
  }
}

}  // namespace
}  // namespace hipkiln::cli
