#include "generator/lower/demand.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "generator/graph/shapes.hpp"
#include "generator/lower/cone.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::lower {
namespace {

using graph::NodeId;

// A map shares the kernel of a reduction over rows up to this length, since they stay on chip.
constexpr std::int64_t longest_held_row = 32768;

// Each further one says less about what storing saves, since a value in between may be stored too.
constexpr std::size_t most_kernels = 4;
constexpr std::size_t most_paths = 16;

struct Kernel {
  std::uint64_t key = 0;  // Of a reduction's extents and axes. Maps have 0.
  bool takes_maps = false;
};

// The views between a kernel and a value, as far as they change which elements are needed.
struct Path {
  std::uint64_t key = 0;
  double repeats = 1;
};

struct Uses {
  std::vector<Kernel> kernels;
  std::vector<Path> paths;
  int users = 0;
};

template <class Entry>
void add_new(std::vector<Entry>& entries, const Entry& entry, std::size_t most) {
  if (entries.size() < most && std::ranges::count(entries, entry.key, &Entry::key) == 0)
    entries.push_back(entry);
}

// The tree in which a node's parent is its owner. Its jumps make a common ancestor a logarithmic search.
class Owners {
 public:
  explicit Owners(std::size_t nodes) : entries_(nodes + 1) { entries_.back() = {top(), top(), 0}; }

  [[nodiscard]] NodeId top() const { return static_cast<NodeId>(entries_.size()) - 1; }
  [[nodiscard]] NodeId of(NodeId id) const { return entries_[id].parent; }

  // `user` has been settled.
  void add_user(NodeId id, NodeId user) { entries_[id].parent = of(id) < 0 ? user : common(of(id), user); }

  // Once it has all its users.
  void settle(NodeId id) {
    const Entry& parent = entries_[of(id)];
    const Entry& far = entries_[parent.jump];
    const bool doubles = parent.depth - far.depth == far.depth - entries_[far.jump].depth;
    entries_[id].jump = doubles ? far.jump : of(id);
    entries_[id].depth = parent.depth + 1;
  }

 private:
  struct Entry {
    NodeId parent = -1;
    NodeId jump = 0;
    int depth = 0;
  };

  [[nodiscard]] NodeId common(NodeId a, NodeId b) const {
    if (entries_[a].depth < entries_[b].depth) std::swap(a, b);
    while (entries_[a].depth > entries_[b].depth)
      a = entries_[entries_[a].jump].depth >= entries_[b].depth ? entries_[a].jump : of(a);
    while (a != b) {
      const bool can_jump = entries_[a].jump != entries_[b].jump;
      a = can_jump ? entries_[a].jump : of(a);
      b = can_jump ? entries_[b].jump : of(b);
    }
    return a;
  }

  std::vector<Entry> entries_;
};

double points_of(const Dims& shape) {
  return static_cast<double>(std::max<std::int64_t>(1, spec::element_count(shape)));
}

// What a user that isn't a reduction does to a path. A broadcast repeats nothing, as loops hoist what it
// spreads.
Path step_to(const graph::Graph& graph, NodeId user, NodeId operand) {
  const graph::Node& node = graph.nodes[user];
  const Dims& shape = graph.nodes[operand].shape;
  const auto* gather = std::get_if<graph::Gather>(&node.op);
  if (std::holds_alternative<graph::Concat>(node.op) || (gather && operand == gather->source))
    return {mixed(user, 1), points_of(node.shape) / points_of(shape)};
  const auto* view = std::get_if<graph::View>(&node.op);
  if (!view) return {};
  bool is_whole = true;
  graph::Axes followed = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const Affine& index = view->index[d];
    is_whole &= shape[d] == 1 || (graph::whole_walk(index, node.shape, shape[d]) && index.constant == 0);
    for (const Affine::Term& term : index.terms) followed |= graph::axis(term.axis);
  }
  if (is_whole) return {};
  return {mixed(user, 1), static_cast<double>(graph::points_in(node.shape, followed)) / points_of(shape)};
}

Kernel kernel_of(const graph::Graph& graph, const graph::Reduce& reduce) {
  const Dims& shape = graph.nodes[reduce.operand].shape;
  Kernel kernel{1, graph::points_in(shape, reduce.over) <= longest_held_row};
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (shape[d] != 1) kernel.key = mixed(kernel.key, graph::contains(reduce.over, d) ? -shape[d] : shape[d]);
  }
  return kernel;
}

// The kernel in which a node needs its operand, unless that is its users'.
std::optional<Kernel> own_kernel_of(const graph::Graph& graph, const graph::Node& node, NodeId operand) {
  if (const auto* reduce = std::get_if<graph::Reduce>(&node.op)) return kernel_of(graph, *reduce);
  if (const auto* scan = std::get_if<graph::Scan>(&node.op)) return Kernel{mixed(scan->dimension, 2), true};
  if (const auto* sort = std::get_if<graph::Sort>(&node.op)) return Kernel{mixed(sort->operand, 3)};
  if (const auto* scatter = std::get_if<graph::Scatter>(&node.op))
    return Kernel{operand == scatter->base ? 0 : mixed(scatter->index, 4)};
  return std::nullopt;
}

Demand demand_of(const Uses& uses) {
  Demand demand{.kernels = static_cast<int>(uses.kernels.size()), .is_shared = uses.users > 1};
  if (std::ranges::count(uses.kernels, 0, &Kernel::key) > 0 &&
      std::ranges::any_of(uses.kernels, &Kernel::takes_maps))
    --demand.kernels;
  for (const Path& path : uses.paths) demand.repeats += path.repeats;
  return demand;
}

}  // namespace

std::vector<Demand> demand_for(const graph::Graph& graph) {
  std::vector<Uses> uses(graph.nodes.size());
  Owners owners(graph.nodes.size());
  for (const graph::Output& output : graph.outputs) {
    for (const NodeId id : {output.value, output.when.value_or(output.value)}) {
      uses[id] = {{Kernel{}}, {Path{}}, 1};
      owners.add_user(id, owners.top());
    }
  }

  std::vector<Demand> demands(graph.nodes.size());
  std::vector<bool> is_shared_by_views(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const graph::Node& node = graph.nodes[id];
    const Uses own = std::move(uses[id]);
    owners.settle(id);
    Demand& demand = demands[id] = demand_of(own);
    demand.is_shared |= is_shared_by_views[id];
    demand.owner = owners.of(id) == owners.top() ? -1 : owners.of(id);

    const bool rearranges =
        std::holds_alternative<graph::View>(node.op) || std::holds_alternative<graph::Reshape>(node.op);
    NodeId previous = -1;
    for_each_operand(node, [&](NodeId operand) {
      if (std::exchange(previous, operand) == operand) return;
      Uses& next = uses[operand];
      ++next.users;
      owners.add_user(operand, id);
      if (const std::optional<Kernel> kernel = own_kernel_of(graph, node, operand)) {
        add_new(next.kernels, *kernel, most_kernels);
        add_new(next.paths, Path{}, most_paths);
        return;
      }
      for (const Kernel& kernel : own.kernels) add_new(next.kernels, kernel, most_kernels);
      const Path step = step_to(graph, id, operand);
      for (const Path& path : own.paths)
        add_new(next.paths,
                {step.key == 0 ? path.key : mixed(path.key, step.key), path.repeats * step.repeats},
                most_paths);
      if (step.repeats > 1 || (rearranges && demand.is_shared)) is_shared_by_views[operand] = true;
    });
  }
  return demands;
}

}  // namespace hipkiln::lower
