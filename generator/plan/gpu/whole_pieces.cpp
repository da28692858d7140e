#include "generator/plan/gpu/whole_pieces.hpp"

#include <algorithm>
#include <span>

namespace hipkiln::plan::gpu {

WholePieces whole_pieces_of(const Body& body, const Pieces& pieces) {
  const ir::Program& program = body.program();
  std::vector<bool> is_still(program.nodes.size());
  const auto all_still = [&](std::span<const ir::NodeId> ids) {
    return std::ranges::all_of(ids, [&](ir::NodeId id) { return is_still[id]; });
  };
  for (std::size_t id = 0; id < is_still.size(); ++id) {
    const ir::Node& node = program.nodes[id];
    const bool is_total = std::holds_alternative<ir::Reduce>(node.op) || ir::is_scan_or_sort(node);
    is_still[id] = !is_total && (body.operand_of[id] >= 0 ? pieces.routes[body.operand_of[id]].is_still
                                                          : all_still(ir::operands_of(node)));
  }
  const auto counts = [&](ir::NodeId id) {
    return body.operand_of[id] >= 0 && pieces.routes[body.operand_of[id]].counts;
  };
  const auto is_whole = [&](const ir::Access& access) {
    const ir::Tensor& tensor = program.tensors[access.tensor];
    const Dims& strides = program.strides_of(access);
    const int unit = std::min(pieces.width, vector_bytes / size_of(tensor.dtype));
    return counts(access.computed.back()) && strides.back() == 1 &&
           (!access.when || is_still[*access.when]) &&
           all_still(std::span(access.computed).first(strides.size() - 1)) &&
           tensor.alignment >= unit * size_of(tensor.dtype) && tensor.offset % unit == 0 &&
           std::all_of(strides.begin(), strides.end() - 1,
                       [&](std::int64_t stride) { return stride % unit == 0; });
  };

  WholePieces whole;
  for (std::size_t sweep = 1; sweep < body.steps.size(); sweep += 2) {
    const Step& step = body.steps[sweep];
    for (const ir::NodeId id : step.nodes) {
      if (const ir::Load* gather = ir::as_gather(program.nodes[id]); gather && is_whole(*gather))
        whole.gathers.insert(id);
      if (pieces.width % 4 != 0 || !applies(program.nodes[id], ir::Function::philox)) continue;
      const std::vector<ir::NodeId> operands = ir::operands_of(program.nodes[id]);
      ir::NodeId number = operands.front();
      if (applies(program.nodes[number], ir::Function::convert))
        number = ir::operands_of(program.nodes[number]).front();
      if (counts(number) && all_still(std::span(operands).subspan(1))) whole.gathers.insert(id);
    }
    // Left to the compiler, the checks of their indices would be repeated, and keep the rest apart too.
    const bool gathers_elements =
        pieces.width > 1 && std::ranges::any_of(step.nodes, [&](ir::NodeId id) {
          return ir::as_gather(program.nodes[id]) && !is_still[id] && !whole.gathers.contains(id);
        });
    for (const ir::NodeId id : step.nodes) {
      if (!gathers_elements || is_still[id]) continue;
      for (const ir::NodeId operand : ir::operands_of(program.nodes[id])) {
        if (is_still[operand] && body.operand_of[operand] < 0 &&
            std::ranges::binary_search(step.nodes, operand))
          whole.shared.insert(operand);
      }
    }
    for (const int store : step.scatters) {
      if (is_whole(program.stores[store])) whole.scatters.insert(store);
    }
  }
  return whole;
}

}  // namespace hipkiln::plan::gpu
