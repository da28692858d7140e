// The source text of single nodes.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "generator/plan/body.hpp"

namespace hipkiln::emit {

class Expressions {
 public:
  Expressions(const plan::Body& body, int step) : body_(body), step_(step) {}

  // How the step refers to a node: a literal, an argument, a local or a carried value.
  [[nodiscard]] std::string name(ir::NodeId id) const;
  // The same as an operand of arithmetic, where a stored boolean must be a `bool`.
  [[nodiscard]] std::string value(ir::NodeId id) const;
  [[nodiscard]] std::string type(ir::NodeId id) const;
  // What computes a node of this step.
  [[nodiscard]] std::string definition(ir::NodeId id) const;
  // Of a gather or a scatter, whose arguments start with `prefix`.
  [[nodiscard]] std::string address(const ir::Access& access, std::string_view prefix) const;
  // The member of `totals` that has a reduction's result.
  [[nodiscard]] std::string accumulator(const ir::Reduce& reduce) const;
  // Which of this step's totals gives it.
  [[nodiscard]] std::size_t total_for(const ir::Scan& scan) const;

 private:
  [[nodiscard]] std::string applied(const ir::Node& node, const ir::Apply& apply) const;
  [[nodiscard]] std::string gathered(ir::NodeId id, const ir::Load& gather) const;

  const plan::Body& body_;
  int step_;
};

// The member of `totals` that is number `index` of `count`.
std::string total_name(std::size_t index, std::size_t count);

// The type of `totals`. `lanes` is the text of the template argument that only the CPU's accumulators take.
std::string totals_type(std::span<const plan::Total> totals, bool ascending, std::string_view lanes = {});

}  // namespace hipkiln::emit
