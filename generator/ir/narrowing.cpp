#include "generator/ir/narrowing.hpp"

#include <algorithm>
#include <optional>

#include "generator/ir/queries.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::ir {
namespace {

using enum Function;
using scalar::Range;

// The least and greatest results for operands in these ranges, which fit in i32, where they lie at the
// corners.
std::optional<Range> range_of(Function function, Range a, Range b) {
  const bool is_monotonic = function == add || function == subtract || function == multiply ||
                            function == minimum || function == maximum ||
                            (function == floor_divide && b.least > 0) ||
                            (function == shift_right && Range{0, 31}.holds(b));
  if (!is_monotonic) return std::nullopt;
  const auto at = [&](std::int64_t x, std::int64_t y) {
    return static_cast<std::int64_t>(info_of(function).of_integers(x, y));
  };
  const auto [least, greatest] = std::minmax(
      {at(a.least, b.least), at(a.least, b.greatest), at(a.greatest, b.least), at(a.greatest, b.greatest)});
  return Range{least, greatest};
}

class Narrowing {
 public:
  explicit Narrowing(const Program& program) : to_(program) { to_.nodes.clear(); }

  Program run(const Program& from) && {
    std::vector<NodeId> numbers;
    for (Node node : from.nodes) {
      replace_operands(node, [&](NodeId operand) { return numbers[operand]; });
      numbers.push_back(copy(node));
    }
    for (Store& store : to_.stores) {
      store.value = numbers[store.value];
      const std::optional<Narrow>& narrow = narrow_[store.value];
      if (narrow && to_.nodes[store.value].type == DType::i64) store.value = narrow->id;
      if (store.when) store.when = numbers[*store.when];
    }
    return std::move(to_);
  }

 private:
  // An integer's value as an i32 node.
  struct Narrow {
    NodeId id = 0;
    Range range;
  };

  NodeId add_node(Node node, std::optional<Narrow> narrow = {}) {
    to_.nodes.push_back(std::move(node));
    narrow_.push_back(narrow);
    return static_cast<NodeId>(narrow_.size()) - 1;
  }

  [[nodiscard]] static bool fits(Range range) { return scalar::whole_numbers_of(DType::i32).holds(range); }

  // `narrow` gives the i32 value, which `node` then only converts.
  NodeId add_with(const Node& node, const Node& narrow, Range range) {
    const NodeId id = add_node(narrow, Narrow{static_cast<NodeId>(narrow_.size()), range});
    return converted(node, id, narrow_[id]);
  }

  NodeId converted(const Node& node, NodeId from, std::optional<Narrow> narrow) {
    if (to_.nodes[from].type == node.type) return from;
    return add_node({node.type, node.axes, Apply{convert, {from}}}, narrow);
  }

  // The i32 form of an integer of any dtype, if its range allows one.
  std::optional<Narrow> narrow_form(NodeId id) {
    const Node node = to_.nodes[id];
    if (narrow_[id] || is_floating(node.type) || node.type == DType::boolean) return narrow_[id];
    const auto* constant = std::get_if<Constant>(&node.op);
    const std::int64_t number = constant ? std::get<std::int64_t>(constant->value) : 0;
    const auto* position = std::get_if<Position>(&node.op);
    const Range range = constant   ? Range{number, number}
                        : position ? position->index.range(to_.extents)
                                   : scalar::whole_numbers_of(node.type);
    if (!fits(range)) return std::nullopt;
    const NodeId own =
        constant ? add_node({DType::i32, 0, *constant}) : converted({DType::i32, node.axes}, id, {});
    return narrow_[id] = narrow_[own] = Narrow{own, range};
  }

  NodeId copy_sum(const Node& node, const Reduce& sum) {
    const std::optional<Narrow> term = narrow_form(sum.operand);
    const std::int64_t terms = points_in(to_, sum.over);
    if (!term || !fits({terms, terms})) return add_node(node);
    const Range range{std::min<std::int64_t>(term->range.least, 0) * terms,
                      std::max<std::int64_t>(term->range.greatest, 0) * terms};
    if (!fits(range)) return add_node(node);
    return add_with(node, {DType::i32, node.axes, Reduce{Reduction::sum, term->id, sum.over}}, range);
  }

  NodeId copy(const Node& node) {
    const auto* reduce = std::get_if<Reduce>(&node.op);
    if (reduce && reduce->reduction == Reduction::sum && node.type == DType::i64)
      return copy_sum(node, *reduce);
    const auto* apply = std::get_if<Apply>(&node.op);
    if (!apply) return add_node(node);
    const bool is_integer = node.type == DType::i32 || node.type == DType::i64;
    const std::vector<NodeId>& operands = apply->operands;
    if (apply->function == convert) {
      const bool is_wide = to_.nodes[operands[0]].type == DType::i64;
      const std::optional<Narrow> a = is_integer || is_wide ? narrow_form(operands[0]) : std::nullopt;
      return a ? converted(node, a->id, is_integer ? a : std::nullopt) : add_node(node);
    }
    if (const auto a = is_integer && apply->function == abs ? narrow_form(operands[0]) : std::nullopt) {
      const Range range{0, std::max(-a->range.least, a->range.greatest)};
      if (fits(range)) return add_with(node, {DType::i32, node.axes, Apply{abs, {a->id}}}, range);
    }
    if (!is_integer || operands.size() < 2) return add_node(node);
    const std::optional<Narrow> a = narrow_form(operands.end()[-2]);
    const std::optional<Narrow> b = narrow_form(operands.back());
    if (!a || !b) return add_node(node);
    if (apply->function == select) {
      return add_with(
          node, {DType::i32, node.axes, Apply{select, {operands[0], a->id, b->id}}},
          {std::min(a->range.least, b->range.least), std::max(a->range.greatest, b->range.greatest)});
    }
    // A clamp that can't act, as before a store.
    const bool a_is_less = a->range.greatest <= b->range.least;
    if ((apply->function == minimum || apply->function == maximum) &&
        (a_is_less || b->range.greatest <= a->range.least)) {
      const Narrow& result = a_is_less == (apply->function == minimum) ? *a : *b;
      return converted(node, result.id, result);
    }
    const std::optional<Range> range = range_of(apply->function, a->range, b->range);
    if (!range || !fits(*range)) return add_node(node);
    return add_with(node, {DType::i32, node.axes, Apply{apply->function, {a->id, b->id}}}, *range);
  }

  Program to_;
  std::vector<std::optional<Narrow>> narrow_;  // Of each of its nodes.
};

}  // namespace

Program narrow_integers(const Program& program) { return Narrowing(program).run(program); }

}  // namespace hipkiln::ir
