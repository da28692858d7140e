#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>

#include "cli/commands/commands.hpp"
#include "cli/json.hpp"
#include "cli/options.hpp"
#include "cli/parallel.hpp"
#include "cli/planning.hpp"
#include "cli/sizes/needs.hpp"
#include "runtime/compiler/kernel_store.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
};

// N/N is 0/N, so that the shards may be numbered from 0 or from 1.
Shard parse_shard(std::string_view text) {
  Shard shard;
  if (text.empty()) return shard;
  const auto read = [](std::string_view digits, std::size_t& number) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc() && end == digits.end();
  };
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos || !read(text.substr(0, slash), shard.index) ||
      !read(text.substr(slash + 1), shard.count) || shard.count == 0 || shard.index > shard.count) {
    throw SpecError(fmt::format("--shard is {:?}, but takes I/N with I from 0 to N", text));
  }
  return {shard.index % shard.count, shard.count};
}

std::vector<Need> share_of(std::vector<Need> needs, Shard shard) {
  std::size_t index = 0;
  std::erase_if(needs, [&](const Need& /*need*/) { return index++ % shard.count != shard.index; });
  return needs;
}

struct Tally {
  std::int64_t compiled = 0;
  std::int64_t cached = 0;
  Json::Array failures;
};

Tally fill(compiler::KernelStore& store, const std::vector<Need>& work, int jobs) {
  Tally tally;
  std::string last_error;
  const auto fail = [&](const Need& job, const std::string& error) {
    tally.failures.emplace_back(
        Json::Object{{"spec", job.entry->label}, {"target", job.target->name}, {"message", error}});
    // A full cache fails many kernels in the same words.
    if (std::exchange(last_error, error) == error) return;
    fmt::print(stderr, "FAIL {} for {}: {}\n", job.entry->place(), job.target->name, error);
  };
  const auto request_for = [](const Need& job) { return runtime::request_for(job.kernel, *job.target); };

  std::vector<std::optional<bool>> was_compiled(work.size());
  {
    Progress progress("building", work.size());
    parallel_for(work.size(), jobs, [&](std::size_t index) {
      try {
        was_compiled[index] = store.get(request_for(work[index])).was_compiled();
        progress.advance();
      } catch (const Error& error) {
        progress.advance([&] { fail(work[index], error.what()); });
      }
    });
  }

  // A call can do without the cache, but filling it is this command's whole purpose. The check comes last,
  // since a later kernel may evict an earlier one.
  for (std::size_t index = 0; index < work.size(); ++index) {
    if (!was_compiled[index].has_value()) continue;
    if (store.is_on_disk(request_for(work[index]))) {
      ++(*was_compiled[index] ? tally.compiled : tally.cached);
    } else {
      fail(work[index], fmt::format("the cache folder {:?} did not keep the kernel: it can't be written, or "
                                    "HIPKILN_CACHE_LIMIT is too small",
                                    store.options().cache_folder));
    }
  }
  return tally;
}

struct Build {
  Selection selection{.keeps_ranges = true};
  std::vector<std::string> target_names;
  std::vector<std::string> range_texts;
  bool only_tuned = false;
  std::string shard;
  int jobs = 0;
  bool json = false;

  [[nodiscard]] Exit run() const {
    const std::vector<Entry> entries = runnable(selection.load());
    const std::vector<plan::Target> targets = targets_named(target_names);
    compiler::StoreOptions options = compiler::StoreOptions::from_environment();
    options.workers = job_count(jobs);
    compiler::KernelStore store(options);

    const Shard own = parse_shard(shard);
    const std::vector<Need> work = share_of(
        needs_of(entries, targets, RecordedRanges(range_texts, entries), !only_tuned, store, jobs), own);
    const auto general = std::ranges::count(work, true, &Need::is_general);
    const auto [compiled, cached, failures] = fill(store, work, jobs);
    if (json) {
      print_json(Json::Object{{"kernels", work.size()},
                              {"general", general},
                              {"compiled", compiled},
                              {"cached", cached},
                              {"failed", failures.size()},
                              {"failures", failures}});
    } else {
      if (general > 0)
        fmt::print("{} tuned for these sizes, and {} general for any other\n", std::ssize(work) - general,
                   general);
      fmt::print("{} kernels: {} compiled, {} cached, {} failed\n", work.size(), compiled, cached,
                 failures.size());
    }
    return failures.empty() ? Exit::success : Exit::trouble;
  }
};

}  // namespace

Command build_command() {
  const auto build = std::make_shared<Build>();
  return {
      .name = "build",
      .summary = "Compile the specs' kernels into the cache. It needs no GPU",
      .options =
          build->selection.all_options() +
          std::vector<Option>{
              target_option(build->target_names),
              range_option(build->range_texts),
              {"--no-general", &build->only_tuned, "Leave out the general kernels, which serve other sizes"},
              {"--shard", &build->shard, "I/N: only the Ith of N parts, numbered from 0 or from 1"},
              jobs_option(build->jobs),
              json_option(build->json)},
      .run = [build] { return build->run(); }};
}

}  // namespace hipkiln::cli
