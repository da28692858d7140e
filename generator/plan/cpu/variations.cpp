#include "generator/plan/cpu/variations.hpp"

#include <algorithm>

#include "generator/scalar/functions.hpp"

namespace hipkiln::plan::cpu {
namespace {

using enum Variation;

Variation of_operand(const Operand& operand, std::int64_t stride) {
  if (operand.is_sign || !operand.bounds.empty()) return any;
  return stride == 0 ? none : operand.is_position && stride == 1 ? counts_up : any;
}

// A function of the library may round otherwise in one lane than in a pack.
Variation of_result(const ir::Node& node, const std::vector<Variation>& known) {
  const auto* apply = std::get_if<ir::Apply>(&node.op);
  if (apply ? info_of(apply->function).is_transcendental
            : !std::holds_alternative<ir::Load>(node.op) && !ir::operands_of(node).empty())
    return any;
  const auto is_alike = [&](ir::NodeId id) { return known[id] == none; };
  return std::ranges::all_of(ir::operands_of(node), is_alike) ? none : any;
}

std::vector<Variation> variations_of(const Body& body, const std::vector<Variation>& operands,
                                     bool folds_lanes) {
  std::vector<Variation> variations;
  for (std::size_t id = 0; id < body.operand_of.size(); ++id) {
    const ir::Node& node = body.program().nodes[id];
    const int k = body.operand_of[id];
    const bool is_folded = folds_lanes && std::holds_alternative<ir::Reduce>(node.op);
    variations.push_back(k >= 0 ? operands[k] : is_folded ? none : of_result(node, variations));
  }
  return variations;
}

std::vector<Variation> of_operands(const Axis& run, const Body& body) {
  std::vector<Variation> operands;
  operands.reserve(body.operands.size());
  for (std::size_t k = 0; k < body.operands.size(); ++k)
    operands.push_back(of_operand(body.operands[k], run.strides[k]));
  return operands;
}

}  // namespace

std::vector<Variation> variations_along(const Axis& run, const Body& body) {
  if (body.gathered_bytes == 0) return {};
  return variations_of(body, of_operands(run, body), false);
}

std::vector<Variation> variations_in(const Tiling& tiling, const Body& body, const Borders& borders) {
  // The run of a band has several axes, and that of a general sweep may be any.
  if (body.gathered_bytes == 0 || tiling.is<Bands>() || tiling.is<General>()) return {};
  std::vector<Variation> operands = of_operands(tiling.loops.run, body);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (tiling.is_staged(k) || borders.roles[k] != Role::plain) operands[k] = any;
  }
  return variations_of(body, operands, tiling.is<Rows>());
}

}  // namespace hipkiln::plan::cpu
