#include "generator/lower/collisions.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "generator/graph/views.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::lower {
namespace {

using graph::Collisions;
using graph::Function;
using graph::NodeId;
using graph::Scatter;
using graph::Value;

// A sort costs at least as much as copying so many elements for each update.
constexpr std::int64_t elements_an_update = 8;
constexpr std::int64_t most_copied_elements = 1 << 18;  // They stay in the cache.
constexpr std::int64_t updates_a_copied_element = 16;
constexpr std::int64_t least_copies = 8;
constexpr std::int64_t most_copies = 1024;

Dims at_rank(Dims shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

class Settler {
 public:
  Settler(graph::Builder& builder, const Scatter& scatter, bool is_for_gpu)
      : builder_(builder),
        scatter_(scatter),
        is_for_gpu_(is_for_gpu),
        base_(builder.value_of(scatter.base)),
        updates_(builder.value_of(scatter.updates)),
        count_(updates_.shape()[scatter.dimension]) {}

  Value run() {
    if (count_ == 1 || scatter_.collisions == Collisions::none) return with(Collisions::none);
    const bool needs_room = scatter_.fold == graph::Reduction::sum && base_.type != updates_.type;
    if (!is_for_gpu_ && !needs_room) return with(Collisions::in_order);
    if (!scatter_.fold)
      return count_ <= most_ordered_rows && picks_whole_rows() ? with(Collisions::in_order) : sorted();
    const bool commutes = !is_floating(updates_.type) ||
                          (scatter_.fold == graph::Reduction::sum && !builder_.graph().is_deterministic);
    if (is_for_gpu_ && !commutes) return sorted();
    const Collisions collisions = is_for_gpu_ ? Collisions::atomic : Collisions::in_order;
    if (const std::int64_t copies = is_for_gpu_ ? copies_for_atomics() : 1; copies > 1)
      return in_copies(copies);
    if (base_.type == updates_.type) return with(collisions);
    if (spec::element_count(base_.shape()) / elements_an_update > spec::element_count(updates_.shape()))
      return sorted();
    scatter_.base = base_.to(updates_.type).id;
    return in_base_dtype(with(collisions));
  }

 private:
  Value with(Collisions collisions) {
    scatter_.collisions = collisions;
    return builder_.scatter(scatter_);
  }

  [[nodiscard]] std::int64_t copies_for_atomics() const {
    if (std::ssize(base_.shape()) == max_rank) return 1;
    const std::int64_t elements =
        std::min(most_copied_elements, spec::element_count(updates_.shape()) / updates_a_copied_element);
    const std::int64_t copies =
        std::min(elements / std::max<std::int64_t>(spec::element_count(base_.shape()), 1), most_copies);
    return copies < least_copies
               ? 1
               : static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(copies)));
  }

  // Atomics on one place wait for each other, so the updates of a small base go to several copies by turns.
  Value in_copies(std::int64_t copies) {
    const int d = scatter_.dimension;
    const graph::Reduction fold = *scatter_.fold;
    Dims shape = base_.shape();
    const Value extent = builder_.argument(DType::i32, {"extent = " + std::to_string(shape[d]), shape[d]});
    const Value last =
        builder_.argument(DType::i32, {"last copy = " + std::to_string(copies - 1), copies - 1});
    Dims along(shape.size(), 1);
    along[d] = count_;
    const Value turn = reshape(builder_.iota(DType::i64, count_), along).to(DType::i32);
    scatter_.index =
        (builder_.value_of(scatter_.index).to(DType::i32) + call(Function::bit_and, turn, last) * extent).id;
    Dims apart = shape;
    apart.insert(apart.begin() + d, copies);
    shape[d] *= copies;
    scatter_.base = broadcast(updates_.constant(info_of(fold).of_none), shape).id;
    const Value totals = reduce(fold, reshape(with(Collisions::atomic), apart), graph::axis(d));
    const Value total = call(info_of(fold).fold, base_.to(updates_.type), reshape(totals, base_.shape()));
    return in_base_dtype(total);
  }

  // An integer saturates.
  Value in_base_dtype(Value total) {
    if (total.type == base_.type || is_floating(base_.type)) return total.to(base_.type);
    const auto [least, greatest] = scalar::whole_numbers_of(base_.type);
    return minimum(maximum(total, builder_.constant(total.type, least)),
                   builder_.constant(total.type, greatest))
        .to(base_.type);
  }

  // Whether the index and the condition vary only along the scatter's dimension.
  [[nodiscard]] bool picks_whole_rows() const {
    return std::ranges::all_of(
        std::array{scatter_.index, scatter_.when.value_or(scatter_.index)}, [&](NodeId id) {
          const Dims shape = at_rank(builder_.value_of(id).shape(), updates_.shape().size());
          return spec::element_count(shape) == shape[scatter_.dimension];
        });
  }

  // Of each run of equal places, the last update is stored, or the total up to it.
  Value sorted() {
    const int d = scatter_.dimension;
    const std::int64_t extent = base_.shape()[d];
    const DType type = extent < std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
    const Value end = builder_.argument(type, {"end = " + std::to_string(extent), extent});
    Value keys = builder_.value_of(scatter_.index).to(type);
    if (scatter_.when) keys = select(builder_.value_of(*scatter_.when), keys, end);
    if (extent <= std::numeric_limits<std::uint16_t>::max()) keys = keys.to(DType::u16);
    Dims shape = at_rank(keys.shape(), updates_.shape().size());
    shape[d] = count_;
    keys = broadcast(keys, shape);

    const Value places = builder_.sort({keys.id, d}, count_).to(type);
    const Value turns = builder_.sort({.operand = keys.id, .dimension = d, .gives_index = true}, count_);
    const auto differs_from = [&](std::int64_t before, std::int64_t after) {
      const Value neighbours =
          pad_with(slice(places, d, after, count_ - 1), {d, before, after}, places.constant(-1));
      return call(Function::not_equal, places, neighbours);
    };
    Value values = take_along(updates_, d, turns);
    if (scatter_.fold) values = builder_.scan({*scatter_.fold, values.id, d, differs_from(1, 0).id});
    // A base that is the same everywhere, as a gradient's zeros are, needn't be read.
    const Value start = builder_.value_of(behind_views(builder_.graph(), base_.id));
    if (scatter_.fold && start.shape().empty()) {
      const Value total =
          call(info_of(*std::exchange(scatter_.fold, {})).fold, start.to(values.type), values);
      values = in_base_dtype(total);
    }
    scatter_.index = places.id;
    scatter_.updates = values.id;
    scatter_.when = call(Function::logical_and, differs_from(0, 1), less(places, end)).id;
    return with(Collisions::none);
  }

  graph::Builder& builder_;
  Scatter scatter_;
  bool is_for_gpu_;
  Value base_;
  Value updates_;
  std::int64_t count_;
};

}  // namespace

std::optional<graph::Graph> settle_collisions(const graph::Graph& graph, bool is_for_gpu) {
  if (std::ranges::none_of(graph.nodes,
                           [](const graph::Node& node) { return std::holds_alternative<Scatter>(node.op); }))
    return std::nullopt;
  graph::Builder builder(graph);
  std::vector<Value> values;
  values.reserve(graph.nodes.size());
  for (graph::Node node : graph.nodes) {
    for_each_operand(node, [&](NodeId& operand) { operand = values[operand].id; });
    const auto* scatter = std::get_if<Scatter>(&node.op);
    values.push_back(scatter ? Settler(builder, *scatter, is_for_gpu).run() : builder.add(std::move(node)));
  }
  for (const graph::Output& output : graph.outputs)
    builder.output(output.tensor, values[output.value],
                   output.when ? std::optional(values[*output.when]) : std::nullopt);
  std::vector<spec::TensorId> order(graph.tensors.size());
  std::iota(order.begin(), order.end(), 0);
  return std::move(builder).finish(order);
}

}  // namespace hipkiln::lower
