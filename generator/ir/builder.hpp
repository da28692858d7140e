// Builds a loop program node by node.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "generator/common/interning.hpp"
#include "generator/ir/program.hpp"
#include "generator/scalar/operators.hpp"

namespace hipkiln::ir {

class Builder;

AxisSet axes_of(std::span<const Affine> index);

// A node of the program under construction.
struct Value : scalar::Operators<Value> {
  Value() = default;
  Value(Builder* its_builder, NodeId its_id, DType its_type)
      : builder(its_builder), id(its_id), type(its_type) {}

  [[nodiscard]] Value to(DType dtype) const;
  [[nodiscard]] Value constant(double number) const;  // Of this value's type.
  [[nodiscard]] Value apply(Function function, std::initializer_list<Value> operands) const;

  Builder* builder = nullptr;
  NodeId id = 0;
  DType type = DType::f32;
};

// Equal nodes are made once. The program's tensors and axes are its owner's to add.
class Builder {
 public:
  explicit Builder(Program& program) : program_(program) {}

  Value constant(DType type, Number value);
  Value argument(DType type, Argument argument);
  Value position(DType type, const Affine& index);
  Value load(Load load);
  Value apply(Function function, std::span<const Value> operands);
  // For a result of this type, which a conversion needs to be told.
  Value apply(Function function, std::span<const Value> operands, DType type);
  // `over` may be no axis.
  Value reduce(Reduction reduction, Value operand, AxisSet over);
  Value scan(const Scan& scan);
  Value sort(const Sort& sort);
  void store(Access access, Value value);

  // Drops the nodes that no store needs. Nothing may be built afterwards.
  void finish();

 private:
  Value add(Node node);

  Program& program_;
  Interning interning_;
};

inline Value Value::to(DType dtype) const {
  return dtype == type ? *this : builder->apply(Function::convert, {this, 1}, dtype);
}
inline Value Value::constant(double number) const {
  return builder->constant(type, scalar::number_as(type, number));
}
inline Value Value::apply(Function function, std::initializer_list<Value> operands) const {
  return builder->apply(function, operands);
}

}  // namespace hipkiln::ir
