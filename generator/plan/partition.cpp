#include "generator/plan/partition.hpp"

#include <algorithm>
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
    if (!needed[id] || (node.axes & ~(stage.kept | stage.reduced)) != 0) continue;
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

// The results of the stage, one a kept point, that `stores` start from.
std::set<ir::NodeId> frontier_of(const ir::Program& program, const Stage& stage,
                                 const std::vector<int>& before, const std::vector<ir::Store>& stores,
                                 std::set<ir::TensorId>& still_read) {
  std::vector<bool> reached(program.nodes.size());
  for (const ir::Store& store : stores) {
    reached[store.value] = true;
    if (store.when) reached[*store.when] = true;
  }
  std::set<ir::NodeId> frontier;
  for (auto id = static_cast<ir::NodeId>(reached.size()); id-- > 0;) {
    const ir::Node& node = program.nodes[id];
    if (!reached[id]) continue;
    if (before[id] > 0 && before[id] != never && node.axes == stage.kept) {
      frontier.insert(id);
      continue;
    }
    if (const auto* load = std::get_if<ir::Load>(&node.op)) still_read.insert(load->tensor);
    for (const ir::NodeId operand : ir::operands_of(node)) reached[operand] = true;
  }
  return frontier;
}

// A dense tensor over the kept axes, in the order of the largest input, so that axes merge as they do there.
ir::Store temporary_for(ir::NodeId id, const Stage& stage, Remainder& rest) {
  ir::Program& program = rest.program;
  Dims model(program.extents.size());
  std::int64_t most_points = 0;
  for (const ir::Node& node : program.nodes) {
    const auto* load = ir::as_affine_load(node);
    if (!load || (node.axes & stage.kept) != stage.kept || points_in(program, node.axes) <= most_points)
      continue;
    most_points = points_in(program, node.axes);
    model = address_of(program, *load).coefficients;
  }
  std::vector<int> order;
  for (int axis = static_cast<int>(model.size()); axis-- > 0;) {
    if (ir::contains(stage.kept, axis)) order.push_back(axis);
  }
  std::ranges::stable_sort(order, {}, [&](int axis) { return std::abs(model[axis]); });

  const DType type = program.nodes[id].type;
  ir::Tensor tensor{.dtype = type, .offset = rest.workspace_bytes / size_of(type)};
  ir::Store store{{.tensor = static_cast<ir::TensorId>(program.tensors.size())}, stage.kept, id};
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

Cut cut_off(const Remainder& whole, Stage stage, int sweep_limit) {
  const ir::Program& program = whole.program;
  const std::vector<int> before = sweeps_before(program, stage, sweep_limit);
  const auto known_after = [&](const ir::Store& store) {
    return std::max(before[store.value], store.when ? before[*store.when] : 0);
  };
  std::vector<ir::Store> taken;
  std::vector<ir::Store> left;
  for (const ir::Store& store : program.stores) {
    const bool fits = store.axes == stage.kept
                          ? known_after(store) != never
                          : store.axes == (stage.kept | stage.reduced) && known_after(store) < sweep_limit;
    (fits ? taken : left).push_back(store);
  }

  // A store waits if it may overwrite what a later stage reads. That stage then reads more, hence the loop.
  std::set<ir::NodeId> frontier;
  while (true) {
    std::set<ir::TensorId> still_read;
    frontier = frontier_of(program, stage, before, left, still_read);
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
    const ir::Store& store = taken.emplace_back(temporary_for(id, cut.stage, cut.rest));
    cut.rest.program.nodes[id].op = ir::Load{store.tensor, store.index};
  }
  for (const ir::Store& store : taken) {
    const bool every_point = store.axes != cut.stage.kept;
    cut.writes_every_point |= every_point;
    cut.sweeps = std::max(cut.sweeps, known_after(store) + (every_point ? 1 : 0));
  }
  cut.stage.program = program;
  cut.stage.program.tensors = cut.rest.program.tensors;
  cut.stage.program.stores = std::move(taken);
  return cut;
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
  }
  return ready;
}

}  // namespace

Partition partition(const ir::Program& program, std::int64_t taken_bytes,
                    const std::function<bool(const Stage&)>& is_worth_chaining) {
  Stage blank;
  Partition result;
  Remainder rest{program, taken_bytes};
  for (auto ready = ready_reductions(program); !ready.empty(); ready = ready_reductions(rest.program)) {
    // Small stages go first, and so do those that only read, since then a later one can do more at once.
    const auto rank_of = [&](const Cut& cut) {
      const bool could_wait = cut.writes_every_point || cut.sweeps > 1;
      return std::tuple(points_in(program, cut.stage.kept | cut.stage.reduced), could_wait,
                        cut.rest.workspace_bytes);
    };
    std::optional<Cut> best;
    for (const auto& [kept, reduced] : ready) {
      blank.kept = kept;
      blank.reduced = reduced;
      Cut cut = cut_off(rest, blank, most_sweeps(program, reduced));
      if (cut.sweeps > 1 && !is_worth_chaining(cut.stage)) cut = cut_off(rest, blank, 1);
      if (!best || rank_of(cut) < rank_of(*best)) best = std::move(cut);
    }
    if (!best) break;
    result.stages.push_back(std::move(best->stage));
    rest = std::move(best->rest);
  }

  std::map<ir::AxisSet, std::vector<ir::Store>, std::greater<>> maps;
  for (const ir::Store& store : rest.program.stores) maps[store.axes].push_back(store);
  for (auto& [axes, stores] : maps) {
    Stage& stage = result.stages.emplace_back(blank);
    stage.program = rest.program;
    stage.program.stores = std::move(stores);
    stage.kept = axes;
    stage.reduced = 0;
  }
  result.workspace_bytes = rest.workspace_bytes;
  return result;
}

}  // namespace hipkiln::plan
