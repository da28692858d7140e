#include "generator/emit/pack_functors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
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
{}}};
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

using plan::cpu::Variation;

// The type in templates/cpu/folds.hip.
std::string_view fold_type(scalar::Fold fold) {
  if (!fold) return "Replacing";
  if (fold == ir::Reduction::sum) return "Adding";
  if (fold == ir::Reduction::prod) return "Multiplying";
  return fold == ir::Reduction::min ? "Least" : "Greatest";
}

// The values of a step, as packs of all the lanes or of one.
class Values {
 public:
  Values(const plan::Body& body, const plan::cpu::KernelConfig& config, int step, bool in_one_lane)
      : body_(body), config_(config), step_(step), scalars_(body, step), in_one_lane_(in_one_lane) {}

  [[nodiscard]] Variation variation(ir::NodeId id) const {
    return config_.variations.empty() ? Variation::any : config_.variations[id];
  }
  [[nodiscard]] bool has_one_lane(ir::NodeId id) const {
    return variation(id) == Variation::none &&
           !std::holds_alternative<ir::Reduce>(body_.program().nodes[id].op);
  }

  [[nodiscard]] std::string name(ir::NodeId id) const {
    std::string scalar = scalars_.name(id);
    const bool is_own = std::ranges::binary_search(body_.steps[step_].nodes, id);
    if (is_own && has_one_lane(id) == in_one_lane_) return scalar;
    if (is_own || std::ranges::binary_search(body_.carried, id))
      return fmt::format("{}({})", in_one_lane_ ? "slice<0, 1>" : "spread<n>", scalar);
    const std::string type = scalars_.type(id);
    const DType dtype = body_.program().nodes[id].type;
    if (is_floating(dtype) && size_of(dtype) < 4) scalar += ".bits";
    return fmt::format("splat<Pack<{}, {}>>({}{})", type, lanes(), type == "bool" ? "-" : "", scalar);
  }

  [[nodiscard]] std::string value(ir::NodeId id) const {
    return scalars_.type(id) == "bool8" ? fmt::format("convert_pack<bool, bool8>({})", name(id)) : name(id);
  }

  // In as few lanes as it takes.
  [[nodiscard]] std::string least_value(ir::NodeId id) const {
    return Values(body_, config_, step_, in_one_lane_ || variation(id) == Variation::none).value(id);
  }

  [[nodiscard]] std::string_view lanes() const { return in_one_lane_ ? "1" : "n"; }

  [[nodiscard]] std::string load(int operand) const {
    const plan::Operand& own = body_.operands[operand];
    std::string bounds;
    for (const plan::Bound& bound : own.bounds) bounds += ", " + spelled(bound);
    const plan::cpu::Role role = config_.borders.roles[operand];
    const bool is_plain = bounds.empty() && role == plan::cpu::Role::plain;
    return fmt::format("io{}.template {}<{}, {}{}>()", in_one_lane_ ? ".one_lane()" : "",
                       is_plain ? "load" : "load_within", operand, storage_type(own.dtype), bounds);
  }

  [[nodiscard]] std::string definition(ir::NodeId id) const {
    const ir::Node& node = body_.program().nodes[id];
    if (const auto* apply = std::get_if<ir::Apply>(&node.op)) return applied(id, *apply);
    if (const auto* gather = ir::as_gather(node))
      return fmt::format("gather({})", places(fmt::format("v{}", id), *gather));
    if (const auto* reduce = std::get_if<ir::Reduce>(&node.op)) {
      const scalar::ReductionInfo& info = info_of(reduce->reduction);
      const std::string result = fmt::format("{}.{}", scalars_.accumulator(*reduce), info.cpu_result);
      return info.gives_index ? fmt::format("cast<i64>({})", result) : result;
    }
    if (const auto* scan = std::get_if<ir::Scan>(&node.op)) {
      return fmt::format("{}.{}", total_name(scalars_.total_for(*scan), body_.steps[step_].totals.size()),
                         info_of(scan->reduction).cpu_result);
    }
    if (ir::as_bound(node)) return fmt::format("io.template holds<{}>()", spelled(body_.bound_of(id)));
    return load(body_.operand_of[id]);
  }

  // The arguments that say where the lanes of a gather or a scatter go: see templates/cpu/indexed.hip.
  [[nodiscard]] std::string places(std::string_view prefix, const ir::Access& access) const {
    const ir::Tensor& tensor = body_.program().tensors[access.tensor];
    const auto [least, greatest] = plan::cpu::span_of(tensor);
    const bool is_near =
        !body_.program().is_general() &&
        greatest - least < std::numeric_limits<std::int32_t>::max() / size_of(tensor.dtype) &&
        tensor.alignment >= size_of(tensor.dtype);
    std::string start = fmt::format("arguments.{}_start", prefix);
    std::vector<std::string> offsets;
    std::string first_neighbour;
    for (std::size_t d = 0; d < access.computed.size(); ++d) {
      const ir::NodeId index = access.computed[d];
      if (variation(index) == Variation::none) {
        start += fmt::format(" + {}[0] * arguments.{}_stride{}", least_value(index), prefix, d);
        continue;
      }
      const bool has_unit_stride =
          body_.program().strides_of(access)[d] == 1 &&
          (!body_.program().is_general() || variation(index) == Variation::counts_up);
      if (variation(index) == Variation::counts_up && has_unit_stride) first_neighbour = value(index) + "[0]";
      offsets.push_back(fmt::format("cast<{}>({})", is_near ? "i32" : "i64", value(index)));
      if (!has_unit_stride)
        offsets.back() += fmt::format(" * {}(arguments.{}_stride{})", is_near ? "i32" : "i64", prefix, d);
    }
    const std::string when = access.when ? least_value(*access.when) : "Pack<bool, 1>{-1}";
    if (offsets.size() == 1 && !first_neighbour.empty())
      return fmt::format("{} + {}, Neighbours<n>{{}}, {}", start, first_neighbour, when);
    if (offsets.empty()) offsets.push_back(fmt::format("Pack<i64, {}>{{}}", lanes()));
    return fmt::format("{}, {}, {}", start, fmt::join(offsets, " + "), when);
  }

 private:
  [[nodiscard]] static std::string spelled(plan::Bound bound) {
    return fmt::format("{}{}", bound.is_negative ? "~" : "", bound.operand);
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

  const plan::Body& body_;
  const plan::cpu::KernelConfig& config_;
  int step_;
  Expressions scalars_;
  bool in_one_lane_;
};

class Statements {
 public:
  Statements(const plan::Body& body, const plan::cpu::KernelConfig& config, int step)
      : body_(body), config_(config), step_(step), scalars_(body, step), packs_(body, config, step, false) {}

  [[nodiscard]] std::string text() const {
    const plan::Step& step = body_.steps[step_];
    const std::vector<ir::Node>& nodes = body_.program().nodes;
    // What follows from a scan waits for all the totals.
    std::vector<bool> follows(nodes.size());
    std::string text;
    std::string later;
    for (const ir::NodeId id : step.nodes) {
      follows[id] =
          std::holds_alternative<ir::Scan>(nodes[id].op) ||
          std::ranges::any_of(ir::operands_of(nodes[id]), [&](ir::NodeId from) { return follows[from]; });
      (follows[id] ? later : text) += computed(id);
    }
    for (std::size_t t = 0; t < step.totals.size(); ++t) text += added(t);
    if (config_.tiling.only_saves()) return text;
    text += later;
    for (const plan::Write& write : step.writes) text += store(write);
    for (const int number : step.scatters) text += scatter(number);
    return text;
  }

 private:
  [[nodiscard]] std::string computed(ir::NodeId id) const {
    const Values own(body_, config_, step_, packs_.has_one_lane(id));
    std::string text = fmt::format("    const Pack<{}, {}> v{} = {};\n", scalars_.type(id), own.lanes(), id,
                                   own.definition(id));
    if (std::ranges::binary_search(body_.carried, id))
      text += fmt::format("    kept.v{} = {};\n", id, packs_.name(id));
    return text;
  }

  [[nodiscard]] std::string added(std::size_t t) const {
    const std::vector<plan::Total>& totals = body_.steps[step_].totals;
    const plan::Total& total = totals[t];
    if (is_weighted_window(total)) {
      const std::vector<ir::NodeId> factors = ir::operands_of(body_.program().nodes[total.operand]);
      return fmt::format("    {}.add_product({}, {}, io.counted);\n", total_name(t, totals.size()),
                         packs_.value(factors[0]), packs_.value(factors[1]));
    }
    const std::string beside = total.finds_position() ? packs_.load(body_.position_operand) + ", "
                               : total.restart        ? packs_.value(*total.restart) + ", "
                                                      : "";
    return fmt::format("    {}.add({}, {}io.counted);\n", total_name(t, totals.size()),
                       packs_.value(total.operand), beside);
  }

  [[nodiscard]] std::string scatter(int number) const {
    const ir::Store& store = body_.program().stores[number];
    const std::string_view type = storage_type(body_.program().tensors[store.tensor].dtype);
    const std::string updates = store.fold
                                    ? packs_.value(store.value)
                                    : fmt::format("convert_pack<{}, {}>({})", type,
                                                  scalars_.type(store.value), packs_.name(store.value));
    return fmt::format("    scatter<{}>(io.counted, {}, {});\n", fold_type(store.fold), updates,
                       packs_.places(fmt::format("s{}", number), store));
  }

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
                       scalars_.type(value), packs_.name(value));
  }

  [[nodiscard]] std::string store(const plan::Write& write) const {
    const std::string_view type = storage_type(body_.operands[write.operand].dtype);
    const std::vector<int>& zipped = config_.routes[write.operand].zipped;
    if (zipped.empty()) {
      return fmt::format("    io.template {}<{}, {}>({}{});\n", write.when ? "store_where" : "store",
                         write.operand, type, write.when ? packs_.value(*write.when) + ", " : "",
                         stored_value(write.operand));
    }
    if (zipped.front() != write.operand) return "";
    std::vector<std::string> values;
    values.reserve(zipped.size());
    for (const int operand : zipped) values.push_back(stored_value(operand));
    return fmt::format("    io.template store_zipped<{}, {}>({});\n", type, fmt::join(zipped, ", "),
                       fmt::join(values, ", "));
  }

  const plan::Body& body_;
  const plan::cpu::KernelConfig& config_;
  int step_;
  Expressions scalars_;
  Values packs_;
};

// Those of templates/cpu/running.hip.
std::string running_type(std::span<const plan::Total> totals, bool is_along) {
  if (totals.size() > 1)
    return fmt::format("Both<{}, {}>", running_type(totals.first(1), is_along),
                       running_type(totals.subspan(1), is_along));
  const plan::Total& total = totals.front();
  if (total.kind == ir::Reduction::exp_sum)
    return fmt::format("RunningExpSum<{}, n, {}>", storage_type(total.type), is_along);
  return fmt::format("Running<{}, {}, n, {}, {}>", fold_type(total.kind), storage_type(total.type), is_along,
                     total.restart.has_value());
}

// What only some skeletons ask of an op.
std::string further_members(const plan::Body& body, const plan::cpu::Tiling& tiling) {
  if (tiling.is<plan::cpu::Bins>()) {
    const int number = body.first_sweep().scatters.front();
    return fmt::format("  using Fold = {};\n  static constexpr auto target = &Arguments::s{}_start;\n",
                       fold_type(body.program().stores[number].fold), number);
  }
  if (!tiling.is<plan::cpu::Sort>()) return "";
  const auto type_of = [&](int k) { return storage_type(k < 0 ? DType::i32 : body.operands[k].dtype); };
  return fmt::format(
      "  using Key = {};\n  using Index = {};\n  static constexpr int keys = {}, values = {}, places = {};\n"
      "  static constexpr bool descends = {};\n",
      type_of(body.sort.keys), type_of(body.sort.places), body.sort.keys, body.sort.values, body.sort.places,
      body.sort.descends);
}

}  // namespace

std::string pack_op_text(const plan::Body& body, const plan::Nest& nest,
                         const plan::cpu::KernelConfig& config) {
  std::string kept;
  for (const ir::NodeId id : body.carried)
    kept += fmt::format(" Pack<{}, n> v{};", Expressions(body, 0).type(id), id);
  std::string text = fmt::format(op_pattern, nest.operands.size(), body.steps.size(), argument_members(body),
                                 kept, further_members(body, config.tiling));
  const bool ascending = body.position_operand >= 0 && nest.ascends(body.position_operand);
  for (int number = 0; number < std::ssize(body.steps); ++number) {
    const plan::Step& step = body.steps[number];
    if (step.is_idle()) continue;
    const bool runs = body.stage->work == plan::Work::scan && !step.totals.empty();
    text += fmt::format(step_pattern, number,
                        runs ? running_type(step.totals, config.tiling.is<plan::cpu::Rows>())
                             : totals_type(step.totals, ascending, ", n"),
                        Statements(body, config, number).text());
  }
  return text;
}

}  // namespace hipkiln::emit
