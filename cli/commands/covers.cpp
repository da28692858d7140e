#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/json.hpp"
#include "cli/options.hpp"
#include "cli/parallel.hpp"
#include "cli/planning.hpp"
#include "cli/sizes/search.hpp"
#include "generator/ops/graph_of.hpp"
#include "runtime/api/misses.hpp"
#include "runtime/api/tuning.hpp"
#include "runtime/compiler/bundles.hpp"
#include "runtime/tools.hpp"

namespace hipkiln::cli {
namespace {

enum class Cover : std::uint8_t { tuned, general, missing };
constexpr std::array cover_names{"tuned", "general", "missing"};

struct Verdict {
  Cover cover = Cover::tuned;
  Spec worst = {};  // The first of its sizes that has no better.
};

class Checker {
 public:
  Checker(compiler::KernelStore& store, const plan::Target& target) : store_(store), target_(target) {}

  Verdict check(const Entry& entry, const RecordedRanges& ranges) {
    Verdict verdict;
    ranges.search(entry, [&](const Spec& spec) {
      const std::size_t known = is_there_.size();
      const std::optional<Spec> general = runtime::general_form_of(spec);
      const Cover cover = has_kernels(spec)                  ? Cover::tuned
                          : general && has_kernels(*general) ? Cover::general
                                                             : Cover::missing;
      if (cover > verdict.cover) verdict = {cover, spec};
      return is_there_.size() > known;
    });
    return verdict;
  }

 private:
  bool has_kernels(const Spec& spec) {
    bool has_all = true;
    for (const plan::Kernel& kernel :
         runtime::stored_schedule(store_, ops::graph_of(spec), target_).kernels) {
      const auto [known, is_new] = is_there_.try_emplace(kernel.definition);
      if (is_new) known->second = store_.is_on_disk(runtime::request_for(kernel, target_));
      has_all &= known->second;
    }
    return has_all;
  }

  compiler::KernelStore& store_;
  const plan::Target& target_;
  std::map<std::string, bool> is_there_;
};

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "hipkiln-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr)
      throw FileError(fmt::format("can't make {}: {}", path_, std::strerror(errno)));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

std::string shapes_of(const Spec& spec) {
  std::vector<std::string> shapes;
  for (const spec::Tensor& tensor : ops::graph_of(spec).tensors) {
    if (!tensor.is_output) shapes.push_back(fmt::format("{} {}", tensor.name, tensor.shape));
  }
  return fmt::to_string(fmt::join(shapes, ", "));
}

struct Covers {
  Selection selection{.keeps_ranges = true};
  std::vector<std::string> bundles;
  std::vector<std::string> target_names;
  std::vector<std::string> range_texts;
  bool wants_tuned = false;
  int jobs = 0;
  bool json = false;

  [[nodiscard]] Exit run() const {
    const std::vector<Entry> entries = runnable(selection.load());
    for (const Entry& entry : entries) static_cast<void>(entry.graph());
    const RecordedRanges ranges(range_texts, entries);
    const std::vector<plan::Target> targets = targets_named(target_names);
    compiler::StoreOptions options = compiler::StoreOptions::from_environment();
    options.strict = true;
    options.remote_url.clear();
    std::optional<TemporaryFolder> unpacked;
    if (!bundles.empty()) {
      options.layers.clear();
      options.cache_folder = unpacked.emplace().path();
      options.cache_limit_bytes = std::numeric_limits<std::int64_t>::max() / 2;
      compiler::import_bundles(options, bundles);
    }
    compiler::KernelStore store(options);

    std::vector<Verdict> verdicts(entries.size() * targets.size());
    parallel_for(verdicts.size(), jobs, [&](std::size_t index) {
      verdicts[index] =
          Checker(store, targets[index % targets.size()]).check(entries[index / targets.size()], ranges);
    });
    return report(entries, targets, verdicts);
  }

  [[nodiscard]] Exit report(const std::vector<Entry>& entries, const std::vector<plan::Target>& targets,
                            const std::vector<Verdict>& verdicts) const {
    std::array<std::int64_t, cover_names.size()> counts{};
    Json::Array gaps;
    for (std::size_t index = 0; index < verdicts.size(); ++index) {
      const auto& [cover, worst] = verdicts[index];
      ++counts.at(static_cast<int>(cover));
      if (cover == Cover::tuned) continue;
      const Entry& entry = entries[index / targets.size()];
      const std::string& target = targets[index % targets.size()].name;
      const char* name = cover_names.at(static_cast<int>(cover));
      gaps.emplace_back(
          Json::Object{{"spec", entry.label}, {"target", target}, {"cover", name}, {"at", shapes_of(worst)}});
      if (!json && (cover == Cover::missing || wants_tuned))
        fmt::print("{}: {} for {}, at {}\n", name, entry.place(), target, shapes_of(worst));
    }
    const auto [tuned, general, missing] = counts;
    if (json) {
      print_json(Json::Object{{"tuned", tuned}, {"general", general}, {"missing", missing}, {"gaps", gaps}});
    } else {
      fmt::print("{} tuned, {} general, {} missing\n", tuned, general, missing);
    }
    return missing > 0 || (wants_tuned && general > 0) ? Exit::test_failed : Exit::success;
  }
};

}  // namespace

Command covers_command() {
  const auto covers = std::make_shared<Covers>();
  return {.name = "covers",
          .summary = "Say whether bundles, or the cache, would serve the specs in strict mode",
          .options =
              covers->selection.all_options() +
              std::vector<Option>{
                  {"--bundle", &covers->bundles, "A bundle to check in place of the cache; may be repeated"},
                  target_option(covers->target_names),
                  range_option(covers->range_texts),
                  {"--tuned", &covers->wants_tuned, "Fail too where only a general kernel would serve"},
                  jobs_option(covers->jobs),
                  json_option(covers->json)},
          .run = [covers] { return covers->run(); }};
}

}  // namespace hipkiln::cli
