#include "generator/plan/body.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "generator/ir/queries.hpp"
#include "generator/plan/schedule.hpp"
#include "generator/spec/layout.hpp"

namespace hipkiln::plan {
namespace {

int add_operand(Body& body, Operand operand, ir::Linear form) {
  operand.offset = form.constant;
  operand.strides = std::move(form.coefficients);
  operand.footprint = operand.is_position ? 0 : operand.bytes();
  for (std::size_t axis = 0; axis < operand.strides.size(); ++axis) {
    if (operand.strides[axis] != 0) operand.footprint *= body.program().extents[axis];
  }
  body.operands.push_back(std::move(operand));
  return static_cast<int>(body.operands.size()) - 1;
}

// A bound and its opposite share the operand that ascends.
bool descends(const Affine& bound) { return !bound.terms.empty() && bound.terms.front().coefficient < 0; }

Bound add_bound(Body& body, const Affine& bound) {
  Affine sign = descends(bound) ? Affine{.constant = -1}.add(bound, -1) : bound;
  // A constant beyond the terms' range changes no sign, and might not fit the index type.
  const auto [least, greatest] = Affine{.terms = sign.terms}.range(body.program().extents);
  sign.constant = std::clamp(sign.constant, -greatest - 1, -least);
  ir::Linear form = linear_form(body.program(), {&sign, 1}, {1});
  const auto known = std::ranges::find_if(body.operands, [&](const Operand& operand) {
    return operand.is_sign && operand.offset == form.constant && operand.strides == form.coefficients;
  });
  if (known != body.operands.end()) return {static_cast<int>(known - body.operands.begin()), descends(bound)};
  const DType type = greatest - least < std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  return {add_operand(body, {.dtype = type, .is_position = true, .is_sign = true}, std::move(form)),
          descends(bound)};
}

int add_access(Body& body, const ir::Access& access, bool written) {
  const ir::Tensor& tensor = body.program().tensors[access.tensor];
  Operand operand{.buffer = body.program().buffer_of(access.tensor),
                  .dtype = tensor.dtype,
                  .alignment = tensor.alignment,
                  .written = written};
  for (const Affine& bound : access.bounds) operand.bounds.push_back(add_bound(body, bound));
  const int number = add_operand(body, std::move(operand), address_of(body.program(), access));
  // Windows overlap, and a bounded index has points with no element.
  std::int64_t& footprint = body.operands.back().footprint;
  footprint =
      size_of(tensor.dtype) * std::min(footprint / size_of(tensor.dtype), spec::element_count(tensor.shape));
  return number;
}

int add_sorts_own(Body& body, DType dtype, bool written) {
  const int number =
      add_operand(body, {.buffer = workspace_buffer, .dtype = dtype, .written = written, .is_sorts = true},
                  {.coefficients = Dims(body.program().extents.size())});
  body.operands[number].footprint = 0;
  return number;
}

int add_sort(Body& body, const ir::Node& node, const ir::Sort& sort) {
  if (body.sort.keys < 0) {
    body.sort.keys = add_sorts_own(body, body.program().nodes[sort.operand].type, true);
    body.sort.descends = sort.descends;
    body.steps[1].writes.push_back({body.sort.keys, sort.operand, std::nullopt});
  }
  return (sort.gives_index ? body.sort.places : body.sort.values) = add_sorts_own(body, node.type, false);
}

void count_computed(Body& body, const ir::Access& access, ir::AxisSet axes) {
  const std::int64_t points = points_in(body.program(), axes);
  body.gathered_bytes += size_of(body.program().tensors[access.tensor].dtype) * points;
  const int offset = body.operand_of[access.computed.back()];
  if (offset >= 0 && body.operands[offset].is_position) body.operands[offset].steered_points = points;
}

// The operand that `node` reads, or -1.
int add_source(Body& body, const ir::Node& node) {
  if (const auto* sort = std::get_if<ir::Sort>(&node.op)) return add_sort(body, node, *sort);
  if (const auto* load = ir::as_affine_load(node)) return add_access(body, *load, false);
  if (const Affine* bound = ir::as_bound(node)) return add_bound(body, *bound).operand;
  const auto* position = std::get_if<ir::Position>(&node.op);
  if (!position) return -1;
  return add_operand(body, {.dtype = node.type, .is_position = true},
                     linear_form(body.program(), {&position->index, 1}, {1}));
}

void add_winners_position(Body& body, Step& step) {
  if (std::ranges::none_of(step.totals, &Total::finds_position)) return;
  const bool is_wide = std::ranges::any_of(step.totals, [](const Total& total) {
    return total.finds_position() && total.position_type == DType::i64;
  });
  const DType type = is_wide ? DType::i64 : DType::i32;
  if (body.position_operand < 0) {
    const Dims& extents = body.program().extents;
    ir::Linear row_major{.coefficients = Dims(extents.size())};
    std::int64_t stride = 1;
    for (int axis = static_cast<int>(extents.size()); axis-- > 0;) {
      if (!ir::contains(body.reduced, axis)) continue;
      row_major.coefficients[axis] = stride;
      stride *= extents[axis];
    }
    body.position_operand = add_operand(body, {.dtype = type, .is_position = true}, std::move(row_major));
  }
  step.reads.push_back(body.position_operand);
}

std::vector<int> sweeps_before(const ir::Program& program) {
  std::vector<int> before(program.nodes.size());
  const std::vector<bool> needed = needed_by(program, program.stores);
  std::map<int, std::vector<Total>> totals;
  for (std::size_t id = 0; id < before.size(); ++id) {
    if (!needed[id]) continue;
    for (const ir::NodeId from : ir::operands_of(program.nodes[id]))
      before[id] = std::max(before[id], before[from]);
    if (const auto* reduce = std::get_if<ir::Reduce>(&program.nodes[id].op))
      before[id] = provide_soonest(totals, before[id], program, *reduce) + 1;
    if (std::holds_alternative<ir::Sort>(program.nodes[id].op)) before[id] = 1;
  }
  return before;
}

// Returns, for each node, the steps that write its value.
std::vector<std::set<int>> place_stores(Body& body, const std::vector<int>& before) {
  const Stage& stage = *body.stage;
  const auto is_swept = [&](const ir::Store& store) {
    return stage.reduced == 0 || store.axes != stage.kept;
  };
  const auto known_after = [&](const ir::Store& store) {
    return std::max(before[store.value], store.when ? before[*store.when] : 0);
  };
  int sweeps = stage.work == Work::sort ? 2 : 1;
  for (const ir::Store& store : stage.program.stores) {
    sweeps = std::max(sweeps, known_after(store) + (is_swept(store) ? 1 : 0));
  }
  const int last = 2 * sweeps;
  body.steps.resize(last + 1);

  std::vector<std::set<int>> users(before.size());
  for (const ir::Store& store : stage.program.stores) {
    const bool overwrites =
        std::ranges::count(stage.program.in_place, store.tensor, &ir::TensorPairs::value_type::first) > 0;
    const int step = is_swept(store)                            ? last - 1
                     : overwrites || stage.program.is_general() ? last
                                                                : 2 * std::max(1, known_after(store));
    if (store.is_scatter()) {
      body.steps[step].scatters.push_back(static_cast<int>(&store - stage.program.stores.data()));
    } else {
      body.steps[step].writes.push_back({add_access(body, store, true), store.value, store.when});
    }
    for (const ir::NodeId operand : store.operands()) users[operand].insert(step);
  }
  return users;
}

}  // namespace

bool Step::finds(ir::Reduction kind) const { return std::ranges::count(totals, kind, &Total::kind) > 0; }

int Body::total_bytes() const {
  int most = 0;
  for (const Step& step : steps) most = std::max(most, bytes_of(step.totals));
  return most;
}

bool Body::has_conditional_write() const {
  return std::ranges::any_of(program().stores,
                             [](const ir::Store& store) { return store.when || store.is_scatter(); });
}

Bound Body::bound_of(ir::NodeId boolean_position) const {
  return {operand_of[boolean_position], descends(*ir::as_bound(program().nodes[boolean_position]))};
}

Body make_body(const Stage& stage, ir::AxisSet held_still) {
  const ir::Program& program = stage.program;
  const bool is_map = stage.reduced == 0;
  Body body{.stage = &stage,
            .kept = is_map ? held_still : stage.kept,
            .reduced = is_map ? stage.kept & ~held_still : stage.reduced,
            .operand_of = std::vector<int>(program.nodes.size(), -1)};
  const std::vector<int> before = sweeps_before(program);
  std::vector<std::set<int>> users = place_stores(body, before);

  // From users to operands. A swept value is computed again in each sweep, and any other once: a load at the
  // start, so that nothing waits for it, and the rest as late as they can be.
  for (auto id = static_cast<ir::NodeId>(users.size()); id-- > 0;) {
    const ir::Node& node = program.nodes[id];
    std::set<int>& steps = users[id];
    if (steps.empty() || std::holds_alternative<ir::Constant>(node.op) ||
        std::holds_alternative<ir::Argument>(node.op)) {
      steps.clear();
      continue;
    }
    const auto* reduce = std::get_if<ir::Reduce>(&node.op);
    if ((node.axes & (body.reduced | ir::axes_of(stage.rank))) == 0) {
      const bool is_load = ir::as_affine_load(node) != nullptr;
      const int home = reduce ? 2 * before[id] : is_load ? 0 : *steps.begin() / 2 * 2;
      if (*steps.rbegin() != home) body.carried.push_back(id);
      steps = {home};
    }
    for (const ir::NodeId operand : ir::operands_of(node)) {
      for (const int step : steps)
        users[operand].insert(std::holds_alternative<ir::Sort>(node.op) ? 1 : reduce ? step - 1 : step);
    }
  }
  std::ranges::reverse(body.carried);

  for (ir::NodeId id = 0; id < std::ssize(users); ++id) {
    if (users[id].empty()) continue;
    const ir::Node& node = program.nodes[id];
    body.operand_of[id] = add_source(body, node);
    if (const auto* gather = ir::as_gather(node)) count_computed(body, *gather, node.axes);
    if (const auto* scan = std::get_if<ir::Scan>(&node.op))
      provide(body.steps[1].totals, program, total_of(*scan), scan->restart);
    for (const int step : users[id]) {
      body.steps[step].nodes.push_back(id);
      std::vector<int>& reads = body.steps[step].reads;
      if (body.operand_of[id] >= 0 && std::ranges::count(reads, body.operand_of[id]) == 0)
        reads.push_back(body.operand_of[id]);
      if (const auto* reduce = std::get_if<ir::Reduce>(&node.op)) {
        provide(body.steps[step - 1].totals, program, *reduce);
      }
    }
  }
  for (const ir::Store& store : program.stores) {
    if (store.is_scatter()) count_computed(body, store, store.axes);
  }
  // A scatter of a constant to a constant place has none, and every nest needs one.
  if (body.operands.empty())
    add_operand(body, {.dtype = DType::i32, .is_position = true},
                {.coefficients = Dims(program.extents.size())});
  for (std::size_t sweep = 1; sweep < body.steps.size(); sweep += 2) {
    Step& step = body.steps[sweep];
    add_winners_position(body, step);
    std::set<int> used(step.reads.begin(), step.reads.end());
    for (const int operand : step.reads) {
      for (const Bound& bound : body.operands[operand].bounds) used.insert(bound.operand);
    }
    for (const Write& write : step.writes) used.insert(write.operand);
    for (const int operand : used) ++body.operands[operand].sweeps;
  }
  return body;
}

}  // namespace hipkiln::plan
