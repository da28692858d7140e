#include "generator/lower/coordinates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "generator/lower/families.hpp"

namespace hipkiln::lower {
namespace {

using scalar::Function;
using scalar::Range;

std::int64_t floor_divided(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

Coordinate shifted(Coordinate coordinate, std::int64_t by) {
  coordinate.index.constant += by;
  coordinate.range = {coordinate.range.least + by, coordinate.range.greatest + by};
  return coordinate;
}

}  // namespace

DType Coordinates::type_for(Range range) const {
  return !is_wide_ && scalar::whole_numbers_of(DType::i32).holds(range) ? DType::i32 : DType::i64;
}

Coordinate Coordinates::of(Affine index) const {
  const Range range = index.range(axes_.extents());
  return {std::move(index), range};
}

Coordinate Coordinates::at(const Affine& form, std::span<const Coordinate> index) const {
  Coordinate result{{.constant = form.constant}, {form.constant, form.constant}};
  for (const auto& [dimension, factor] : form.terms) {
    const auto& [own, range] = index[dimension];
    result.index.add(own, factor);
    result.range.least += factor * (factor < 0 ? range.greatest : range.least);
    result.range.greatest += factor * (factor < 0 ? range.least : range.greatest);
  }
  return result.is_affine() ? of(std::move(result.index)) : result;
}

Coordinate Coordinates::from_data(std::int64_t extent, ir::AxisSet axes, std::function<Found()> find) {
  quotients_.push_back({.divisor = 0, .axes = axes, .find = std::move(find)});
  return {Affine::along(ir::max_axes + static_cast<int>(quotients_.size()) - 1), {0, extent - 1}};
}

Index Coordinates::reshaped(const Index& index, const Dims& from, const Dims& to) {
  Index result(to.size());
  for (const auto& [from_first, from_end, to_first, to_end] : regroupings(from, to)) {
    Affine row_major;
    std::int64_t stride = 1;
    for (int d = from_end; d-- > from_first; stride *= from[d]) row_major.add(Affine::along(d), stride);
    Coordinate rest = at(row_major, index);
    // A remainder's coefficients grow from one reshape to the next, until its value gets a name of its own.
    const auto is_large = [&](Affine::Term term) { return std::abs(term.coefficient) > stride; };
    if (!rest.is_affine() && std::ranges::any_of(rest.index.terms, is_large)) rest.index = quotient(rest, 1);
    for (int d = to_end - 1; d > to_first; --d) {
      if (to[d] != 1) result[d] = take_digit(rest, to[d]);
    }
    result[to_first] = std::move(rest);
  }
  return result;
}

Affine Coordinates::quotient(const Coordinate& dividend, std::int64_t divisor) {
  auto found = std::ranges::find_if(quotients_, [&](const Quotient& known) {
    return known.divisor == divisor && known.dividend == dividend;
  });
  if (found == quotients_.end())
    found = quotients_.insert(found, {dividend, divisor, axes_of({&dividend, 1})});
  return Affine::along(ir::max_axes + static_cast<int>(found - quotients_.begin()));
}

Coordinate Coordinates::take_digit(Coordinate& rest, std::int64_t base) {
  // rest = base * whole + low, where low is not negative.
  Affine whole;
  Coordinate low = rest;
  if (rest.is_affine()) {
    for (const Affine::Term& term : rest.index.terms) {
      if (term.coefficient % base == 0) whole.terms.push_back({term.axis, term.coefficient / base});
    }
    low = of(Affine(rest.index).add(whole, -base));
  }
  whole.constant = floor_divided(low.range.least, base);
  low = shifted(low, -base * whole.constant);

  if (low.range.greatest >= base) {
    for (const auto& [axis, coefficient] : low.index.terms) {
      if (!low.is_affine() || base % coefficient != 0) continue;
      const std::int64_t steps = base / std::abs(coefficient);
      if (steps < axes_.extents()[axis] && axes_.extents()[axis] % steps == 0) axes_.cut(axis, steps);
    }
    const Affine carry = quotient(low, base);
    whole.add(carry);
    low = {low.index.add(carry, -base), {0, base - 1}};
  }
  rest = {std::move(whole),
          {floor_divided(rest.range.least, base), floor_divided(rest.range.greatest, base)}};
  return low;
}

ir::AxisSet Coordinates::axes_of(std::span<const Coordinate> index) const {
  ir::AxisSet axes = 0;
  for (const Coordinate& coordinate : index) {
    for (const Affine::Term& term : coordinate.index.terms)
      axes |= term.axis < ir::max_axes ? ir::axis_bit(term.axis) : quotients_[term.axis - ir::max_axes].axes;
  }
  return axes;
}

ir::Value Coordinates::number(DType type, std::int64_t value) {
  return builder_.argument(type, {fmt::format("index {}", numbers_++), value});
}

ir::Value Coordinates::divisor_of(int number, DType type) {
  return builder_.argument(type, {fmt::format("divisor {}", number), quotients_[number].divisor});
}

ir::Value Coordinates::value_of_quotient(int number) {
  if (const std::optional<ir::Value> known = quotients_[number].value) return *known;
  const Quotient& own = quotients_[number];
  ir::Value value = own.find ? own.find().index : value_of(own.dividend);
  if (own.divisor > 1) value = call(Function::quotient, value, divisor_of(number, value.type));
  quotients_[number].value = value;
  return value;
}

// Its terms may wrap, but their sum doesn't.
ir::Value Coordinates::value_of(const Coordinate& coordinate) {
  const auto known = std::ranges::find(values_, coordinate.index, &std::pair<Affine, ir::Value>::first);
  if (known != values_.end()) return known->second;

  const DType type = type_for(coordinate.range);
  Affine affine = coordinate.index;
  std::erase_if(affine.terms, [](Affine::Term term) { return term.axis >= ir::max_axes; });
  std::optional<ir::Value> sum;
  if (!affine.terms.empty()) {
    sum = builder_.position(type_for(affine.range(axes_.extents())), affine).to(type);
  } else if (affine.constant != 0) {
    sum = number(type, affine.constant);
  }
  for (const auto& [axis, coefficient] : std::span(coordinate.index.terms).subspan(affine.terms.size())) {
    const int place = axis - ir::max_axes;
    const std::int64_t size = std::abs(coefficient);
    ir::Value term = value_of_quotient(place).to(type);
    if (size != 1)
      term = term * (size == quotients_[place].divisor ? divisor_of(place, type) : number(type, size));
    if (sum) {
      sum = coefficient < 0 ? *sum - term : *sum + term;
    } else {
      sum = coefficient < 0 ? -term : term;
    }
  }
  return values_.emplace_back(coordinate.index, sum ? *sum : builder_.constant(type, std::int64_t{0})).second;
}

ir::Value Coordinates::is_at_least_zero(const Coordinate& coordinate) {
  if (coordinate.is_affine()) return builder_.position(DType::boolean, coordinate.index);
  const ir::Value value = value_of(coordinate);
  return call(Function::less_equal, value.constant(0), value);
}

void Coordinates::add_sources(const Coordinate& coordinate, std::set<int>& visited) const {
  for (const Affine::Term& term : coordinate.index.terms) {
    if (term.axis >= ir::max_axes && visited.insert(term.axis - ir::max_axes).second)
      add_sources(quotients_[term.axis - ir::max_axes].dividend, visited);
  }
}

std::optional<ir::Value> Coordinates::is_inside(const Index& index, const Dims& shape) {
  std::optional<ir::Value> all;
  const auto require = [&](ir::Value holds) { all = all ? call(Function::logical_and, *all, holds) : holds; };
  std::set<int> sources;
  for (const Coordinate& coordinate : index) add_sources(coordinate, sources);
  for (const int source : sources) {
    if (!quotients_[source].find) continue;
    if (const std::optional<ir::Value> counts = quotients_[source].find().counts) require(*counts);
  }
  for (std::size_t d = 0; d < index.size(); ++d) {
    if (index[d].stays_below(shape[d])) continue;
    const ir::Value value = value_of(index[d]);
    if (index[d].range.least < 0) require(call(Function::less_equal, value.constant(0), value));
    if (index[d].range.greatest >= shape[d]) require(less(value, number(value.type, shape[d])));
  }
  return all;
}

}  // namespace hipkiln::lower
