#include "runtime/reference/accumulator.hpp"

#include <algorithm>

namespace hipkiln::reference {

using scalar::Reduction;

Accumulator::Accumulator(Reduction reduction, DType operand, std::int64_t count, Precision precision)
    : reduction_(reduction),
      gives_index_(info_of(reduction).gives_index),
      fold_{info_of(reduction).fold, operand, operand, precision},
      count_(count) {}

bool Accumulator::needs_second_pass() const {
  if (reduction_ == Reduction::exp_sum || (is_moment(reduction_) && reduction_ != Reduction::moments_mean))
    return true;
  return fold_.precision.unit > 0 && (reduction_ == Reduction::moments_mean || (gives_index_ && errors_ > 0));
}

void Accumulator::survey(Value x, std::int64_t place) {
  if (gives_index_) {
    errors_ += x.error;
    if (is_first_ || wins(x, place)) {
      folded_ = x;
      winner_ = place;
    }
  } else if (!is_floating(fold_.to)) {
    folded_ = is_first_ ? x : fold_(folded_, x);
  } else if (fold_.function == scalar::Function::add) {
    add_term(x.real, x.error);
  } else {
    folded_ = is_first_ ? x : fold_(folded_, x);
    if (reduction_ == Reduction::prod && fold_.precision.unit > 0) weigh_factor(x.real);
  }
  is_first_ = false;
}

void Accumulator::measure(Value x, std::int64_t place) {
  if (gives_index_) {
    const Operation equal{scalar::Function::equal, fold_.from, DType::boolean};
    if (place != winner_ && equal(x, folded_).error > 0) errors_ = unbounded;
  } else if (reduction_ == Reduction::exp_sum) {
    const double exponent = x.real == folded_.real ? 0 : x.real - folded_.real;
    const double term = std::exp(exponent);
    const double slip = x.error + folded_.error - 4 * fold_.precision.unit * exponent;
    add_term(term, term > 0 && slip > 0 ? term * std::expm1(slip) : 0);
  } else {
    const long double deviation = x.real - sum_ / count_;
    squares_ += deviation * deviation;
  }
}

void Accumulator::add_term(double term, double error) {
  sum_ += term;
  if (std::isfinite(term)) magnitudes_ += std::fabs(term);
  errors_ += error;
  squared_errors_ += error * error;
}

void Accumulator::weigh_factor(double factor) {
  if (factor == 0 || !std::isfinite(factor)) return;
  const double logarithm = std::log(std::fabs(factor));
  add_term(logarithm, 0);
  squares_ += logarithm * logarithm;
}

bool Accumulator::wins(Value x, std::int64_t place) const {
  const auto beats = [&](auto a, auto b) {
    if (a == b) return place < winner_;
    return reduction_ == Reduction::argmin ? a < b : a > b;
  };
  if (!is_floating(fold_.to)) return beats(x.integer, folded_.integer);
  if (std::isnan(x.real)) return !std::isnan(folded_.real) || place < winner_;
  return beats(x.real, folded_.real);
}

// The most roundings that one term passes through, in a tree whose leaves are short serial sums.
double Accumulator::summation_roundings() const {
  const auto count = static_cast<double>(count_);
  return std::min(count - 1, 32 + 2 * std::log2(count));
}

Value Accumulator::sum() const {
  const auto total = static_cast<double>(sum_);
  const Precision& precision = fold_.precision;
  if (precision.unit == 0) return real_value(total);
  if (magnitudes_ + errors_ > precision.largest) return real_value(total, unbounded);
  if (!std::isfinite(total)) return real_value(total);
  return real_value(total, errors_ + summation_roundings() * precision.unit * (magnitudes_ + errors_));
}

// A partial product in another order may overflow or vanish. Its logarithm is at most that of the factors on
// one side of 1, and for a share of the factors that wasn't picked by value it stays within a few deviations.
Value Accumulator::product() const {
  const auto whole = static_cast<double>(std::fabs(sum_));
  const double reach =
      std::min((magnitudes_ + whole) / 2, whole + 4 * std::sqrt(static_cast<double>(squares_)));
  const bool is_in_range = reach < std::log(fold_.precision.largest / 4);
  return real_value(folded_.real, is_in_range ? folded_.error : unbounded);
}

Value Accumulator::moments_mean() const {
  const auto count = static_cast<double>(count_);
  if (!std::isfinite(mean()) || sum().error == unbounded) return real_value(mean(), sum().error);
  const double deviation = std::sqrt(static_cast<double>(squares_) / count);
  const double spread = (2 * summation_roundings() + 8) * fold_.precision.unit * deviation;
  return fold_.precision.rounded(real_value(mean(), errors_ / count + spread), count_ > 1 ? 8 : 0);
}

// Measuring from a mean that is off by one rounding acts like moving every element by that much.
Value Accumulator::squared_deviations(double factor) const {
  const auto total = static_cast<double>(squares_ * factor * factor);
  if (std::isnan(total) || fold_.precision.unit == 0) return real_value(total, sum().error);
  const double moved =
      factor * (std::sqrt(squared_errors_) +
                std::sqrt(static_cast<double>(count_ - 1)) * fold_.precision.unit * std::fabs(mean()) / 2);
  const double error = moved > 0 ? moved * (2 * std::sqrt(total) + moved) : 0;
  const double underflows = total > 0 ? static_cast<double>(count_) * fold_.precision.smallest : 0;
  return fold_.precision.rounded(real_value(total, error + underflows), 4 * summation_roundings() + 32);
}

Value Accumulator::result() const {
  if (gives_index_) return integer_value(winner_, errors_ == unbounded ? unbounded : 0);
  if (!is_floating(fold_.to)) return folded_;
  switch (reduction_) {
    case Reduction::sum: return sum();
    case Reduction::prod: return product();
    case Reduction::moments_mean: return moments_mean();
    case Reduction::squared_deviations: return squared_deviations(1);
    case Reduction::shrunk_deviations:
      return squared_deviations(std::ldexp(1, -scalar::shrink_exponent(fold_.from)));
    case Reduction::exp_sum:
      if (folded_.error == unbounded) return real_value(sum().real, unbounded);
      // A one-pass sum is rescaled whenever its maximum grows.
      return fold_.precision.rounded(sum(), summation_roundings() + 16);
    case Reduction::min:
    case Reduction::max:
    case Reduction::argmin:
    case Reduction::argmax: break;
  }
  return folded_;
}

}  // namespace hipkiln::reference
