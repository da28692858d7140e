#include "generator/lower/grouping.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "generator/graph/shapes.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::lower {
namespace {

using graph::NodeId;
using spec::TensorId;

// A root's level is one above those of the stored values that it reads.
struct LevelledRoot : Root {
  int level = 0;
};

class Grouper {
 public:
  Grouper(const graph::Graph& graph, const Storage& storage)
      : graph_(graph),
        storage_(storage),
        computed_at_(graph.nodes.size()),
        usable_at_(graph.nodes.size()),
        users_(graph.nodes.size()) {
    result_.places = {graph.tensors, std::vector<TensorId>(graph.nodes.size(), -1)};
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      for_each_operand(graph.nodes[id], [&](NodeId operand) {
        computed_at_[id] = std::max(computed_at_[id], usable_at_[operand]);
        ++users_[operand];
      });
      // Its base is copied first.
      if (std::holds_alternative<graph::Scatter>(graph.nodes[id].op)) ++computed_at_[id];
      usable_at_[id] = computed_at_[id] + (storage.is_stored[id] ? 1 : 0);
      last_level_ = std::max(last_level_, usable_at_[id] + 1);
    }
  }

  Grouping run(const std::vector<bool>& is_staged, const Cone::Size& limit) && {
    for (const graph::Output& output : graph_.outputs) ++users_[output.value];
    for (const graph::Output& output : graph_.outputs) add_output(output, is_staged[output.tensor]);
    const std::size_t output_roots = roots_.size();
    do {
      roots_.resize(output_roots);
      add_stored_values();
    } while (delay_overwriting(std::span(roots_).first(output_roots)));
    fill_groups(limit);
    return std::move(result_);
  }

 private:
  TensorId add_temporary(spec::Tensor tensor) {
    result_.places.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(result_.places.tensors.size()) - 1;
  }

  void add_parts(NodeId whole, const graph::Concat& concat, TensorId tensor) {
    std::int64_t start = 0;
    for (const NodeId part : concat.parts) {
      roots_.push_back({{.value = part,
                         .tensor = tensor,
                         .slab = {{whole, concat.dimension, start}},
                         .is_copy = storage_.is_stored[part]},
                        usable_at_[part]});
      start += graph_.nodes[part].shape[concat.dimension];
    }
  }

  // Equal parts share their loops, so they need neither conditions nor further kernels.
  [[nodiscard]] bool is_written_by_parts(const graph::Output& output, const spec::Tensor& tensor) const {
    const graph::Node& node = graph_.nodes[output.value];
    const auto* concat = std::get_if<graph::Concat>(&node.op);
    if (!concat || output.when) return false;
    if (tensor.shape != node.shape && tensor.strides != spec::row_major_strides(tensor.shape)) return false;
    return storage_.is_stored[output.value] || std::ranges::all_of(concat->parts, [&](NodeId part) {
             return graph_.nodes[part].shape == graph_.nodes[concat->parts.front()].shape;
           });
  }

  void add_output(const graph::Output& output, bool is_staged) {
    TensorId tensor = output.tensor;
    if (is_staged) {
      const spec::Tensor& own = graph_.tensors[tensor];
      tensor =
          add_temporary({.dtype = own.dtype, .shape = own.shape, .strides = spec::dense_strides_like(own)});
      result_.copies.push_back({tensor, output.tensor});
    }
    const graph::Node& node = graph_.nodes[output.value];
    if (is_written_by_parts(output, result_.places.tensors[tensor]))
      return add_parts(output.value, std::get<graph::Concat>(node.op), tensor);
    const spec::Tensor& own = graph_.tensors[output.tensor];
    const bool is_scatter = std::holds_alternative<graph::Scatter>(node.op);
    // A dense tensor can take the updates in the scatter's shape, if nothing else reads the result.
    const bool has_its_places =
        own.shape == node.shape ||
        (users_[output.value] == 1 && own.strides == spec::row_major_strides(own.shape));
    if (is_scatter && !output.when && own.dtype == node.type && has_its_places &&
        destinations_.emplace(output.value, tensor).second) {
      TensorId& place = result_.places.of_node[output.value];
      place = is_staged ? tensor : add_temporary(own);
      if (!is_staged) result_.places.aliases[place] = tensor;
      return;
    }
    const bool is_dear = is_scatter || std::holds_alternative<graph::Scan>(node.op) ||
                         std::holds_alternative<graph::Sort>(node.op);
    const bool is_copy = storage_.is_stored[output.value] &&
                         (output.when || is_dear || std::holds_alternative<graph::Concat>(node.op));
    const int level = is_copy ? usable_at_[output.value] : computed_at_[output.value];
    roots_.push_back({{.value = output.value, .when = output.when, .tensor = tensor, .is_copy = is_copy},
                      std::max(level, output.when ? usable_at_[*output.when] : 0)});
  }

  // The copy of its base, unless that is in place already, and then its updates.
  void add_scatter(NodeId id, const graph::Scatter& scatter) {
    const graph::Node& node = graph_.nodes[id];
    TensorId& place = result_.places.of_node[id];
    if (place < 0)
      place = add_temporary(
          {.dtype = node.type, .shape = node.shape, .strides = spec::row_major_strides(node.shape)});
    const TensorId tensor = destinations_.try_emplace(id, place).first->second;
    const graph::Node& base = graph_.nodes[scatter.base];
    const auto* reshape = std::get_if<graph::Reshape>(&base.op);
    const auto* input = std::get_if<graph::Input>(&(reshape ? graph_.nodes[reshape->operand] : base).op);
    int level = computed_at_[id];
    if (std::holds_alternative<graph::Scatter>(base.op) && users_[scatter.base] == 1) {
      destinations_[scatter.base] = tensor;
      result_.places.of_node[scatter.base] = place;
    } else if (input && input->tensor == tensor) {
      // So that all else has read the old elements.
      if (users_[id] == 1 && output_to(graph_, tensor)->value == id) level = last_level_;
    } else {
      roots_.push_back(
          {{.value = scatter.base, .tensor = tensor, .is_copy = storage_.is_stored[scatter.base]},
           level - 1});
    }
    roots_.push_back({{.value = scatter.updates,
                       .when = scatter.when,
                       .tensor = tensor,
                       .is_copy = storage_.is_stored[scatter.updates],
                       .scatter = scatter},
                      level});
  }

  // Adds a root for each stored value that something reads, and finds the last level that reads each node.
  void add_stored_values() {
    last_read_at_.assign(graph_.nodes.size(), -1);
    std::vector<int> last_computed_at(graph_.nodes.size(), -1);
    const auto read = [&](NodeId id, int level) { last_read_at_[id] = std::max(last_read_at_[id], level); };
    const auto start_from = [&](const LevelledRoot& root) {
      if (root.when) read(*root.when, root.level);
      if (root.scatter) read(root.scatter->index, root.level);
      if (root.is_copy || !storage_.is_stored[root.value]) return read(root.value, root.level);
      last_computed_at[root.value] = root.level;
    };
    std::ranges::for_each(roots_, start_from);
    for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
      const graph::Node& node = graph_.nodes[id];
      if (const auto* scatter = std::get_if<graph::Scatter>(&node.op)) {
        const auto first = std::ssize(roots_);
        add_scatter(id, *scatter);
        std::for_each(roots_.begin() + first, roots_.end(), start_from);
        continue;
      }
      if (storage_.is_stored[id] && last_read_at_[id] >= 0) {
        TensorId& tensor = result_.places.of_node[id];
        const auto* concat = std::get_if<graph::Concat>(&node.op);
        if (tensor < 0)
          tensor = add_temporary({.dtype = node.type,
                                  .shape = node.shape,
                                  .strides = concat ? spec::row_major_strides(node.shape) : Dims{}});
        const auto first = std::ssize(roots_);
        if (concat) {
          add_parts(id, *concat, tensor);
        } else {
          roots_.push_back({{.value = id, .tensor = tensor}, computed_at_[id]});
        }
        std::for_each(roots_.begin() + first, roots_.end(), start_from);
      }
      const int level = storage_.is_stored[id] ? last_computed_at[id] : last_read_at_[id];
      for_each_operand(node, [&](NodeId operand) { read(operand, level); });
    }
  }

  // A caller may give an output the memory of an input of its shape. Such outputs go last, if the input is
  // read later.
  bool delay_overwriting(std::span<LevelledRoot> outputs) {
    std::map<Dims, int> last_read_by_shape;
    for (std::size_t id = 0; id < graph_.nodes.size(); ++id) {
      if (!std::holds_alternative<graph::Input>(graph_.nodes[id].op)) continue;
      int& level = last_read_by_shape[graph_.nodes[id].shape];
      level = std::max(level, last_read_at_[id]);
    }
    int last_level = 0;
    for (const LevelledRoot& root : roots_) last_level = std::max(last_level, root.level);
    // What reads the elements that a scatter replaces must stay before it.
    if (last_level == last_level_) return false;
    bool has_delayed = false;
    for (LevelledRoot& root : outputs) {
      const bool is_callers = root.tensor < std::ssize(graph_.tensors);
      if (!is_callers || root.level >= last_read_by_shape[graph_.tensors[root.tensor].shape]) continue;
      root.level = last_level;
      root.is_copy = storage_.is_stored[root.value];
      has_delayed = true;
    }
    return has_delayed;
  }

  // Neighbours in the graph are the likeliest to share their inputs.
  void fill_groups(const Cone::Size& limit) {
    std::ranges::stable_sort(roots_, {},
                             [](const LevelledRoot& root) { return std::tuple(root.level, root.value); });
    Cone filled;
    int level = -1;
    for (const LevelledRoot& root : roots_) {
      Cone own = root.is_copy ? Cone::of_load(root.value) : storage_.cones.at(root.value);
      if (root.when) own.add(storage_.cones.at(*root.when));
      if (root.scatter) own.add(storage_.cones.at(root.scatter->index));
      const Dims& shape = graph_.nodes[root.value].shape;
      own.add(Cone::of_loops(shape, graph::all_axes(shape)));
      filled.add(own);
      if (root.level != level || !filled.fits(limit, result_.groups.back().size() + 1)) {
        result_.groups.emplace_back();
        filled = std::move(own);
        level = root.level;
      }
      result_.groups.back().push_back(root);
    }
  }

  const graph::Graph& graph_;
  const Storage& storage_;
  std::vector<int> computed_at_;  // The first level at which a node can be.
  std::vector<int> usable_at_;
  int last_level_ = 0;  // After all that reads.
  std::vector<int> users_;
  std::map<NodeId, TensorId> destinations_;  // Of scatters.
  std::vector<int> last_read_at_;
  std::vector<LevelledRoot> roots_;
  Grouping result_;
};

}  // namespace

Grouping group(const graph::Graph& graph, const Storage& storage, const std::vector<bool>& is_staged,
               const Cone::Size& limit) {
  return Grouper(graph, storage).run(is_staged, limit);
}

}  // namespace hipkiln::lower
