#include "generator/emit/pack_functors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "generator/emit/expressions.hpp"
#include "generator/emit/functors.hpp"
#include "generator/scalar/functions.hpp"

namespace hipkiln::emit {
namespace {

constexpr std::string_view op_pattern = R"(struct Op {{
  static constexpr int operands = {};
  static constexpr int steps = {};
  struct alignas(8) Arguments {{{} }};
  template <int n>
  struct Kept {{{} }};
  template <int>
  struct Step : IdleStep {{}};
}};
)";

constexpr std::string_view step_pattern = R"(
template <>
struct Op::Step<{}> {{
  template <int n>
  using Totals = {};
  template <class Io, class AnyKept, class AnyTotals>
  static HK_FN void run(const Io& io, const Arguments& arguments, AnyKept& kept, AnyTotals& totals) {{
    constexpr int n = Io::lanes;
{}  }}
}};
)";

class Statements {
 public:
  Statements(const plan::Body& body, const plan::cpu::KernelConfig& config, int step)
      : body_(body), config_(config), step_(step), scalars_(body, step) {}

  [[nodiscard]] std::string text() const {
    const plan::Step& step = body_.steps[step_];
    std::string text;
    for (const ir::NodeId id : step.nodes) {
      text += fmt::format("    const Pack<{}, n> v{} = {};\n", scalars_.type(id), id, definition(id));
      if (std::ranges::binary_search(body_.carried, id)) text += fmt::format("    kept.v{0} = v{0};\n", id);
    }
    for (std::size_t t = 0; t < step.totals.size(); ++t) {
      const plan::Total& total = step.totals[t];
      if (is_weighted_window(total)) {
        const std::vector<ir::NodeId> factors = ir::operands_of(body_.program().nodes[total.operand]);
        text += fmt::format("    {}.add_product({}, {}, io.counted);\n", total_name(t, step.totals.size()),
                            value(factors[0]), value(factors[1]));
        continue;
      }
      text += fmt::format("    {}.add({}, {}io.counted);\n", total_name(t, step.totals.size()),
                          value(total.operand),
                          total.finds_position() ? load(body_.position_operand) + ", " : "");
    }
    for (const plan::Write& write : step.writes) text += store(write);
    return text;
  }

 private:
  // A filter is bound by its arithmetic, so its products are fused into their sum.
  [[nodiscard]] bool is_weighted_window(const plan::Total& total) const {
    return config_.borders.has_windows && total.kind == ir::Reduction::sum &&
           applies(body_.program().nodes[total.operand], ir::Function::multiply) &&
           std::ranges::binary_search(body_.steps[step_].nodes, total.operand);
  }

  [[nodiscard]] std::string stored_value(int operand) const {
    const ir::NodeId value =
        std::ranges::find(body_.steps[step_].writes, operand, &plan::Write::operand)->value;
    return fmt::format("convert_pack<{}, {}>({})", storage_type(body_.operands[operand].dtype),
                       scalars_.type(value), name(value));
  }

  [[nodiscard]] std::string store(const plan::Write& write) const {
    const std::string_view type = storage_type(body_.operands[write.operand].dtype);
    const std::vector<int>& zipped = config_.routes[write.operand].zipped;
    if (zipped.empty()) {
      return fmt::format("    io.template {}<{}, {}>({}{});\n", write.when ? "store_where" : "store",
                         write.operand, type, write.when ? value(*write.when) + ", " : "",
                         stored_value(write.operand));
    }
    if (zipped.front() != write.operand) return "";
    std::vector<std::string> values;
    values.reserve(zipped.size());
    for (const int operand : zipped) values.push_back(stored_value(operand));
    return fmt::format("    io.template store_zipped<{}, {}>({});\n", type, fmt::join(zipped, ", "),
                       fmt::join(values, ", "));
  }

  [[nodiscard]] std::string name(ir::NodeId id) const {
    std::string scalar = scalars_.name(id);
    if (std::ranges::binary_search(body_.steps[step_].nodes, id)) return scalar;
    if (std::ranges::binary_search(body_.carried, id)) return fmt::format("spread<n>({})", scalar);
    const std::string type = scalars_.type(id);
    const DType dtype = body_.program().nodes[id].type;
    if (is_floating(dtype) && size_of(dtype) < 4) scalar += ".bits";
    return fmt::format("splat<Pack<{}, n>>({}{})", type, type == "bool" ? "-" : "", scalar);
  }

  [[nodiscard]] std::string value(ir::NodeId id) const {
    return scalars_.type(id) == "bool8" ? fmt::format("convert_pack<bool, bool8>({})", name(id)) : name(id);
  }

  [[nodiscard]] std::string load(int operand) const {
    const plan::Operand& own = body_.operands[operand];
    std::string bounds;
    for (const plan::Bound& bound : own.bounds) bounds += ", " + spelled(bound);
    const plan::cpu::Role role = config_.borders.roles[operand];
    const bool is_plain = bounds.empty() && role == plan::cpu::Role::plain;
    return fmt::format("io.template {}<{}, {}{}>()", is_plain ? "load" : "load_within", operand,
                       storage_type(own.dtype), bounds);
  }

  [[nodiscard]] static std::string spelled(plan::Bound bound) {
    return fmt::format("{}{}", bound.is_negative ? "~" : "", bound.operand);
  }

  [[nodiscard]] std::string definition(ir::NodeId id) const {
    const ir::Node& node = body_.program().nodes[id];
    if (const auto* apply = std::get_if<ir::Apply>(&node.op)) return applied(id, *apply);
    if (const auto* gather = ir::as_gather(node)) return gathered(id, *gather);
    if (const auto* reduce = std::get_if<ir::Reduce>(&node.op)) {
      const scalar::ReductionInfo& info = info_of(reduce->reduction);
      const std::string result = fmt::format("{}.{}", scalars_.accumulator(*reduce), info.cpu_result);
      return info.gives_index ? fmt::format("cast<i64>({})", result) : result;
    }
    if (ir::as_bound(node)) return fmt::format("io.template holds<{}>()", spelled(body_.bound_of(id)));
    return load(body_.operand_of[id]);
  }

  // The product that an addition takes unrounded, since Clang fuses within an expression. One with fewer axes
  // is left alone: only some stages would compute it beside the addition, and all must agree.
  [[nodiscard]] std::optional<std::size_t> fused_operand(ir::NodeId id, const ir::Apply& apply) const {
    if (apply.function != ir::Function::add && apply.function != ir::Function::subtract) return {};
    for (std::size_t i = 0; i < 2; ++i) {
      const ir::Node& node = body_.program().nodes[apply.operands[i]];
      if (applies(node, ir::Function::multiply) && is_floating(node.type) &&
          node.axes == body_.program().nodes[id].axes) {
        return i;
      }
    }
    return {};
  }

  [[nodiscard]] std::string applied(ir::NodeId id, const ir::Apply& apply) const {
    const bool converts = apply.function == ir::Function::convert;
    const std::optional<std::size_t> fused = fused_operand(id, apply);
    const auto operand = [&](std::size_t i) -> std::string {
      if (i == fused) return definition(apply.operands[i]);
      return i >= apply.operands.size() ? "" : converts ? name(apply.operands[i]) : value(apply.operands[i]);
    };
    if (apply.function == ir::Function::select && ir::as_bound(body_.program().nodes[apply.operands[0]])) {
      return fmt::format("io.template select_by<{}>({}, {})", spelled(body_.bound_of(apply.operands[0])),
                         operand(1), operand(2));
    }
    return fmt::format(fmt::runtime(cpu_pattern(apply.function, body_.program().nodes[id].type)), operand(0),
                       operand(1), operand(2), fmt::arg("to", scalars_.type(id)),
                       fmt::arg("from", scalars_.type(apply.operands.front())),
                       fmt::arg("divisor", scalars_.name(apply.operands.back())));
  }

  [[nodiscard]] std::string gathered(ir::NodeId id, const ir::Load& gather) const {
    std::string text = fmt::format("gather(arguments.v{}_start, {}", id,
                                   gather.when ? value(*gather.when) : "splat<Pack<bool, n>>(-1)");
    for (std::size_t d = 0; d < gather.computed.size(); ++d) {
      text += fmt::format(", Dimension{{{}, arguments.v{}_stride{}}}", value(gather.computed[d]), id, d);
    }
    return text + ")";
  }

  const plan::Body& body_;
  const plan::cpu::KernelConfig& config_;
  int step_;
  Expressions scalars_;
};

}  // namespace

std::string pack_op_text(const plan::Body& body, const plan::Nest& nest,
                         const plan::cpu::KernelConfig& config) {
  std::string kept;
  for (const ir::NodeId id : body.carried)
    kept += fmt::format(" Pack<{}, n> v{};", Expressions(body, 0).type(id), id);
  std::string text =
      fmt::format(op_pattern, nest.operands.size(), body.steps.size(), argument_members(body), kept);
  const bool ascending = body.position_operand >= 0 && nest.ascends(body.position_operand);
  for (int number = 0; number < std::ssize(body.steps); ++number) {
    const plan::Step& step = body.steps[number];
    if (step.is_idle()) continue;
    text += fmt::format(step_pattern, number, totals_type(step.totals, ascending, ", n"),
                        Statements(body, config, number).text());
  }
  return text;
}

}  // namespace hipkiln::emit
