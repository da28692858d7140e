#include "cli/cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hipkiln/error.hpp>

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "cli/files.hpp"
#include "cli/random/thresholds.hpp"
#include "runtime/compiler/shell.hpp"
#include "runtime/device/process.hpp"

namespace hipkiln::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_of(const fs::path& path) {
  std::error_code unreadable;  // Reading it as a file will say why.
  if (!fs::is_directory(path, unreadable)) return {path};
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(path), end; entry != end; ++entry) {
    // Editors keep their settings and the specs' schema beside the specs.
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name.ends_with(".schema.json")) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && lower_case_extension(*entry) == ".json") {
      files.push_back(*entry);
    }
  }
  if (files.empty()) throw SpecError(fmt::format("{} has no .json files below it", path.string()));
  std::ranges::sort(files);
  return files;
}

}  // namespace

graph::Graph Entry::graph() const {
  try {
    return spec::graph_of(test_case);
  } catch (const SpecError& error) {
    throw SpecError(fmt::format("{}: {}", place(), error.what()));
  }
}

std::vector<Entry> parse_entries(std::string_view text, const std::string& file, bool keeps_ranges) {
  std::vector<Entry> entries;
  try {
    for (spec::Case& test_case : spec::parse_cases(text, keeps_ranges)) {
      std::string label = spec::label_of(test_case);
      entries.push_back({std::move(test_case), std::move(label), file, std::ssize(entries)});
    }
  } catch (const SpecError& error) {
    throw SpecError(fmt::format("{}: {}", file, error.what()));
  }
  return entries;
}

std::vector<Entry> load_entries(const std::vector<std::string>& paths, bool keeps_ranges) {
  std::vector<Entry> entries;
  for (const std::string& path : paths) {
    for (const fs::path& file : files_of(path)) {
      std::ranges::move(parse_entries(read_file(file, spec::max_file_bytes), file, keeps_ranges),
                        std::back_inserter(entries));
    }
  }
  return entries;
}

std::vector<Entry> random_entries(const RandomOptions& options, std::int64_t count) {
  if (count > spec::max_cases) {
    throw SpecError(fmt::format("{} random specs are too many: the limit is {}", count, spec::max_cases));
  }
  std::vector<Entry> entries;
  const auto add = [&](const Spec& spec) {
    entries.push_back({.test_case = {.spec = spec}, .label = spec.name, .index = std::ssize(entries)});
  };
  if (options.thresholds.empty()) {
    while (std::ssize(entries) < count) add(random_spec(options, std::ssize(entries)));
    return entries;
  }
  for (Threshold& threshold : find_thresholds(options, (count + 1) / 2)) {
    for (Spec* side : {&threshold.below, &threshold.above}) {
      side->name = fmt::format("threshold-{}-{} ({})", options.seed, entries.size(), threshold.change);
      if (std::ssize(entries) < count) add(*side);
    }
  }
  return entries;
}

std::vector<Entry> runnable(std::vector<Entry> entries) {
  std::erase_if(entries, [](const Entry& entry) { return entry.test_case.refuse.has_value(); });
  return entries;
}

std::vector<Option> Selection::file_options(std::string name) {
  return {{std::move(name), &paths, "Spec files, or folders of them"},
          {"--filter", &filter, "Only the specs whose name contains this"},
          {"--only", &only, "Only this spec of each file or seed, counted from 0"}};
}

std::vector<Option> Selection::random_options() {
  return {{"--seed", &random.seed, "The seed of random specs and values"},
          {.names = "--ops",
           .value = &random.ops,
           .help = "Random specs of these ops only",
           .comma_separated = true},
          {"--min-bytes", &random.min_size, "The least size of a random spec's largest tensor: 4KB, 1GB"},
          {"--max-bytes", &random.max_size, "The greatest size (default 1MB, or 4 times the least)"},
          {"--portable", &random.portable, "Random specs that PyTorch can express too"},
          {"--thresholds", &random.thresholds,
           "Random specs in pairs, on both sides of a change in this target's plan"}};
}

std::vector<Option> Selection::all_options() {
  return file_options("FILE") +
         std::vector<Option>{{"--random", &random_count, "Add this many random specs"}} + random_options();
}

std::vector<Option> Selection::general_option() {
  return {{"--general", &is_general, "With the general kernels that stand in for the specs' own"}};
}

std::vector<Entry> Selection::load() const {
  if (paths.empty() && random_count == 0) throw SpecError("name a spec file: --help shows how");
  std::vector<Entry> entries = load_entries(paths, keeps_ranges);
  std::ranges::move(random_entries(random, random_count), std::back_inserter(entries));
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.label.find(filter) == std::string::npos || (only >= 0 && entry.index != only);
  });
  if (entries.empty()) {
    throw SpecError(filter.empty() && only < 0 ? "the files hold no spec"
                                               : "no spec matches --filter and --only");
  }
  for (Entry& entry : entries) {
    Spec& spec = entry.test_case.spec;
    // Such a command plans with no context.
    if (keeps_ranges) spec.batch_invariant |= device::environment_flag("HIPKILN_BATCH_INVARIANT");
    if (is_general && !spec.batch_invariant) spec.specialize = Specialize::general;
  }
  return entries;
}

std::string Selection::arguments_for(const Entry& entry) const {
  const RandomOptions defaults;
  std::string text = compiler::shell_quoted(entry.file.starts_with('-') ? "./" + entry.file : entry.file);
  if (entry.file.empty()) {
    text = fmt::format("--random {}", entry.index + 1);
    if (!random.ops.empty())
      text += " --ops " + compiler::shell_quoted(fmt::to_string(fmt::join(random.ops, ",")));
    if (random.min_size.bytes != 0) text += fmt::format(" --min-bytes {}", random.min_size.bytes);
    if (random.max_size.bytes != 0) text += fmt::format(" --max-bytes {}", random.max_size.bytes);
    if (random.portable) text += " --portable";
    if (!random.thresholds.empty()) text += " --thresholds " + compiler::shell_quoted(random.thresholds);
  }
  if (entry.file.empty() || random.seed != defaults.seed) text += fmt::format(" --seed {}", random.seed);
  return fmt::format("{} --only {}{}", text, entry.index, is_general ? " --general" : "");
}

}  // namespace hipkiln::cli
