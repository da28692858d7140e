#include "generator/lower/cone.hpp"

#include <algorithm>
#include <iterator>

#include "generator/graph/shapes.hpp"

namespace hipkiln::lower {
namespace {

void unite(std::vector<std::uint64_t>& keys, const std::vector<std::uint64_t>& more) {
  if (more.empty()) return;
  std::vector<std::uint64_t> both;
  both.reserve(keys.size() + more.size());
  std::ranges::set_union(keys, more, std::back_inserter(both));
  keys = std::move(both);
}

// Equal for views that give their operands equal indices.
std::uint64_t hash_of(const graph::View& view) {
  std::uint64_t hash = 0;
  for (const Affine& entry : view.index) {
    hash = mixed(hash, entry.constant);
    for (const auto& [axis, coefficient] : entry.terms) hash = mixed(mixed(hash, axis), coefficient);
  }
  return hash;
}

}  // namespace

std::uint64_t mixed(std::uint64_t a, std::uint64_t b) {
  const std::uint64_t product = (a + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9 + b;
  return (product ^ product >> 31) * 0x94d049bb133111eb;
}

Cone Cone::of_load(graph::NodeId id) {
  Cone cone;
  cone.nodes_ = cone.accesses_ = {mixed(id, 0)};
  return cone;
}

Cone Cone::of_loops(const Dims& shape, graph::Axes dimensions) {
  Cone cone;
  for (const int d : graph::dimensions_in(dimensions)) {
    if (shape[d] > 1) unite(cone.axes_, {mixed(shape.size() - d, shape[d])});
  }
  return cone;
}

Cone Cone::seen_through(std::uint64_t view) const {
  Cone seen = *this;
  for (Keys* keys : {&seen.nodes_, &seen.accesses_, &seen.reductions_, &seen.axes_}) {
    for (std::uint64_t& key : *keys) key = mixed(key, view);
    std::ranges::sort(*keys);
  }
  return seen;
}

Cone Cone::of(const graph::Graph& graph, graph::NodeId id, const std::vector<const Cone*>& operands) {
  const graph::Node& node = graph.nodes[id];
  if (std::holds_alternative<graph::Input>(node.op) || std::holds_alternative<graph::Iota>(node.op))
    return of_load(id);
  if (const auto* view = std::get_if<graph::View>(&node.op)) return operands[0]->seen_through(hash_of(*view));

  const std::uint64_t own = mixed(id, 0);
  Cone cone;
  cone.nodes_ = {own};
  if (std::holds_alternative<graph::Argument>(node.op)) cone.arguments_ = {own};
  const bool is_reshape = std::holds_alternative<graph::Reshape>(node.op);
  const bool is_concat = std::holds_alternative<graph::Concat>(node.op);
  const bool is_gather = std::holds_alternative<graph::Gather>(node.op);
  const auto* sort = std::get_if<graph::Sort>(&node.op);
  for (std::size_t place = 0; place < operands.size(); ++place) {
    if (is_reshape || is_concat || (place == 0 && (is_gather || sort))) {
      cone.add(operands[place]->seen_through(mixed(own, place)));
    } else {
      cone.add(*operands[place]);
    }
  }
  if (is_reshape || sort) unite(cone.axes_, {own});
  if (is_gather) unite(cone.accesses_, {own});
  if (sort || std::holds_alternative<graph::Scan>(node.op)) unite(cone.reductions_, {own});
  if (const auto* reduce = std::get_if<graph::Reduce>(&node.op)) {
    cone.add(of_loops(graph.nodes[reduce->operand].shape, reduce->over));
    unite(cone.reductions_, {own});
  }
  return cone;
}

void Cone::add(const Cone& other) {
  unite(nodes_, other.nodes_);
  unite(accesses_, other.accesses_);
  unite(reductions_, other.reductions_);
  unite(arguments_, other.arguments_);
  unite(axes_, other.axes_);
}

bool Cone::fits(const Size& limit, std::size_t stores) const {
  return nodes_.size() <= limit.nodes && accesses_.size() + stores <= limit.accesses &&
         reductions_.size() <= limit.reductions && arguments_.size() <= limit.arguments &&
         axes_.size() <= limit.axes;
}

double Cone::share_of(const Size& limit) const {
  const auto share = [](const Keys& keys, std::size_t most) {
    return static_cast<double>(keys.size()) / static_cast<double>(most);
  };
  return std::max({share(nodes_, limit.nodes), share(accesses_, limit.accesses),
                   share(reductions_, limit.reductions), share(arguments_, limit.arguments),
                   share(axes_, limit.axes)});
}

}  // namespace hipkiln::lower
