// A loop program: a part of a graph, as scalar nodes over one set of loop axes.
//
// A node is a function of the axes in its `axes` set and constant along the others, so broadcasting needs
// no node. A reduction removes axes from the set; a later node may vary along them again.
#pragma once

#include <hipkiln/spec.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "generator/common/affine.hpp"
#include "generator/scalar/function.hpp"
#include "generator/scalar/indices.hpp"
#include "generator/scalar/numbers.hpp"
#include "generator/scalar/reductions.hpp"
#include "generator/spec/tensor.hpp"

namespace hipkiln::ir {

using hipkiln::Affine;
using scalar::Argument;
using scalar::Constant;
using scalar::Function;
using scalar::Number;
using scalar::Reduction;
using spec::Tensor;
using spec::TensorId;

using NodeId = int;             // Index into Program::nodes.
using AxisSet = std::uint64_t;  // Bit a stands for Program::extents[a].

using TensorPairs = std::vector<std::pair<TensorId, TensorId>>;

inline constexpr int max_axes = 64;

// Stands for the workspace where a launch's buffer is expected. The workspace has `full_alignment`.
inline constexpr TensorId workspace_buffer = -1;
// The same for the record in which `admit` leaves a bad index.
inline constexpr TensorId fault_buffer = -2;

constexpr AxisSet axis_bit(int axis) { return AxisSet{1} << axis; }
constexpr bool contains(AxisSet set, int axis) { return (set & axis_bit(axis)) != 0; }

// The value of an affine function of the loop indices, as i32 or i64. As a boolean, whether it is at least 0.
struct Position {
  Affine index;
  bool operator==(const Position&) const = default;
};

// The element of a tensor that a point of the loops reads or writes. There is none where `when` is false, or
// one of `bounds` is negative.
struct Access {
  TensorId tensor = 0;
  std::vector<Affine> index;  // One a dimension of the tensor, or of the view.
  // Strides to use in place of the tensor's, one an entry of `index` or `computed`, where dimensions are
  // merged or split.
  std::optional<Dims> view_strides = {};
  // In place of `index`, for a gather or a scatter: i32 or i64. The dimensions whose indices are affine are
  // merged into the last, which is then a position with stride 1.
  std::vector<NodeId> computed = {};
  std::optional<NodeId> when = {};
  std::vector<Affine> bounds = {};  // They keep an affine index inside the tensor.

  [[nodiscard]] bool is_gather() const { return !computed.empty(); }
  bool operator==(const Access&) const = default;
};

// As a node it has the element, in the tensor's dtype. That of an output is from before the program. Where
// there is no element it has 0. Only a gather may have a `when`.
using Load = Access;

// The types of the node and of its operands agree with the function's `scalar::Typing`.
struct Apply {
  Function function = Function::convert;
  std::vector<NodeId> operands;
  bool operator==(const Apply&) const = default;
};

// The operand is f64, f32, i64 or i32.
struct Reduce {
  Reduction reduction = Reduction::sum;
  NodeId operand = 0;
  AxisSet over = 0;  // Some. It may hold axes along which the operand is constant.
  bool operator==(const Reduce&) const = default;
};

// An *order* numbers the points of some axes from 0, without gaps: as digits, some of which may count down.

// At each point, the reduction of the operand up to there. Where `restart` holds, what came before is
// dropped.
struct Scan {
  Reduction reduction = Reduction::sum;
  NodeId operand = 0;
  Affine order;
  std::optional<NodeId> restart = {};
  bool operator==(const Scan&) const = default;
};

// The operand's value that has this `rank` in a stable sort, or its number in `order`. Both are orders, of
// different axes, and `rank` may be shorter. NaN is greatest, and zeros are equal.
struct Sort {
  NodeId operand = 0;
  Affine order;
  Affine rank;
  bool descends = false;
  bool gives_index = false;
  bool operator==(const Sort&) const = default;
};

struct Node {
  DType type = DType::f32;
  AxisSet axes = 0;
  std::variant<Constant, Argument, Position, Load, Apply, Reduce, Scan, Sort> op;
  bool operator==(const Node&) const = default;
};

// Writes `value`, converted to the tensor's dtype by the rules of a copy, for every point of `axes`. Unless
// it is a scatter, no two points of any stores name one element.
struct Store : Access {
  AxisSet axes = 0;  // Those of its index, `value` and `when` are among them.
  NodeId value = 0;

  // The rest is a scatter's, whose index is computed. A fold is done in the value's type, and an integer then
  // saturates.
  scalar::Fold fold = {};
  bool is_atomic = false;
  // Points that differ only along these axes may name one element, and must take effect in this order.
  Affine order = {};

  [[nodiscard]] bool is_scatter() const { return is_gather(); }
  [[nodiscard]] std::vector<NodeId> operands() const {
    std::vector<NodeId> all = computed;
    all.push_back(value);
    if (when) all.push_back(*when);
    return all;
  }
  template <class Replacement>
  void replace_operands(const Replacement& replacement) {
    for (NodeId& id : computed) id = replacement(id);
    value = replacement(value);
    if (when) when = replacement(*when);
  }
};

struct Program {
  std::string label;  // These four are the graph's.
  Specialize specialize = Specialize::layout;
  bool rounds_before_adding = false;
  bool is_batch_invariant = false;
  int narrowest_tensor_bytes = 0;  // Of the graph's, but for masks and scalars, if it is batch invariant.
  std::vector<Tensor> tensors;
  std::vector<TensorId> buffers;  // Where each tensor is. Those past the list's end are in the workspace.
  TensorPairs in_place;           // The (written, read) tensors that may be the very same view.
  Dims extents;                   // Of the loop axes, each above 1.
  std::vector<Node> nodes;        // Operands come before their users.
  std::vector<Store> stores;

  [[nodiscard]] bool is_general() const { return specialize == Specialize::general; }
  [[nodiscard]] TensorId buffer_of(TensorId tensor) const {
    return tensor < std::ssize(buffers) ? buffers[tensor] : workspace_buffer;
  }
  [[nodiscard]] const Dims& strides_of(const Access& access) const {
    return access.view_strides ? *access.view_strides : tensors[access.tensor].strides;
  }
};

inline bool applies(const Node& node, Function function) {
  const auto* apply = std::get_if<Apply>(&node.op);
  return apply != nullptr && apply->function == function;
}

// Null unless the node is a load with a computed index, or with an affine one.
inline const Load* as_gather(const Node& node) {
  const auto* load = std::get_if<Load>(&node.op);
  return load != nullptr && load->is_gather() ? load : nullptr;
}
inline const Load* as_affine_load(const Node& node) {
  return as_gather(node) ? nullptr : std::get_if<Load>(&node.op);
}

// Null unless the node is a boolean position.
inline const Affine* as_bound(const Node& node) {
  const auto* position = std::get_if<Position>(&node.op);
  return position != nullptr && node.type == DType::boolean ? &position->index : nullptr;
}

inline bool is_scan_or_sort(const Node& node) {
  return std::holds_alternative<Scan>(node.op) || std::holds_alternative<Sort>(node.op);
}

inline AxisSet axes_of(const Affine& index) {
  AxisSet axes = 0;
  for (const Affine::Term& term : index.terms) axes |= axis_bit(term.axis);
  return axes;
}

// The nodes that `node` reads.
inline std::vector<NodeId> operands_of(const Node& node) {
  if (const auto* apply = std::get_if<Apply>(&node.op)) return apply->operands;
  if (const auto* reduce = std::get_if<Reduce>(&node.op)) return {reduce->operand};
  if (const auto* sort = std::get_if<Sort>(&node.op)) return {sort->operand};
  if (const auto* scan = std::get_if<Scan>(&node.op))
    return scan->restart ? std::vector{scan->operand, *scan->restart} : std::vector{scan->operand};
  std::vector<NodeId> operands;
  if (const auto* load = std::get_if<Load>(&node.op)) {
    operands = load->computed;
    if (load->when) operands.push_back(*load->when);
  }
  return operands;
}

// Makes it read `replacement(id)` in place of each of them.
template <class Replacement>
void replace_operands(Node& node, const Replacement& replacement) {
  if (auto* apply = std::get_if<Apply>(&node.op)) {
    for (NodeId& id : apply->operands) id = replacement(id);
  } else if (auto* reduce = std::get_if<Reduce>(&node.op)) {
    reduce->operand = replacement(reduce->operand);
  } else if (auto* sort = std::get_if<Sort>(&node.op)) {
    sort->operand = replacement(sort->operand);
  } else if (auto* scan = std::get_if<Scan>(&node.op)) {
    scan->operand = replacement(scan->operand);
    if (scan->restart) scan->restart = replacement(*scan->restart);
  } else if (auto* load = std::get_if<Load>(&node.op)) {
    for (NodeId& id : load->computed) id = replacement(id);
    if (load->when) load->when = replacement(*load->when);
  }
}

}  // namespace hipkiln::ir
