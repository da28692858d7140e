#include "generator/lower/loop_program.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <bit>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "generator/graph/shapes.hpp"
#include "generator/ir/queries.hpp"
#include "generator/lower/accesses.hpp"
#include "generator/lower/families.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::lower {
namespace {

using graph::NodeId;

int narrowest_tensor_bytes(const graph::Graph& graph) {
  int bytes = size_of(DType::f64);
  for (const spec::Tensor& tensor : graph.tensors) {
    if (!tensor.shape.empty() && tensor.dtype != DType::boolean)
      bytes = std::min(bytes, size_of(tensor.dtype));
  }
  return bytes;
}

ir::Program blank_program(const graph::Graph& graph) {
  return {.label = graph.label,
          .specialize = graph.specialize,
          .rounds_before_adding = graph.rounds_before_adding,
          .is_batch_invariant = graph.is_batch_invariant,
          .narrowest_tensor_bytes = graph.is_batch_invariant ? narrowest_tensor_bytes(graph) : 0};
}

// The nodes that one program computes or loads.
struct Region {
  Region(const graph::Graph& graph, std::span<const Root> roots, const Places& places) {
    std::set<NodeId> waiting;
    std::set<NodeId> written;
    for (const Root& root : roots) {
      for (const NodeId id : root.operands()) waiting.insert(id);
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
  NodeId id = 0;
  Index index;
  bool has_asked = false;
  std::vector<Instance*> operands = {};
  ir::AxisSet over = 0;                     // Of a reduction.
  Affine order = {};                        // Of a scan or a sort. None if it must be stored first.
  std::vector<Coordinate> boundaries = {};  // Of a concat: the index into each operand but the first.
  std::optional<ir::Value> value = {};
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
        axes_(program_.extents, cuts, !program_.is_general()),
        coordinates_(builder_, axes_, program_.is_general()),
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

    for (std::list<Instance>& instances : instances_) {
      for (Instance& instance : instances) value_of(instance);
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
    Instance* value;
    Instance* when;
    Index frame = {};  // Of a scatter: into its updates.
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
    for (const Root* root : roots) by_last_node.emplace(std::ranges::max(root->operands()), root);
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
    if (root.scatter) {
      Index index = frame;
      const int d = root.scatter->dimension;
      index[d] =
          from_data(shape_of(root.scatter->base)[d], root.scatter->index, root.when, {root.value, frame});
      stores_.push_back({&root, std::move(index), ask(root.value, frame), nullptr, frame});
      return;
    }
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
  Instance* ask(NodeId id, const Index& index) {
    const Dims& shape = shape_of(id);
    Index own(index.end() - std::ssize(shape), index.end());
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (shape[d] == 1) own[d] = {};
      if (axes_.is_walk(own[d].index, shape[d])) axes_.remember(dimension_of(id, d), own[d].index);
    }
    std::list<Instance>& known = instances_[region_.place_of(id)];
    const auto found = std::ranges::find(known, own, &Instance::index);
    return found != known.end() ? &*found : &known.emplace_back(Instance{id, std::move(own)});
  }

  // The coordinate that the node `index` gives for an element of its user.
  Coordinate from_data(std::int64_t extent, NodeId index, std::optional<NodeId> when, const Instance& user,
                       bool is_read = false) {
    Instance* const place = ask(index, user.index);
    Instance* const condition = when ? ask(*when, user.index) : nullptr;
    // Only where the user has an element, as under a concat, is the index its own. Other dimensions are
    // checked where they are loaded.
    Index guarded = place->index;
    Dims limits = shape_of(index);
    if (condition) {
      guarded.insert(guarded.end(), condition->index.begin(), condition->index.end());
      limits.insert(limits.end(), shape_of(condition->id).begin(), shape_of(condition->id).end());
    }
    return coordinates_.from_data(extent, coordinates_.axes_of(guarded), [=, this] {
      std::optional<ir::Value> counts = coordinates_.is_inside(guarded, limits);
      if (!counts && is_read && is_check(when)) {
        const ir::Value own = value_of(*place);
        checks_in_indices_.insert(value_of(*condition).id);
        return Coordinates::Found{select(value_of(*condition), own, own.constant(0)), std::nullopt};
      }
      if (condition)
        counts = counts ? call(scalar::Function::logical_and, *counts, value_of(*condition))
                        : value_of(*condition);
      return Coordinates::Found{value_of(*place), counts};
    });
  }

  // If such a condition fails, so does the launch. A gather may then as well read the first element, and
  // needs no mask.
  [[nodiscard]] bool is_check(std::optional<NodeId> when) const {
    const auto* apply =
        when ? std::get_if<graph::Apply>(&graph_.nodes[behind_views(graph_, *when)].op) : nullptr;
    return apply != nullptr && apply->function == scalar::Function::admit;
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
      note_repeats(instance, reduce->operand, reduce->over);
      add(reduce->operand, swept(*reduce, instance));
    } else if (const auto* concat = std::get_if<graph::Concat>(&node.op)) {
      ask_parts(*concat, instance);
    } else if (const auto* gather = std::get_if<graph::Gather>(&node.op)) {
      Index index = instance.index;
      for (std::size_t d = 0; d < index.size(); ++d) {
        if (const std::optional<NodeId> entry = gather->index[d])
          index[d] = from_data(shape_of(gather->source)[d], *entry, gather->when, instance, /*is_read=*/true);
      }
      add(gather->source, index);
      if (gather->when) add(*gather->when, instance.index);
    } else if (const auto* scan = std::get_if<graph::Scan>(&node.op)) {
      if (!runs_through(instance, scan->dimension)) return;
      instance.order = instance.index[scan->dimension].index;
      for_each_operand(node, [&](NodeId operand) { add(operand, instance.index); });
    } else if (const auto* sort = std::get_if<graph::Sort>(&node.op)) {
      if (!runs_through(instance, sort->dimension)) return;
      places_.sorts.push_back(id);
      Index index = instance.index;
      ir::AxisSet busy = coordinates_.axes_of(index);
      instance.order = axes_.walk(dimension_of(sort->operand, sort->dimension), busy);
      index[sort->dimension] = coordinates_.of(instance.order);
      add(sort->operand, index);
    } else {
      for_each_operand(node, [&](NodeId operand) { add(operand, instance.index); });
    }
  }

  // Whether the instance passes each place of the dimension once, and repeats no row. If not, the node is to
  // be stored.
  bool runs_through(const Instance& instance, int dimension) {
    Index others = instance.index;
    const Affine along = std::exchange(others[dimension], {}).index;
    const bool is_whole = ir::is_order(along, program_.extents, shape_of(instance.id)[dimension]) &&
                          (ir::axes_of(along) & coordinates_.axes_of(others)) == 0;
    if (is_whole &&
        points_at(instance.index) <= static_cast<double>(spec::element_count(shape_of(instance.id))))
      return true;
    if (places_.of_node[instance.id] >= 0) throw InternalError("a stored scan or sort is not computed whole");
    places_.repeated.push_back(instance.id);
    return false;
  }

  [[nodiscard]] double points_at(const Index& index) const {
    double points = 1;
    for (const int axis : graph::dimensions_in(coordinates_.axes_of(index)))
      points *= static_cast<double>(program_.extents[axis]);
    return points;
  }

  void note_repeats(const Instance& instance, NodeId operand, graph::Axes over) {
    const NodeId id = instance.id;
    const double computed = points_at(instance.index);
    const auto needed = static_cast<double>(spec::element_count(shape_of(id)));
    const double row_bytes =
        static_cast<double>(graph::points_in(shape_of(operand), over)) * size_of(graph_.nodes[operand].type);
    // Windows of windows multiply the repeats, however small each is.
    constexpr double most_repeats = 16;
    const bool is_dear =
        computed > 2 * needed && (program_.is_general() || (computed - needed) * row_bytes > launch_bytes);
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

  // A gather's source comes before its index in the graph, and asks for that itself.
  ir::Value value_of(Instance& instance) {
    if (!instance.value) {
      instance.value = region_.is_computed[region_.place_of(instance.id)]
                           ? computed(graph_.nodes[instance.id], instance)
                           : accesses_.load(places_.of_node[instance.id], instance.index);
    }
    return *instance.value;
  }

  ir::Value computed(const graph::Node& node, const Instance& instance) {
    std::vector<ir::Value> operands;
    operands.reserve(instance.operands.size());
    for (Instance* operand : instance.operands) operands.push_back(value_of(*operand));

    if (const auto* constant = std::get_if<graph::Constant>(&node.op))
      return builder_.constant(node.type, constant->value);
    if (const auto* argument = std::get_if<graph::Argument>(&node.op))
      return builder_.argument(node.type, *argument);
    if (const auto* input = std::get_if<graph::Input>(&node.op))
      return accesses_.load(input->tensor, instance.index);
    if (std::holds_alternative<graph::Iota>(node.op))
      return coordinates_.value_of(instance.index[0]).to(node.type);
    if (const auto* apply = std::get_if<graph::Apply>(&node.op)) {
      // Where the node has no element, nothing is wrong.
      const auto has_element = apply->function == scalar::Function::admit
                                   ? coordinates_.is_inside(instance.index, node.shape)
                                   : std::nullopt;
      if (has_element)
        operands[0] = call(scalar::Function::logical_or, operands[0],
                           call(scalar::Function::logical_not, *has_element));
      return builder_.apply(apply->function, operands, node.type);
    }
    if (const auto* reduce = std::get_if<graph::Reduce>(&node.op))
      return builder_.reduce(reduce->reduction, operands[0], instance.over);
    if (std::holds_alternative<graph::Gather>(node.op)) return gathered(operands);
    // Such a program is written again once the node is stored.
    if (operands.empty()) return builder_.constant(node.type, scalar::number_as(node.type, 0));
    if (const auto* scan = std::get_if<graph::Scan>(&node.op))
      return builder_.scan({scan->reduction, operands[0].id, instance.order,
                            scan->restart ? std::optional(operands[1].id) : std::nullopt});
    if (const auto* sort = std::get_if<graph::Sort>(&node.op))
      return builder_.sort({operands[0].id, instance.order, instance.index[sort->dimension].index,
                            sort->descends, sort->gives_index});
    // A view or a reshape has one operand and no boundaries.
    ir::Value value = operands[0];
    for (std::size_t part = 1; part < operands.size(); ++part)
      value = select(coordinates_.is_at_least_zero(instance.boundaries[part - 1]), operands[part], value);
    return value;
  }

  // Of the source's element and the condition, if there is one. A load has that already.
  ir::Value gathered(std::span<const ir::Value> operands) {
    const ir::Load* load = ir::as_gather(program_.nodes[operands.front().id]);
    if (operands.size() == 1 || checks_in_indices_.contains(operands.back().id) ||
        (load && load->when == operands.back().id))
      return operands.front();
    return select(operands.back(), operands.front(), operands.front().constant(0));
  }

  void write_scatter(const Store& store, const graph::Scatter& scatter) {
    program_.stores.push_back({accesses_.computed(store.root->tensor, store.index, shape_of(scatter.base)),
                               coordinates_.axes_of(store.frame), value_of(*store.value).id, scatter.fold,
                               scatter.collisions == graph::Collisions::atomic,
                               scatter.collisions == graph::Collisions::in_order
                                   ? store.frame[scatter.dimension].index
                                   : Affine{}});
  }

  void write(const Store& store) {
    if (store.root->scatter) return write_scatter(store, *store.root->scatter);
    spec::Tensor& tensor = places_.tensors[store.root->tensor];
    if (tensor.strides.empty()) tensor.strides = accesses_.strides_like_loads(tensor.shape, store.index);
    std::optional<ir::Access> access = accesses_.affine(store.root->tensor, store.index);
    if (!access) throw InternalError("a store is not affine");
    if (store.when) access->when = value_of(*store.when).id;
    builder_.store(std::move(*access), value_of(*store.value));
  }

  const graph::Graph& graph_;
  const Region& region_;
  const Families& families_;
  Places& places_;
  std::set<ir::NodeId> checks_in_indices_;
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
  const std::size_t repeated = places.repeated.size();
  for (Cuts cuts;;) {
    if (std::optional<ir::Program> program = Writer(graph, region, families, places, cuts).run(roots))
      return std::move(*program);
    places.repeated.resize(repeated);  // The new cuts may remove the divisions that repeated them.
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
