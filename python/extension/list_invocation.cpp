// The part of Invocation that runs a program on each entry of some lists.
#include <algorithm>
#include <unordered_map>

#include "function.hpp"
#include "generator/spec/messages.hpp"
#include "gil.hpp"
#include "interruptible.hpp"
#include "invocation.hpp"
#include "memory_format.hpp"
#include "runtime/api/engine.hpp"
#include "runtime/api/prepared_list.hpp"

namespace hipkiln::python {

struct ListCallPlan {
  static constexpr int not_given = runtime::CallPlan::not_given;

  Context context;
  std::shared_ptr<const runtime::PreparedList> list;
  std::vector<int> sources;  // For each tensor of an entry, its place in Call::buffers.
  std::vector<std::pair<std::string, int>> scalars;  // With their places in Call::scalars.
};

namespace {

// By the key of the first entry's call, and then that of the others. Never destroyed, like the contexts. The
// GIL guards them.
auto& list_plans() {
  static auto& known = *new std::unordered_map<std::string, std::shared_ptr<const ListCallPlan>>;
  return known;
}

constexpr std::size_t most_list_plans = 64;

void keep_memory_formats(std::vector<Spec>& specs) {
  for (Spec& spec : specs) {
    try {
      keep_memory_format(spec);
    } catch (const SpecError&) {
      return;  // Planning meets the same fault, and names its entry.
    }
  }
}

// None, the one result, or a tuple of several.
nb::object unpacked(const nb::list& results) {
  if (results.size() > 1) return nb::tuple(results);
  return results.empty() ? nb::none() : nb::object(results[0]);
}

}  // namespace

bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

nb::handle Invocation::first_entry(std::string_view name, nb::handle value, runtime::Role role) {
  if (op_ != "fused" || !is_list(value)) return value;
  // A copy, since another thread may change a list while this one runs without the GIL.
  const List& list = lists_.emplace_back(
      List{name, nb::borrow(value), nb::tuple(value), static_cast<int>(given_.size()), role});
  if (const List& first = lists_.front(); list.entries.size() != first.entries.size()) {
    spec::refuse("list '{}' has {} entries, but '{}' has {}", name, list.entries.size(), first.name,
                 first.entries.size());
  }
  return list.entries.empty() ? nb::handle() : NB_TUPLE_GET_ITEM(list.entries.ptr(), 0);
}

void Invocation::add_entry(runtime::Call& call, const List& list, std::size_t entry) const try {
  const Array array(list.name, NB_TUPLE_GET_ITEM(list.entries.ptr(), entry), &given_.front().array);
  if (array.diverts) throw Diverted{};
  check_place(list.name, array);
  check_dtype(array);
  if (list.role == runtime::Role::output && array.is_read_only)
    spec::refuse("output '{}': its array is read-only", list.name);
  call.tensor(list.name, array.view, list.role);
} catch (const SpecError& error) {
  spec::refuse("entry {}: {}", entry, error.what());
}

std::shared_ptr<const ListCallPlan> Invocation::plan_list(const Context& context) const {
  const runtime::Call::Description first = call_.describe();
  std::vector<Spec> specs(lists_.front().entries.size(), first.spec);
  for (std::size_t entry = 1; entry < specs.size(); ++entry) {
    runtime::Call call(op_);
    for (const List& list : lists_) add_entry(call, list, entry);
    for (auto& [name, tensor] : call.describe().spec.tensors) {
      TensorSpec& own = *specs[entry].tensors.at(name);
      tensor->alpha = own.alpha;
      tensor->beta = own.beta;
      own = std::move(*tensor);
    }
  }
  ListCallPlan plan{.context = context, .list = interruptibly([context, specs = std::move(specs)]() mutable {
                                          keep_memory_formats(specs);
                                          return std::make_shared<runtime::PreparedList>(
                                              runtime::Access::engine_of(context), specs);
                                        })};

  const Plan& entry = plan.list->plan_of(0);
  for (const TensorLayout& tensor : entry.tensors())
    plan.sources.push_back(runtime::source_of(tensor, first));
  for (int source = 0; source < std::ssize(first.scalars); ++source) {
    if (runtime::Access::prepared(entry).scalar_rules().find(first.scalars[source]))
      plan.scalars.emplace_back(first.scalars[source], source);
  }
  return std::make_shared<const ListCallPlan>(std::move(plan));
}

std::shared_ptr<const ListCallPlan> Invocation::find_list_plan(const Context& context,
                                                               const runtime::Call& others) const {
  std::string key = fmt::format("{} ", call_.key().size());
  key.append(call_.key()).append(others.key());
  auto& known = list_plans();
  if (const auto found = known.find(key);
      found != known.end() &&
      &runtime::Access::engine_of(found->second->context) == &runtime::Access::engine_of(context))
    return found->second;
  std::shared_ptr<const ListCallPlan> plan = plan_list(context);
  if (known.size() >= most_list_plans) known.clear();
  return known[std::move(key)] = std::move(plan);
}

nb::object Invocation::run_empty_lists() const {
  nb::list results;
  for (int count = 0; count < result_count_; ++count) results.append(nb::list());
  return unpacked(results);
}

nb::object Invocation::run_lists(const Context& context, bool is_host) {
  const std::size_t length = lists_.front().entries.size();
  given_.front().array.settle_doubts();
  runtime::Call others(op_);  // The arrays of the later entries, list by list.
  for (const List& list : lists_) {
    for (std::size_t entry = 1; entry < length; ++entry) add_entry(others, list, entry);
  }
  const std::shared_ptr<const ListCallPlan> plan = find_list_plan(context, others);

  const Array& first = given_.front().array;
  const std::size_t count = plan->sources.size();
  std::vector<const void*> buffers(length * count);
  nb::list results, written;
  for (std::size_t tensor = 0; tensor < count; ++tensor) {
    const auto buffer = [&](std::size_t entry) -> const void*& { return buffers[entry * count + tensor]; };
    const int source = plan->sources[tensor];
    if (source == ListCallPlan::not_given) {
      nb::list arrays;
      for (std::size_t entry = 0; entry < length; ++entry) {
        const auto [made, address] = first.sibling(plan->list->plan_of(entry).tensors()[tensor]);
        buffer(entry) = address;
        arrays.append(made);
      }
      results.append(arrays);
      continue;
    }
    const auto list = std::ranges::find(lists_, source, &List::place);
    const bool is_shared = list == lists_.end();
    for (std::size_t entry = 0; entry < length; ++entry) {
      buffer(entry) = is_shared || entry == 0
                          ? call_.buffers()[source]
                          : others.buffers()[(list - lists_.begin()) * (length - 1) + entry - 1];
    }
    const auto& [array, is_returned] = given_[source];
    if (is_returned) results.append(is_shared ? array.object : list->given);
    if (plan->list->plan_of(0).tensors()[tensor].is_output)
      written.extend(is_shared ? nb::make_tuple(array.object) : list->entries);
  }

  std::vector<Named<Scalar>> scalars;
  scalars.reserve(plan->scalars.size());
  for (const auto& [name, source] : plan->scalars) scalars.push_back({name, call_.scalars()[source]});
  const Stream stream = is_host ? nullptr : first.current_stream();
  {
    const WithoutGil running;
    plan->list->run(runtime::Access::engine_of(context), buffers, stream, scalars);
  }
  // Last, so that a GPU is at work meanwhile.
  if (!first.library->mark_written.is_none()) first.library->mark_written(nb::tuple(written));
  return unpacked(results);
}

}  // namespace hipkiln::python
