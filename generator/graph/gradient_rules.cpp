#include "generator/graph/gradient_rules.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <limits>

#include "generator/graph/view_gradient.hpp"
#include "generator/graph/views.hpp"

namespace hipkiln::graph {
namespace {

using Gradients = std::vector<OperandGradient>;

Value only_if(Value condition, Value value) { return select(condition, value, value.constant(0)); }

Value is_exactly(Value value, double number) { return equal(value, value.constant(number)); }

Value sum_from_here_on(Value x, int d) {
  return flip(x.builder->scan({Reduction::sum, flip(x, axis(d)).id, d}), axis(d));
}

// 0, 1, 2 and so on, along one dimension of `shape`.
Value counting(Builder& builder, const Dims& shape, int d) {
  Dims along(shape.size(), 1);
  along[d] = shape[d];
  const bool is_short = shape[d] <= std::numeric_limits<std::int32_t>::max();
  return reshape(builder.iota(is_short ? DType::i32 : DType::i64, shape[d]), along);
}

// Zeros of `shape`, with the updates that `scatter` names brought there.
Value among_zeros(const Dims& shape, Value updates, Scatter scatter) {
  scatter.base = broadcast(updates.constant(0), shape).id;
  scatter.updates = updates.id;
  return updates.builder->scatter(scatter);
}

// The factors of products that may hold zeros. The zeros stay variables, so that a gradient which is built
// from these can be differentiated once more.
struct Factors {
  explicit Factors(Value x)
      : is_zero(is_exactly(x, 0)), others(select(is_zero, x.constant(1), x)), zeros(only_if(is_zero, x)) {}

  Value is_zero;
  Value others;
  Value zeros;
};

Value of_product(Value x, Value dy, Axes over) {
  const Factors factors(x);
  const Value own_count = factors.is_zero.to(x.type);
  const Value other_zeros = sum(own_count, over) - own_count;
  const Value only_other_zero = sum(factors.zeros, over) - factors.zeros;
  const Value rest = dy * (reduce(Reduction::prod, factors.others, over) / factors.others);
  return select(is_zero(other_zeros), rest, only_if(is_exactly(other_zeros, 1), rest * only_other_zero));
}

Value of_running_product(Value x, Value y, Value dy, int d) {
  Builder& builder = *x.builder;
  const Factors factors(x);
  const Value count = builder.scan({Reduction::sum, factors.is_zero.to(x.type).id, d});
  const Value terms = dy * builder.scan({Reduction::prod, factors.others.id, d});
  const Value with_two = only_if(is_exactly(count, 2), terms);
  const Value both_zeros = builder.scan({Reduction::sum, factors.zeros.id, d});
  const Value at_zero = sum_from_here_on(select(is_exactly(count, 1), terms, with_two * both_zeros), d) -
                        factors.zeros * sum_from_here_on(with_two, d);
  return select(factors.is_zero, at_zero, sum_from_here_on(dy * y, d) / factors.others);
}

// One call operator for each kind of node.
struct Rules {
  Value y;
  Value dy;
  const Summing& add_up;

  [[nodiscard]] Value value_of(NodeId id) const { return y.builder->value_of(id); }
  [[nodiscard]] std::optional<Value> value_of(std::optional<NodeId> id) const {
    return id ? std::optional(value_of(*id)) : std::nullopt;
  }

  template <class Leaf>
  Gradients operator()(const Leaf& /*leaf*/) const {
    return {};
  }

  Gradients operator()(const View& view) const {
    return {{view.operand, view_gradient(view, value_of(view.operand).shape(), dy, add_up)}};
  }

  Gradients operator()(const Reshape& reshaped) const {
    return {{reshaped.operand, reshape(dy, value_of(reshaped.operand).shape())}};
  }

  Gradients operator()(const Concat& concat) const {
    Gradients gradients;
    std::int64_t start = 0;
    for (const NodeId part : concat.parts) {
      const std::int64_t count = value_of(part).shape()[concat.dimension];
      gradients.push_back({part, slice(dy, concat.dimension, start, count)});
      start += count;
    }
    return gradients;
  }

  Gradients operator()(const Reduce& reduced) const {
    const Value x = value_of(reduced.operand);
    if (reduced.reduction == Reduction::sum) return {{x.id, broadcast(dy, x.shape())}};
    if (reduced.reduction == Reduction::prod) return {{x.id, of_product(x, dy.to(x.type), reduced.over)}};
    if (reduced.reduction != Reduction::min && reduced.reduction != Reduction::max)
      throw InternalError("a moment or a sum of exponentials has no gradient of its own");
    // A NaN has no equal, so all the shares are NaN too.
    const Value wins = equal(x, y).to(dy.type);
    return {{x.id, wins * (dy / sum(wins, reduced.over))}};
  }

  // The dimensions along which the source is broadcast join the indexed one.
  Gradients operator()(const Gather& gather) const {
    const Dims source = value_of(gather.source).shape();
    const Dims shape = dy.shape();
    const auto d =
        static_cast<int>(std::ranges::find_if(gather.index, [](auto entry) { return entry.has_value(); }) -
                         gather.index.begin());
    const Value index = *value_of(gather.index[d]);
    const std::optional<Value> when = value_of(gather.when);
    Axes joining = 0;
    for (int other = 0; other < std::ssize(shape); ++other)
      joining |= other != d && source[other] != shape[other] ? axis(other) : 0;
    if (points_in(shape, joining | axis(d)) == 1) {
      const Value places = counting(*y.builder, source, d);
      const Value is_read = equal(places, index.to(places.type));
      return {{gather.source, only_if(when ? call(Function::logical_and, *when, is_read) : is_read, dy)}};
    }

    std::vector<int> order = dimensions_in(all_axes(shape) & ~joining);
    const std::vector<int> joined = dimensions_in(joining);
    order.insert(std::ranges::find(order, d), joined.begin(), joined.end());
    const auto in_one_dimension = [&](Value value) {
      Dims own = value.shape();
      own.insert(own.begin(), shape.size() - own.size(), 1);
      for (const int other : dimensions_in(joining | axis(d))) own[other] = shape[other];
      Dims merged = collapsed(own, joining);
      merged[d] = points_in(shape, joining | axis(d));
      return reshape(permute(broadcast(value, own), order), merged);
    };
    return {
        {gather.source, among_zeros(source, in_one_dimension(dy),
                                    {.dimension = d,
                                     .index = in_one_dimension(index).id,
                                     .when = when ? std::optional(in_one_dimension(*when).id) : std::nullopt,
                                     .fold = Reduction::sum})}};
  }

  Gradients operator()(const Scatter& scatter) const {
    const int d = scatter.dimension;
    const Value index = value_of(scatter.index);
    const Value updates = value_of(scatter.updates);
    const auto at_places = [&](Value value) { return take_along(value, d, index, value_of(scatter.when)); };
    const auto for_updates = [&](Value value) {
      return OperandGradient{updates.id, broadcast(value, updates.shape())};
    };
    if (scatter.fold == Reduction::sum) return {{scatter.base, dy}, for_updates(at_places(dy))};
    if (scatter.fold) {
      const Value stays = equal(value_of(scatter.base).to(updates.type), y.to(updates.type));
      const Value wins = equal(updates, at_places(y).to(updates.type));
      const Value share = dy / y.builder->scatter({stays.to(dy.type).id, d, index.id, wins.to(dy.type).id,
                                                   scatter.when, Reduction::sum});
      return {{scatter.base, only_if(stays, share)}, for_updates(only_if(wins, at_places(share)))};
    }

    const Value turn = counting(*y.builder, updates.shape(), d);
    Dims frame =
        (turn + (scatter.when ? only_if(*value_of(scatter.when), index) : index).to(turn.type)).shape();
    const Value turns = broadcast(turn, frame);
    frame[d] = y.shape()[d];
    const Value last = among_zeros(
        frame, turns, {.dimension = d, .index = index.id, .when = scatter.when, .fold = Reduction::max});
    const Value zeros = broadcast(dy.constant(0), updates.shape());
    return {{scatter.base, y.builder->scatter({dy.id, d, index.id, zeros.id, scatter.when, std::nullopt})},
            for_updates(only_if(equal(at_places(last), turn), at_places(dy)))};
  }

  Gradients operator()(const Scan& scan) const {
    const int d = scan.dimension;
    const Value x = value_of(scan.operand);
    if (scan.reduction == Reduction::sum) return {{x.id, sum_from_here_on(dy, d)}};
    if (scan.reduction == Reduction::prod) return {{x.id, of_running_product(x, y, dy.to(x.type), d)}};
    if (scan.reduction == Reduction::exp_sum)
      throw InternalError("a sum of exponentials has no gradient of its own");
    // The last of equals gets it, as in PyTorch.
    const Value leads = call(Function::logical_or, equal(x, y), call(Function::not_equal, x, x));
    const Value leader =
        y.builder->scan({Reduction::max, only_if(leads, counting(*y.builder, x.shape(), d)).id, d});
    return {{x.id, among_zeros(x.shape(), dy, {.dimension = d, .index = leader.id, .fold = Reduction::sum})}};
  }

  Gradients operator()(Sort sort) const {
    sort.gives_index = true;
    const Value places = y.builder->sort(sort, y.shape()[sort.dimension]);
    return {{sort.operand,
             among_zeros(value_of(sort.operand).shape(), dy,
                         {.dimension = sort.dimension, .index = places.id, .collisions = Collisions::none})}};
  }
};

}  // namespace

std::vector<OperandGradient> operand_gradients(Value y, Value dy, const Summing& add_up) {
  const Node node = y.builder->graph().nodes[y.id];  // A copy, since the graph grows.
  return std::visit(Rules{y, dy, add_up}, node.op);
}

}  // namespace hipkiln::graph
