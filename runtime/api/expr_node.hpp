#pragma once

#include <hipkiln/expr.hpp>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace hipkiln::runtime {

// What an Expr is a handle to: a Trace::Step that has no number yet.
struct ExprNode {
  ExprNode(std::string its_pattern, std::vector<expr::Expr> its_operands, std::string its_place)
      : pattern(std::move(its_pattern)), operands(std::move(its_operands)), place(std::move(its_place)) {}
  ExprNode(const ExprNode&) = delete;
  ExprNode& operator=(const ExprNode&) = delete;
  ~ExprNode();  // Takes no stack in proportion to the expression's depth.

  // The ways past the public classes' private parts.
  static expr::Expr wrap(std::shared_ptr<ExprNode> node) { return expr::Expr(std::move(node)); }
  static const ExprNode& of(const expr::Expr& value) { return *value.node_; }
  static const std::string& pattern_of(const expr::Argument& argument) { return argument.pattern_; }
  static const std::vector<expr::Expr>& values_of(const expr::Argument& argument) { return argument.values_; }

  std::string pattern;
  std::vector<expr::Expr> operands;
  std::string place;
  bool is_parameter = false;
};

}  // namespace hipkiln::runtime
