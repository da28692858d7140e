// Makes equal nodes once, in either IR.
#pragma once

#include <cstddef>
#include <functional>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "generator/scalar/numbers.hpp"

namespace hipkiln {

class Hash {
 public:
  template <class Value>
  void add(const Value& value) {
    value_ = (value_ ^ std::hash<Value>{}(value)) * 0x9e3779b97f4a7c15 + (value_ >> 29);
  }
  // What tells apart the nodes that both IRs have.
  template <class Op>
  void add_leaf(const Op& op) {
    add(op.index());
    if (const auto* constant = std::get_if<scalar::Constant>(&op)) add(constant->value);
    if (const auto* argument = std::get_if<scalar::Argument>(&op)) add(argument->name);
  }
  [[nodiscard]] std::size_t value() const { return value_; }

 private:
  std::size_t value_ = 1;
};

class Interning {
 public:
  // The place of `node` in `nodes`, to which it is added if it is new.
  template <class Node>
  int add(std::vector<Node>& nodes, Node node, Hash hash) {
    for (auto [known, end] = places_.equal_range(hash.value()); known != end; ++known) {
      if (nodes[known->second] == node) return known->second;
    }
    nodes.push_back(std::move(node));
    return places_.emplace(hash.value(), nodes.size() - 1)->second;
  }

 private:
  std::unordered_multimap<std::size_t, int> places_;
};

}  // namespace hipkiln
