// Indices into a graph's values, as functions of the loop indices. They stay affine wherever they can.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "generator/ir/builder.hpp"
#include "generator/lower/loop_axes.hpp"

namespace hipkiln::lower {

// Under a concat, a part's coordinates run past its ends. Loads are masked there, and the concat drops the
// value.
struct Coordinate {
  Affine index;  // Its axes from ir::max_axes on stand for quotients, and for indices from data.
  scalar::Range range;

  [[nodiscard]] bool is_affine() const {
    return index.terms.empty() || index.terms.back().axis < ir::max_axes;
  }
  [[nodiscard]] bool stays_below(std::int64_t extent) const {
    return scalar::Range{0, extent - 1}.holds(range);
  }
  bool operator==(const Coordinate& other) const { return index == other.index; }
};

using Index = std::vector<Coordinate>;

class Coordinates {
 public:
  // With `is_wide`, all values are i64.
  Coordinates(ir::Builder& builder, LoopAxes& axes, bool is_wide)
      : builder_(builder), axes_(axes), is_wide_(is_wide) {}

  [[nodiscard]] Coordinate of(Affine index) const;
  // `form`, with index[d] for the index along its axis d.
  [[nodiscard]] Coordinate at(const Affine& form, std::span<const Coordinate> index) const;
  // An index from data, which is inside `extent` wherever it counts. It varies along no other axes than
  // these, and `find` is called once it is needed.
  struct Found {
    ir::Value index;
    std::optional<ir::Value> counts;
  };
  Coordinate from_data(std::int64_t extent, ir::AxisSet axes, std::function<Found()> find);
  // The same element's index after a reshape.
  Index reshaped(const Index& index, const Dims& from, const Dims& to);

  [[nodiscard]] ir::AxisSet axes_of(std::span<const Coordinate> index) const;

  // As i32, or as i64 where it needs that.
  ir::Value value_of(const Coordinate& coordinate);
  ir::Value is_at_least_zero(const Coordinate& coordinate);
  // Whether the index is inside the shape, and its parts from data count. Nothing if that always holds.
  std::optional<ir::Value> is_inside(const Index& index, const Dims& shape);

 private:
  struct Quotient {
    Coordinate dividend;  // Not negative, unless the divisor is 1.
    std::int64_t divisor = 1;
    ir::AxisSet axes = 0;
    std::optional<ir::Value> value = {};
    std::function<Found()> find = {};  // In place of a division.
  };

  [[nodiscard]] DType type_for(scalar::Range range) const;
  Affine quotient(const Coordinate& dividend, std::int64_t divisor);
  // Gives the remainder, and leaves the quotient in `rest`.
  Coordinate take_digit(Coordinate& rest, std::int64_t base);
  ir::Value value_of_quotient(int number);
  void add_sources(const Coordinate& coordinate, std::set<int>& visited) const;
  ir::Value divisor_of(int number, DType type);
  // A launch argument, since the source must not depend on extents.
  ir::Value number(DType type, std::int64_t value);

  ir::Builder& builder_;
  LoopAxes& axes_;
  bool is_wide_;
  std::vector<Quotient> quotients_;
  std::vector<std::pair<Affine, ir::Value>> values_;
  int numbers_ = 0;
};

}  // namespace hipkiln::lower
