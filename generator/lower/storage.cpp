#include "generator/lower/storage.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "generator/lower/demand.hpp"
#include "generator/scalar/functions.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::lower {
namespace {

using graph::NodeId;

constexpr double operations_a_byte = 8;  // About what current GPUs can do at their memory's full speed.
constexpr double transcendental_operations = 20;
constexpr double sort_operations = 200;

// Where a concat is computed in its user, every element pays for every part.
constexpr std::size_t most_chosen_parts = 4;

constexpr NodeId far_apart = 128;
constexpr Cone::Size cheap_to_repeat{
    .nodes = 16, .accesses = 3, .reductions = 0, .arguments = 16, .axes = 16};

// Of computing a value once. It counts only what nothing else needs, which is what storing the value saves.
struct Cost {
  double bytes = 0;
  double operations = 0;
};

class Chooser {
 public:
  Chooser(const graph::Graph& graph, const Cone::Size& limit)
      : graph_(graph),
        limit_(limit),
        demands_(demand_for(graph)),
        costs_(graph.nodes.size()),
        cones_(graph.nodes.size()),
        last_users_(graph.nodes.size()),
        is_root_(graph.nodes.size()),
        storage_{.is_stored = std::vector<bool>(graph.nodes.size())} {
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
      for_each_operand(graph.nodes[id], [&](NodeId operand) { last_users_[operand] = id; });
    for (const graph::Output& output : graph.outputs)
      is_root_[output.value] = is_root_[output.when.value_or(output.value)] = true;
  }

  Storage run(const std::vector<bool>& must_store) && {
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const graph::Node& node = graph_.nodes[id];
      if (const auto* scatter = std::get_if<graph::Scatter>(&node.op)) {
        store_scatter(id, *scatter);
        continue;
      }
      const auto* concat = std::get_if<graph::Concat>(&node.op);
      const bool has_many_parts = concat != nullptr && concat->parts.size() > most_chosen_parts;
      if (!has_many_parts) fit_cone(id);
      weigh(id);
      if (is_root_[id]) storage_.cones[id] = cones_[id];
      if (must_store[id] || has_many_parts || is_worth_storing(id) || is_needed_much_later(id)) store(id);
      pass_cost_on(id);
      for_each_operand(node, [&](NodeId operand) {
        if (concat) storage_.cones.try_emplace(operand, cones_[operand]);
      });
      for_each_operand(node, [&](NodeId operand) {
        if (last_users_[operand] == id) cones_[operand] = {};
      });
    }
    return std::move(storage_);
  }

 private:
  [[nodiscard]] bool is_input(NodeId id) const {
    return std::holds_alternative<graph::Input>(graph_.nodes[id].op);
  }
  // General kernels are the same at any size, so for them all values are alike, but for reductions' results.
  [[nodiscard]] bool is_general() const { return graph_.specialize == Specialize::general; }
  [[nodiscard]] double points_of(NodeId id) const {
    constexpr double usual_terms = 64;
    if (is_general()) return std::holds_alternative<graph::Reduce>(graph_.nodes[id].op) ? 1 / usual_terms : 1;
    return static_cast<double>(spec::element_count(graph_.nodes[id].shape));
  }
  [[nodiscard]] double bytes_of(NodeId id) const { return points_of(id) * size_of(graph_.nodes[id].type); }

  void store(NodeId id) {
    if (storage_.is_stored[id]) return;
    storage_.is_stored[id] = true;
    storage_.cones[id] = std::exchange(cones_[id], Cone::of_load(id));
  }

  // It starts stores of its own, from its operands. If it works in place, what they read of its tensor is
  // read in an earlier program.
  void store_scatter(NodeId id, const graph::Scatter& scatter) {
    fit_cone(id);
    const auto* reshape = std::get_if<graph::Reshape>(&graph_.nodes[scatter.base].op);
    const NodeId base = reshape ? reshape->operand : scatter.base;
    for_each_operand(graph_.nodes[id], [&](NodeId operand) {
      if (operand != scatter.base && is_input(base) && reads(operand, base)) store(operand);
      storage_.cones.try_emplace(operand, cones_[operand]);
    });
    store(id);
    pass_cost_on(id);
  }

  [[nodiscard]] bool reads(NodeId id, NodeId input) const {
    std::set<NodeId> waiting{id};
    while (!waiting.empty() && *waiting.rbegin() > input) {
      const NodeId next = waiting.extract(std::prev(waiting.end())).value();
      if (!storage_.is_stored[next])
        for_each_operand(graph_.nodes[next], [&](NodeId operand) { waiting.insert(operand); });
    }
    return waiting.contains(input);
  }

  // Stores the operands that take the most room, until the rest fit in a kernel with the node.
  void fit_cone(NodeId id) {
    std::vector<NodeId> operands;
    for_each_operand(graph_.nodes[id], [&](NodeId operand) { operands.push_back(operand); });
    std::vector<const Cone*> cones;
    cones.reserve(operands.size());
    for (const NodeId operand : operands) cones.push_back(&cones_[operand]);
    while (true) {
      cones_[id] = Cone::of(graph_, id, cones);
      std::erase_if(operands,
                    [&](NodeId operand) { return storage_.is_stored[operand] || is_input(operand); });
      if (cones_[id].fits(limit_) || operands.empty()) return;
      const NodeId largest =
          std::ranges::max(operands, {}, [&](NodeId operand) { return cones_[operand].share_of(limit_); });
      // What is behind a view may serve other users too, or take less memory.
      const auto* view = std::get_if<graph::View>(&graph_.nodes[largest].op);
      const NodeId source = view ? view->operand : largest;
      const bool is_better =
          storage_.is_stored[source] || demands_[source].is_shared || points_of(source) < points_of(largest);
      if (source != largest && is_better && !is_input(source)) {
        if (!storage_.is_stored[source]) cones_[source] = cones_[largest];
        store(source);
        cones_[largest] = Cone::of_load(largest);
        std::erase(operands, largest);
      } else {
        store(largest);
      }
    }
  }

  void weigh(NodeId id) {
    const graph::Node& node = graph_.nodes[id];
    Cost& cost = costs_[id];
    if (is_input(id)) cost.bytes += bytes_of(id);
    if (std::holds_alternative<graph::Gather>(node.op)) cost.bytes = bytes_of(id);
    if (std::holds_alternative<graph::Scan>(node.op))
      cost.operations += points_of(id) * transcendental_operations;
    if (const auto* sort = std::get_if<graph::Sort>(&node.op))
      cost.operations += points_of(sort->operand) * sort_operations;
    if (const auto* apply = std::get_if<graph::Apply>(&node.op))
      cost.operations +=
          points_of(id) * (info_of(apply->function).is_transcendental ? transcendental_operations : 1);
    if (const auto* reduce = std::get_if<graph::Reduce>(&node.op)) {
      cost.bytes = std::max(cost.bytes, bytes_of(reduce->operand));
      cost.operations += points_of(reduce->operand);
    }
  }

  [[nodiscard]] bool is_worth_storing(NodeId id) const {
    const auto [kernels, repeats, is_shared, owner] = demands_[id];
    const Cost& cost = costs_[id];
    const double arithmetic = cost.operations / operations_a_byte;
    const double stored =
        cost.bytes + arithmetic + (1 + kernels) * bytes_of(id) + (is_general() ? 0 : launch_bytes);
    // The planner passes a reduction's result on to later kernels by itself.
    if (std::holds_alternative<graph::Reduce>(graph_.nodes[id].op))
      return repeats * (cost.bytes + arithmetic) > stored;
    const bool is_computed = !is_input(id) && behind_views(graph_, id) == id;
    return is_shared && is_computed && kernels * (cost.bytes + repeats * arithmetic) > stored;
  }

  // In a graph of many programs, a distant user is in another, which would compute the value's whole cone
  // again.
  [[nodiscard]] bool is_needed_much_later(NodeId id) const {
    const bool is_far = graph_.nodes.size() > most_for_a_program.nodes && last_users_[id] - id > far_apart;
    return is_far && demands_[id].is_shared && !cones_[id].fits(cheap_to_repeat) &&
           behind_views(graph_, id) == id;
  }

  void pass_cost_on(NodeId id) {
    const NodeId owner = demands_[id].owner;
    if (owner < 0) return;
    const bool is_in_memory =
        storage_.is_stored[id] || std::holds_alternative<graph::Reduce>(graph_.nodes[id].op);
    costs_[owner].bytes += is_in_memory ? bytes_of(id) : costs_[id].bytes;
    costs_[owner].operations += is_in_memory ? 0 : costs_[id].operations;
  }

  const graph::Graph& graph_;
  Cone::Size limit_;
  std::vector<Demand> demands_;
  std::vector<Cost> costs_;
  std::vector<Cone> cones_;  // As its users see a node, until the last of them.
  std::vector<NodeId> last_users_;
  std::vector<bool> is_root_;
  Storage storage_;
};

}  // namespace

Storage choose_storage(const graph::Graph& graph, const Cone::Size& limit,
                       const std::vector<bool>& must_store) {
  return Chooser(graph, limit).run(must_store);
}

}  // namespace hipkiln::lower
