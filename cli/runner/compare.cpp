#include "cli/runner/compare.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/reference/elements.hpp"
#include "runtime/reference/interpreter.hpp"

namespace hipkiln::cli {
namespace {

using reference::read_element;
using reference::to_double;

std::string text_of(scalar::Number value) {
  return std::visit([](auto number) { return fmt::to_string(number); }, value);
}

// A long double holds every i64 and every double exactly.
long double exactly(scalar::Number value) {
  return std::visit([](auto number) { return static_cast<long double>(number); }, value);
}

bool within(scalar::Number got, scalar::Number want, double tolerance) {
  const long double have = exactly(got);
  const long double need = exactly(want);
  if (std::isnan(need)) return std::isnan(have);
  if (std::isinf(need) || std::isinf(have)) return have == need;
  return std::abs(have - need) <= tolerance;
}

// Where the poison is no NaN, it is a value like any other.
bool is_poison(DType dtype, const std::byte* element) {
  return std::count(element, element + size_of(dtype), poison_byte) == size_of(dtype) &&
         std::isnan(to_double(read_element(dtype, element)));
}

// Where an overflow, a pole or a near tie leaves the interpreter no bound, anything would pass, NaN included.
// So the result must be the interpreter's: to half the digits of its arithmetic, or to its dtype's last.
double tolerance_without_bound(DType dtype, scalar::Number want) {
  if (!is_floating(dtype) || !std::isfinite(to_double(want))) return 0;
  return std::max(epsilon_of(dtype), dtype == DType::f64 ? 0x1p-26 : 0x1p-12) * std::abs(to_double(want));
}

class Mismatches {
 public:
  explicit Mismatches(const spec::Tensor& tensor) : tensor_(tensor) {}

  void add(std::int64_t position, const std::byte* got, scalar::Number want, double tolerance,
           std::int64_t count = 1) {
    if (count_ == 0) {
      const std::string value = is_poison(tensor_.dtype, got)
                                    ? "the poison (never written, or computed from bytes outside a tensor)"
                                    : text_of(read_element(tensor_.dtype, got));
      first_ =
          fmt::format("{} is {}, but should be {}", element_name(tensor_, position), value, text_of(want));
      first_ += tolerance > 0 ? fmt::format(" within {:.3g}", tolerance) : " exactly";
    }
    count_ += count;
  }

  [[nodiscard]] Fault fault() const {
    if (count_ == 0) return std::nullopt;
    return fmt::format("{} ({} of {} elements are wrong)", first_, count_, element_count(tensor_.shape));
  }

 private:
  const spec::Tensor& tensor_;
  std::string first_;
  std::int64_t count_ = 0;
};

// Whether all the run's elements have the same bits, which takes one pass at the speed of memory.
bool is_uniform(const HostTensor& host, const Run& run) {
  const std::int64_t size = size_of(host.tensor().dtype);
  return run.stride == 1 &&
         std::memcmp(host.at(run.offset), host.at(run.offset + 1), (run.count - 1) * size) == 0;
}

}  // namespace

double epsilon_of(DType dtype) { return std::ldexp(1.0, 1 - dtypes::row_of(dtype).digits); }

std::string element_name(const spec::Tensor& tensor, std::int64_t position) {
  Dims index(tensor.shape.size());
  for (std::size_t axis = index.size(); axis-- > 0; position /= tensor.shape[axis]) {
    index[axis] = position % tensor.shape[axis];
  }
  return fmt::format("{}[{}]", tensor.name, fmt::join(index, ", "));
}

Fault compare_expected(const HostTensor& got, const spec::TestData& data, bool poisoned) {
  const DType dtype = got.tensor().dtype;
  Mismatches mismatches(got.tensor());
  got.for_each_run([&](const Run& run) {
    const std::int64_t alike = !data.expect->is_list && is_uniform(got, run) ? run.count : 1;
    for (std::int64_t step = 0; step < run.count; step += alike) {
      const std::byte* element = got.at(run.offset + step * run.stride);
      const scalar::Number want = (*data.expect)[run.first + step];
      const double tolerance = data.atol + data.rtol * std::abs(to_double(want));
      if (!within(read_element(dtype, element), want, tolerance) || (poisoned && is_poison(dtype, element))) {
        mismatches.add(run.first + step, element, want, tolerance, alike);
      }
    }
  });
  return mismatches.fault();
}

Fault compare_reference(const HostTensor& got, const HostTensor& want, std::span<const double> bounds,
                        bool same_bits) {
  const DType dtype = got.tensor().dtype;
  Mismatches mismatches(got.tensor());
  bool lacks_bound = false;
  got.for_each_element([&](std::int64_t position, const std::byte* element) {
    const std::byte* wanted = want.at(0) + (element - got.at(0));
    if (std::memcmp(element, wanted, size_of(dtype)) == 0) return;
    const scalar::Number value = read_element(dtype, wanted);
    const double derived = bounds.empty() ? 0 : bounds[position];
    const double bound = std::isfinite(derived) ? derived : tolerance_without_bound(dtype, value);
    if ((same_bits && bounds.empty()) || is_poison(dtype, element) || is_poison(dtype, wanted) ||
        !reference::agrees(dtype, read_element(dtype, element), value, bound)) {
      mismatches.add(position, element, value, bound);
      lacks_bound |= !std::isfinite(derived);
    }
  });
  if (!lacks_bound) return mismatches.fault();
  return *mismatches.fault() +
         ": with these values, overflow or cancellation leaves the error without a bound";
}

std::size_t first_other_byte(std::span<const std::byte> bytes, std::byte byte) {
  if (bytes.empty() ||
      (bytes[0] == byte && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0)) {
    return bytes.size();
  }
  return std::ranges::find_if(bytes, [&](std::byte other) { return other != byte; }) - bytes.begin();
}

Fault check_guards(HostTensor& got) {
  got.fill_element_bytes(guard_byte);
  const std::size_t place = first_other_byte(got.with_guards(), guard_byte);
  if (place == got.with_guards().size()) return std::nullopt;
  return fmt::format("a stray write changed byte {} of {}'s buffer of {} bytes, where no element lies",
                     static_cast<std::int64_t>(place) - HostTensor::guard_bytes, got.tensor().name,
                     got.buffer().size());
}

}  // namespace hipkiln::cli
