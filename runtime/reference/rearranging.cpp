#include "runtime/reference/rearranging.hpp"

#include <hipkiln/error.hpp>

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/reference/accumulator.hpp"
#include "runtime/reference/elements.hpp"

namespace hipkiln::reference {
namespace {

using graph::NodeId;
using scalar::Reduction;

// An array's elements along one dimension. Along those where it broadcasts, it stands still.
class Row {
 public:
  Row(const Array& array, const Dims& index, int dimension) : array_(array), start_(array.offset) {
    const auto added = std::ssize(index) - std::ssize(array.shape);
    for (auto d = added; d < std::ssize(index); ++d) {
      const std::int64_t stride = array.shape[d - added] == 1 ? 0 : array.strides[d - added];
      start_ += index[d] * stride;
      if (d == dimension) step_ = stride;
    }
  }
  [[nodiscard]] std::int64_t place(std::int64_t position) const { return start_ + position * step_; }
  Value operator[](std::int64_t position) const { return array_.at(place(position)); }
  void set(std::int64_t position, Value value) const { array_.values[place(position)] = value; }

 private:
  const Array& array_;
  std::int64_t start_;
  std::int64_t step_ = 0;
};

// With the index of each row's first element.
template <class Visit>
void for_each_row(const Dims& shape, int dimension, const Visit& visit) {
  Dims index(shape.size());
  for (auto d = std::ssize(shape); d >= 0;) {
    visit(index);
    for (d = std::ssize(shape) - 1; d >= 0 && (d == dimension || ++index[d] == shape[d]); --d) index[d] = 0;
  }
}

// The greatest so far, and the sum of exp(x - greatest).
class RunningExpSum {
 public:
  explicit RunningExpSum(Precision precision) : precision_(precision) {}

  Value add(Value x) {
    const bool grows = count_++ == 0 || x.real > greatest_;
    const double ratio = x.real == greatest_ ? 1 : std::exp(-std::fabs(x.real - greatest_));
    sum_ = grows ? sum_ * ratio + 1 : sum_ + ratio;
    if (grows) greatest_ = x.real;
    error_ = std::max(error_, x.error);
    // A term's rounded exponent counts by its size, which for terms that matter is below log(count).
    const double depth = std::log2(static_cast<double>(count_));
    const auto sum = static_cast<double>(sum_);
    return precision_.rounded(real_value(sum, sum * std::expm1(2 * error_)), 80 + 8 * depth);
  }

 private:
  Precision precision_;
  std::int64_t count_ = 0;
  double greatest_ = -unbounded;
  long double sum_ = 0;
  double error_ = 0;
};

// A device may multiply any stretch of the factors first, and that may overflow or vanish where the running
// product doesn't.
class RunningProduct {
 public:
  RunningProduct(DType type, Precision precision)
      : multiply_{scalar::Function::multiply, type, type, precision} {}

  Value add(Value x) {
    product_ = multiply_(product_, x);
    ++count_;
    if (x.real != 0 && std::isfinite(x.real)) logarithm_ += std::log(std::fabs(x.real));
    least_ = std::min(least_, logarithm_);
    greatest_ = std::max(greatest_, logarithm_);
    rise_ = std::max(rise_, logarithm_ - least_);
    const Precision& precision = multiply_.precision;
    if (precision.unit == 0) return product_;
    if (rise_ > std::log(precision.largest / 4)) return real_value(product_.real, unbounded);
    const bool may_vanish = least_ - greatest_ < std::log(precision.smallest / precision.unit);
    const double lost = may_vanish ? count_ * precision.smallest * std::exp(greatest_ + rise_) : 0;
    return real_value(product_.real, product_.error + lost);
  }

 private:
  Operation multiply_;
  Value product_ = real_value(1);
  double count_ = 0;
  double logarithm_ = 0;
  double least_ = 0;
  double greatest_ = 0;
  double rise_ = 0;  // The logarithm of the greatest product of a stretch.
};

bool is_less(Value a, Value b, DType type) {
  if (!is_floating(type)) return a.integer < b.integer;
  return std::isnan(b.real) ? !std::isnan(a.real) : a.real < b.real;
}

class Rearranger {
 public:
  Rearranger(const graph::Node& node, const Held& held)
      : node_(node), held_(held), result_(Array::of_values(node.shape)) {}

  Array operator()(const graph::Gather& gather) && {
    const int last = static_cast<int>(node_.shape.size()) - 1;
    const Array& source = array_of(gather.source);
    for_each_row(node_.shape, last, [&](const Dims& index) {
      const Row out(result_, index, last);
      const Row when = row_or_true(gather.when, index, last);
      std::vector<std::pair<int, Row>> entries;
      Array followed = source;
      for (int d = 0; d <= last; ++d) {
        const std::optional<NodeId> entry = gather.index[d];
        if (!entry) continue;
        entries.emplace_back(d, Row(array_of(*entry), index, last));
        followed.shape[d] = 1;
      }
      const Row in(followed, index, last);
      for (std::int64_t position = 0; position < node_.shape[last]; ++position) {
        std::int64_t place = in.place(position);
        bool is_in_doubt = when[position].error > 0;
        const bool counts = when[position].integer != 0;
        for (const auto& [d, row] : entries) {
          if (counts) place += inside(row[position], source.shape[d]) * source.strides[d];
          is_in_doubt |= counts && row[position].error > 0;
        }
        Value value = counts ? source.at(place) : value_of(convert(node_.type, 0.0));
        if (is_in_doubt) value.error = unbounded;
        out.set(position, value);
      }
    });
    return std::move(result_);
  }

  Array operator()(const graph::Scatter& scatter) && {
    const int d = scatter.dimension;
    const graph::Node& of_updates = held_.graph.nodes[scatter.updates];
    for_each_row(node_.shape, d, [&](const Dims& index) {
      const Row base(array_of(scatter.base), index, d);
      const Row places(array_of(scatter.index), index, d);
      const Row updates(array_of(scatter.updates), index, d);
      const Row when = row_or_true(scatter.when, index, d);
      std::map<std::int64_t, std::vector<Value>> by_place;
      bool is_in_doubt = false;
      for (std::int64_t turn = 0; turn < of_updates.shape[d]; ++turn) {
        is_in_doubt |= places[turn].error + when[turn].error > 0;
        if (when[turn].integer != 0) by_place[inside(places[turn], node_.shape[d])].push_back(updates[turn]);
      }
      const Row out(result_, index, d);
      for (std::int64_t position = 0; position < node_.shape[d]; ++position) {
        Value value = base[position];
        if (const auto found = by_place.find(position); found != by_place.end())
          value = scatter.fold ? folded(*scatter.fold, value, found->second, of_updates.type)
                               : found->second.back();
        if (is_in_doubt) value.error = unbounded;
        out.set(position, value);
      }
    });
    return std::move(result_);
  }

  Array operator()(const graph::Scan& scan) && {
    const int d = scan.dimension;
    if (scan.restart) throw InternalError("only lowering makes scans that start anew");
    for_each_row(node_.shape, d, [&](const Dims& index) {
      const Row in(array_of(scan.operand), index, d);
      const Row out(result_, index, d);
      Accumulator total(scan.reduction, node_.type, node_.shape[d], precision_of(node_.type));
      RunningExpSum exp_sum(precision_of(node_.type));
      RunningProduct product(node_.type, precision_of(node_.type));
      for (std::int64_t position = 0; position < node_.shape[d]; ++position) {
        if (scan.reduction == Reduction::exp_sum) {
          out.set(position, exp_sum.add(in[position]));
        } else if (scan.reduction == Reduction::prod && is_floating(node_.type)) {
          out.set(position, product.add(in[position]));
        } else {
          total.survey(in[position], position);
          out.set(position, total.result());
        }
      }
    });
    return std::move(result_);
  }

  Array operator()(const graph::Sort& sort) && {
    const int d = sort.dimension;
    const graph::Node& operand = held_.graph.nodes[sort.operand];
    std::vector<Value> row(operand.shape[d]);
    Dims order(row.size());
    for_each_row(node_.shape, d, [&](const Dims& index) {
      const Row in(array_of(sort.operand), index, d);
      for (std::int64_t position = 0; position < std::ssize(row); ++position) row[position] = in[position];
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
        return sort.descends ? is_less(row[b], row[a], operand.type) : is_less(row[a], row[b], operand.type);
      });
      // No rank's value moves further than any element does.
      const double error = std::ranges::max(row, {}, &Value::error).error;
      const auto may_swap = [&](std::int64_t rank) {
        if (error == 0 || rank < 0 || rank + 1 == std::ssize(row)) return false;
        return error == unbounded || !is_floating(operand.type) ||
               distance(row[order[rank]].real, row[order[rank + 1]].real) <= 2 * error;
      };
      const Row out(result_, index, d);
      for (std::int64_t rank = 0; rank < node_.shape[d]; ++rank) {
        Value value = row[order[rank]];
        if (may_swap(rank - 1) || may_swap(rank)) value.error = error;
        out.set(rank, sort.gives_index
                          ? integer_value(order[rank], may_swap(rank - 1) || may_swap(rank) ? unbounded : 0)
                          : value);
      }
    });
    return std::move(result_);
  }

 private:
  [[nodiscard]] const Array& array_of(NodeId id) const {
    const std::optional<Array>& array = held_.arrays[id];
    if (!array) throw InternalError("an operand isn't held");
    return *array;
  }
  [[nodiscard]] Row row_or_true(std::optional<NodeId> id, const Dims& index, int dimension) {
    truth_.values[0] = integer_value(1);
    return {id ? array_of(*id) : truth_, index, dimension};
  }
  [[nodiscard]] Precision precision_of(DType type) const {
    return held_.wants_bounds ? Precision::of(type) : Precision{};
  }

  static std::int64_t inside(Value index, std::int64_t extent) {
    if (index.integer < 0 || index.integer >= extent)
      throw InternalError("an index that counts is out of range");
    return index.integer;
  }

  [[nodiscard]] Value folded(Reduction reduction, Value element, const std::vector<Value>& updates,
                             DType type) const {
    const Precision precision = precision_of(type);
    Accumulator total(reduction, type, std::ssize(updates) + 1, precision);
    total.survey(Operation{scalar::Function::convert, node_.type, type, precision}(element, element), 0);
    double magnitudes = is_floating(type) ? std::fabs(element.real) : 0;
    for (const Value update : updates) {
      total.survey(update, 0);
      if (is_floating(type)) magnitudes += std::fabs(update.real);
    }
    Value result = total.result();
    // Updates may be added one by one, and not in a tree.
    if (reduction == Reduction::sum && std::isfinite(magnitudes))
      result.error += static_cast<double>(updates.size()) * precision.unit * magnitudes;
    if (!is_floating(type)) {
      const auto [least, greatest] = scalar::whole_numbers_of(node_.type);
      result.integer = std::clamp(result.integer, least, greatest);
    }
    return node_.type == type
               ? result
               : Operation{scalar::Function::convert, type, node_.type, precision}(result, result);
  }

  const graph::Node& node_;
  const Held& held_;
  Array result_;
  Array truth_ = Array::of_values({});
};

}  // namespace

std::optional<Array> rearranged(const graph::Node& node, const Held& held) {
  return std::visit(
      [&](const auto& op) -> std::optional<Array> {
        if constexpr (std::is_invocable_v<Rearranger, decltype(op)>) return Rearranger(node, held)(op);
        return std::nullopt;
      },
      node.op);
}

}  // namespace hipkiln::reference
