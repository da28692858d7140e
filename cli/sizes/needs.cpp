#include "cli/sizes/needs.hpp"

#include <hipkiln/error.hpp>

#include <map>
#include <mutex>
#include <unordered_set>

#include "cli/parallel.hpp"
#include "generator/make_schedule.hpp"
#include "generator/ops/graph_of.hpp"
#include "generator/plan/tunings.hpp"
#include "runtime/api/misses.hpp"
#include "runtime/api/tuning.hpp"

namespace hipkiln::cli {
namespace {

// A program of many stages and sizes has hundreds of variants, for such sizes as a vocabulary of 1.
constexpr std::size_t most_for_unlikely_sizes = 48;

class Collection {
 public:
  // One search's view, since what is new to it must not depend on the others.
  class Search {
   public:
    Search(Collection& all, Need model) : all_(all), model_(std::move(model)) {}

    // Returns whether any was new.
    bool add(plan::Schedule schedule) {
      const std::size_t known = seen_.size();
      for (plan::Kernel& kernel : schedule.kernels) {
        if (!seen_.insert(kernel.definition).second) continue;
        const std::scoped_lock lock(all_.mutex_);
        const auto [found, is_new] =
            all_.needs_.try_emplace({model_.target->name, kernel.definition}, model_);
        if (is_new) found->second.kernel = std::move(kernel);
        found->second.entry = std::min(found->second.entry, model_.entry);
      }
      return seen_.size() > known;
    }

    [[nodiscard]] std::size_t count() const { return seen_.size(); }

   private:
    Collection& all_;
    Need model_;
    std::unordered_set<std::string> seen_;
  };

  std::vector<Need> take() && {
    std::vector<Need> needs;
    needs.reserve(needs_.size());
    for (auto& [key, need] : needs_) needs.push_back(std::move(need));
    return needs;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Need> needs_;
};

// One entry of each program, which is the same in any order of the files.
std::vector<const Entry*> distinct_programs(const std::vector<Entry>& entries) {
  std::map<std::string, std::pair<std::string, const Entry*>> by_program;
  for (const Entry& entry : entries) {
    const std::optional<Spec> general = runtime::general_form_of(entry.test_case.spec);
    if (!general) continue;
    const std::pair own(to_json(*general), &entry);
    auto& known = by_program.try_emplace(without_sizes(*general), own).first->second;
    known = std::min(known, own);
  }
  std::vector<const Entry*> programs;
  programs.reserve(by_program.size());
  for (const auto& [key, chosen] : by_program) programs.push_back(chosen.second);
  return programs;
}

// A size that the planner refuses needs no kernel.
Visit skipping_refusals(Visit visit) {
  return [visit = std::move(visit)](const Spec& spec) {
    try {
      return visit(spec);
    } catch (const SpecError&) {
      return false;
    }
  };
}

void add_general_kernels(Collection::Search& search, const Spec& program, const plan::Target& target) {
  const auto add_forms = [&](const Spec& spec) {
    const graph::Graph graph = ops::graph_of(spec);
    bool has_news = false;
    for (const plan::Tuning& form : plan::general_forms(target))
      has_news |= search.add(plan::make_schedule(graph, target, form));
    return has_news;
  };
  skipping_refusals(add_forms)(program);
  const std::vector<Size> sizes = sizes_of(program);
  search_leading_sizes(program, sizes, skipping_refusals([&](const Spec& spec) {
                         return search.add(plan::make_schedule(ops::graph_of(spec), target));
                       }));
  search_all_sizes(program, sizes, skipping_refusals([&](const Spec& spec) {
                     return search.count() < most_for_unlikely_sizes && add_forms(spec);
                   }));
}

}  // namespace

std::vector<Need> needs_of(const std::vector<Entry>& entries, const std::vector<plan::Target>& targets,
                           const RecordedRanges& ranges, bool with_general, compiler::KernelStore& store,
                           int jobs) {
  Collection all;
  for (const plan::Target& target : targets) {
    parallel_for(entries.size(), jobs, [&](std::size_t index) {
      const Entry& entry = entries[index];
      Collection::Search search(all, {.target = &target, .entry = &entry});
      search.add(runtime::stored_schedule(store, entry.graph(), target));
      if (!ranges.apply_to(entry)) return;
      ranges.search(entry, skipping_refusals([&](const Spec& spec) {
                      return search.add(runtime::stored_schedule(store, ops::graph_of(spec), target));
                    }));
    });
  }
  const std::vector<const Entry*> programs =
      with_general ? distinct_programs(entries) : std::vector<const Entry*>{};
  parallel_for(programs.size() * targets.size(), jobs, [&](std::size_t index) {
    const Entry* entry = programs[index / targets.size()];
    const plan::Target& target = targets[index % targets.size()];
    Collection::Search search(all, {.target = &target, .entry = entry, .is_general = true});
    add_general_kernels(search, runtime::general_form_of(entry->test_case.spec).value(), target);
  });
  return std::move(all).take();
}

}  // namespace hipkiln::cli
