#include "runtime/reference/interpreter.hpp"

#include <algorithm>

#include "generator/graph/shapes.hpp"
#include "generator/spec/layout.hpp"
#include "runtime/reference/accumulator.hpp"
#include "runtime/reference/elements.hpp"
#include "runtime/reference/expression.hpp"
#include "runtime/reference/rearranging.hpp"

namespace hipkiln::reference {
namespace {

using graph::NodeId;
using spec::element_count;

// An expression is evaluated again for each of its users, so a longer one is held.
constexpr int most_steps = 64;

// As NumPy would, it gives each node an array in turn. Only elementwise nodes are left to their users.
class Interpreter {
 public:
  Interpreter(const graph::Graph& graph, std::span<void* const> buffers, bool wants_bounds)
      : graph_(graph),
        buffers_(buffers),
        wants_bounds_(wants_bounds),
        is_held_(graph.nodes.size()),
        keeps_bits_(graph.nodes.size()),
        released_after_(graph.nodes.size() + 1),
        arrays_(graph.nodes.size()) {
    choose_held();
    find_last_uses();
  }

  ErrorBounds run() && {
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      if (is_held_[id]) arrays_[id] = array_of(id);
      for (const NodeId finished : released_after_[id]) arrays_[finished].reset();
    }
    ErrorBounds bounds(graph_.tensors.size());
    for (const graph::Output& output : graph_.outputs) bounds[output.tensor] = write(output);
    return bounds;
  }

 private:
  void choose_held() {
    std::vector<int> steps(graph_.nodes.size(), 1);
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const graph::Node& node = graph_.nodes[id];
      const auto* apply = std::get_if<graph::Apply>(&node.op);
      const bool takes_expressions = apply || std::holds_alternative<graph::Reduce>(node.op) ||
                                     std::holds_alternative<graph::Concat>(node.op);
      for_each_operand(node, [&](NodeId operand) {
        const bool is_spread =
            apply && element_count(graph_.nodes[operand].shape) < element_count(node.shape);
        if (!takes_expressions || is_spread) is_held_[operand] = true;
        steps[id] += is_held_[operand] ? 1 : steps[operand];
      });
      keeps_bits_[id] = keeps_bits(node);
      // A bad index is found before anything is written.
      is_held_[id] =
          !apply || apply->function == scalar::Function::admit || steps[id] > most_steps || keeps_bits_[id];
    }
  }

  void find_last_uses() {
    std::vector<NodeId> last_use(graph_.nodes.size());
    for (const graph::Output& output : graph_.outputs)
      last_use[output.value] = last_use[output.when.value_or(output.value)] =
          static_cast<NodeId>(graph_.nodes.size());
    for (auto id = static_cast<NodeId>(last_use.size()); id-- > 0;) {
      released_after_[last_use[id]].push_back(id);
      for_each_operand(graph_.nodes[id], [&](NodeId operand) {
        last_use[operand] = std::max(last_use[operand], is_held_[id] ? id : last_use[id]);
      });
    }
  }

  [[nodiscard]] bool keeps_bits(const graph::Node& node) const {
    const auto* apply = std::get_if<graph::Apply>(&node.op);
    bool keeps = apply ? apply->function == scalar::Function::bitcast
                       : std::holds_alternative<graph::Input>(node.op) ||
                             std::holds_alternative<graph::View>(node.op) ||
                             std::holds_alternative<graph::Reshape>(node.op) ||
                             std::holds_alternative<graph::Concat>(node.op);
    for_each_operand(node, [&](NodeId operand) { keeps = keeps && keeps_bits_[operand]; });
    return keeps;
  }

  [[nodiscard]] Array tensor_array(spec::TensorId tensor) const {
    return Array::of_tensor(graph_.tensors[tensor], buffers_[tensor]);
  }
  [[nodiscard]] const Array& held(NodeId id) const {
    return arrays_[id].value();
  }  // NOLINT(bugprone-unchecked-optional-access)

  static Array single(DType type, scalar::Number number) {
    Array array = Array::of_values({});
    array.values[0] = value_of(convert(type, number));
    return array;
  }

  [[nodiscard]] Array array_of(NodeId id) const {
    const graph::Node& node = graph_.nodes[id];
    // A kernel receives these two in the node's type.
    if (const auto* constant = std::get_if<graph::Constant>(&node.op))
      return single(node.type, constant->value);
    if (const auto* argument = std::get_if<graph::Argument>(&node.op))
      return single(node.type, argument->value);
    if (const auto* input = std::get_if<graph::Input>(&node.op)) return before_the_launch(input->tensor);
    if (const auto* view = std::get_if<graph::View>(&node.op))
      return held(view->operand).viewed(view->index, node.shape);
    if (const auto* reshape = std::get_if<graph::Reshape>(&node.op))
      return in_shape(held(reshape->operand), node.shape);
    if (const auto* reduce = std::get_if<graph::Reduce>(&node.op)) return reduced(node, *reduce);
    if (const auto* concat = std::get_if<graph::Concat>(&node.op)) return joined(id, *concat);
    if (std::optional<Array> array = rearranged(node, {graph_, arrays_, wants_bounds_}))
      return std::move(*array);
    if (keeps_bits_[id]) {
      Array same = held(std::get<graph::Apply>(node.op).operands[0]);
      same.dtype = node.type;
      return same;
    }

    Array array = Array::of_values(node.shape);
    if (std::holds_alternative<graph::Iota>(node.op)) {
      for (std::int64_t place = 0; place < node.shape[0]; ++place) array.values[place] = integer_value(place);
    } else {
      evaluate_into(array, id);
    }
    return array;
  }

  [[nodiscard]] Array joined(NodeId id, const graph::Concat& concat) const {
    const Dims& shape = graph_.nodes[id].shape;
    Array whole = keeps_bits_[id]
                      ? held(concat.parts[0]).viewed(std::vector<Affine>(shape.size()), shape).dense_copy()
                      : Array::of_values(shape);
    Array slab = whole;
    for (const NodeId part : concat.parts) {
      slab.shape = graph_.nodes[part].shape;
      keeps_bits_[id] ? copy_elements(held(part), slab) : evaluate_into(slab, part);
      slab.offset += slab.shape[concat.dimension] * slab.strides[concat.dimension];
    }
    return whole;
  }

  [[nodiscard]] Array before_the_launch(spec::TensorId tensor) const {
    const Array array = tensor_array(tensor);
    const auto overwrites = [&](const graph::Output& output) {
      return array.overlaps(tensor_array(output.tensor));
    };
    return std::ranges::any_of(graph_.outputs, overwrites) ? array.dense_copy() : array;
  }

  static Array in_shape(const Array& array, const Dims& shape) {
    if (std::optional<Array> same = array.reshaped(shape)) return std::move(*same);
    Array copy = array.dense_copy();
    copy.shape = shape;
    copy.strides = spec::row_major_strides(shape);
    return copy;
  }

  void evaluate_into(const Array& array, NodeId id) const {
    Expression expression(graph_, arrays_, {id}, wants_bounds_);
    const Value* lanes = expression.lanes_of(id);
    Strip strip(array.shape);
    strip.sweep(graph::all_axes(array.shape), [&] {
      expression.evaluate(strip);
      const Progression places = strip.places_in(array);
      for (int lane = 0, length = strip.length(); lane < length; ++lane)
        array.values[places[lane]] = lanes[lane];
    });
  }

  [[nodiscard]] Array reduced(const graph::Node& node, const graph::Reduce& reduce) const {
    const DType type = graph_.nodes[reduce.operand].type;
    const Dims& shape = graph_.nodes[reduce.operand].shape;
    const std::int64_t count = graph::points_in(shape, reduce.over);

    const graph::Axes kept = graph::all_axes(shape) & ~reduce.over;
    const Accumulator fresh(reduce.reduction, type, count, wants_bounds_ ? Precision::of(type) : Precision{});
    Expression expression(graph_, arrays_, {reduce.operand}, wants_bounds_);
    const Value* lanes = expression.lanes_of(reduce.operand);
    Strip strip(shape);
    std::vector<Accumulator> accumulators;
    const bool one_a_lane = strip.runs_along(kept);
    const auto pass = [&](void (Accumulator::*take)(Value, std::int64_t)) {
      strip.sweep(reduce.over, [&] {
        expression.evaluate(strip);
        const Progression positions = strip.position_in(reduce.over);
        for (int lane = 0, length = strip.length(); lane < length; ++lane)
          (accumulators[one_a_lane ? lane : 0].*take)(lanes[lane], positions[lane]);
      });
    };
    Array results = Array::of_values(node.shape);
    strip.sweep(kept, [&] {
      accumulators.assign(one_a_lane ? strip.length() : 1, fresh);
      pass(&Accumulator::survey);
      if (std::ranges::any_of(accumulators, &Accumulator::needs_second_pass)) pass(&Accumulator::measure);
      const Progression places = strip.places_in(results);
      for (int lane = 0; lane < std::ssize(accumulators); ++lane)
        results.values[places[lane]] = accumulators[lane].result();
    });
    return results;
  }

  // Returns the bounds of its elements.
  [[nodiscard]] std::vector<double> write(const graph::Output& output) const {
    const DType type = graph_.nodes[output.value].type;
    const Dims& shape = graph_.nodes[output.value].shape;
    const Array tensor = tensor_array(output.tensor);
    if (const std::optional<Array>& source = arrays_[output.value];
        source && source->bytes && type == tensor.dtype && !output.when) {
      const std::optional<Array> target = tensor.reshaped(shape);
      copy_elements(target ? *source : in_shape(*source, tensor.shape), target.value_or(tensor));
      return {};
    }

    const std::optional<Array> target = tensor.reshaped(shape);
    const auto write_one = type == tensor.dtype ? write_own_element : write_element;
    Expression expression(graph_, arrays_, {output.value, output.when.value_or(output.value)}, wants_bounds_);
    const Value* lanes = expression.lanes_of(output.value);
    const Value* conditions = output.when ? expression.lanes_of(*output.when) : nullptr;
    std::vector<double> bounds;
    const graph::Axes all = graph::all_axes(shape);
    Strip strip(shape);
    strip.sweep(all, [&] {
      expression.evaluate(strip);
      const Progression positions = strip.position_in(all);
      const Progression places = target ? strip.places_in(*target) : Progression{};
      for (int lane = 0, length = strip.length(); lane < length; ++lane) {
        if (conditions && conditions[lane].integer == 0) continue;
        write_one(tensor.dtype, tensor.element(target ? places[lane] : tensor.place_of(positions[lane])),
                  number_of(lanes[lane], type));
        if (lanes[lane].error == 0) continue;
        if (bounds.empty()) bounds.resize(element_count(shape));
        bounds[positions[lane]] = error_after_copy(lanes[lane], type, tensor.dtype);
      }
    });
    return bounds;
  }

  const graph::Graph& graph_;
  std::span<void* const> buffers_;
  bool wants_bounds_;
  std::vector<bool> is_held_;
  std::vector<bool> keeps_bits_;  // Of tensors' elements, whose NaNs would lose their payloads as doubles.
  std::vector<std::vector<NodeId>> released_after_;
  std::vector<std::optional<Array>> arrays_;
};

}  // namespace

void run(const graph::Graph& graph, std::span<void* const> buffers) {
  Interpreter(graph, buffers, false).run();
}

ErrorBounds run_with_bounds(const graph::Graph& graph, std::span<void* const> buffers) {
  return Interpreter(graph, buffers, true).run();
}

bool agrees(DType dtype, scalar::Number got, scalar::Number want, double bound) {
  if (!is_floating(dtype) && bound == 0) return got == want;
  return distance(to_double(got), to_double(want)) <= bound;
}

}  // namespace hipkiln::reference
