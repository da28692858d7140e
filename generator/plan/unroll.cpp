#include "generator/plan/unroll.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <optional>

#include "generator/ir/builder.hpp"
#include "generator/ir/queries.hpp"
#include "generator/plan/numbers.hpp"

namespace hipkiln::plan {
namespace {

using ir::Affine;

Stage without_nodes(const Stage& stage) {
  Stage blank{.program = stage.program};
  blank.program.nodes.clear();
  blank.program.stores.clear();
  blank.program.extents.clear();
  return blank;
}

Affine opposite_of(const Affine& bound) { return Affine{.constant = -1}.add(bound, -1); }

void append(Dims& key, const Affine& index) {
  key.insert(key.end(), {std::ssize(index.terms), index.constant});
  for (const auto& [axis, coefficient] : index.terms) key.insert(key.end(), {axis, coefficient});
}

class Unrolling {
 public:
  Unrolling(const Body& body, const Nest& nest, const Dims& tile)
      : body_(body),
        nest_(nest),
        tile_(tile),
        to_(without_nodes(*body.stage)),
        builder_(to_.program),
        point_(tile.size()),
        values_(body.program().nodes.size()) {
    for (std::size_t a = 0; a < tile.size(); ++a) {
      const std::int64_t tiles = divide_up(nest.reduced[a].extent, tile[a]);
      const auto loop = static_cast<int>(to_.program.extents.size());
      tile_index_.push_back(tiles > 1 ? Affine::along(loop) : Affine{});
      if (tiles == 1) continue;
      to_.program.extents.push_back(tiles);
      to_.kept |= ir::axis_bit(loop);
    }
  }

  Stage run() && {
    const ir::Program& from = body_.program();
    const std::vector<bool> needed = needed_by(from, from.stores);
    do {
      for (ir::NodeId id = 0; id < std::ssize(needed); ++id) {
        if (needed[id]) values_[id] = copy(id);
      }
      for (std::size_t s = 0; s < from.stores.size(); ++s) {
        const Write& write = body_.first_sweep().writes[s];
        ir::Access access = access_to(from.stores[s].tensor, write.operand);
        cut_short(access, short_axes(write.operand));
        builder_.store(std::move(access), values_[write.value]);
      }
    } while (next_point());
    builder_.finish();
    return std::move(to_);
  }

 private:
  struct Loaded {
    ir::AxisSet short_axes = 0;
    ir::Value value;
  };

  bool next_point() {
    for (std::size_t a = 0; a < point_.size(); ++a) {
      if (++point_[a] < tile_[a]) return true;
      point_[a] = 0;
    }
    return false;
  }

  [[nodiscard]] Affine offset_of(int operand) const {
    Affine offset{.constant = nest_.operands[operand].offset};
    for (std::size_t a = 0; a < tile_.size(); ++a) {
      const std::int64_t stride = nest_.reduced[a].strides[operand];
      offset.add(tile_index_[a], tile_[a] * stride).constant += point_[a] * stride;
    }
    return offset;
  }

  // In lowest terms, so that the points of a tile that pass it together have equal ones.
  [[nodiscard]] Affine index_of(Bound bound) const {
    Affine index = offset_of(bound.operand);
    if (bound.is_negative) index = opposite_of(index);
    std::int64_t divisor = 0;
    for (const Affine::Term& term : index.terms) divisor = std::gcd(divisor, term.coefficient);
    if (divisor == 0) return index;
    for (Affine::Term& term : index.terms) term.coefficient /= divisor;
    index.constant = index.constant / divisor - (index.constant % divisor < 0 ? 1 : 0);
    return index;
  }

  // Whether a bound holds, if that is the same in all tiles.
  [[nodiscard]] std::optional<bool> outcome_of(const Affine& bound) const {
    const auto [least, greatest] = bound.range(to_.program.extents);
    return least >= 0 || greatest < 0 ? std::optional(least >= 0) : std::nullopt;
  }

  // Those of the operand's axes along which the last tile lacks the current point.
  [[nodiscard]] ir::AxisSet short_axes(int operand) const {
    ir::AxisSet axes = 0;
    for (int a = 0; a < std::ssize(tile_); ++a) {
      const Axis& axis = nest_.reduced[a];
      const auto varies = [&](const Bound& bound) { return axis.strides[bound.operand] != 0; };
      const bool is_own =
          axis.strides[operand] != 0 || std::ranges::any_of(nest_.operands[operand].bounds, varies);
      if (is_own && point_[a] > (axis.extent - 1) % tile_[a]) axes |= ir::axis_bit(a);
    }
    return axes;
  }

  void cut_short(ir::Access& access, ir::AxisSet axes) const {
    for (int a = 0; a < std::ssize(tile_); ++a) {
      if (!ir::contains(axes, a)) continue;
      const Affine bound = Affine{.constant = nest_.reduced[a].extent / tile_[a] - 1}.add(tile_index_[a], -1);
      if (std::ranges::count(access.bounds, bound) == 0) access.bounds.push_back(bound);
    }
  }

  [[nodiscard]] ir::Access access_to(ir::TensorId tensor, int operand) const {
    Affine offset = offset_of(operand);
    offset.constant -= to_.program.tensors[tensor].offset;
    return {.tensor = tensor, .index = {offset}, .view_strides = Dims{1}};
  }

  ir::Value load(const ir::Node& node, int operand) {
    ir::Load load = access_to(std::get<ir::Load>(node.op).tensor, operand);
    Dims key{load.tensor};
    append(key, load.index.front());
    for (const Bound& bound : nest_.operands[operand].bounds) {
      const Affine index = index_of(bound);
      const std::optional<bool> outcome = outcome_of(index);
      if (outcome == false) return builder_.constant(node.type, scalar::number_as(node.type, 0));
      if (!outcome) append(key, load.bounds.emplace_back(index));
    }
    // An earlier point's load will do, if every tile that has this point has that one.
    const ir::AxisSet axes = short_axes(operand);
    std::vector<Loaded>& known = loaded_[key];
    const auto serves = [&](const Loaded& earlier) { return (earlier.short_axes & ~axes) == 0; };
    if (const auto found = std::ranges::find_if(known, serves); found != known.end()) return found->value;
    cut_short(load, axes);
    return known.emplace_back(Loaded{axes, builder_.load(std::move(load))}).value;
  }

  ir::Value applied(const ir::Apply& apply, DType type) {
    std::vector<ir::Value> operands;
    operands.reserve(apply.operands.size());
    for (const ir::NodeId id : apply.operands) operands.push_back(values_[id]);
    if (apply.function == ir::Function::select) {
      const ir::Node& condition = to_.program.nodes[operands[0].id];
      if (const auto* known = std::get_if<ir::Constant>(&condition.op))
        return operands[std::get<std::int64_t>(known->value) != 0 ? 1 : 2];
      // A load pads with zeros by itself.
      if (const Affine* bound = ir::as_bound(condition)) {
        if (is_zero(operands[2]) && is_zero_outside(operands[1], *bound)) return operands[1];
        if (is_zero(operands[1]) && is_zero_outside(operands[2], opposite_of(*bound))) return operands[2];
      }
    }
    return builder_.apply(apply.function, operands, type);
  }

  [[nodiscard]] const ir::Node& unconverted(ir::Value value) const {
    const ir::Node* node = &to_.program.nodes[value.id];
    while (applies(*node, ir::Function::convert)) node = &to_.program.nodes[operands_of(*node).front()];
    return *node;
  }

  [[nodiscard]] bool is_zero(ir::Value value) const {
    const auto* constant = std::get_if<ir::Constant>(&unconverted(value).op);
    return constant &&
           std::visit([](auto number) { return std::bit_cast<std::int64_t>(number) == 0; }, constant->value);
  }

  [[nodiscard]] bool is_zero_outside(ir::Value value, const Affine& bound) const {
    const auto* load = std::get_if<ir::Load>(&unconverted(value).op);
    return load ? std::ranges::count(load->bounds, bound) > 0 : is_zero(value);
  }

  ir::Value copy(ir::NodeId id) {
    const ir::Node& node = body_.program().nodes[id];
    if (const auto* constant = std::get_if<ir::Constant>(&node.op))
      return builder_.constant(node.type, constant->value);
    if (const auto* argument = std::get_if<ir::Argument>(&node.op))
      return builder_.argument(node.type, *argument);
    if (const auto* apply = std::get_if<ir::Apply>(&node.op)) return applied(*apply, node.type);
    if (std::holds_alternative<ir::Load>(node.op)) return load(node, body_.operand_of[id]);
    if (!ir::as_bound(node)) return builder_.position(node.type, offset_of(body_.operand_of[id]));
    const Affine bound = index_of(body_.bound_of(id));
    const std::optional<bool> outcome = outcome_of(bound);
    return outcome ? builder_.constant(node.type, std::int64_t{*outcome ? 1 : 0})
                   : builder_.position(node.type, bound);
  }

  const Body& body_;
  const Nest& nest_;
  const Dims& tile_;
  Stage to_;
  ir::Builder builder_;
  std::vector<Affine> tile_index_;  // Along each axis.
  Dims point_;                      // Within the tile.
  std::vector<ir::Value> values_;   // Of the map's nodes, at that point.
  std::map<Dims, std::vector<Loaded>> loaded_;
};

}  // namespace

Stage unroll(const Body& body, const Nest& nest, const Dims& tile) {
  return Unrolling(body, nest, tile).run();
}

}  // namespace hipkiln::plan
