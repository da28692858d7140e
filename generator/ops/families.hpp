// Each family's file holds its formulas and their entries in the op table.
#pragma once

#include <vector>

#include "generator/ops/op_table.hpp"

namespace hipkiln::ops {

std::vector<OpInfo> move_ops();
std::vector<OpInfo> reduce_ops();
std::vector<OpInfo> log_ops();
std::vector<OpInfo> batch_norm_ops();
std::vector<OpInfo> batch_norm_backward_ops();
std::vector<OpInfo> activation_ops();
std::vector<OpInfo> softmax_ops();
std::vector<OpInfo> layer_norm_ops();
std::vector<OpInfo> group_norm_ops();
std::vector<OpInfo> fused_ops();

inline TensorInfo needed(std::string_view name, std::string_view summary, ValueHint hint = ValueHint::any) {
  return {name, Presence::required, summary, hint};
}
inline TensorInfo if_named(std::string_view name, std::string_view summary, ValueHint hint = ValueHint::any) {
  return {name, Presence::optional, summary, hint};
}
inline TensorInfo result(std::string_view name, std::string_view summary) {
  return {name, Presence::by_default, summary};
}

inline AttributeInfo launch_scalar(std::string_view name, std::string_view summary, double default_value,
                                   std::optional<double> minimum = {}) {
  return {.name = name,
          .type = AttributeType::real,
          .summary = summary,
          .default_value = default_value,
          .minimum = minimum,
          .is_launch_scalar = true};
}

inline AttributeInfo eps_attribute() { return launch_scalar("eps", "added to the variance", 1e-5, 0); }

inline AttributeInfo channel_axis_attribute() {
  return {"axis", AttributeType::integer, "the channel axis", std::int64_t{1}};
}

}  // namespace hipkiln::ops
