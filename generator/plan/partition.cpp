#include "generator/plan/partition.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>

#include "generator/ir/queries.hpp"
#include "generator/plan/numbers.hpp"
#include "generator/plan/totals.hpp"

namespace hipkiln::plan {
namespace {

// Each sweep may work out all nodes along its axes again, so this bounds a kernel's compile time.
constexpr int most_swept_nodes = 6144;
constexpr int fewest_sweeps = 6;

constexpr int never = 1 << 20;

// What is left to do: the nodes, in which finished values have become loads, and the stores not yet placed.
struct Remainder {
  ir::Program program;
  std::int64_t workspace_bytes = 0;
};

struct Cut {
  Stage stage;
  Remainder rest;
  int sweeps = 0;
  bool writes_every_point = false;
};

// For each node, how many sweeps of the stage come before its value is known.
std::vector<int> sweeps_before(const ir::Program& program, const Stage& stage, int sweep_limit) {
  const std::vector<bool> needed = needed_by(program, program.stores);
  std::vector<int> before(program.nodes.size(), never);
  std::map<int, std::vector<Total>> totals;
  for (std::size_t id = 0; id < before.size(); ++id) {
    const ir::Node& node = program.nodes[id];
    if (!needed[id] || ir::is_scan_or_sort(node) || (node.axes & ~(stage.kept | stage.reduced)) != 0)
      continue;
    int sweeps = 0;
    for (const ir::NodeId operand : ir::operands_of(node)) sweeps = std::max(sweeps, before[operand]);
    if (const auto* reduce = std::get_if<ir::Reduce>(&node.op)) {
      if (node.axes != stage.kept || reduce->over != stage.reduced || sweeps >= sweep_limit) continue;
      sweeps = provide_soonest(totals, sweeps, program, *reduce) + 1;
      if (sweeps > sweep_limit) continue;
    }
    before[id] = sweeps;
  }
  return before;
}

// The stage's results that `stores` start from.
std::set<ir::NodeId> frontier_of(const ir::Program& program, const std::vector<bool>& is_result,
                                 const std::vector<ir::Store>& stores, std::set<ir::TensorId>& still_read) {
  std::vector<bool> reached(program.nodes.size());
  for (const ir::Store& store : stores) {
    for (const ir::NodeId operand : store.operands()) reached[operand] = true;
  }
  std::set<ir::NodeId> frontier;
  for (auto id = static_cast<ir::NodeId>(reached.size()); id-- > 0;) {
    const ir::Node& node = program.nodes[id];
    if (!reached[id]) continue;
    if (is_result[id]) {
      frontier.insert(id);
      continue;
    }
    if (const auto* load = std::get_if<ir::Load>(&node.op)) still_read.insert(load->tensor);
    for (const ir::NodeId operand : ir::operands_of(node)) reached[operand] = true;
  }
  return frontier;
}

// A dense tensor over the node's axes, in the order of the largest input, so that axes merge as they do
// there.
ir::Store temporary_for(ir::NodeId id, Remainder& rest) {
  ir::Program& program = rest.program;
  const ir::AxisSet axes = program.nodes[id].axes;
  const auto* sort = std::get_if<ir::Sort>(&program.nodes[id].op);
  const ir::AxisSet followed = sort ? axes & ~ir::axes_of(sort->rank) : axes;
  Dims model(program.extents.size());
  std::int64_t most_points = 0;
  for (const ir::Node& node : program.nodes) {
    const auto* load = ir::as_affine_load(node);
    if (!load || (node.axes & followed) != followed || points_in(program, node.axes) <= most_points) continue;
    most_points = points_in(program, node.axes);
    model = address_of(program, *load).coefficients;
  }
  // Ranks lie as the elements that were sorted do.
  if (sort) {
    const auto first =
        std::ranges::min(sort->order.terms, {}, [](Affine::Term term) { return std::abs(term.coefficient); });
    for (const Affine::Term& term : sort->rank.terms) model[term.axis] = model[first.axis];
  }
  std::vector<int> order;
  for (int axis = static_cast<int>(model.size()); axis-- > 0;) {
    if (ir::contains(axes, axis)) order.push_back(axis);
  }
  std::ranges::stable_sort(order, {}, [&](int axis) { return std::abs(model[axis]); });

  const DType type = program.nodes[id].type;
  ir::Tensor tensor{.dtype = type, .offset = rest.workspace_bytes / size_of(type)};
  ir::Store store{{.tensor = static_cast<ir::TensorId>(program.tensors.size())}, axes, id};
  std::int64_t elements = 1;
  for (const int axis : order) {
    tensor.shape.push_back(program.extents[axis]);
    tensor.strides.push_back(elements);
    store.index.push_back({.terms = {{.axis = axis}}});
    elements *= program.extents[axis];
  }
  rest.workspace_bytes += round_up(elements * size_of(type), full_alignment);
  program.tensors.push_back(std::move(tensor));
  return store;
}

// The stage gets the stores that fit it, and those that pass its results on to the rest.
Cut cut_off(const Remainder& whole, Stage stage, const std::vector<bool>& is_result,
            const std::function<bool(const ir::Store&)>& fits) {
  const ir::Program& program = whole.program;
  std::vector<ir::Store> taken;
  std::vector<ir::Store> left;
  for (const ir::Store& store : program.stores) (fits(store) ? taken : left).push_back(store);

  // A store waits if it may overwrite what a later stage reads. That stage then reads more, hence the loop.
  std::set<ir::NodeId> frontier;
  while (true) {
    std::set<ir::TensorId> still_read;
    frontier = frontier_of(program, is_result, left, still_read);
    const auto early = std::ranges::find_if(taken, [&](const ir::Store& store) {
      return std::ranges::any_of(program.in_place, [&](const auto& pair) {
        return pair.first == store.tensor && still_read.contains(pair.second);
      });
    });
    if (early == taken.end()) break;
    left.push_back(*early);
    taken.erase(early);
  }

  Cut cut{.stage = std::move(stage), .rest = whole};
  cut.rest.program.stores = std::move(left);
  for (const ir::NodeId id : frontier) {
    const ir::Store& store = taken.emplace_back(temporary_for(id, cut.rest));
    cut.rest.program.nodes[id].op = ir::Load{store.tensor, store.index};
  }
  cut.stage.program = program;
  cut.stage.program.tensors = cut.rest.program.tensors;
  cut.stage.program.stores = std::move(taken);
  return cut;
}

Cut cut_off_sweeps(const Remainder& whole, const Stage& stage, int sweep_limit) {
  const ir::Program& program = whole.program;
  const std::vector<int> before = sweeps_before(program, stage, sweep_limit);
  const auto known_after = [&](const ir::Store& store) {
    return std::max(before[store.value], store.when ? before[*store.when] : 0);
  };
  std::vector<bool> is_result(before.size());
  for (std::size_t id = 0; id < before.size(); ++id)
    is_result[id] = before[id] > 0 && before[id] != never && program.nodes[id].axes == stage.kept;
  Cut cut = cut_off(whole, stage, is_result, [&](const ir::Store& store) {
    if (store.is_scatter()) return false;
    return store.axes == stage.kept
               ? known_after(store) != never
               : store.axes == (stage.kept | stage.reduced) && known_after(store) < sweep_limit;
  });
  for (const ir::Store& store : cut.stage.program.stores) {
    const bool every_point = store.axes != stage.kept;
    cut.writes_every_point |= every_point;
    cut.sweeps = std::max(cut.sweeps, known_after(store) + (every_point ? 1 : 0));
  }
  return cut;
}

// Whether one kernel gives both.
bool are_fellows(const ir::Node& a, const ir::Node& b) {
  if (a.axes != b.axes || a.op.index() != b.op.index()) return false;
  if (const auto* scan = std::get_if<ir::Scan>(&a.op)) return scan->order == std::get<ir::Scan>(b.op).order;
  ir::Sort other = std::get<ir::Sort>(b.op);
  other.gives_index = std::get<ir::Sort>(a.op).gives_index;
  return other == std::get<ir::Sort>(a.op);
}

// The first scan or sort, which then waits for nothing, with its fellows. The program has no reduction that
// is ready.
std::optional<Cut> cut_off_ordered(const Remainder& whole) {
  constexpr int most_fellows = 6;  // So that their totals stay in registers.
  const ir::Program& program = whole.program;
  const std::vector<bool> needed = needed_by(program, program.stores);
  std::vector<bool> is_result(needed.size());
  std::vector<bool> follows(needed.size());  // From a result.
  std::vector<bool> waits(needed.size());    // For a later stage.
  const ir::Node* first = nullptr;
  for (int id = 0, fellows = 0; id < std::ssize(needed); ++id) {
    const ir::Node& node = program.nodes[id];
    if (!needed[id]) continue;
    for (const ir::NodeId operand : ir::operands_of(node)) {
      follows[id] = follows[id] || follows[operand];
      waits[id] = waits[id] || waits[operand];
    }
    if (std::holds_alternative<ir::Reduce>(node.op)) waits[id] = true;
    if (!ir::is_scan_or_sort(node)) continue;
    if (!first) first = &node;
    is_result[id] = !follows[id] && !waits[id] && are_fellows(*first, node) && fellows++ < most_fellows;
    (is_result[id] ? follows : waits)[id] = true;
  }
  if (!first) return std::nullopt;

  const auto* sort = std::get_if<ir::Sort>(&first->op);
  Stage stage{.work = sort ? Work::sort : Work::scan,
              .order = sort ? sort->order : std::get<ir::Scan>(first->op).order};
  if (sort) stage.rank = sort->rank;
  stage.reduced = ir::axes_of(stage.order);
  stage.kept = first->axes & ~stage.reduced & ~ir::axes_of(stage.rank);
  return cut_off(whole, stage, is_result, [&](const ir::Store& store) {
    const bool is_known = std::ranges::none_of(store.operands(), [&](ir::NodeId id) { return waits[id]; });
    return is_known && store.axes == first->axes &&
           (!store.is_scatter() || (!sort && store.order.terms.empty() && !store.is_atomic));
  });
}

// What waits for nothing: maps by their axes, and the scatters that keep an order by their indices.
void add_last_stages(const ir::Program& program, std::vector<Stage>& stages) {
  std::map<std::tuple<ir::AxisSet, ir::AxisSet, int, int>, std::vector<ir::Store>, std::greater<>> groups;
  for (const ir::Store& store : program.stores) {
    const ir::AxisSet ordered = ir::axes_of(store.order);
    groups[{store.axes, ordered, ordered != 0 ? store.computed.front() : -1,
            ordered != 0 ? store.when.value_or(-1) : -1}]
        .push_back(store);
  }
  for (auto& [key, stores] : groups) {
    const ir::Store& first = stores.front();
    const ir::AxisSet ordered = ir::axes_of(first.order);
    Stage& stage = stages.emplace_back(Stage{program, first.axes & ~ordered, ordered,
                                             ordered != 0 ? Work::scatter : Work::reduce, first.order});
    stage.program.stores = std::move(stores);
  }
}

int most_sweeps(const ir::Program& program, ir::AxisSet reduced) {
  const auto swept =
      std::ranges::count_if(program.nodes, [&](const ir::Node& node) { return (node.axes & reduced) != 0; });
  return std::max(fewest_sweeps, most_swept_nodes / static_cast<int>(swept + 1));
}

// The (kept, reduced) axes of the reductions that wait for no other.
std::set<std::pair<ir::AxisSet, ir::AxisSet>> ready_reductions(const ir::Program& program) {
  const std::vector<bool> needed = needed_by(program, program.stores);
  std::vector<bool> waits(needed.size());
  std::set<std::pair<ir::AxisSet, ir::AxisSet>> ready;
  for (std::size_t id = 0; id < needed.size(); ++id) {
    const ir::Node& node = program.nodes[id];
    if (!needed[id]) continue;
    waits[id] = std::ranges::any_of(ir::operands_of(node), [&](ir::NodeId from) { return waits[from]; });
    if (const auto* reduce = std::get_if<ir::Reduce>(&node.op)) {
      if (!waits[id]) ready.emplace(node.axes, reduce->over);
      waits[id] = true;
    }
    if (ir::is_scan_or_sort(node)) waits[id] = true;
  }
  return ready;
}

std::optional<Cut> cut_off_reductions(const Remainder& rest,
                                      const std::function<bool(const Stage&)>& is_worth_chaining) {
  // Small stages go first, and so do those that only read, since then a later one can do more at once.
  const auto rank_of = [&](const Cut& cut) {
    const bool could_wait = cut.writes_every_point || cut.sweeps > 1;
    const ir::AxisSet axes = cut.stage.kept | cut.stage.reduced;
    if (rest.program.is_general())
      return std::tuple(std::int64_t{std::popcount(axes)}, could_wait, std::int64_t{0});
    return std::tuple(points_in(rest.program, axes), could_wait, cut.rest.workspace_bytes);
  };
  std::optional<Cut> best;
  for (const auto& [kept, reduced] : ready_reductions(rest.program)) {
    const Stage blank{.kept = kept, .reduced = reduced};
    Cut cut = cut_off_sweeps(rest, blank, most_sweeps(rest.program, reduced));
    if (cut.sweeps > 1 && !is_worth_chaining(cut.stage)) cut = cut_off_sweeps(rest, blank, 1);
    if (!best || rank_of(cut) < rank_of(*best)) best = std::move(cut);
  }
  return best;
}

}  // namespace

Partition partition(const ir::Program& program, std::int64_t taken_bytes,
                    const std::function<bool(const Stage&)>& is_worth_chaining) {
  Partition result;
  Remainder rest{program, taken_bytes};
  while (true) {
    std::optional<Cut> cut = cut_off_reductions(rest, is_worth_chaining);
    if (!cut) cut = cut_off_ordered(rest);
    if (!cut) break;
    result.stages.push_back(std::move(cut->stage));
    rest = std::move(cut->rest);
  }
  add_last_stages(rest.program, result.stages);
  result.workspace_bytes = rest.workspace_bytes;
  return result;
}

}  // namespace hipkiln::plan
