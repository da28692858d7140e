#include "cli/timing/agreement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/reference/elements.hpp"

namespace hipkiln::cli {
namespace {

// What another order of summing may change, in epsilons of the arithmetic times the output's typical size.
constexpr double reordering_epsilons = 1024;
// The share of a mask's elements that may flip, where a value rounds to the other side of 0.
constexpr double flipped_share = 1e-4;

// The type in which the node combines many floats, where their order matters.
std::optional<DType> rounding_type(const graph::Graph& graph, const graph::Node& node) {
  using enum scalar::Reduction;
  graph::Fold fold;
  DType type = node.type;
  if (const auto* reduce = std::get_if<graph::Reduce>(&node.op)) {
    fold = reduce->reduction;
  } else if (const auto* scan = std::get_if<graph::Scan>(&node.op)) {
    fold = scan->reduction;
  } else if (const auto* scatter = std::get_if<graph::Scatter>(&node.op)) {
    fold = scatter->fold;
    if (graph.is_deterministic) type = graph.nodes[scatter->updates].type;
  }
  return fold && fold != min && fold != max && is_floating(type) ? std::optional(type) : std::nullopt;
}

double value_at(const HostTensor& host, const std::byte* element) {
  return reference::to_double(reference::read_element(host.tensor().dtype, element));
}

// Each term is divided first, since a sum that overflowed would make every tolerance infinite.
double mean_magnitude(const HostTensor& host) {
  const auto count = static_cast<long double>(element_count(host.tensor().shape));
  long double mean = 0;
  host.for_each_element([&](std::int64_t, const std::byte* element) {
    if (const double value = value_at(host, element); std::isfinite(value)) mean += std::abs(value) / count;
  });
  return static_cast<double>(mean);
}

}  // namespace

Fault compare_schedules(const graph::Graph& graph, const HostTensor& got, const HostTensor& want) {
  if (std::memcmp(got.buffer().data(), want.buffer().data(), got.buffer().size()) == 0) return std::nullopt;
  const spec::Tensor& tensor = got.tensor();
  double arithmetic = 0;
  for (const graph::Node& node : graph.nodes) {
    if (const auto type = rounding_type(graph, node)) arithmetic = std::max(arithmetic, epsilon_of(*type));
  }
  const bool reorders = arithmetic > 0;
  if (!reorders) arithmetic = epsilon_of(tensor.dtype == DType::f64 ? DType::f64 : DType::f32);
  const bool is_real = is_floating(tensor.dtype);
  const double drift = (reorders ? reordering_epsilons : 4) * arithmetic;
  const double typical = mean_magnitude(want);
  double flips_left =
      reorders && !is_real ? flipped_share * static_cast<double>(element_count(tensor.shape)) : 0;

  Fault fault;
  got.for_each_element([&](std::int64_t position, const std::byte* element) {
    const std::byte* wanted = want.at(0) + (element - got.at(0));
    if (fault || std::memcmp(element, wanted, size_of(tensor.dtype)) == 0) return;
    const double have = value_at(got, element);
    const double need = value_at(want, wanted);
    const double tolerance = (epsilon_of(tensor.dtype) + drift) * std::abs(need) + drift * typical;
    const bool agrees = is_real ? (std::isnan(have) && std::isnan(need)) ||
                                      (std::isfinite(need) && std::abs(have - need) <= tolerance)
                                : std::abs(have - need) == 1 && --flips_left >= 0;
    if (!agrees) {
      fault = fmt::format("{} is {}, but the default schedule gives {}", element_name(tensor, position), have,
                          need);
    }
  });
  return fault;
}

}  // namespace hipkiln::cli
