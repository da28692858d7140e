// Every strategy, as each real hipRTC compiles it for each family of chips.
#include <fmt/format.h>

#include <map>
#include <set>

#include "amd/listing.hpp"
#include "cache/hash.hpp"
#include "cache/scratch.hpp"
#include "cli/cases.hpp"
#include "cli/parallel.hpp"
#include "generator/make_schedule.hpp"
#include "generator/plan/strategies.hpp"
#include "runtime/compiler/code_object.hpp"
#include "runtime/compiler/settings.hpp"
#include "runtime/compiler/shell.hpp"
#include "runtime/compiler/worker.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::testing {
namespace {

using namespace compiler;

struct Hiprtc {
  explicit Hiprtc(const std::string& library) : store(options_for(library)) {}

  // A library that comes with a C library of its own needs the worker started through that one's loader.
  [[nodiscard]] StoreOptions options_for(const std::string& library) const {
    const fs::path folder = fs::path(library).parent_path();
    const fs::path loader = folder / "ld-linux-x86-64.so.2";
    if (folder.empty() || !fs::exists(loader)) return {.hiprtc_library = library};
    const std::string script = scratch / "workers/hipkiln-hiprtc-worker";
    write_file(script,
               fmt::format("#!/bin/sh\nexec {} --library-path {} {} \"$@\"\n",
                           compiler::shell_quoted(loader.string()), compiler::shell_quoted(folder.string()),
                           compiler::shell_quoted(worker_path("", "hiprtc"))));
    fs::permissions(script, fs::perms::owner_all);
    return {.worker_folder = scratch / "workers", .hiprtc_library = library};
  }

  [[nodiscard]] Listing listing_of(const std::string& code) const {
    return disassemble(code, scratch / cache::random_digits());
  }

  Scratch scratch;
  KernelStore store;
};

std::string library_in(const std::string& variable) {
  if (setting(variable).empty()) skip(variable + " doesn't name a libhiprtc.so; .ci/hiprtc.sh fetches one");
  return setting(variable);
}

std::vector<plan::Kernel> kernels_of(const cli::Entry& entry, const plan::Target& target) {
  return plan::make_schedule(entry.graph(), target).kernels;
}

// One of a compiler's targets.
struct Turn {
  std::size_t place = 0;
  std::size_t count = 1;
};

// Those of strategies.json, and the first and the last random one of each strategy. Every target gets one
// kernel of each strategy, and they take the others by turns.
std::vector<plan::Kernel> kernels_for(const plan::Target& target, Turn turn) {
  std::map<std::string, std::vector<plan::Kernel>, std::less<>> random;
  static const std::vector<cli::Entry> entries = [] {
    std::vector<cli::Entry> all = cli::random_entries({}, 1000);
    std::ranges::move(cli::Selection{.random_count = 30, .is_general = true}.load(), std::back_inserter(all));
    return all;
  }();
  for (const cli::Entry& entry : entries) {
    for (plan::Kernel& kernel : kernels_of(entry, target))
      random[kernel.strategy].push_back(std::move(kernel));
  }
  std::vector<plan::Kernel> kernels;
  for (const cli::Entry& entry : cli::load_entries({SOURCE_FOLDER "/tests/plan/strategies.json"}))
    std::ranges::move(kernels_of(entry, target), std::back_inserter(kernels));
  for (const std::string_view strategy : plan::strategy_names(target)) {
    const auto found = random.find(strategy);
    REQUIRE_MESSAGE((found != random.end()), std::string(strategy));
    kernels.insert(kernels.end(), {found->second.front(), found->second.back()});
  }
  std::set<std::string> definitions;
  std::set<std::string> strategies;
  std::vector<plan::Kernel> chosen;
  for (std::size_t number = 0; plan::Kernel & kernel : kernels) {
    if (!definitions.insert(kernel.definition).second) continue;
    if (strategies.insert(kernel.strategy).second || number++ % turn.count == turn.place)
      chosen.push_back(std::move(kernel));
  }
  return chosen;
}

void check_every_strategy(Hiprtc& hiprtc, const std::string& target_name, Turn turn) {
  const plan::Target target = plan::parse_target(target_name);
  const std::vector<plan::Kernel> kernels = kernels_for(target, turn);
  std::vector<CodeObject> objects(kernels.size());
  std::vector<Listing> listings(kernels.size());
  cli::parallel_for(kernels.size(), 0, [&](std::size_t index) {
    const std::string code = hiprtc.store.get(runtime::request_for(kernels[index], target)).bytes;
    objects[index] = read_code_object(code);
    listings[index] = hiprtc.listing_of(code);
  });
  std::set<std::string> with_barriers;
  for (std::size_t index = 0; const plan::Kernel& kernel : kernels) {
    INFO(kernel.name, " for ", target_name);
    const KernelResources& used = objects[index].kernel(kernel.name);
    CHECK(objects[index].target == target.name);
    CHECK(used.wave_size == target.wave_size);
    CHECK(used.max_block >= kernel.block);
    CHECK(used.shared_bytes + kernel.shared_bytes <= target.shared_bytes);
    CHECK(unguarded_barriers(listings[index]).empty());
    if (std::ranges::any_of(listings[index++], is_barrier)) with_barriers.insert(kernel.strategy);
  }
  for (const char* strategy :
       {"transpose", "rows", "held_rows", "register_rows", "streamed_rows", "tallied_rows"})
    CHECK_MESSAGE(with_barriers.contains(strategy), std::string(strategy), " for ", target_name);
}

void check_targets(const std::string& library, int code_version, const std::vector<std::string>& targets) {
  Hiprtc hiprtc(library);
  Request empty{
      .backend = Backend::hiprtc, .target = "gfx9ff", .source = "extern \"C\" __global__ void k() {}"};
  CHECK_MENTIONS(message_of<CompileError>([&] { hiprtc.store.get(empty); }), "gfx9ff");
  empty.target = targets.front();
  CHECK(amd_code_version(hiprtc.store.get(empty).bytes) == code_version);
  for (std::size_t place = 0; place < targets.size(); ++place)
    check_every_strategy(hiprtc, targets[place], {place, targets.size()});
}

TEST_CASE("hipRTC 5.2" * doctest::test_suite("hiprtc5") * doctest::skip()) {
  check_targets("libamdhip64.so.5", 4, {"gfx906", "gfx908", "gfx90a", "gfx1030"});
}

TEST_CASE("hipRTC 6.3" * doctest::test_suite("hiprtc6") * doctest::skip()) {
  check_targets(library_in("HIPKILN_TEST_HIPRTC6"), 5,
                {"gfx90a", "gfx942:sramecc+:xnack-", "gfx1100", "gfx1201"});
}

TEST_CASE("hipRTC 7.2" * doctest::test_suite("hiprtc7") * doctest::skip()) {
  check_targets(library_in("HIPKILN_TEST_HIPRTC7"), 6,
                {"gfx90a", "gfx942", "gfx950", "gfx11-generic", "gfx1201", "gfx1250"});
}

TEST_CASE("without our own wait, hipRTC 6.3 leaves a barrier of layer norm's gradient unguarded" *
          doctest::test_suite("hiprtc6") * doctest::skip()) {
  Hiprtc hiprtc(library_in("HIPKILN_TEST_HIPRTC6"));
  const std::vector<cli::Entry> entries = cli::load_entries({SOURCE_FOLDER "/tests/plan/strategies.json"});
  const auto entry = std::ranges::find(entries, "tallied_rows/layer-norm", &cli::Entry::label);
  REQUIRE((entry != entries.end()));
  for (const char* name : {"gfx90a", "gfx942"}) {
    const plan::Target target = plan::parse_target(name);
    Request request = runtime::request_for(kernels_of(*entry, target).front(), target);
    constexpr std::string_view wait = "  await_shared_memory();\n";
    request.source.erase(request.source.find(wait), wait.size());
    CHECK(!unguarded_barriers(hiprtc.listing_of(hiprtc.store.get(request).bytes)).empty());
  }
}

}  // namespace
}  // namespace hipkiln::testing
