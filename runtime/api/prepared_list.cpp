#include "runtime/api/prepared_list.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <unordered_map>

#include "generator/language/program_error.hpp"
#include "generator/spec/float_mode.hpp"
#include "generator/spec/messages.hpp"
#include "runtime/api/engine.hpp"

namespace hipkiln::runtime {
namespace {

using spec::refuse;

template <class Work>
auto naming_entry(std::size_t entry, const Work& work) try {
  return work();
} catch (const language::ProgramError& error) {
  throw language::ProgramError(fmt::format("entry {}: {}", entry, error.what()), error.offset,
                               fmt::format("{}, in entry {}", error.cause, entry));
} catch (const SpecError& error) {
  refuse("entry {}: {}", entry, error.what());
}

void check_names(const Plan& plan, const Plan& first) {
  const auto is_alike = [](const TensorLayout& a, const TensorLayout& b) {
    return a.name == b.name && a.is_output == b.is_output;
  };
  if (!std::ranges::equal(plan.tensors(), first.tensors(), is_alike))
    refuse("its inputs and outputs are {}, but entry 0's are {}", names_of(plan.tensors()),
           names_of(first.tensors()));
  const auto scalars_of = [](const Plan& of) {
    return spec::names_in(Access::prepared(of).scalar_rules().scalars());
  };
  if (scalars_of(plan) != scalars_of(first))
    refuse("its scalars are [{}], but entry 0's are [{}]", fmt::join(scalars_of(plan), ", "),
           fmt::join(scalars_of(first), ", "));
}

std::vector<Plan> plans_for(Engine& engine, std::span<const Spec> entries) {
  if (entries.empty()) return {};
  const DefaultFloatMode mode;
  std::unordered_map<std::string, std::size_t> first_with;
  std::vector<std::size_t> first_alike;
  std::vector<Spec> distinct;
  for (Spec spec : entries) {
    spec.specialize = Specialize::list;
    spec.name.clear();
    const auto [first, is_new] = first_with.try_emplace(to_json(spec), first_alike.size());
    first_alike.push_back(first->second);
    if (is_new) distinct.push_back(std::move(spec));
  }

  // The first comes alone, since most of the others then find their kernel loaded.
  std::vector<Plan> plans{naming_entry(0, [&] { return engine.prepare(distinct.front()); })};
  if (entries.size() > std::numeric_limits<ir::TensorId>::max() / plans.front().tensors().size())
    refuse("a list of {} entries has too many tensors", entries.size());
  distinct.erase(distinct.begin());
  std::vector<std::future<Plan>> others = engine.prepare_async(std::move(distinct));
  plans.reserve(entries.size());
  for (auto next = others.begin(); plans.size() < entries.size();) {
    const std::size_t entry = plans.size();
    if (first_alike[entry] < entry) {
      plans.push_back(plans[first_alike[entry]]);
      continue;
    }
    naming_entry(entry, [&] { check_names(plans.emplace_back((next++)->get()), plans.front()); });
  }
  return plans;
}

}  // namespace

PreparedList::PreparedList(Engine& engine, std::span<const Spec> entries)
    : plans_(plans_for(engine, entries)), overlaps_(plans_) {
  if (plans_.empty()) return;
  const std::optional<plan::Target>& target = engine.device()->target();
  std::vector<plan::PlacedEntry> placed;
  for (std::size_t entry = 0; entry < size(); ++entry) {
    const plan::Schedule& schedule = prepared(entry).schedule();
    placed.push_back({&schedule, static_cast<ir::TensorId>(entry * tensors_an_entry())});
    if (!target || !plan::can_join(schedule)) lone_entries_.push_back(entry);
    if (plans_[entry].workspace_bytes() > workspace_bytes()) hungriest_ = entry;
  }
  const DefaultFloatMode mode;
  if (target) batches_ = plan::join_entries(placed, *target);

  std::set<const ScalarRules*> seen;
  const auto heed = [&](std::size_t entry) {
    const ScalarRules* rules = &prepared(entry).scalar_rules();
    if (seen.insert(rules).second) scalar_rules_.push_back(rules);
  };
  heed(0);
  for (const plan::Batch& batch : batches_) heed(batch.leader);
  for (const std::size_t entry : lone_entries_) heed(entry);
}

const PreparedPlan& PreparedList::prepared(std::size_t entry) const {
  return Access::prepared(plans_[entry]);
}

std::span<const void* const> PreparedList::buffers_of(std::size_t entry,
                                                      std::span<const void* const> all) const {
  const std::size_t count = prepared(entry).tensors().size();
  return all.subspan(entry * count, count);
}

std::size_t PreparedList::kernel_count() const {
  std::size_t count = batches_.size();
  for (const std::size_t entry : lone_entries_) count += plans_[entry].kernel_count();
  return count;
}

void PreparedList::check(std::span<const void* const> buffers, Workspace workspace) const {
  const std::size_t count = tensors_an_entry();
  if (buffers.size() != size() * count)
    refuse("the list takes {} buffers for each of {} entries, but is given {}", count, size(),
           buffers.size());
  for (std::size_t entry = 0; entry < size(); ++entry)
    naming_entry(entry, [&] { prepared(entry).buffer_rules().check(buffers_of(entry, buffers), workspace); });
  overlaps_.check(buffers, {workspace.data, workspace_bytes()});
}

// All entries have the same scalars in the same places, but may use them as different types.
GivenScalars PreparedList::admit(ScalarValues scalars, std::span<const Scalar*> room) const {
  if (scalars.empty() || plans_.empty()) return {};
  const DefaultFloatMode mode;
  const auto given = room.first(scalar_rules_.front()->scalars().size());
  std::ranges::fill(given, nullptr);
  for (const auto& [name, value] : scalars) {
    std::size_t place = 0;
    for (const ScalarRules* rules : scalar_rules_) place = rules->admit(name, value);
    if (std::exchange(given[place], &value) != nullptr) refuse("scalar '{}' is given twice", name);
  }
  return given;
}

void PreparedList::launch(std::span<const void* const> buffers, Workspace workspace, Stream stream,
                          ScalarValues scalars) const {
  check(buffers, workspace);
  std::array<const Scalar*, scalar::max_scalars> room;
  const GivenScalars given = admit(scalars, room);
  if (!plans_.empty()) prepared(0).raise_earlier_fault(stream);
  alignas(64) std::array<std::byte, plan::max_argument_bytes> arguments;
  for (const auto& [kernel, leader, step] : batches_) {
    fill_arguments(arguments.data(), kernel, buffers, {}, given);
    prepared(leader).kernels()[step]->launch(
        {kernel, arguments.data(), stream, overlaps_.footprints(), buffers, {}, false});
  }
  for (const std::size_t entry : lone_entries_)
    prepared(entry).queue(buffers_of(entry, buffers), workspace, stream, given);
}

void PreparedList::run(Engine& engine, std::span<const void* const> buffers, Stream stream,
                       ScalarValues scalars) const {
  if (plans_.empty()) return check(buffers, {});
  // It owns the whole list, so that a capture keeps every kernel.
  const std::shared_ptr<const PreparedPlan> hungriest(shared_from_this(), &prepared(hungriest_));
  const Workspaces::Lease lease = engine.lease(hungriest, stream);
  launch(buffers, lease.workspace, stream, scalars);
}

}  // namespace hipkiln::runtime
