#include "runtime/reference/interpreter.hpp"
#include "generator/ir/queries.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>

#include "runtime/reference/accumulator.hpp"
#include "runtime/reference/elements.hpp"
#include "runtime/reference/strip.hpp"

namespace hipkiln::reference {
namespace {

using ir::NodeId;

// From the tensor's lowest element to the end of its highest.
std::span<std::byte> bytes_of(const spec::Tensor& tensor, std::byte* origin) {
  if (std::ranges::count(tensor.shape, 0) != 0) return {};
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
    (tensor.strides[d] < 0 ? lowest : highest) += tensor.strides[d] * (tensor.shape[d] - 1);
  }
  return {origin + lowest * size_of(tensor.dtype), origin + (highest + 1) * size_of(tensor.dtype)};
}

bool intersect(std::span<std::byte> a, std::span<std::byte> b) {
  constexpr std::less before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

template <int size>
void copy_bits(std::byte* to, std::int64_t to_step, const std::byte* from, std::int64_t from_step,
               int count) {
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_step * size, from + i * from_step * size, size);
}

// Each reduction is one pass, which leaves a table of its results. Then each store is one pass.
class Interpreter {
 public:
  Interpreter(const ir::Program& program, std::span<void* const> buffers, bool wants_bounds)
      : program_(program),
        wants_bounds_(wants_bounds),
        lanes_(program.nodes.size(), std::vector<Value>(Strip::max_length)),
        tables_(program.nodes.size()),
        bounds_(program.tensors.size()) {
    for (const spec::Tensor& tensor : program.tensors) {
      auto* buffer = static_cast<std::byte*>(buffers[origins_.size()]);
      origins_.push_back(buffer ? buffer + tensor.offset * size_of(tensor.dtype) : nullptr);
    }
    copy_aliased_inputs();
  }

  ErrorBounds run() && {
    for (NodeId id = 0; id < std::ssize(program_.nodes); ++id) {
      if (const auto* reduce = std::get_if<ir::Reduce>(&program_.nodes[id].op)) tabulate(id, *reduce);
    }
    for (const ir::Store& store : program_.stores) {
      const ir::Node& value = program_.nodes[store.value];
      const auto* load = ir::as_affine_load(value);
      if (load && value.type == program_.tensors[store.tensor].dtype && !store.when) {
        move(*load, store);
      } else {
        write(store);
      }
    }
    return std::move(bounds_);
  }

 private:
  void copy_aliased_inputs() {
    for (std::size_t input = 0; input < origins_.size(); ++input) {
      const auto bytes = bytes_of(program_.tensors[input], origins_[input]);
      const auto overwrites = [&](const ir::Store& store) {
        return intersect(bytes, bytes_of(program_.tensors[store.tensor], origins_[store.tensor]));
      };
      if (program_.tensors[input].is_output || std::ranges::none_of(program_.stores, overwrites)) continue;
      origins_[input] =
          copies_.emplace_back(bytes.begin(), bytes.end()).data() + (origins_[input] - bytes.data());
    }
  }

  Precision precision_of(DType type) const { return wants_bounds_ ? Precision::of(type) : Precision{}; }

  std::byte* element(spec::TensorId tensor, std::int64_t offset) const {
    return origins_[tensor] + offset * size_of(program_.tensors[tensor].dtype);
  }

  Progression offsets_of(const ir::Access& access, const Strip& strip) const {
    return strip.along(access.index,
                       access.view_strides ? *access.view_strides : program_.tensors[access.tensor].strides);
  }

  // Null where it reads nothing.
  const std::byte* gathered(const ir::Load& gather, int lane) const {
    if (gather.when && lanes_[*gather.when][lane].integer == 0) return nullptr;
    const spec::Tensor& tensor = program_.tensors[gather.tensor];
    std::int64_t offset = 0;
    for (std::size_t d = 0; d < gather.computed.size(); ++d) {
      const std::int64_t index = lanes_[gather.computed[d]][lane].integer;
      if (index < 0 || index >= tensor.shape[d]) throw InternalError("a gather reads outside " + tensor.name);
      offset += index * tensor.strides[d];
    }
    return element(gather.tensor, offset);
  }

  // The nodes that `roots` depend on, operands first, without looking behind a reduction.
  std::vector<NodeId> steps_to(std::initializer_list<NodeId> roots) const {
    std::vector<bool> needed(program_.nodes.size());
    for (const NodeId root : roots) needed[root] = true;
    std::vector<NodeId> steps;
    for (auto id = static_cast<NodeId>(needed.size()); id-- > 0;) {
      if (!needed[id]) continue;
      steps.push_back(id);
      if (std::holds_alternative<ir::Reduce>(program_.nodes[id].op)) continue;
      for (const NodeId operand : operands_of(program_.nodes[id])) needed[operand] = true;
    }
    std::ranges::reverse(steps);
    return steps;
  }

  void evaluate(NodeId id, const Strip& strip) {
    const ir::Node& node = program_.nodes[id];
    Value* const lanes = lanes_[id].data();
    const auto fill = [&](auto value_at) {
      const int varying = strip.runs_along(node.axes) ? strip.length() : 1;
      for (int lane = 0; lane < varying; ++lane) lanes[lane] = value_at(lane);
      std::fill(lanes + varying, lanes + strip.length(), lanes[0]);
    };
    if (const auto* apply = std::get_if<ir::Apply>(&node.op)) {
      const std::vector<NodeId>& operands = apply->operands;
      const Operation operation{apply->function, program_.nodes[operands.back()].type, node.type,
                                precision_of(node.type)};
      const Value* a = lanes_[operands.front()].data();
      const Value* b = lanes_[operands[operands.size() / 2]].data();
      const Value* c = lanes_[operands.back()].data();
      fill([&](int lane) { return operation(a[lane], b[lane], c[lane]); });
    } else if (const auto* load = ir::as_affine_load(node)) {
      const Progression offsets = offsets_of(*load, strip);
      fill([&](int lane) { return value_of(read_element(node.type, element(load->tensor, offsets[lane]))); });
    } else if (const auto* gather = ir::as_gather(node)) {
      fill([&](int lane) {
        const std::byte* source = gathered(*gather, lane);
        return value_of(source ? read_element(node.type, source) : convert(node.type, 0.0));
      });
    } else if (const auto* position = std::get_if<ir::Position>(&node.op)) {
      const Progression values = strip.along(position->index);
      fill([&](int lane) { return integer_value(values[lane]); });
    } else if (std::holds_alternative<ir::Reduce>(node.op)) {
      const Progression places = strip.place_in(node.axes);
      fill([&](int lane) { return tables_[id][places[lane]]; });
    } else {
      // A kernel receives these in the node's type.
      const auto* constant = std::get_if<ir::Constant>(&node.op);
      const scalar::Number number = constant ? constant->value : std::get<ir::Argument>(node.op).value;
      fill([&](int) { return value_of(convert(node.type, number)); });
    }
  }

  void tabulate(NodeId id, const ir::Reduce& reduce) {
    const ir::AxisSet kept = program_.nodes[id].axes;
    const DType type = program_.nodes[reduce.operand].type;
    const Accumulator fresh(reduce.reduction, type, points_in(program_, reduce.over), precision_of(type));
    const std::vector<NodeId> steps = steps_to({reduce.operand});
    Strip strip(program_.extents, kept | reduce.over);
    std::vector<Accumulator> accumulators;
    const bool one_a_lane = strip.runs_along(kept);
    const auto pass = [&](void (Accumulator::*take)(Value, std::int64_t)) {
      strip.sweep(reduce.over, [&] {
        for (const NodeId step : steps) evaluate(step, strip);
        const Progression places = strip.place_in(reduce.over);
        const Value* values = lanes_[reduce.operand].data();
        for (int lane = 0, length = strip.length(); lane < length; ++lane) {
          (accumulators[one_a_lane ? lane : 0].*take)(values[lane], places[lane]);
        }
      });
    };
    tables_[id].resize(points_in(program_, kept));
    strip.sweep(kept, [&] {
      accumulators.assign(one_a_lane ? strip.length() : 1, fresh);
      pass(&Accumulator::survey);
      if (std::ranges::any_of(accumulators, &Accumulator::needs_second_pass)) pass(&Accumulator::measure);
      const Progression places = strip.place_in(kept);
      for (int lane = 0; lane < std::ssize(accumulators); ++lane) {
        tables_[id][places[lane]] = accumulators[lane].result();
      }
    });
  }

  void move(const ir::Load& load, const ir::Store& store) {
    const int size = size_of(program_.tensors[store.tensor].dtype);
    const auto copy = size == 8   ? copy_bits<8>
                      : size == 4 ? copy_bits<4>
                      : size == 2 ? copy_bits<2>
                                  : copy_bits<1>;
    Strip strip(program_.extents, store.axes);
    strip.sweep(store.axes, [&] {
      const Progression to = offsets_of(store, strip);
      const Progression from = offsets_of(load, strip);
      copy(element(store.tensor, to.first), to.step, element(load.tensor, from.first), from.step,
           strip.length());
    });
  }

  void write(const ir::Store& store) {
    const DType dtype = program_.tensors[store.tensor].dtype;
    const ir::Node& node = program_.nodes[store.value];
    const auto* moved = node.type == dtype ? ir::as_gather(node) : nullptr;
    const std::vector<NodeId> steps = steps_to({store.value, store.when.value_or(store.value)});
    const Dims weights = logical_weights(store);
    Strip strip(program_.extents, store.axes);
    strip.sweep(store.axes, [&] {
      for (const NodeId step : steps) evaluate(step, strip);
      const Progression offsets = offsets_of(store, strip);
      const Progression places = strip.along(store.index, weights);
      for (int lane = 0, length = strip.length(); lane < length; ++lane) {
        if (store.when && lanes_[*store.when][lane].integer == 0) continue;
        const Value value = lanes_[store.value][lane];
        if (const std::byte* source = moved ? gathered(*moved, lane) : nullptr) {
          std::memcpy(element(store.tensor, offsets[lane]), source, size_of(dtype));
        } else {
          write_element(dtype, element(store.tensor, offsets[lane]), number_of(value, node.type));
        }
        if (value.error == 0) continue;
        std::vector<double>& bounds = bounds_[store.tensor];
        if (bounds.empty()) bounds.resize(points_in(program_, store.axes));
        bounds[places[lane]] = error_after_copy(value, node.type, dtype);
      }
    });
  }

  // What turns the store's index into a row-major position. Each entry of a view's index is one axis.
  Dims logical_weights(const ir::Store& store) const {
    Dims weights(store.index.size(), 1);
    for (std::size_t d = weights.size(); d-- > 1;) {
      weights[d - 1] = weights[d] * (store.view_strides ? program_.extents[store.index[d].terms.at(0).axis]
                                                        : program_.tensors[store.tensor].shape[d]);
    }
    return weights;
  }

  const ir::Program& program_;
  bool wants_bounds_;
  std::vector<std::byte*> origins_;  // Element 0 of each tensor.
  std::list<std::vector<std::byte>> copies_;
  std::vector<std::vector<Value>> lanes_;  // Each node's values along the current strip.
  std::vector<std::vector<Value>> tables_;
  ErrorBounds bounds_;
};

}  // namespace

void run(const ir::Program& program, std::span<void* const> buffers) {
  Interpreter(program, buffers, false).run();
}

ErrorBounds run_with_bounds(const ir::Program& program, std::span<void* const> buffers) {
  return Interpreter(program, buffers, true).run();
}

bool agrees(DType dtype, scalar::Number got, scalar::Number want, double bound) {
  if (!is_floating(dtype) && bound == 0) return got == want;
  return distance(to_double(got), to_double(want)) <= bound;
}

}  // namespace hipkiln::reference
