#include "generator/ir/queries.hpp"

#include <algorithm>
#include <cstdlib>

namespace hipkiln::ir {

std::int64_t points_in(const Program& program, AxisSet axes) {
  std::int64_t points = 1;
  for (int axis = 0; axis < std::ssize(program.extents); ++axis) {
    if (contains(axes, axis)) points *= program.extents[axis];
  }
  return points;
}

std::vector<bool> needed_by(const Program& program, std::span<const Store> stores) {
  std::vector<bool> needed(program.nodes.size());
  for (const Store& store : stores) {
    for (const NodeId operand : store.operands()) needed[operand] = true;
  }
  for (std::size_t id = needed.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const NodeId operand : operands_of(program.nodes[id])) needed[operand] = true;
  }
  return needed;
}

Linear linear_form(const Program& program, std::span<const Affine> index, const Dims& weights) {
  Linear form{.coefficients = Dims(program.extents.size())};
  for (std::size_t d = 0; d < index.size(); ++d) {
    form.constant += index[d].constant * weights[d];
    for (const auto& [axis, coefficient] : index[d].terms)
      form.coefficients[axis] += coefficient * weights[d];
  }
  return form;
}

bool is_order(const Affine& index, const Dims& extents, std::int64_t count) {
  std::vector<Affine::Term> digits = index.terms;
  std::ranges::sort(digits, {}, [](Affine::Term term) { return std::abs(term.coefficient); });
  std::int64_t reach = 1;
  for (const auto& [axis, coefficient] : digits) {
    if (axis >= std::ssize(extents) || std::abs(coefficient) != reach) return false;
    reach *= extents[axis];
  }
  return reach == count && index.range(extents).least == 0;
}

std::vector<Affine> bounds_inside(std::span<const Affine> index, const Dims& shape, const Dims& extents) {
  std::vector<Affine> bounds;
  for (std::size_t d = 0; d < index.size(); ++d) {
    const scalar::Range range = index[d].range(extents);
    if (range.least < 0) bounds.push_back(index[d]);
    if (range.greatest >= shape[d]) bounds.push_back(Affine{.constant = shape[d] - 1}.add(index[d], -1));
  }
  return bounds;
}

Linear address_of(const Program& program, const Access& access) {
  const Tensor& tensor = program.tensors[access.tensor];
  Linear address = linear_form(program, access.index, program.strides_of(access));
  address.constant += tensor.offset;
  return address;
}

}  // namespace hipkiln::ir
