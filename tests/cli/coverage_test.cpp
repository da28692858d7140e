// What the random specs reach, and that the real compilers take it.
#include <doctest/doctest.h>

#include <cstdlib>
#include <map>
#include <set>
#include <string>

#include "cli/cases.hpp"
#include "generator/ops/op_table.hpp"
#include "generator/plan/planner.hpp"
#include "runtime/compiler/code_object.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

using KernelsByStrategy = std::map<std::string, std::vector<plan::Kernel>, std::less<>>;

KernelsByStrategy kernels_of(const std::vector<Entry>& entries, const plan::Target& target,
                             const plan::Tuning& tuning = {}) {
  KernelsByStrategy kernels;
  for (const Entry& entry : entries) {
    for (const plan::Kernel& kernel : plan::make_schedule(entry.lower(), target, tuning).kernels) {
      kernels[kernel.strategy].push_back(kernel);
    }
  }
  return kernels;
}

// Compiles the first and the last random kernel of each strategy.
void compile_every_strategy(compiler::KernelStore& store, const std::string& target_name) {
  const plan::Target target = plan::parse_target(target_name);
  KernelsByStrategy kernels = kernels_of(random_entries({}, 2000), target);
  for (const std::string_view name : plan::strategy_names(target)) {
    const std::string strategy(name);
    INFO(strategy, " for ", target_name);
    REQUIRE(kernels.contains(strategy));
    for (const plan::Kernel& kernel : {kernels[strategy].front(), kernels[strategy].back()}) {
      const compiler::CodeObject code =
          compiler::read_code_object(store.get(runtime::request_for(kernel, target)).bytes);
      const compiler::KernelResources& used = code.kernel(kernel.name);
      CHECK(code.target.starts_with(target.architecture));
      CHECK(used.wave_size == target.wave_size);
      CHECK(used.max_block >= kernel.block);
      CHECK(used.shared_bytes + kernel.shared_bytes <= target.shared_bytes);
    }
  }
}

TEST_CASE("the random specs that tests/specs runs on a target reach its every strategy") {
  const std::vector<std::string> devices = {RANDOM_DEVICES};
  const std::vector<std::int64_t> seeds = {RANDOM_SEEDS};
  for (std::size_t run = 0; run < devices.size(); ++run) {
    const plan::Target target = plan::parse_target(devices[run].substr(devices[run].find(':') + 1));
    KernelsByStrategy kernels = kernels_of(random_entries({.seed = seeds[run]}, RANDOM_COUNT), target);
    if (devices[run] == "sim:sm_90")
      kernels.merge(kernels_of(random_entries({.ops = {RING_OPS}}, RING_COUNT), target, {{"ring", 1}}));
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

TEST_CASE("plans of large tensors stay inside AMD's launch limits") {
  std::vector<Entry> entries = load_entries({SOURCE_FOLDER "/tests/specs/large.json"});
  const RandomOptions huge{.min_size = {std::int64_t{1} << 30}, .max_size = {std::int64_t{64} << 30}};
  for (const Entry& entry : random_entries(huge, 500)) entries.push_back(entry);
  for (const char* target : {"gfx90a", "gfx1030"}) {
    for (const Entry& entry : entries) {
      for (const plan::Kernel& kernel :
           plan::make_schedule(entry.lower(), plan::parse_target(target)).kernels) {
        INFO(kernel.strategy, " for ", std::string(target), ": ", to_json(entry.test_case.spec));
        CHECK(kernel.grid_x >= 1);
        CHECK(kernel.grid_y >= 1);
        CHECK(kernel.grid_x * kernel.block < std::int64_t{1} << 32);
        CHECK(kernel.grid_y < std::int64_t{1} << 32);
        CHECK(kernel.block <= 1024);
        CHECK(kernel.shared_bytes <= 64 << 10);
      }
    }
  }
}

TEST_CASE("hipRTC compiles every strategy for gfx90a and gfx1030") {
  compiler::KernelStore store({.hiprtc_library = compiler::StoreOptions::from_environment().hiprtc_library});
  for (const char* target : {"gfx90a", "gfx1030"}) compile_every_strategy(store, target);
}

TEST_CASE("hipRTC 6 compiles every strategy for gfx942 and gfx1100") {
  const char* library = std::getenv("HIPKILN_TEST_HIPRTC6");
  if (library == nullptr) {
    MESSAGE("skipped: HIPKILN_TEST_HIPRTC6 does not name a libhiprtc.so.6");
    return;
  }
  compiler::KernelStore store({.hiprtc_library = library});
  for (const char* target : {"gfx942", "gfx1100"}) compile_every_strategy(store, target);
}

}  // namespace
}  // namespace hipkiln::cli
