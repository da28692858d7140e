#include "generator/emit/kernel.hpp"

#include <fmt/format.h>

#include "generator/emit/definitions.hpp"
#include "generator/emit/functors.hpp"

namespace hipkiln::emit {

std::string layout_checks(const plan::Kernel& kernel, const plan::Geometry& geometry) {
  std::string text;
  for (const auto& [member, offset] : geometry.places(kernel.index_bits))
    text.append("HK_FIELD_AT(").append(member).append(", ").append(std::to_string(offset)).append(");\n");
  return text +
         fmt::format(
             "static_assert(sizeof(Geometry) == {} && sizeof(Parameter) == {}, \"the generator lays out "
             "the same parameter\");\n",
             geometry.bytes(kernel.index_bits), kernel.arguments.size());
}

plan::Kernel write_kernel(plan::KernelPlan plan) {
  const int named = plan.nest.is_general ? 0 : plan.nest.primary;  // Sizes decide which is the primary.
  plan.kernel.name = fmt::format("{}_{}_{}", plan.body.program().label, plan.kernel.strategy,
                                 storage_type(plan.nest.operands[named].dtype));
  plan.kernel.definition =
      std::visit([&](const auto& config) { return definition_of(plan, config); }, plan.config);
  return std::move(plan.kernel);
}

}  // namespace hipkiln::emit
