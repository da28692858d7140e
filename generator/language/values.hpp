// The values of fused programs: floats, integers and bools, and what each becomes beside another.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "generator/graph/builder.hpp"
#include "generator/language/ranges.hpp"

namespace hipkiln::language {

using graph::Function;
using graph::Value;

// Its values may have smaller shapes than the one that the program sees, to which they broadcast.
struct Typed {
  // A float has the program's real type. An integer has its tensor's dtype, or else i32 where `range` allows.
  Value value;
  Range range = {};  // Of an integer or a bool.
  // For an integer, the common dtype of the tensors that it came from. For a float, the dtype of the tensor
  // whose very elements it holds.
  std::optional<DType> dtype = {};
  std::optional<Value> real = {};  // As a float, where that is better than converting `value`.
  // A float that is computed from integers and numbers alone, without f32's roundings.
  std::optional<Value> in_f64 = {};
  std::optional<Value> bits = {};  // In its own dtype, where it is the elements of a tensor or a cast.
  bool is_from_wide = false;       // Among those integers is a tensor that f32 would round.
  bool is_from_total = false;      // An integer that comes from a sum or product.
  bool may_have_wrapped = false;   // Then `real` hasn't.
  bool is_oversized = false;       // A number written as an integer, which 64 bits don't hold.
  bool reads_tensor = false;
  std::optional<double> number = {};       // It is this number, written in the program.
  std::optional<std::string> scalar = {};  // It is the scalar of this name.
  std::optional<std::int64_t> extent =
      {};                             // It follows from sizes, and is this. The kernel gets it at launch.
  std::optional<Range> indices = {};  // It comes from an index, and has only these values.
  // Of a `put`: the same done in an output's dtype, where that changes no result, so that it needs no copy.
  std::shared_ptr<const std::function<std::optional<Value>(DType)>> in_dtype = {};

  [[nodiscard]] bool is_float() const { return is_floating(value.type); }
  [[nodiscard]] bool is_bool() const { return value.type == DType::boolean; }
  [[nodiscard]] bool is_without_f32() const { return !is_float() || in_f64 || number || scalar; }
  // Whether it is, or is computed from, integers of a tensor that a float of this type would round.
  [[nodiscard]] bool outgrows(DType type) const {
    return is_float() ? is_from_wide : reads_tensor && !scalar::whole_numbers_of(type).holds(range);
  }
  [[nodiscard]] std::optional<std::int64_t> known_integer() const {
    return number && !is_float() ? std::optional(range.least) : extent;
  }

  // For an output: its dtype if the spec gives none, the greatest index that it must hold, and what to store.
  [[nodiscard]] DType own_dtype(DType default_float) const;
  [[nodiscard]] std::optional<std::int64_t> greatest_index() const;
  [[nodiscard]] Value to_store_as(DType target) const;
};

struct Shaped {
  Typed typed;
  Dims shape;
};

// The same elements, as `view` arranges those of any value of x's shape.
Shaped rearranged(const Shaped& x, const std::function<Value(Value)>& view);

class Values {
 public:
  Values(graph::Builder& builder, DType real) : builder_(builder), real_(real) {}

  [[nodiscard]] graph::Builder& builder() const { return builder_; }

  [[nodiscard]] Typed number(Scalar number) const;
  [[nodiscard]] Typed truth(bool holds) const;
  // `name` tells it from other extents.
  [[nodiscard]] Typed extent(std::int64_t extent, const std::string& name) const;
  [[nodiscard]] Typed scalar(const std::string& name) const;
  // For the elements of a tensor, or the results of a reduction, that have this value's type.
  [[nodiscard]] Typed element(Value value) const;
  // An integer that has only these values, computed from `operands`.
  [[nodiscard]] Typed integer(Value value, Range range, std::span<const Typed> operands) const;

  [[nodiscard]] Value as_float(const Typed& typed) const;
  [[nodiscard]] Value as_f64(const Typed& typed) const;
  // As a float, but in f64 beside an integer that f32 would round. A value that reads no tensor is first
  // rounded to the dtype of the float tensor that it is compared with.
  [[nodiscard]] Value compared_with(const Typed& typed, const Typed& other) const;

 private:
  graph::Builder& builder_;
  DType real_;
};

}  // namespace hipkiln::language
