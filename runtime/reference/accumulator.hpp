// One result of a reduction, by its textbook definition, with a bound on the error of a device's.
#pragma once

#include <cstdint>

#include "generator/scalar/reductions.hpp"
#include "runtime/reference/arithmetic.hpp"

namespace hipkiln::reference {

// Every element goes to `survey`. Where `needs_second_pass`, each then goes to `measure`, which relates it to
// the mean or the winner. `place` is the element's row-major position among those reduced.
class Accumulator {
 public:
  Accumulator(scalar::Reduction reduction, DType operand, std::int64_t count, Precision precision);

  bool needs_second_pass() const;
  void survey(Value x, std::int64_t place);
  void measure(Value x, std::int64_t place);
  Value result() const;

 private:
  void add_term(double term, double error);
  void weigh_factor(double factor);
  bool wins(Value x, std::int64_t place) const;
  double mean() const { return static_cast<double>(sum_ / count_); }
  double summation_roundings() const;
  Value sum() const;
  Value product() const;
  Value moments_mean() const;
  Value squared_deviations(double factor) const;  // Of the values times `factor`.

  scalar::Reduction reduction_;
  bool gives_index_;
  Operation fold_;
  std::int64_t count_;

  bool is_first_ = true;
  Value folded_{};  // The product, the extreme, or an integer sum.
  std::int64_t winner_ = 0;

  // For a product, these are over the logarithms of the factors.
  long double sum_ = 0;
  long double squares_ = 0;
  double magnitudes_ = 0;  // Of the finite terms.
  double errors_ = 0;
  double squared_errors_ = 0;
};

}  // namespace hipkiln::reference
