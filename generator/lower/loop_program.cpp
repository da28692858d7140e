#include "generator/lower/loop_program.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <bit>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "generator/graph/shapes.hpp"
#include "generator/lower/accesses.hpp"
#include "generator/lower/families.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::lower {
namespace {

using graph::NodeId;

ir::Program blank_program(const graph::Graph& graph) {
  return {.label = graph.label,
          .specialize = graph.specialize,
          .rounds_before_adding = graph.rounds_before_adding};
}

// The nodes that one program computes or loads.
struct Region {
  Region(const graph::Graph& graph, std::span<const Root> roots, const Places& places) {
    std::set<NodeId> waiting;
    std::set<NodeId> written;
    for (const Root& root : roots) {
      waiting.insert({root.value, root.when.value_or(root.value)});
      if (!root.is_copy) written.insert(root.value);
    }
    while (!waiting.empty()) {
      const NodeId id = waiting.extract(std::prev(waiting.end())).value();
      nodes.push_back(id);
      is_computed.push_back(places.of_node[id] < 0 || written.contains(id));
      if (is_computed.back())
        for_each_operand(graph.nodes[id], [&](NodeId operand) { waiting.insert(operand); });
    }
    std::ranges::reverse(nodes);
    std::reverse(is_computed.begin(), is_computed.end());
  }

  [[nodiscard]] std::size_t place_of(NodeId id) const {
    return std::ranges::lower_bound(nodes, id) - nodes.begin();
  }

  std::vector<NodeId> nodes;
  std::vector<bool> is_computed;
};

// A node at one index.
struct Instance {
  Index index;
  bool has_asked = false;
  std::vector<const Instance*> operands = {};
  ir::AxisSet over = 0;                     // Of a reduction.
  std::vector<Coordinate> boundaries = {};  // Of a concat: the index into each operand but the first.
  ir::Value value = {};
};

// From the stores back, each node tells its operands at which indices it needs them. Then the instances are
// written in the graph's order.
class Writer {
 public:
  Writer(const graph::Graph& graph, const Region& region, const Families& families, Places& places,
         Cuts& cuts)
      : graph_(graph),
        region_(region),
        families_(families),
        places_(places),
        program_(blank_program(graph)),
        builder_(program_),
        axes_(program_.extents, cuts),
        coordinates_(builder_, axes_),
        accesses_(program_, builder_, coordinates_, places.tensors),
        instances_(region.nodes.size()) {}

  // Nothing if an axis has been cut, which needs a new start.
  std::optional<ir::Program> run(std::span<const Root> roots) && {
    // The largest go first, so that the others find axes to share.
    std::map<std::int64_t, std::vector<const Root*>, std::greater<>> by_size;
    for (const Root& root : roots) by_size[spec::element_count(shape_of(root.value))].push_back(&root);
    walk_largest_value(by_size.begin()->first);
    for (const auto& entry : by_size) ask_from(entry.second);
    if (axes_.has_new_cuts()) return std::nullopt;

    for (std::size_t place = 0; place < instances_.size(); ++place) {
      const NodeId id = region_.nodes[place];
      for (Instance& instance : instances_[place]) {
        instance.value = region_.is_computed[place] ? computed(graph_.nodes[id], instance)
                                                    : accesses_.load(places_.of_node[id], instance.index);
      }
    }
    std::ranges::stable_sort(stores_, {}, [](const Store& store) {
      return std::pair(store.root->tensor, store.root->slab ? store.root->slab->start : 0);
    });
    for (const Store& store : stores_) write(store);
    builder_.finish();
    return std::move(program_);
  }

 private:
  struct Store {
    const Root* root;
    Index index;  // Into the tensor.
    const Instance* value;
    const Instance* when;
  };

  [[nodiscard]] const Dims& shape_of(NodeId id) const { return graph_.nodes[id].shape; }
  [[nodiscard]] LoopAxes::Dimension dimension_of(NodeId id, int d) const {
    return {families_.of(id, d), static_cast<int>(shape_of(id).size()) - d, shape_of(id)[d]};
  }

  // If no store is as large, so that its axes are in its own order.
  void walk_largest_value(std::int64_t stored_points) {
    const auto size_of = [&](NodeId id) { return std::tuple(spec::element_count(shape_of(id)), id); };
    const NodeId largest = std::ranges::max(region_.nodes, {}, size_of);
    if (spec::element_count(shape_of(largest)) > stored_points) frame_of(largest);
  }

  void ask_from(const std::vector<const Root*>& roots) {
    std::multimap<NodeId, const Root*> by_last_node;
    for (const Root* root : roots) by_last_node.emplace(std::max(root->value, root->when.value_or(0)), root);
    for (std::size_t place = instances_.size(); place-- > 0;) {
      const NodeId id = region_.nodes[place];
      for (auto [root, end] = by_last_node.equal_range(id); root != end; ++root) start(*root->second);
      for (Instance& instance : instances_[place]) {
        if (region_.is_computed[place] && !std::exchange(instance.has_asked, true))
          ask_operands(id, instance);
      }
    }
  }

  // An index that passes each of the node's elements once.
  Index frame_of(NodeId id) {
    const Dims& shape = shape_of(id);
    for (const Instance& instance : instances_[region_.place_of(id)]) {
      std::size_t terms = 0;
      bool is_frame = true;
      for (std::size_t d = 0; d < shape.size(); ++d) {
        is_frame &= axes_.is_walk(instance.index[d].index, shape[d]);
        terms += instance.index[d].index.terms.size();
      }
      if (is_frame && std::cmp_equal(terms, std::popcount(coordinates_.axes_of(instance.index))))
        return instance.index;
    }
    Index frame;
    ir::AxisSet busy = 0;
    for (int d = 0; d < std::ssize(shape); ++d)
      frame.push_back(coordinates_.of(axes_.walk(dimension_of(id, d), busy)));
    return frame;
  }

  void start(const Root& root) {
    const spec::Tensor& tensor = places_.tensors[root.tensor];
    Index frame = frame_of(root.value);
    Index in_whole = frame;
    if (root.slab) {
      Coordinate& along = in_whole[root.slab->dimension];
      along = coordinates_.of(Affine{.constant = root.slab->start}.add(along.index));
    }
    Index index =
        coordinates_.reshaped(in_whole, shape_of(root.slab ? root.slab->whole : root.value), tensor.shape);
    // A store must be affine, so then the loops follow the tensor and the loads do the dividing.
    if (!std::ranges::all_of(index, &Coordinate::is_affine) && !accesses_.affine(root.tensor, index)) {
      const Dims runs = runs_of(tensor).extents;
      Index along_runs;
      for (int run = 0; run < std::ssize(runs); ++run) {
        const int family = -1 - (root.tensor * max_rank + run);
        along_runs.push_back(coordinates_.of(axes_.new_walk({.family = family, .extent = runs[run]})));
      }
      frame = coordinates_.reshaped(along_runs, runs, shape_of(root.value));
      index = coordinates_.reshaped(along_runs, runs, tensor.shape);
    }
    stores_.push_back(
        {&root, std::move(index), ask(root.value, frame), root.when ? ask(*root.when, frame) : nullptr});
  }

  // `index` is that of a user, to whose shape the node's broadcasts.
  const Instance* ask(NodeId id, const Index& index) {
    const Dims& shape = shape_of(id);
    Index own(index.end() - std::ssize(shape), index.end());
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (shape[d] == 1) own[d] = {};
      if (axes_.is_walk(own[d].index, shape[d])) axes_.remember(dimension_of(id, d), own[d].index);
    }
    std::list<Instance>& known = instances_[region_.place_of(id)];
    const auto found = std::ranges::find(known, own, &Instance::index);
    return found != known.end() ? &*found : &known.emplace_back(Instance{std::move(own)});
  }

  void ask_operands(NodeId id, Instance& instance) {
    const graph::Node& node = graph_.nodes[id];
    const auto add = [&](NodeId operand, const Index& index) {
      instance.operands.push_back(ask(operand, index));
    };
    if (const auto* view = std::get_if<graph::View>(&node.op)) {
      Index index;
      for (const Affine& entry : view->index) index.push_back(coordinates_.at(entry, instance.index));
      add(view->operand, index);
    } else if (const auto* reshape = std::get_if<graph::Reshape>(&node.op)) {
      add(reshape->operand, coordinates_.reshaped(instance.index, node.shape, shape_of(reshape->operand)));
    } else if (const auto* reduce = std::get_if<graph::Reduce>(&node.op)) {
      note_repeats(id, *reduce, instance);
      add(reduce->operand, swept(*reduce, instance));
    } else if (const auto* concat = std::get_if<graph::Concat>(&node.op)) {
      ask_parts(*concat, instance);
    } else if (const auto* gather = std::get_if<graph::Gather>(&node.op)) {
      for (const NodeId entry : gather->index) add(entry, instance.index);
      if (gather->when) add(*gather->when, instance.index);
    } else {
      for_each_operand(node, [&](NodeId operand) { add(operand, instance.index); });
    }
  }

  void note_repeats(NodeId id, const graph::Reduce& reduce, const Instance& instance) {
    double computed = 1;
    for (const int axis : graph::dimensions_in(coordinates_.axes_of(instance.index)))
      computed *= static_cast<double>(program_.extents[axis]);
    const auto needed = static_cast<double>(spec::element_count(shape_of(id)));
    const double row_bytes = static_cast<double>(graph::points_in(shape_of(reduce.operand), reduce.over)) *
                             size_of(graph_.nodes[reduce.operand].type);
    // Windows of windows multiply the repeats, however small each is.
    constexpr double most_repeats = 16;
    const bool is_dear = computed > 2 * needed && (computed - needed) * row_bytes > launch_bytes;
    if (is_dear || computed > most_repeats * needed) places_.repeated.push_back(id);
  }

  // The index into a reduction's operand.
  Index swept(const graph::Reduce& reduce, Instance& instance) {
    const ir::AxisSet kept = coordinates_.axes_of(instance.index);
    const std::vector<int> dimensions = graph::dimensions_in(reduce.over);
    Index index = instance.index;
    ir::AxisSet busy = kept;
    std::vector<Affine::Term> in_order;
    for (const int d : dimensions) {
      index[d] = coordinates_.of(axes_.walk(dimension_of(reduce.operand, d), busy));
      std::vector<Affine::Term> terms = index[d].index.terms;
      std::ranges::sort(terms, std::greater{}, &Affine::Term::coefficient);
      in_order.insert(in_order.end(), terms.begin(), terms.end());
    }
    // A loop program counts a winner's place over ascending axes.
    if (info_of(reduce.reduction).gives_index && !std::ranges::is_sorted(in_order, {}, &Affine::Term::axis)) {
      for (const int d : dimensions)
        index[d] = coordinates_.of(axes_.new_walk(dimension_of(reduce.operand, d)));
    }
    instance.over = coordinates_.axes_of(index) & ~kept;
    return index;
  }

  // Only those that the index reaches, or the nearest.
  void ask_parts(const graph::Concat& concat, Instance& instance) {
    const int d = concat.dimension;
    Index index = instance.index;
    for (std::size_t place = 0; place < concat.parts.size(); ++place) {
      const NodeId part = concat.parts[place];
      const std::int64_t extent = shape_of(part)[d];
      const bool is_last = place + 1 == concat.parts.size();
      if (index[d].range.least < extent || is_last) {
        if (!instance.operands.empty()) instance.boundaries.push_back(index[d]);
        instance.operands.push_back(ask(part, index));
      }
      if (index[d].range.greatest < extent) return;
      index[d] = coordinates_.at({.terms = {{.axis = d}}, .constant = -extent}, index);
    }
  }

  ir::Value computed(const graph::Node& node, const Instance& instance) {
    std::vector<ir::Value> operands;
    operands.reserve(instance.operands.size());
    for (const Instance* operand : instance.operands) operands.push_back(operand->value);

    if (const auto* constant = std::get_if<graph::Constant>(&node.op))
      return builder_.constant(node.type, constant->value);
    if (const auto* argument = std::get_if<graph::Argument>(&node.op))
      return builder_.argument(node.type, *argument);
    if (const auto* input = std::get_if<graph::Input>(&node.op))
      return accesses_.load(input->tensor, instance.index);
    if (std::holds_alternative<graph::Iota>(node.op))
      return coordinates_.value_of(instance.index[0]).to(node.type);
    if (const auto* apply = std::get_if<graph::Apply>(&node.op))
      return builder_.apply(apply->function, operands, node.type);
    if (const auto* reduce = std::get_if<graph::Reduce>(&node.op))
      return builder_.reduce(reduce->reduction, operands[0], instance.over);
    if (const auto* gather = std::get_if<graph::Gather>(&node.op))
      return gathered(node, *gather, instance, operands);
    // A view or a reshape has one operand and no boundaries.
    ir::Value value = operands[0];
    for (std::size_t part = 1; part < operands.size(); ++part)
      value = select(coordinates_.is_at_least_zero(instance.boundaries[part - 1]), operands[part], value);
    return value;
  }

  ir::Value gathered(const graph::Node& node, const graph::Gather& gather, const Instance& instance,
                     std::span<const ir::Value> operands) {
    std::optional<ir::Value> when = coordinates_.is_inside(instance.index, node.shape);
    if (gather.when)
      when = when ? call(scalar::Function::logical_and, *when, operands.back()) : operands.back();
    const auto* input = std::get_if<graph::Input>(&graph_.nodes[gather.source].op);
    return accesses_.gather(input ? input->tensor : places_.of_node[gather.source],
                            operands.first(gather.index.size()), when);
  }

  void write(const Store& store) {
    spec::Tensor& tensor = places_.tensors[store.root->tensor];
    if (tensor.strides.empty()) tensor.strides = accesses_.strides_like_loads(tensor.shape, store.index);
    std::optional<ir::Access> access = accesses_.affine(store.root->tensor, store.index);
    if (!access) throw InternalError("a store is not affine");
    if (store.when) access->when = store.when->value.id;
    builder_.store(std::move(*access), store.value->value);
  }

  const graph::Graph& graph_;
  const Region& region_;
  const Families& families_;
  Places& places_;
  ir::Program program_;
  ir::Builder builder_;
  LoopAxes axes_;
  Coordinates coordinates_;
  Accesses accesses_;
  std::vector<std::list<Instance>> instances_;  // Of each of the region's nodes.
  std::vector<Store> stores_;
};

}  // namespace

ir::Program loop_program(const graph::Graph& graph, std::span<const Root> roots, Places& places) {
  const Region region(graph, roots, places);
  const Families families(graph, region.nodes, region.is_computed);
  for (Cuts cuts;;) {
    if (std::optional<ir::Program> program = Writer(graph, region, families, places, cuts).run(roots))
      return std::move(*program);
  }
}

ir::Program copying_program(const graph::Graph& graph, const Copy& copy, const Places& places) {
  ir::Program program = blank_program(graph);
  program.tensors = {places.tensors[copy.from], places.tensors[copy.to]};
  program.buffers = {copy.from, copy.to};
  std::vector<Affine> index;
  for (const std::int64_t extent : program.tensors[0].shape) {
    index.push_back(extent == 1 ? Affine{} : Affine::along(static_cast<int>(program.extents.size())));
    if (extent != 1) program.extents.push_back(extent);
  }
  ir::Builder builder(program);
  builder.store({1, index}, builder.load({0, index}));
  return program;
}

}  // namespace hipkiln::lower
