#pragma once

#include <cmath>
#include <cstdint>
#include <functional>

namespace hipkiln {

// Of value(0) to value(count - 1), by two passes in f64.
inline double exact_variance(std::int64_t count, const std::function<float(std::int64_t)>& value) {
  double sum = 0;
  for (std::int64_t index = 0; index < count; ++index) sum += value(index);
  const double mean = sum / static_cast<double>(count);
  double squares = 0;
  for (std::int64_t index = 0; index < count; ++index) squares += std::pow(value(index) - mean, 2);
  return squares / static_cast<double>(count);
}

}  // namespace hipkiln
