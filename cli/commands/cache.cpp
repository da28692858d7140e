#include <fmt/chrono.h>
#include <fmt/format.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>

#include "cache/upkeep.hpp"
#include "cli/commands/commands.hpp"
#include "cli/json.hpp"
#include "cli/options.hpp"
#include "generator/plan/target.hpp"
#include "runtime/compiler/bundles.hpp"

namespace hipkiln::cli {
namespace {

using compiler::StoreOptions;

struct Arguments {
  bool json = false;
  bool repair = false;
  ByteCount limit{-1};
  std::string bundle;
  std::vector<std::string> bundles;
  std::vector<std::string> targets;

  void report(Json::Object facts, const std::string& line) const {
    json ? print_json(std::move(facts)) : fmt::print("{}\n", line);
  }
};

StoreOptions checked_options() {
  StoreOptions options = StoreOptions::from_environment();
  const std::string& folder = options.cache_folder;
  if (folder.empty()) throw FileError("there is no cache folder, as " + options.why_no_cache_folder);
  // A cache that can't be read mustn't pass for an empty one.
  std::error_code error;
  const std::filesystem::directory_iterator listing(std::filesystem::path(folder) / cache::format_version,
                                                    error);
  if (error && error != std::errc::no_such_file_or_directory) {
    throw FileError(fmt::format("can't read the cache {}: {}", folder, error.message()));
  }
  return options;
}

std::string size_text(std::int64_t bytes) {
  auto size = static_cast<double>(bytes) / 1024;
  std::string_view units = "KMGT";
  for (; size >= 1024 && units.size() > 1; units.remove_prefix(1)) size /= 1024;
  return fmt::format("{:.1f} {}iB", size, units[0]);
}

// An entry may come from anybody's bundle, and its labels go to a terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text;
}

Exit stats(const Arguments& arguments, const StoreOptions& options) {
  const cache::Contents contents = cache::scan(options.cache_folder);
  std::map<std::string, std::int64_t> by_target;
  for (const cache::StoredFile& file : contents.entries) {
    const auto entry = file.read();
    ++by_target[entry ? printable(entry->target) : "(damaged)"];
  }
  std::string text = fmt::format("{} (format {})\n{} entries, {} of at most {}", options.cache_folder,
                                 cache::format_version, contents.entries.size(),
                                 size_text(contents.entry_bytes), size_text(options.cache_limit_bytes));
  for (const auto& [target, count] : by_target) text += fmt::format("\n  {:<24} {}", target, count);
  for (const std::string& layer : options.layers) text += fmt::format("\nread-only layer: {}", layer);
  arguments.report({{"folder", options.cache_folder},
                    {"format", cache::format_version},
                    {"entries", contents.entries.size()},
                    {"bytes", contents.entry_bytes},
                    {"limit_bytes", options.cache_limit_bytes},
                    {"targets", Json::Object(by_target.begin(), by_target.end())},
                    {"layers", options.layers}},
                   text);
  return Exit::success;
}

Exit list(const Arguments& arguments, const StoreOptions& options) {
  const cache::Contents contents = cache::scan(options.cache_folder);
  Json::Array rows;
  for (auto file = contents.entries.rbegin(); file != contents.entries.rend(); ++file) {
    const cache::Entry entry = file->read().value_or(cache::Entry{.name = "(damaged)"});
    const std::string time =
        fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(file->last_used)));
    if (!arguments.json) {
      fmt::print("{:.12}  {}  {:>10}  {:<14}  {}\n", file->id.key, time, size_text(file->bytes),
                 printable(entry.target), printable(entry.name));
      continue;
    }
    rows.emplace_back(Json::Object{{"key", file->id.key},
                                   {"compiler", file->id.maker},
                                   {"target", printable(entry.target)},
                                   {"name", printable(entry.name)},
                                   {"bytes", file->bytes},
                                   {"last_used", time},
                                   {"path", file->path}});
  }
  if (arguments.json) print_json(std::move(rows));
  return Exit::success;
}

Exit verify(const Arguments& arguments, const StoreOptions& options) {
  std::int64_t good = 0;
  std::vector<std::string> damaged;
  std::string text;
  for (const cache::StoredFile& file : cache::scan(options.cache_folder).entries) {
    if (file.read()) {
      ++good;
    } else if (std::filesystem::exists(file.path)) {
      if (arguments.repair) cache::remove(file);
      damaged.push_back(file.path);
      text += fmt::format("{}: {}\n", arguments.repair ? "removed" : "damaged", file.path);
    }
  }
  arguments.report({{"good", good}, {"damaged", damaged}, {"repaired", arguments.repair}},
                   fmt::format("{}{} good, {} damaged", text, good, damaged.size()));
  return damaged.empty() || arguments.repair ? Exit::success : Exit::trouble;
}

Exit report_removal(const Arguments& arguments, const cache::Removal& removal) {
  arguments.report(
      {{"removed", removal.entries}, {"removed_bytes", removal.bytes}, {"bytes", removal.bytes_left}},
      fmt::format("{} entries removed ({}), {} left", removal.entries, size_text(removal.bytes),
                  size_text(removal.bytes_left)));
  return Exit::success;
}

Exit prune(const Arguments& arguments, const StoreOptions& options) {
  const std::int64_t limit = arguments.limit.bytes < 0 ? options.cache_limit_bytes : arguments.limit.bytes;
  return report_removal(arguments, cache::prune(options.cache_folder, limit));
}

Exit clear(const Arguments& arguments, const StoreOptions& options) {
  return report_removal(arguments, cache::clear(options.cache_folder));
}

Exit export_bundle(const Arguments& arguments, const StoreOptions& options) {
  std::vector<std::string> targets = arguments.targets;
  for (std::string& target : targets) target = plan::parse_target(target).name;
  const cache::BundleCounts counts = compiler::export_bundle(options, arguments.bundle, targets);
  arguments.report(
      {{"exported", counts.copied}, {"damaged", counts.damaged}},
      fmt::format("{} entries exported to {}{}", counts.copied, arguments.bundle,
                  counts.damaged > 0 ? fmt::format(", {} damaged ones left out", counts.damaged) : ""));
  return Exit::success;
}

Exit import_bundles(const Arguments& arguments, const StoreOptions& options) {
  cache::BundleCounts total;
  for (std::size_t index = 0;
       const cache::BundleCounts& counts : compiler::import_bundles(options, arguments.bundles)) {
    const std::string& bundle = arguments.bundles.at(index++);
    if (counts.ignored > 0 && counts.copied + counts.present + counts.damaged == 0) {
      throw FileError(fmt::format("{} holds no cache entries of format {}", bundle, cache::format_version));
    }
    if (counts.damaged > 0)
      fmt::print(stderr, "hipkiln: {} has {} damaged entries\n", bundle, counts.damaged);
    total = {total.copied + counts.copied, total.present + counts.present, total.damaged + counts.damaged,
             total.ignored + counts.ignored};
  }
  arguments.report({{"imported", total.copied},
                    {"present", total.present},
                    {"damaged", total.damaged},
                    {"ignored", total.ignored}},
                   fmt::format("{} entries imported, {} already there, {} damaged, {} other files ignored",
                               total.copied, total.present, total.damaged, total.ignored));
  return total.damaged == 0 ? Exit::success : Exit::trouble;
}

}  // namespace

Command cache_command() {
  const auto arguments = std::make_shared<Arguments>();
  const auto action = [&](const char* name, const char* summary, auto* run,
                          std::vector<Option> options = {}) {
    options.push_back(json_option(arguments->json));
    return Command{name, summary, std::move(options),
                   [arguments, run] { return run(*arguments, checked_options()); }};
  };
  return {.name = "cache",
          .summary = "Look after the kernel cache (HIPKILN_CACHE_DIR)",
          .subcommands = {
              action("stats", "Show the folder, its size and limit, and the entries of each target", stats),
              action("list", "List the entries, the last used first", list),
              action("verify", "Check every entry against its checksum", verify,
                     {{"--repair", &arguments->repair, "Remove the damaged entries"}}),
              action("prune", "Remove the least recently used entries down to a size", prune,
                     {{"--limit,--max-size", &arguments->limit,
                       "The size, such as 500MB (default: the cache's limit)"}}),
              action("clear", "Remove every entry", clear),
              action("export", "Write the entries to a bundle", export_bundle,
                     {{"FILE", &arguments->bundle, "A .tar.gz, .tar.zst, .tar.xz, .tar or .zip file", true},
                      {"--target", &arguments->targets, "Only these targets' entries", false, true}}),
              action("import", "Merge bundles into the cache", import_bundles,
                     {{"FILE", &arguments->bundles, "Bundles that `export` wrote", true}}),
          }};
}

}  // namespace hipkiln::cli
